// Without `min_time` a plain run is a hundred calls, which would show nothing rare or late.
macro_rules! benchmarks {
    ($($kind:ident($($argument:expr)?)),*) => {$(
        #[divan::bench(min_time = 1)]
        fn $kind() {
            kinds::$kind($($argument)?);
        }
    )*};
}

benchmarks!(steady(), stall(), late(), sleep(), io(), lock(), parallel(), garbage(), growth(8000), subprocess());

fn main() {
    divan::main();
}
