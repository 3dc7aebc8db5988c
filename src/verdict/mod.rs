//! Judging values against history. No I/O.
