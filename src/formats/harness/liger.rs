//! Liger-Kernel's `all_benchmark_data.csv`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::axes;
use crate::formats::measure::directed;
use crate::formats::number::scale;
use crate::formats::table::numbers::{self, Decimal};
use crate::formats::table::{Row, Table};

pub const HARNESS: Harness = Harness {
    advice: "give it the CSV that Liger's benchmark scripts write, with its header row",
    reader: Reader::Text { recognises, read },
};

const COLUMNS: [&str; 10] = [
    "kernel_name",
    "kernel_provider",
    "kernel_operation_mode",
    "metric_name",
    "metric_unit",
    "x_name",
    "x_value",
    "y_value_50",
    "extra_benchmark_config_str",
    "gpu_name",
];

pub fn recognises(text: &str) -> bool {
    let is_header = |line: &str| line.contains("kernel_provider") && line.contains("y_value_50");
    text.lines().take(100).any(|line| is_header(&line.to_lowercase().replace(' ', "_")))
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let Some(sheet) = Sheet::find(text)? else { return Ok(()) };
    found.cut_off |= sheet.is_cut;
    sheet.rows().try_for_each(|row| sheet.read(row, found))
}

pub struct Sheet {
    pub table: Table,
    pub is_cut: bool,
    /// Where each of [`COLUMNS`] is.
    columns: [usize; COLUMNS.len()],
    decimal: Decimal,
}

impl Sheet {
    pub fn find(text: &str) -> Result<Option<Self>> {
        let is_header = |row: &Row| row.column(&["kernel_provider"]).is_some();
        let Some(mut table) = Table::under_header(text, is_header)? else { return Ok(None) };
        let (mut columns, line) = ([0; COLUMNS.len()], table.header.line);
        for (place, name) in columns.iter_mut().zip(COLUMNS) {
            *place = table.header.column(&[name]).with_context(|| format!("line {line}: no column `{name}`"))?;
        }
        let is_cut = table.drop_cut_row(text);
        let [.., value_column, _, _] = columns;
        let usual = if table.delimiter == b';' { Decimal::Comma } else { Decimal::Point };
        Ok(Some(Self { decimal: table.decimal(&[value_column]).unwrap_or(usual), table, is_cut, columns }))
    }

    /// Those with a provider, which a note or a total lacks.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.table.rows.iter().filter(|row| !row.cell(self.columns[1]).is_empty())
    }

    pub fn read(&self, row: &Row, found: &mut Findings) -> Result<()> {
        let [kernel, provider, mode, measure, unit, x_name, x_value, value, config, gpu] =
            self.columns.map(|at| row.cell(at));
        let mode = if mode.is_empty() { String::new() } else { format!("/{mode}") };
        let name = format!("{kernel}/{provider}{mode}/{x_name}={x_value}{}/gpu={gpu}", settings(config));
        // Its scripts divide bytes by 2^20.
        let scale = scale(if unit == "MB" { "MiB" } else { unit });
        match numbers::parse(value, Some(self.decimal)) {
            Ok((value, "")) => found.add_written(directed(reading(&name, measure, value, scale), unit), unit, ""),
            _ => found.fail(&format!("{name}/{measure}"), format_args!("line {}: `{value}` is not a number", row.line)),
        }
    }
}

fn settings(config: &str) -> String {
    match serde_json::from_str(config) {
        Ok(settings @ Value::Object(_)) => axes(&settings),
        _ if config.is_empty() => String::new(),
        _ => format!("/{config}"),
    }
}
