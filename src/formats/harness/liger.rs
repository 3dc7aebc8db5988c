//! Liger-Kernel's `all_benchmark_data.csv`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Harness, Reader};
use crate::formats::findings::{Findings, reading};
use crate::formats::json::axes;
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

fn recognises(text: &str) -> bool {
    let is_header = |line: &str| line.contains("kernel_provider") && line.contains("y_value_50");
    text.lines().take(100).any(|line| is_header(&line.to_lowercase().replace(' ', "_")))
}

fn read(text: &str, found: &mut Findings) -> Result<()> {
    let is_header = |row: &Row| row.column(&["kernel_provider"]).is_some();
    let Some(mut table) = Table::under_header(text, is_header)? else { return Ok(()) };
    let mut columns = [0; COLUMNS.len()];
    for (place, name) in columns.iter_mut().zip(COLUMNS) {
        *place =
            table.header.column(&[name]).with_context(|| format!("line {}: no column `{name}`", table.header.line))?;
    }
    found.cut_off |= table.drop_cut_row(text);
    let [.., value_column, _, _] = columns;
    let decimal =
        table.decimal(&[value_column]).unwrap_or(if table.delimiter == b';' { Decimal::Comma } else { Decimal::Point });
    for row in &table.rows {
        let [kernel, provider, mode, measure, unit, x_name, x_value, value, config, gpu] =
            columns.map(|at| row.cell(at));
        if provider.is_empty() {
            continue;
        }
        let mode = if mode.is_empty() { String::new() } else { format!("/{mode}") };
        let name = format!("{kernel}/{provider}{mode}/{x_name}={x_value}{}/gpu={gpu}", settings(config));
        match numbers::parse(value, Some(decimal)) {
            // Its scripts divide bytes by 2^20.
            Ok((value, "")) => found.add_written(
                reading(&name, measure, value, scale(if unit == "MB" { "MiB" } else { unit })),
                unit,
                "",
            )?,
            _ => found
                .fail(&format!("{name}/{measure}"), format_args!("line {}: `{value}` is not a number", row.line))?,
        }
    }
    Ok(())
}

fn settings(config: &str) -> String {
    match serde_json::from_str(config) {
        Ok(settings @ Value::Object(_)) => axes(&settings),
        _ if config.is_empty() => String::new(),
        _ => format!("/{config}"),
    }
}
