use criterion::{Criterion, criterion_group, criterion_main};

fn all(criterion: &mut Criterion) {
    criterion.bench_function("steady", |bencher| bencher.iter(kinds::steady));
    criterion.bench_function("stall", |bencher| bencher.iter(kinds::stall));
    criterion.bench_function("late", |bencher| bencher.iter(kinds::late));
    criterion.bench_function("sleep", |bencher| bencher.iter(kinds::sleep));
    criterion.bench_function("io", |bencher| bencher.iter(kinds::io));
    criterion.bench_function("lock", |bencher| bencher.iter(kinds::lock));
    criterion.bench_function("parallel", |bencher| bencher.iter(kinds::parallel));
    criterion.bench_function("garbage", |bencher| bencher.iter(kinds::garbage));
    // A plain run lasts 8 s, so the journal grows more slowly than in the other harnesses.
    criterion.bench_function("growth", |bencher| bencher.iter(|| kinds::growth(80_000)));
    criterion.bench_function("subprocess", |bencher| bencher.iter(kinds::subprocess));
}

criterion_group!(benches, all);
criterion_main!(benches);
