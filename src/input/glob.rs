//! Globs in which only `*` is special, since benchmark names are full of `?`, `[` and `{`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatchPattern;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Glob(#[schemars(with = "String")] WildMatchPattern<'*', '\0'>);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        Self(WildMatchPattern::new(pattern))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }

    /// Whether it would match something under `folder/`, given the right name.
    pub fn could_match_under(&self, folder: &str) -> bool {
        let (pattern, folder) = (self.to_string(), format!("{folder}/"));
        let start = pattern.split('*').next().unwrap_or_default();
        start.starts_with(&folder) || (pattern.contains('*') && folder.starts_with(start))
    }
}

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        Self::new(&pattern)
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
