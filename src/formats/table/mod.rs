//! CSV as spreadsheets save it: any delimiter, a title above the header, empty rows and columns.

pub mod dates;
pub mod numbers;

use anyhow::{Result, ensure};
use csv::{ReaderBuilder, StringRecord};

use numbers::Decimal;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MOST_ROWS: usize = 5_000_000;
const MOST_CELLS: usize = 30_000_000;
/// How many rows may stand above the header.
const MOST_TITLE_ROWS: usize = 100;

pub struct Table {
    pub delimiter: u8,
    pub header: Row,
    /// Those below the header, less empty ones and repeats of the header.
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Row {
    pub line: u64,
    cells: StringRecord,
}

impl Table {
    /// The delimiter is the one under which some row `is_header`.
    pub fn under_header(text: &str, is_header: impl Fn(&Row) -> bool) -> Result<Option<Self>> {
        let cells = text.bytes().filter(|byte| *byte == b'\n' || DELIMITERS.contains(byte)).count();
        ensure!(cells <= MOST_CELLS, "it holds more than {MOST_CELLS} cells; split it");
        ensure!(text.lines().count() <= MOST_ROWS, "it holds more than {MOST_ROWS} rows; split it");
        let found = DELIMITERS.into_iter().find_map(|delimiter| {
            let mut rows = rows(text, delimiter);
            let header = rows.by_ref().take(MOST_TITLE_ROWS).find(&is_header)?;
            let rows = rows.filter(|row| row.cells != header.cells).collect();
            Some(Self { delimiter, header, rows })
        });
        Ok(found)
    }

    /// Removes a last row that the file ends in the middle of, and says whether there was one.
    pub fn drop_cut_row(&mut self, text: &str) -> bool {
        let width = self.header.cells.len();
        !text.ends_with('\n') && self.rows.pop_if(|row| row.cells.len() < width).is_some()
    }

    /// The decimal mark that these columns show, or `None` if they do not settle it.
    pub fn decimal(&self, columns: &[usize]) -> Option<Decimal> {
        let is_wanted = |(at, _): &(usize, &str)| columns.binary_search(at).is_ok();
        let cells = || self.rows.iter().flat_map(|row| row.cells().enumerate()).filter(is_wanted).map(|(_, cell)| cell);
        // Semicolons are what spreadsheets use where the comma is the decimal mark.
        if self.delimiter != b';' && !cells().any(|cell| cell.contains(',')) {
            return Some(Decimal::Point);
        }
        unanimous(cells().filter_map(numbers::evidence))
    }
}

/// The one value that all of `values` have, if there are any.
pub fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|other| other == *first))
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader =
        ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Valid UTF-8 in memory, with rows of any length, leaves the reader nothing to fail on.
    let rows = reader.into_records().map_while(Result::ok).map(|cells| {
        // A record's position is before the empty lines that lead up to it.
        let (line, byte) = cells.position().map_or((0, 0), |position| (position.line(), position.byte()));
        let empty = text.as_bytes().iter().skip(byte as usize).take_while(|byte| **byte == b'\n').count();
        Row { line: line + empty as u64, cells }
    });
    rows.filter(|row| row.width() > 0)
}

/// Less padding, and the marks that tell a spreadsheet that a cell is text.
fn tidy(cell: &str) -> &str {
    // The reader sees no quotes after `, `.
    let opening = if cell.starts_with(" \"") { "\"" } else { "=\"" };
    let cell =
        cell.trim_matches(|character: char| character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}'));
    cell.strip_prefix(opening).and_then(|quoted| quoted.strip_suffix('"')).unwrap_or(cell)
}

/// A heading without its case, punctuation and bracketed remark: `Run Date (UTC)` is `run_date`.
fn key(heading: &str) -> String {
    let heading = heading.split(['(', '[']).next().unwrap_or(heading).to_lowercase();
    let words = heading.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

impl Row {
    /// Empty where the row is shorter, or there is no such column.
    pub fn cell(&self, column: impl Into<Option<usize>>) -> &str {
        column.into().and_then(|column| self.cells.get(column)).map_or("", tidy)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(tidy)
    }

    /// Up to its last cell that holds something.
    pub fn width(&self) -> usize {
        (0..self.cells.len()).rfind(|column| !self.cell(*column).is_empty()).map_or(0, |last| last + 1)
    }

    /// The column under the first of `headings` that this row has.
    pub fn column(&self, headings: &[&str]) -> Option<usize> {
        let keys: Vec<String> = self.cells().map(key).collect();
        headings.iter().find_map(|heading| keys.iter().position(|key| key == heading))
    }
}
