//! Steps and drifts.
