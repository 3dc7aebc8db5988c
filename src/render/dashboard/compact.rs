//! Numbers as the site's data holds them.

/// Seven digits are more than a chart shows, and half the bytes.
pub fn compact(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX)
}
