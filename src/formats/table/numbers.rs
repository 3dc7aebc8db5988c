//! Numbers as spreadsheets show them: `1,234.5`, `1.234,5`, `1 234,5 ms`.

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// A cell's sign, digits with their marks, exponent, and what follows, such as a unit.
fn split(cell: &str) -> (bool, &str, &str, &str) {
    let cell = cell.trim_start_matches(['\'', '+']);
    let unsigned = cell.trim_start_matches(['-', '−']);
    let rest =
        unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ',') || GROUP_MARKS.contains(&c));
    let digits = unsigned[..unsigned.len() - rest.len()].trim();
    let power = rest.strip_prefix(['e', 'E']).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
    let power = power.filter(|power| power.starts_with(|c: char| c.is_ascii_digit()));
    let unit = power.map_or(rest, |power| power.trim_start_matches(|c: char| c.is_ascii_digit()));
    (unsigned.len() < cell.len(), digits, &rest[..rest.len() - unit.len()], unit.trim())
}

/// The decimal mark that a cell proves. `1,234` and `12` prove nothing.
pub fn evidence(cell: &str) -> Option<Decimal> {
    let (_, digits, exponent, _) = split(cell);
    let at = digits.rfind(['.', ','])?;
    let (whole, mark, tail) = (&digits[..at], &digits[at..=at], &digits[at + 1..]);
    let (this, other) = if mark == "." { (Decimal::Point, Decimal::Comma) } else { (Decimal::Comma, Decimal::Point) };
    if whole.contains(mark) {
        return Some(other);
    }
    let could_be_thousands = tail.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    (!could_be_thousands || !exponent.is_empty()).then_some(this)
}

/// The number, and the text after it. `decimal` settles what the cell itself leaves open.
pub fn parse(cell: &str, decimal: Option<Decimal>) -> Result<(f64, &str)> {
    let (negative, digits, exponent, unit) = split(cell);
    let (point, group) = match evidence(cell).or(decimal) {
        Some(Decimal::Comma) => (',', '.'),
        None if digits.contains(['.', ',']) => {
            bail!("`{digits}` could have a decimal or a thousands mark; pass `--decimal point` or `--decimal comma`")
        }
        _ => ('.', ','),
    };
    let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split(|c| c == group || GROUP_MARKS.contains(&c)).collect();
    // In India all groups but the last have two digits.
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            !first.is_empty() && last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3))
        }
        _ => true,
    };
    let not_a_number = || format!("`{}` is not a number", crate::formats::findings::excerpt(cell));
    ensure!(is_grouped, not_a_number());
    let number = format!("{}.{fraction}{exponent}", groups.concat()).parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite()).with_context(not_a_number)?;
    Ok((if negative { -number } else { number }, unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_that_proves_its_mark_needs_no_help() {
        for cell in ["1234.5", "1,234.5", "1.234,5", "1 234,5", "1\u{202f}234,50", "1'234.5", "1,2345E+03", "+1234.500"]
        {
            assert_eq!(parse(cell, None).unwrap(), (1234.5, ""), "{cell}");
        }
        assert_eq!(parse("1.234.567", None).unwrap().0, 1234567.0);
        assert_eq!(parse("−0,125 ms", None).unwrap(), (-0.125, "ms"));
        assert_eq!(parse("5 elem/s", None).unwrap(), (5.0, "elem/s"));
    }

    #[test]
    fn anything_else_is_never_guessed() {
        assert!(parse("1,234", None).unwrap_err().to_string().contains("--decimal"));
        assert_eq!(parse("1,234", Some(Decimal::Point)).unwrap().0, 1234.0);
        assert_eq!(parse("1,234", Some(Decimal::Comma)).unwrap().0, 1.234);
        for cell in ["", "ms", "1.2.3", "1 2", "1,2,3.4", "1e999"] {
            assert!(parse(cell, Some(Decimal::Point)).is_err(), "{cell}");
        }
    }
}
