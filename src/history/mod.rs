//! The store of past runs: a git branch or a folder.
