//! The manifest's `[clocks]` table.

#[derive(Clone, Debug, Default, serde::Deserialize, schemars::JsonSchema)]
pub struct ClockSettings {}
