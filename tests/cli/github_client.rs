//! Comments
