//! The exit codes, which are a contract.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Regression = 1,
    /// Could not start or finish.
    Error = 2,
    /// Nothing regressed, but a green would not be honest.
    NoVerdict = 3,
}

impl Exit {
    pub fn code(self) -> u8 {
        self as u8
    }
}
