//! Pull request comments and the Actions environment.

mod actions;
mod client;
mod comments;
mod event;
mod publish;
mod pulls;
mod reply;
mod settings;

pub use actions::Actions;
pub use event::Event;
pub use publish::{COMMENT_LIMIT, Comment, publish};

/// Actions sets what is absent to the empty string.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
