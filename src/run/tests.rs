//! The shipped loop, stop rules and judge, driven by scripted samples with no time passing.
