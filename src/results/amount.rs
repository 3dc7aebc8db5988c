//! A value with its unit, as people read it.

use super::Unit;

/// Four significant figures and a fitting prefix, as in `12.35 ms`.
pub fn amount(value: f64, unit: Unit) -> String {
    const DECIMAL: [f64; 5] = [1e12, 1e9, 1e6, 1e3, 1.0];
    let (scales, symbols): ([f64; 5], [&str; 5]) = match unit {
        Unit::Seconds => ([1.0, 1e-3, 1e-6, 1e-9, 1e-12], [" s", " ms", " µs", " ns", " ps"]),
        Unit::Bytes => ([4, 3, 2, 1, 0].map(|power| 1024_f64.powi(power)), [" TiB", " GiB", " MiB", " KiB", " B"]),
        Unit::PerSecond => (DECIMAL, [" T/s", " G/s", " M/s", " k/s", " /s"]),
        Unit::BytesPerSecond => (DECIMAL, [" TB/s", " GB/s", " MB/s", " kB/s", " B/s"]),
        Unit::FlopsPerSecond => (DECIMAL, [" TFLOP/s", " GFLOP/s", " MFLOP/s", " kFLOP/s", " FLOP/s"]),
        Unit::Count | Unit::Ratio => return number(value),
    };
    let size = if value == 0.0 { 1.0 } else { value.abs() };
    let at = scales.iter().position(|&scale| size >= scale).unwrap_or(scales.len() - 1);
    format!("{}{}", number(value / scales[at]), symbols[at])
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size != 0.0 && !(1e-4..1e15).contains(&size) => format!("{value:.3e}"),
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        size => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_get_a_prefix_and_four_figures() {
        assert_eq!(amount(0.012_345_6, Unit::Seconds), "12.35 ms");
        assert_eq!(amount(0.0, Unit::Seconds), "0 s");
        assert_eq!(amount(1536.0, Unit::Bytes), "1.500 KiB");
        assert_eq!(amount(41.5, Unit::PerSecond), "41.50 /s");
        assert_eq!(amount(123_456.0, Unit::Count), "123456");
        assert_eq!(amount(1e300, Unit::Ratio), "1.000e300");
    }
}
