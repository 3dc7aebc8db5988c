//! What a buffer starts out holding: the same for the same seed, on every machine.

use std::f64::consts::TAU;

use anyhow::Result;
use fastrand::Rng;

use super::driver::Memory;
use crate::manifest::kernel::{Buffer, Fill};

/// Larger buffers repeat, copied on the GPU, since drawing a billion weights would take half a
/// minute. A prime, so that no stride that a wrong index slips by is a multiple of it.
const PERIOD: usize = 1_048_573;

pub fn fill(memory: Memory, buffer: &Buffer, seed: u64) -> Result<()> {
    let size = buffer.element.size();
    let mut done = 0;
    while done < memory.len {
        if done == 0 || buffer.fill == Fill::Sequence {
            let part = memory.part(done, PERIOD * size);
            part.upload(&elements(buffer, seed, done / size, part.len / size))?;
            done += part.len;
        } else {
            memory.part(done, done).copy_from(memory)?;
            done *= 2;
        }
    }
    Ok(())
}

fn elements(buffer: &Buffer, seed: u64, first: usize, count: usize) -> Vec<u8> {
    let (mut random, size) = (Rng::with_seed(seed), buffer.element.size());
    let mut bytes = Vec::with_capacity(count * size);
    for index in first..first + count {
        let value = match buffer.fill {
            // Box and Muller's transform.
            Fill::Normal => (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos(),
            Fill::Uniform(low, high) => (low + random.f64() * (high - low)).min(high.next_down()),
            Fill::Constant(value) => value,
            Fill::Sequence => index as f64,
        };
        bytes.extend_from_slice(&buffer.element.encode(value).to_le_bytes()[..size]);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::kernel::Element;
    use crate::results::Stats;

    fn values(element: Element, fill: Fill, seed: u64) -> Vec<f64> {
        let buffer = Buffer { element, len: 20_000, fill, file: None, output: false, in_place: false };
        elements(&buffer, seed, 0, 20_000).chunks(element.size()).map(|bytes| element.decode(bytes)).collect()
    }

    #[test]
    fn normal_values_are_standard_and_follow_the_seed() {
        let drawn = values(Element::Bf16, Fill::Normal, 1);
        let stats = Stats::of(&drawn).unwrap();
        assert!(stats.mean.abs() < 0.03 && (stats.stddev - 1.0).abs() < 0.03 && (stats.p95 - 1.645).abs() < 0.05);
        assert_eq!(drawn, values(Element::Bf16, Fill::Normal, 1));
        assert_ne!(drawn, values(Element::Bf16, Fill::Normal, 2));
    }

    #[test]
    fn an_integer_range_leaves_out_its_end() {
        let stats = Stats::of(&values(Element::I32, Fill::Uniform(-2.0, 3.0), 1)).unwrap();
        assert_eq!((stats.min, stats.max), (-2.0, 2.0));
    }
}
