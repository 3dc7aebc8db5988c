//! What a bisection found, and by which comparisons.

use serde::Serialize;

use crate::results::{Broken, Failure, Paired};

#[derive(Debug, Default, Serialize)]
pub struct Bisection {
    pub conclusion: Conclusion,
    /// The metric that was followed: the one that got worst between the two ends.
    pub metric: Option<String>,
    /// That metric between the two ends.
    pub overall: Option<Paired>,
    /// Only with [`Conclusion::Found`].
    pub culprit: Option<String>,
    /// Where the search ended, oldest first. All but the last could not be measured.
    pub candidates: Vec<String>,
    /// The last candidate against the parent of the first.
    pub confirmation: Option<Paired>,
    pub skipped: Vec<Skipped>,
    /// Cases that could not be compared between the two ends.
    pub broken: Vec<Broken>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    Found,
    /// One of several commits, which cannot be told apart because some do not build.
    Ambiguous,
    /// No single commit holds most of the change.
    SpreadOut,
    /// The newer end is not worse.
    NoDifference,
    #[default]
    Inconclusive,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub commit: String,
    #[serde(flatten)]
    pub failure: Failure,
}

impl Bisection {
    pub fn new(conclusion: Conclusion) -> Self {
        Self { conclusion, ..Self::default() }
    }
}
