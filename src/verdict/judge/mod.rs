//! Results judged.
