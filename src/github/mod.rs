//! Pull request comments and the Actions environment.
