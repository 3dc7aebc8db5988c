//! A slowdown, or the removal of a metric, that somebody has agreed to.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    /// A glob over metric names.
    pub metric: String,
    /// 0 for a removal.
    pub up_to_pct: f64,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub removed: bool,
    pub reason: String,
    /// The commit that carries the trailer; `None` for `--accept`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// True once that commit is on the base branch, false while it is the pull request's own.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub merged: bool,
    /// True once a nightly has measured that commit's effect.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub in_history: bool,
    /// The newest nightly without that commit. A metric last measured then has not shown its effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_after: Option<jiff::Timestamp>,
}

impl FromStr for Acceptance {
    type Err = String;

    /// Reads `GLOB 12% reason` or `GLOB removed reason`. The glob ends at the first of those, so it may hold spaces.
    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let size = |word: &str| match word.eq_ignore_ascii_case("removed") {
            true => Some(None),
            false => word.strip_suffix('%')?.parse::<f64>().ok().map(Some),
        };
        match words.iter().enumerate().skip(1).find_map(|(at, word)| Some((at, size(word)?))) {
            Some((at, pct)) if pct.is_none_or(|pct| pct.is_finite() && pct > 0.0) && at + 1 < words.len() => Ok(Self {
                metric: words[..at].join(" "),
                up_to_pct: pct.unwrap_or(0.0),
                removed: pct.is_none(),
                reason: words[at + 1..].join(" "),
                commit: None,
                merged: false,
                in_history: false,
                merged_after: None,
            }),
            _ => {
                Err("expected a glob, a percentage above 0 or `removed`, and a reason, as in `sort/* 12% stable order`"
                    .into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Acceptance;
    use crate::input::damage::runner;

    #[test]
    fn the_three_parts_read_back() {
        let check = |(metric, size, reason): (String, f64, String)| {
            let read: Acceptance = format!(" {metric}\t{size}%  {reason}\r").parse().unwrap();
            prop_assert_eq!((read.metric, read.up_to_pct, read.reason), (metric, size, reason));
            Ok(())
        };
        runner().run(&("[a*/é=5%]{1,6}( [a*5]{1,4})?", 0.01..1e4, "[aé]{1,4}( 5%| [a5]{1,4}){0,3}"), check).unwrap();
    }

    #[test]
    fn nothing_is_accepted_without_a_size_and_a_reason() {
        let check = |text: String| {
            if let Ok(Acceptance { metric, up_to_pct, reason, .. }) = text.parse() {
                prop_assert!(!metric.is_empty() && !reason.is_empty() && up_to_pct.is_finite() && up_to_pct > 0.0);
            }
            Ok(())
        };
        runner().run(&r"(\PC{1,2} )?(-?(0|5|inf|nan|1e999)% ){0,2}\PC{0,2}", check).unwrap();
    }
}
