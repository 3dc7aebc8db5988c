//! Points of one `[[case]]` that a single start of a worker or a server can serve.
//!
//! A group is built, proven and sampled as one case, whose benchmarks are its points.

use serde_json::json;

use super::case::{Case, Workload};
use crate::results::digest;

impl Case {
    /// Equal for cases that can share their processes, and `None` for a kind that shares none.
    pub fn group_key(&self) -> Option<String> {
        let process = match &self.workload {
            Workload::Op(op) => json!([op.command, op.gpu_trace]),
            Workload::Service(service) => json!(service.server),
            _ => return None,
        };
        let Self { build, setup, env, cwd, link, shared, timeout, .. } = self;
        let paths = [link, shared].map(|paths| format!("{paths:?}"));
        Some(json!([self.table_name(), process, build, setup, env, cwd.to_string_lossy(), paths, timeout]).to_string())
    }

    /// `members` have one key, and are at least one. A lone case is its own group.
    pub fn group(members: &[&Self]) -> Self {
        let [first, _, ..] = members else { return members[0].clone() };
        Self {
            name: first.table_name().into(),
            definition: digest(members.iter().map(|member| member.definition.as_str()).collect::<String>()),
            members: members.iter().copied().cloned().collect(),
            ..(*first).clone()
        }
    }

    pub fn points(&self) -> &[Self] {
        if self.members.is_empty() { std::slice::from_ref(self) } else { &self.members }
    }

    /// Each point's name within the group: its axes, or nothing for a lone case.
    pub fn point_names(&self) -> Vec<String> {
        self.points().iter().map(|point| point.name.get(self.name.len() + 1..).unwrap_or_default().into()).collect()
    }
}
