//! Coroutines under pytest-benchmark, whose own run would time only their making.

use super::pytest::flat;

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_coroutine_is_awaited_however_the_test_is_written() {
    let tests = r#"
import asyncio
async def fetch(times):
    await asyncio.sleep(0)
    return shop.work(times)
def test_plain(benchmark):
    assert benchmark(fetch, 2) == 2
def test_lambda(benchmark):
    benchmark(lambda: fetch(3))
def test_pedantic(benchmark):
    assert benchmark.pedantic(fetch, args=(4,), rounds=3) == 4
@pytest.mark.asyncio
async def test_awaited(benchmark):
    own = asyncio.get_running_loop()
    async def bound():
        assert asyncio.get_running_loop() is own
        return await fetch(5)
    assert await benchmark(bound) == 5
@pytest.mark.asyncio
async def test_not_awaited(benchmark):
    benchmark(fetch, 6)
@pytest.mark.asyncio
async def test_awaited_pedantic(benchmark):
    assert await benchmark.pedantic(fetch, args=(7,), rounds=3) == 7
@pytest.mark.asyncio
async def test_synchronous(benchmark):
    assert benchmark(shop.work, 8) == 8
"#;
    let ran = flat(tests, "samples = 1").gate("run --json").exits(0);
    let tests = ["plain", "lambda", "pedantic", "awaited", "not_awaited", "awaited_pedantic", "synchronous"];
    for (test, seconds) in tests.iter().zip(2..) {
        let value = ran.metric(&format!("py/tests/test_shop.py::test_{test}/time"))["value"].as_f64().unwrap();
        assert_eq!(value.round(), f64::from(seconds), "{test}");
    }
}
