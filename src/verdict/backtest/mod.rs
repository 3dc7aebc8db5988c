//! History replayed.
