//! Each harness's sample, which is packed with that format's traps, read through `import`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::Project;

pub fn sample(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(file)).unwrap()
}

/// A line for each metric, to five digits, then one for each broken benchmark.
pub fn listing(results: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let metric = |metric: &Value| {
        let value: f64 = format!("{:.4e}", metric["value"].as_f64().unwrap()).parse().unwrap();
        let mut line = format!("{} = {value:e} {}", text(&metric["name"]), text(&metric["unit"]));
        line += if metric["better"] == "higher" { ", higher" } else { "" };
        line += if metric["gated"] == false { ", tracked" } else { "" };
        line + &metric["samples"].as_array().map_or(String::new(), |samples| format!(", n={}", samples.len()))
    };
    let broken =
        results["broken"].as_array().into_iter().flatten().map(|broken| format!("broken: {}", text(&broken["case"])));
    results["metrics"].as_array().unwrap().iter().map(metric).chain(broken).collect()
}

/// The same comes of naming the format, and of detecting it in what PowerShell would have saved.
#[track_caller]
fn assert_reads(file: &str, expected: &[&str]) {
    let (project, text) = (Project::without_git(), sample(file));
    let format = file.split('.').next().unwrap();
    let coloured: String = text.lines().map(|line| format!("\x1b[32m{line}\x1b[0m\r\n")).collect();
    project.write("plain", &text);
    project
        .write("saved", format!("\u{feff}{coloured}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    for arguments in [format!("plain --format {format}"), "saved".into()] {
        let ran = project.gate(&format!("import {arguments} --json")).exits(0).says(&format!("from {format} to"));
        assert_eq!(listing(&ran.json()), expected, "{arguments}");
    }
}

#[test]
fn criterion_names_come_from_result_lines_and_change_blocks_are_passed_over() {
    let expected = [
        "work/time = 7.76e-5 s",
        "a rather long: [group] name/steady/time = 1.0002e-3 s",
        "a rather long: [group] name/steady/items_per_second = 2.9186e8 1/s, higher, tracked",
        "a rather long: [group] name/steady/bytes_per_second = 2.1475e9 B/s, higher, tracked",
        "cut short.../time = 3.1e-10 s",
        "cut short... #2/time = 4.1e-10 s",
        "broken: dies",
    ];
    assert_reads("criterion.txt", &expected);
}

#[test]
fn libtest_joins_a_split_record_and_keeps_a_real_zero() {
    let expected = [
        "text::split/time = 1.2346e-3 s",
        "text::split/bytes_per_second = 8.8e7 B/s, higher, tracked",
        "with spaces/1/time = 0e0 s",
        "counted/cycles = 2.5e2 count",
        "broken: text::fails",
    ];
    assert_reads("libtest.txt", &expected);
}

#[test]
fn divan_names_are_tree_paths_and_unnamed_rows_belong_to_their_leaf() {
    let expected = [
        "tree/a_alloc/1/time = 6.431e-7 s",
        "tree/a_alloc/1/bytes_per_second = 1.554e6 B/s, higher, tracked",
        "tree/a_alloc/1/chars_per_second = 1.554e6 1/s, higher, tracked",
        "tree/a_alloc/1/cycles_per_second = 1.554e6 1/s, higher, tracked",
        "tree/a_alloc/1/items_per_second = 1.554e6 1/s, higher, tracked",
        "tree/a_alloc/1/max_alloc_count = 1e0 count, tracked",
        "tree/a_alloc/1/max_alloc_bytes = 1e2 B, tracked",
        "tree/a_alloc/1/alloc_count = 1e0 count",
        "tree/a_alloc/1/alloc_bytes = 1e0 B",
        "tree/a_alloc/1.00 MB in 2/time = 7.981e-7 s",
        "tree/b_prints/time = 1.626e-6 s",
        "broken: tree/c_dies",
    ];
    assert_reads("divan.txt", &expected);
}

#[test]
fn gbench_prefers_repetitions_then_the_median_and_never_times_an_error() {
    let expected = [
        "copy/8/time = 2e-6 s, n=3",
        "copy/8/cpu_time = 2e-6 s, tracked, n=3",
        "copy/8/bytes_per_second = 4e6 B/s, higher, tracked, n=3",
        "copy/8/counters/size = 8e0 count, tracked",
        "sort/time = 5e-3 s",
        "rolling_mean/time = 7e-9 s",
        "old/time = 3e-9 s",
        "broken: fails",
    ];
    assert_reads("gbench.json", &expected);
}

#[test]
fn nvbench_gates_one_cold_gpu_time_in_either_schema() {
    let expected = [
        "scan/Device=0 T{ct}=U8 N=2^16/gpu=Big/gpu_time_median = 2e-3 s",
        "scan/Device=0 T{ct}=U8 N=2^16/gpu=Big/gpu_time_mean = 3e-3 s, tracked",
        "scan/Device=0 T{ct}=U8 N=2^16/gpu=Big/cpu_time_mean = 4e-3 s, tracked",
        "scan/Device=0 T{ct}=U8 N=2^16/gpu=Big/items_per_second = 5e9 1/s, higher, tracked",
        "old/Device=1/gpu=Small/gpu_time_mean = 5e-1 s",
        "broken: scan/Device=1/gpu=Small",
    ];
    assert_reads("nvbench.json", &expected);
}

#[test]
fn pytest_benchmark_uses_full_names_and_medians() {
    let expected = [
        "a.py::A::test_a[1]/time = 2e-1 s, n=3",
        "a.py::A::test_a[1]/ops = 4e0 1/s, higher, tracked",
        "b.py::test_a[1]/time = 3e-7 s",
    ];
    assert_reads("pytest-benchmark.json", &expected);
}

#[test]
fn vitest_names_hold_no_absolute_path_and_a_benchmark_that_threw_is_broken() {
    let expected = [
        "bench/sort.bench.ts > top/time = 2e-3 s",
        "bench/sort.bench.ts > top/ops = 4e2 1/s, higher, tracked",
        "bench/sort.bench.ts > arrays > short > without a median/time = 5e-7 s",
        "bench/sort.bench.ts > arrays > short > without a median/ops = 2e6 1/s, higher, tracked",
        "broken: bench/sort.bench.ts > arrays > short > throws",
    ];
    assert_reads("vitest.json", &expected);
}

#[test]
fn hyperfine_keeps_parameters_apart_and_never_times_a_failure() {
    let expected = [
        "./sort \"a b\"/n=1/wall_time = 2e-1 s, n=3",
        "./sort \"a b\"/n=1/cpu_time = 1.5e-1 s, tracked",
        "./sort \"a b\"/n=2/wall_time = 5e-1 s",
        "./sort \"a b\"/n=2/peak_rss = 4.096e3 B, tracked, n=1",
        "broken: false",
        "broken: killed",
    ];
    assert_reads("hyperfine.json", &expected);
}

#[test]
fn go_tracks_packages_and_joins_counts() {
    let expected = [
        "example.invalid/a/BenchmarkSum/n={\"1\",_2}#01-8/time = 2e-8 s, n=2",
        "example.invalid/a/BenchmarkSum/n={\"1\",_2}#01-8/bytes_per_second = 2.5e6 B/s, higher, tracked, n=2",
        "example.invalid/a/BenchmarkSum/n={\"1\",_2}#01-8/alloc_bytes = 1.6e1 B, n=2",
        "example.invalid/a/BenchmarkSum/n={\"1\",_2}#01-8/alloc_count = 0e0 count, n=2",
        "example.invalid/a/BenchmarkSum/n={\"1\",_2}#01-8/hits/op = 3e0 count, tracked, n=2",
        "example.invalid/a/BenchmarkPrints-8/time = 2.613e-6 s",
        "example.invalid/b/BenchmarkPrints-8/time = 5e-10 s",
        "broken: example.invalid/b/BenchmarkLate-8",
        "broken: example.invalid/b",
    ];
    assert_reads("go.txt", &expected);
}

#[test]
fn jmh_names_hold_params_threads_and_mode() {
    let expected = [
        "a.B.hash/kind=x/size=8/threads=4/thrpt = 2.5e3 1/s, higher, n=4",
        "a.B.hash/kind=x/size=8/threads=4/thrpt/alloc_bytes = 4.8e1 B",
        "a.B.hash/kind=x/size=8/threads=4/thrpt/gc.count = 3e0 count, tracked",
        "a.B.hash/sample = 3e-6 s, n=1000",
        "a.B.hash/sample/p0.99 = 6e-6 s, tracked",
        "broken: a.B.hash/ss",
    ];
    assert_reads("jmh.json", &expected);
}

#[test]
fn catch2_takes_the_mean_row_under_wrapped_names() {
    let expected = [
        "Long: a title that wraps/inner/short/time = 7.9639e-8 s",
        "Long: a title that wraps/inner/a name that wraps twice, size 100 200/time = 1.3931e-7 s",
        "second/short/time = 8.5476e-8 s",
        "second/after/time = 6.9281e-8 s",
        "broken: Long: a title that wraps/inner/throws",
    ];
    assert_reads("catch2.txt", &expected);
}

#[test]
fn benchmarkdotnet_keeps_jobs_apart_without_generated_ids() {
    let expected = [
        "App.P.Run(N: 1)/time = 2e-8 s, n=3",
        "App.P.Run(N: 1)/alloc_bytes = 2.4e1 B",
        "App.P.Run(N: 1)/Job(Runtime=.NET 9.0)/time = 1.5e-8 s",
        "Old.Run(N=2)/time = 1e-6 s",
        "broken: App.P.Fails",
    ];
    assert_reads("benchmarkdotnet.json", &expected);
}

#[test]
fn llama_bench_names_survive_fields_that_come_and_go() {
    let expected = [
        "llama 1B Q4_0/tiny/CUDA/flash_attn=1/n_threads=8/pp512/tokens_per_second = 5.0005e3 1/s, higher, n=3",
        "llama 1B Q4_0/tiny/CUDA/flash_attn=1/n_threads=8/tg128@d4096/tokens_per_second = 1.3e2 1/s, higher",
    ];
    assert_reads("llama-bench.json", &expected);
}

#[test]
fn vllm_gates_medians_and_tails_and_refuses_a_run_that_served_nothing() {
    let expected = [
        "org/tiny/max_concurrency=8/num_prompts=10/request_throughput = 2e0 1/s, higher, tracked",
        "org/tiny/max_concurrency=8/num_prompts=10/output_throughput = 1.4e2 1/s, higher",
        "org/tiny/max_concurrency=8/num_prompts=10/median_ttft = 7e-1 s",
        "org/tiny/max_concurrency=8/num_prompts=10/p99_ttft = 9e-1 s",
        "org/tiny/max_concurrency=8/num_prompts=10/median_tpot = 5e-2 s",
        "org/tiny/max_concurrency=8/num_prompts=10/median_itl = 5.1e-2 s, tracked",
        "broken: tiny/num_prompts=10/request_rate=4",
    ];
    assert_reads("vllm.json", &expected);
}

#[test]
fn liger_keeps_gpus_apart_and_counts_in_mebibytes() {
    let expected = [
        "norm/liger/forward/N=1024/B=x,y/M=8/gpu=Big/speed = 5e-4 s",
        "norm/liger/forward/N=1024/B=x,y/M=8/gpu=Small/speed = 1.25e-3 s",
        "norm/torch/full/model=llama_7b/gpu=Big/memory = 2.6214e6 B",
    ];
    assert_reads("liger.csv", &expected);
}

#[test]
fn bmf_takes_units_from_measure_names() {
    let expected = [
        "queue/latency = 3e-8 s",
        "queue/throughput = 9e0 1/s, higher, tracked",
        "queue/latency_p99_us = 2e-6 s, tracked",
        "queue/Total Bytes = 6.4e1 B",
        "pipe/throughput_ops_ms = 3e3 1/s, higher",
        "pipe/Instructions = 1e3 count",
        "disk/op=read/size=16/latency = 4e-8 s",
        "disk/op=read/size=16/latency/p99 = 9e-8 s, tracked",
    ];
    assert_reads("bmf.json", &expected);
}

#[test]
fn custom_json_keeps_names_and_reads_free_text_units() {
    let expected = ["CPU load = 5e1 count", "memory = 1.5e6 B", "decode = 4.15e1 1/s, higher", "broken: lost"];
    assert_reads("custom-json.json", &expected);
}

#[test]
fn asv_tells_a_skipped_combination_from_a_failed_one() {
    let expected = [
        "sort.Suite.time_sort(10, 'list')/time = 1e-3 s, n=2",
        "sort.Suite.time_sort(1000, 'list')/time = 2.5e-1 s",
        "sort.peakmem_load/peak_rss = 3.1457e7 B",
        "sort.track_swaps/value = 1.2e1 count",
        "broken: sort.Suite.time_sort(1000, 'array')",
        "broken: sort.time_crash",
    ];
    assert_reads("asv.json", &expected);
}

#[test]
fn julia_names_are_paths_through_the_groups() {
    let expected = [
        "trig/(\"sin\", 0.0)/time = 1.1e-8 s, n=3",
        "trig/(\"sin\", 0.0)/alloc_bytes = 9.6e1 B",
        "trig/(\"sin\", 0.0)/alloc_count = 2e0 count",
        "join/time = 2.5e-6 s",
        "join/alloc_bytes = 0e0 B",
        "join/alloc_count = 0e0 count",
        "broken: empty",
    ];
    assert_reads("julia.json", &expected);
}

#[test]
fn benchmarkjs_rates_are_gated_and_an_error_is_broken() {
    let expected =
        ["RegExp#test/ops = 4.1615e6 1/s, higher", "2 x 2 matrix/ops = 1.25e1 1/s, higher", "broken: throws"];
    assert_reads("benchmarkjs.txt", &expected);
}
