#![feature(test)]

extern crate test;

macro_rules! benchmarks {
    ($($kind:ident($($argument:expr)?)),*) => {$(
        #[bench]
        fn $kind(bencher: &mut test::Bencher) {
            bencher.iter(|| kinds::$kind($($argument)?));
        }
    )*};
}

benchmarks!(steady(), stall(), late(), sleep(), io(), lock(), parallel(), garbage(), growth(30_000), subprocess());
