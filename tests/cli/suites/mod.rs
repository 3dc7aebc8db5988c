//! Suite cases, with the real harnesses.

mod criterion;
mod divan;
mod gbench;
mod go;
mod libtest;
mod native;
mod pytest;
mod vitest;
