//! The one style of table on a terminal.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};

use crate::system::text_safety::one_line;

/// `numeric` columns are aligned right. Every cell is made inert.
pub fn table(header: &[&str], numeric: &[usize], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_FULL_CONDENSED)
        .set_content_arrangement(ContentArrangement::Disabled)
        .set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|cell| one_line(cell)));
    }
    for (at, column) in table.column_iter_mut().enumerate() {
        if numeric.contains(&at) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}
