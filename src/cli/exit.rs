//! The exit codes, which are a contract.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass,
    Regression,
    /// Could not start or finish.
    Error,
    /// Nothing regressed, but a green would not be honest.
    NoVerdict,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Regression => 1,
            Self::Error => 2,
            Self::NoVerdict => 3,
        }
    }
}
