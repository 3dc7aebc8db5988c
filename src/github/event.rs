//! What started the workflow, from the payload that the runner leaves in a file.

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Event {
    PullRequest(PullRequest),
    MergeGroup {
        base_sha: String,
    },
    WorkflowRun(WorkflowRun),
    /// A push, a schedule, or no workflow at all.
    #[default]
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: u64,
    pub head_sha: Option<String>,
    /// Can lag behind the first parent of the merge commit, which is the better base.
    pub base_sha: Option<String>,
    pub fork: bool,
}

/// The finished run that this one follows. Its own list of pull requests is empty for a fork.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkflowRun {
    pub head_sha: String,
    pub head_branch: Option<String>,
    /// `OWNER/NAME`, or `None` once a fork is deleted.
    pub head_repository: Option<String>,
}

impl Event {
    /// Goes by the payload's shape, because several events carry a pull request. The error is the
    /// field that is missing.
    pub(super) fn from_payload(payload: &Value) -> Result<Self, &'static str> {
        let text = |pointer: &str| payload.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        if payload["workflow_run"].is_object() {
            Ok(Self::WorkflowRun(WorkflowRun {
                head_sha: text("/workflow_run/head_sha").ok_or("workflow_run.head_sha")?,
                head_branch: text("/workflow_run/head_branch"),
                head_repository: text("/workflow_run/head_repository/full_name"),
            }))
        } else if payload["merge_group"].is_object() {
            Ok(Self::MergeGroup { base_sha: text("/merge_group/base_sha").ok_or("merge_group.base_sha")? })
        } else if payload["pull_request"].is_object() {
            let number = payload["pull_request"]["number"].as_u64().or(payload["number"].as_u64());
            let home = text("/pull_request/base/repo/full_name").or_else(|| text("/repository/full_name"));
            Ok(Self::PullRequest(PullRequest {
                number: number.ok_or("pull_request.number")?,
                head_sha: text("/pull_request/head/sha"),
                base_sha: text("/pull_request/base/sha"),
                fork: text("/pull_request/head/repo/full_name") != home,
            }))
        } else {
            Ok(Self::Other)
        }
    }
}
