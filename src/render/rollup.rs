//! Rollups as text.
