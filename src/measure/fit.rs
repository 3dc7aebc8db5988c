//! Finds out which cases fit in memory before they run.
