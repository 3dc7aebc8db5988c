//! A report for a terminal or a log: the tables first, and the verdict last, where the eye lands.

use std::fmt::Write;

use super::quantity::count;
use super::rollup::{self, Style};
use super::{metric_tables, wording};
use crate::rollup::Findings;
use crate::system::text_safety::one_line;
use crate::verdict::{ChangedCode, Report};

const MOST_FINDINGS: usize = 500;
const MOST_KERNELS: usize = 20;

pub fn render(report: &Report, findings: &Findings, strict: bool, verbose: bool) -> String {
    let mut text = metric_tables::render(report, verbose);
    match rollup::findings(findings, Style::Terminal, MOST_FINDINGS) {
        sections if sections.is_empty() => {}
        sections => text += &format!("\n{}\n\n", sections.trim_end()),
    }
    let mut line = |line: String| {
        let _ = writeln!(text, "{}", one_line(&line));
    };
    let several = report.devices.len() > 1;
    let on = |device: &str| if several { format!(" on {device}") } else { String::new() };
    for case in &report.broken {
        line(format!("broken: {}{}: {}", case.broken.case, on(&case.device), wording::failure(case)));
        case.broken.failure.stderr.lines().for_each(|output| line(format!("  | {output}")));
    }
    for case in &report.flaky {
        line(format!("flaky: {}{}: {}", case.case, on(&case.device), wording::flaky(&case.flaky)));
    }
    for case in report.untouched.iter().filter(|_| verbose) {
        line(format!("untouched: {}{}: {}", case.case, on(&case.device), case.reason));
    }
    let shown = if verbose { usize::MAX } else { MOST_KERNELS };
    for ChangedCode { device, kernel, .. } in report.changed_kernels.iter().take(shown) {
        let change = format!("machine code changed: {}{}: {}", kernel.name, on(device), wording::instructions(kernel));
        line(change.trim_end_matches(": ").into());
    }
    if report.changed_kernels.len() > shown {
        line(format!("--verbose shows {}.", count(report.changed_kernels.len() - shown, "more changed kernel")));
    }
    wording::diffs(report).iter().for_each(|file| line(format!("The diff is in {file}, beside the results file.")));
    for device in &report.devices {
        device.skipped.iter().for_each(|(case, why)| line(format!("skipped: {case}{}: {why}", on(&device.name))));
        device.removed.iter().for_each(|case| line(format!("removed from the manifest: {case}{}", on(&device.name))));
        wording::basis(device).into_iter().for_each(|basis| line(format!("{}: {basis}", device.name)));
    }
    for (device, cause) in &report.shared_causes {
        line(format!("{cause}{}.", on(device)));
    }
    for remark in &report.remarks {
        line(if remark.device.is_empty() {
            remark.text.clone()
        } else {
            format!("{}: {}", remark.device, remark.text)
        });
    }
    match report.rows.iter().filter(|row| row.is_too_noisy()).count() {
        0 => {}
        number => line(format!("{}.", wording::too_noisy(number))),
    }
    text + &format!("{}. {}.", wording::headline(report, strict), wording::tally(report))
}
