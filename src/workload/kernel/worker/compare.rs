//! A kernel's output against its reference's.

use anyhow::{Result, bail};

use crate::manifest::kernel::{Element, Tolerance};
use crate::results::stats;

const MAGNITUDE_SAMPLES: usize = 4099;

pub fn compare(element: Element, actual: &[u8], expected: &[u8], tolerance: Tolerance) -> Result<()> {
    let rtol = tolerance.rtol.unwrap_or(element.default_rtol());
    // A fixed default would pass all zeros for a softmax, and fail a long dot product near zero.
    let atol = tolerance.atol.unwrap_or_else(|| rtol * typical_magnitude(element, expected));
    let exact = !element.is_float() && rtol == 0.0 && atol == 0.0;
    let is_close = |actual: &[u8], expected: &[u8]| {
        // 64-bit integers that differ can be the same as floats.
        if exact {
            return actual == expected;
        }
        let (actual, expected) = (element.decode(actual), element.decode(expected));
        actual == expected || (expected.is_finite() && (actual - expected).abs() <= atol + rtol * expected.abs())
    };
    let pairs = actual.chunks_exact(element.size()).zip(expected.chunks_exact(element.size()));
    let count = pairs.len();
    let mut wrong = pairs.enumerate().filter(|(_, (actual, expected))| !is_close(actual, expected));
    let Some((index, (actual, expected))) = wrong.next() else { return Ok(()) };
    let (actual, expected) = (element.decode(actual), element.decode(expected));
    let advice = if actual.is_nan() || expected.is_nan() {
        "An unwritten element is NaN: give a `fill` to an output that is also read, or written in part".to_owned()
    } else {
        format!("The tolerance is rtol {rtol}, atol {}", short(atol))
    };
    let (actual, expected) = (short(actual), short(expected));
    bail!("{} of {count} elements differ; [{index}] is {actual}, not {expected}. {advice}", 1 + wrong.count())
}

/// The median size of the elements that are not zero, which a few huge ones do not move.
fn typical_magnitude(element: Element, bytes: &[u8]) -> f64 {
    let elements = bytes.chunks_exact(element.size());
    // Odd, so that it does not keep to a few columns.
    let stride = (elements.len() / MAGNITUDE_SAMPLES) | 1;
    let sizes = elements.step_by(stride).map(|bytes| element.decode(bytes).abs()).filter(|size| size.is_normal());
    stats::median(&sizes.collect::<Vec<_>>()).unwrap_or(0.0)
}

fn short(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e19 { value.to_string() } else { format!("{:?}", value as f32) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(element: Element, actual: &[f64], expected: &[f64], tolerance: Tolerance) -> Option<String> {
        let encode = |value: &f64| element.encode(*value).to_le_bytes().into_iter().take(element.size());
        let bytes = |values: &[f64]| values.iter().flat_map(encode).collect::<Vec<u8>>();
        compare(element, &bytes(actual), &bytes(expected), tolerance).err().map(|error| error.to_string())
    }

    fn passes(element: Element, actual: &[f64], expected: &[f64]) -> bool {
        complaint(element, actual, expected, Tolerance::default()).is_none()
    }

    #[test]
    fn the_default_tolerance_follows_the_size_of_the_output() {
        assert!(!passes(Element::Bf16, &[0.0; 3], &[1e-5, 2e-5, 1e-5]), "zeros are no softmax");
        assert!(passes(Element::F32, &[64.0, 0.001, -70.0], &[64.0, 0.0, -70.0]), "a long sum that cancels");
        assert!(!passes(Element::F32, &[-1e30, 1.0, 3.0], &[-1e30, 1.0, 2.0]), "a mask loosens nothing");
        assert!(passes(Element::Bf16, &[1.0078125], &[1.0]));
        assert!(!passes(Element::Bf16, &[1.05], &[1.0]));
    }

    #[test]
    fn nan_never_passes_and_infinity_only_as_itself() {
        assert!(!passes(Element::F32, &[f64::NAN], &[f64::NAN]));
        assert!(!passes(Element::F32, &[1.0], &[f64::INFINITY]));
        assert!(passes(Element::F32, &[f64::NEG_INFINITY], &[f64::NEG_INFINITY]));
    }

    #[test]
    fn integers_are_exact_unless_a_tolerance_is_given() {
        let (large, larger) = (1_u64 << 60, (1_u64 << 60) + 1);
        assert!(compare(Element::U64, &large.to_le_bytes(), &larger.to_le_bytes(), Tolerance::default()).is_err());
        let said = complaint(Element::I8, &[1.0, 3.0, 5.0], &[1.0, 2.0, 4.0], Tolerance::default()).unwrap();
        assert!(said.starts_with("2 of 3 elements differ; [1] is 3, not 2."), "{said}");
        assert_eq!(complaint(Element::I8, &[3.0], &[2.0], Tolerance { rtol: None, atol: Some(1.0) }), None);
    }
}
