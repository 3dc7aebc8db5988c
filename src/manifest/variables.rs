//! The names that one case may use: its axes, and its model's fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::value::Value;
use crate::input::toml_file::did_you_mean;
use crate::system::secrets::redact;

pub type Fields = BTreeMap<String, Value>;

/// The axis that a case's `models` becomes.
pub const MODEL: &str = "model";

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub axes: Fields,
    /// An axis of the same name hides a field.
    pub model: Arc<Fields>,
}

impl Variables {
    pub fn find(&self, name: &str) -> Option<&Value> {
        self.axes.get(name).or_else(|| self.model.get(name))
    }

    pub fn get(&self, name: &str) -> Result<&Value> {
        self.find(name).ok_or_else(|| {
            let hint = did_you_mean(name, self.axes.keys().chain(self.model.keys()).map(String::as_str));
            match self.axes.get(MODEL).filter(|_| !self.model.is_empty()) {
                Some(model) => anyhow!("model `{model}` has no field `{name}`, and it is not an axis{hint}"),
                None => anyhow!("`{name}` is not an axis, and there are no `models` to take it from{hint}"),
            }
        })
    }

    /// `CASE[/AXIS=VALUE...]`.
    pub fn name(&self, case: &str) -> String {
        // Masked as history will have it.
        redact(&self.axes.iter().fold(case.to_owned(), |name, (axis, value)| format!("{name}/{axis}={value}")))
    }
}

impl<'a> FromIterator<(&'a str, Value)> for Variables {
    fn from_iter<I: IntoIterator<Item = (&'a str, Value)>>(axes: I) -> Self {
        Self { axes: axes.into_iter().map(|(axis, value)| (axis.to_owned(), value)).collect(), ..Self::default() }
    }
}
