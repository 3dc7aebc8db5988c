//! Dates as spreadsheets show them. One without an offset is in UTC.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use regex::Regex;

use crate::formats::findings::excerpt;
use crate::input::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// 31/12/2026
    Dmy,
    /// 12/31/2026
    Mdy,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Spreadsheets count days from 30 December 1899, and this is 1 January 1970.
const EPOCH_SERIAL: f64 = 25569.0;

static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)?\s*(?:([ap])\.?m\.?)?";
    let offset = r"\s*(?:z|utc|gmt)?\s*(?:([+-])([0-9]{1,2}):?([0-9]{2})?)?";
    pattern(&format!(r"(?i)(?:t|,?\s+(?:at\s+)?){time}{offset}$"))
});

/// The order that a cell proves, by a day above 12 or by the dots that only day-first countries use.
pub fn evidence(cell: &str) -> Option<DateOrder> {
    let date = cell.split([' ', ',']).next()?;
    let mut parts = date.split(['/', '-', '.']).map(|part| part.parse::<i16>().ok());
    match (parts.next()??, parts.next()??, parts.next()??) {
        (32.., ..) => None,
        (_, 13.., _) => Some(DateOrder::Mdy),
        (first, ..) => (first > 12 || date.contains('.')).then_some(DateOrder::Dmy),
    }
}

/// `order` settles what the cell itself leaves open.
pub fn parse(cell: &str, order: Option<DateOrder>) -> Result<Timestamp> {
    let cell = cell.trim_start_matches('\'');
    let read = |order| counted(cell).or_else(|| written(cell, order));
    let time = match evidence(cell).or(order) {
        Some(order) => read(order),
        None => match (read(DateOrder::Dmy), read(DateOrder::Mdy)) {
            (Some(one), Some(other)) if one != other => {
                bail!("`{cell}` could start with the day or the month; pass `--dates dmy` or `--dates mdy`")
            }
            (one, other) => one.or(other),
        },
    };
    time.with_context(|| format!("`{}` is not a date; write it as 2026-06-17", excerpt(cell)))
}

/// A spreadsheet's serial day, `20260617`, or Unix time in seconds or milliseconds.
fn counted(cell: &str) -> Option<Timestamp> {
    let number: f64 = cell.replace(',', ".").parse().ok()?;
    let seconds = match number {
        30_000.0..80_000.0 => (number - EPOCH_SERIAL) * 86_400.0,
        19_700_101.0..21_000_000.0 => return Offset::UTC.to_timestamp(cell.parse::<Date>().ok()?.into()).ok(),
        3e8..5e9 => number,
        3e11..5e12 => number / 1000.0,
        _ => return None,
    };
    Timestamp::from_second(seconds.round() as i64).ok()
}

fn written(cell: &str, order: DateOrder) -> Option<Timestamp> {
    let Some(clock) = TIME_OF_DAY.captures(cell) else {
        return Offset::UTC.to_timestamp(date(cell, order)?.into()).ok();
    };
    let part = |group| clock.get(group).map_or(Some(0), |digits| digits.as_str().parse::<i8>().ok());
    let hour = match clock.get(4) {
        Some(half) => part(1)? % 12 + if half.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 },
        None => part(1)?,
    };
    let sign = if clock.get(5).is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
    let offset = Offset::from_seconds(sign * (i32::from(part(6)?) * 3600 + i32::from(part(7)?) * 60)).ok()?;
    let day = date(&cell[..clock.get(0)?.start()], order)?;
    offset.to_timestamp(day.to_datetime(Time::new(hour, part(2)?, part(3)?, 0).ok()?)).ok()
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let text = text.to_lowercase();
    let named = |names: &[&str], word: &str| names.iter().position(|name| word.len() >= 3 && name.starts_with(word));
    let words =
        text.split(|c: char| !c.is_alphanumeric() || matches!(c, '年' | '月' | '日')).filter(|word| !word.is_empty());
    let (mut month, mut numbers) = (None, Vec::new());
    for word in words.filter(|word| named(&WEEKDAYS, word).is_none()).take(4) {
        match named(&MONTHS, word) {
            Some(index) => month = Some(index as i16 + 1),
            None => {
                let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
                numbers.push(digits.unwrap_or(word).parse::<i16>().ok()?);
            }
        }
    }
    let (year, month, day) = match (month, &numbers[..], order) {
        (Some(month), &[year @ 1000..=9999, day] | &[day, year], _) | (None, &[year @ 1000..=9999, month, day], _) => {
            (year, month, day)
        }
        (None, &[day, month, year], DateOrder::Dmy) | (None, &[month, day, year], DateOrder::Mdy) => (year, month, day),
        _ => return None,
    };
    let year = if year < 70 { year + 2000 } else { year };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok().filter(|_| year >= 1970)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        let days = "2026-06-17|2026/6/17|17/06/2026|6/17/26|17.06.2026|17-Jun-26|June 17th, 2026|Wed, 17 Jun 2026|20260617|46190|2026年6月17日";
        let moments = "2026-06-17T15:00:00Z|2026-06-17 17:00:00.250+02:00|6/17/2026 3:00 PM|17.06.2026, 15:00 UTC|46190,625|1781708400|1781708400000";
        for (spellings, expected) in [(days, "2026-06-17T00:00:00Z"), (moments, "2026-06-17T15:00:00Z")] {
            for cell in spellings.split('|') {
                assert_eq!(parse(cell, None).unwrap().to_string(), expected, "{cell}");
            }
        }
    }

    #[test]
    fn an_open_order_is_never_guessed() {
        assert!(parse("01/02/2026", None).unwrap_err().to_string().contains("--dates"));
        assert_eq!(parse("01/02/2026", Some(DateOrder::Dmy)).unwrap().to_string(), "2026-02-01T00:00:00Z");
        for cell in ["", "12", "2026-02-30", "Total", "2026-06", "1/2/3/4"] {
            assert!(parse(cell, Some(DateOrder::Dmy)).is_err(), "{cell}");
        }
    }
}
