//! The guard that pins clocks and always puts them back.
