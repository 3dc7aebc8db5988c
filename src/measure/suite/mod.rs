//! A run of the suite.
