//! The manifest's `[case.kernel]` table.

#[derive(Clone, Debug)]
pub struct Kernel {}
