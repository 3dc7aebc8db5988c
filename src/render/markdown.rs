//! A report as a pull request comment or a step summary.

use std::collections::{BTreeSet, HashSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::escape::{block, code, prose, prose_with_code};
use super::quantity::{count, short_commit, sparkline};
use super::rollup::{self, Style};
use super::truncate::{Section, fit};
use super::wording;
use crate::rollup::Findings;
use crate::verdict::{BrokenCase, ChangedCode, Conclusion, Device, FlakyCase, Remark, Report, Row, Severity, Verdict};

const FINDINGS_IN_COMMENT: usize = 10;
const FINDINGS_IN_SUMMARY: usize = 200;
const MOST_CLAUSES: usize = 16;
const STDERR_CHARACTERS: usize = 2000;

pub struct Markdown<'a> {
    pub report: &'a Report,
    pub findings: &'a Findings,
    pub strict: bool,
    /// The dashboard's address, already fit to stand in a link.
    pub dashboard: Option<&'a str>,
    /// Likewise, of the page that has this run's uploaded files.
    pub artifacts: Option<&'a str>,
}

impl Markdown<'_> {
    /// What moved and what went wrong.
    pub fn comment(&self, limit: usize) -> String {
        fit(&self.heading(), self.sections(FINDINGS_IN_COMMENT), limit)
    }

    /// The comment, and every other metric too.
    pub fn summary(&self, limit: usize) -> String {
        let mut sections = self.sections(FINDINGS_IN_SUMMARY);
        let rest = self.report.rows.iter().filter(|row| row.verdict >= Verdict::Unchanged);
        let rest = rest.map(|row| self.table_row(row, Some(wording::verdict(row.verdict))));
        sections.push(Section::plain(format!("**All other metrics**\n\n{}", self.table_header()), rest.collect()));
        let silence =
            if self.report.compares_anything() { "" } else { "\nNo metric is comparable, so there is no comment.\n" };
        fit(&(self.heading() + silence), sections, limit)
    }

    fn heading(&self) -> String {
        let report = self.report;
        let mark = match report.conclusion(self.strict) {
            Conclusion::Regressed => "🔴",
            Conclusion::Broken
            | Conclusion::NoVerdict
            | Conclusion::NothingToCompare
            | Conclusion::NoLargeRegression => "⚠️",
            Conclusion::NothingGated | Conclusion::NoRegression => "✅",
        };
        let link = self.dashboard.map_or(String::new(), |address| format!(" [Dashboard]({address})"));
        format!(
            "### {mark} bench-gate: {}\n\n{}.{link}\n",
            wording::headline(report, self.strict),
            wording::tally(report)
        )
    }

    fn sections(&self, most_findings: usize) -> Vec<Section> {
        let (report, header) = (self.report, self.table_header());
        let table = |verdict| report.with(verdict).map(|row| self.table_row(row, None)).collect::<Vec<_>>();
        let titled = |title: &str, verdict| Section::plain(format!("**{title}**\n\n{header}"), table(verdict));
        let remarks = |wanted: fn(Severity) -> bool| {
            report.remarks.iter().filter(|remark| wanted(remark.weight)).map(remark).collect()
        };
        let flaky = |case: &FlakyCase| self.item(&case.device, &case.case, &wording::flaky(&case.flaky));
        let findings = rollup::findings(self.findings, Style::Markdown, most_findings);
        let mut sections = vec![
            Section::plain("", remarks(|weight| weight != Severity::Informs)),
            Section::plain("", self.shared_causes()),
            titled("Regressions", Verdict::Regressed),
            Section::plain("**Broken**\n\n", report.broken.iter().map(|case| self.broken(case)).collect()),
            Section::plain("**Flaky**\n\n", report.flaky.iter().map(flaky).collect()),
            titled("Accepted slowdowns", Verdict::Accepted),
            Section::plain("", Vec::from_iter(Some(findings).filter(|text| !text.is_empty()))),
            titled("Inconclusive", Verdict::Inconclusive),
            Section::plain("**Missing**\n\n", self.missing()),
            self.changed_kernels(),
            Section::plain("**Suites**\n\n", self.suites()),
            Section::plain("**Defined differently in the base**\n\n", self.redefined()),
            Section::plain("**Notes**\n\n", remarks(|weight| weight == Severity::Informs)),
            Section::plain("**Compared with**\n\n", self.bases()),
        ];
        let improved = table(Verdict::Improved);
        sections.push(Section::folded(&count(improved.len(), "improvement"), &header, improved));
        sections.extend(self.named_lists());
        sections
    }

    fn named_lists(&self) -> [Section; 6] {
        let rows = |wanted: fn(&Row) -> bool, about: fn(&Row) -> String| -> Vec<String> {
            let rows = self.report.rows.iter().filter(|row| wanted(row));
            rows.map(|row| self.item(&row.device, &row.name, &about(row))).collect()
        };
        let stale = rows(|row| row.stale, wording::details);
        let noisy = rows(Row::is_too_noisy, |row| format!("threshold {}", wording::threshold(row)));
        let new = rows(
            |row| row.verdict == Verdict::New,
            |row| join([wording::value(row, row.value), wording::details(row)]),
        );
        let devices = || self.report.devices.iter();
        let skipped =
            devices().flat_map(|device| device.skipped.iter().map(|(case, why)| self.item(&device.name, case, why)));
        let removed = devices().flat_map(|device| device.removed.iter().map(|case| self.item(&device.name, case, "")));
        let (skipped, removed): (Vec<_>, Vec<_>) = (skipped.collect(), removed.collect());
        let untouched =
            Vec::from_iter(self.report.untouched.iter().map(|it| self.item(&it.device, &it.case, &it.reason)));
        [
            Section::folded(&count(stale.len(), "stale baseline"), "", stale),
            Section::folded(&wording::too_noisy(noisy.len()), "", noisy),
            Section::folded(&count(new.len(), "new metric"), "", new),
            Section::folded(&count(skipped.len(), "skipped case"), "", skipped),
            Section::folded(&format!("{} removed from the manifest", count(removed.len(), "case")), "", removed),
            Section::folded(&count(untouched.len(), "untouched case"), "", untouched),
        ]
    }

    /// Only history has trends, so a paired run has no column for them.
    fn has_trends(&self) -> bool {
        self.report.rows.iter().any(|row| !row.recent.is_empty())
    }

    fn table_header(&self) -> String {
        let (title, rule) = if self.has_trends() { (" trend |", "---|") } else { ("", "") };
        format!("| metric | baseline → now | worse by | threshold |{title} notes |\n|---|---|--:|--:|{rule}---|\n")
    }

    fn table_row(&self, row: &Row, verdict: Option<&str>) -> String {
        let trend = match (row.recent.is_empty(), row.value) {
            (false, Some(value)) => sparkline(&[&row.recent[..], &[value]].concat()),
            _ => String::new(),
        };
        let trend = match self.dashboard.filter(|_| !trend.is_empty()) {
            Some(address) => {
                let [device, metric] = [&row.device, &row.name].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
                format!("[{trend}]({address}#view=series&device={device}&metric={metric})")
            }
            None => trend,
        };
        let trend = if self.has_trends() { format!(" {trend} |") } else { String::new() };
        format!(
            "| {} | {} → {} | {} | {} |{trend} {} |",
            self.name(&row.device, &row.name),
            wording::value(row, row.baseline),
            wording::value(row, row.value),
            wording::change_of(row),
            wording::threshold(row),
            join([clauses(&join([verdict.unwrap_or_default().into(), wording::details(row)])), self.flame_graph(row)]),
        )
    }

    /// A comment cannot hold a file, so it leads to the run's uploads.
    fn flame_graph(&self, row: &Row) -> String {
        let name = self.artifacts.map_or("flame graph".into(), |page| format!("[flame graph]({page})"));
        row.flame_graph.as_ref().map_or(String::new(), |path| format!("{name} in {}", code(path)))
    }

    fn changed_kernels(&self) -> Section {
        let item = |it: &ChangedCode| self.item(&it.device, &it.kernel.name, &wording::instructions(&it.kernel));
        let items: Vec<String> = self.report.changed_kernels.iter().map(item).collect();
        let name = self.artifacts.map_or("diff".into(), |page| format!("[diff]({page})"));
        let diffs = String::from_iter(
            wording::diffs(self.report).iter().map(|it| format!("The {name} is in {}.\n\n", code(it))),
        );
        match items.len() > FINDINGS_IN_COMMENT {
            true => Section::folded(&format!("The machine code of {} kernels changed", items.len()), &diffs, items),
            false => Section::plain(format!("**Machine code that changed**\n\n{diffs}"), items),
        }
    }

    fn shared_causes(&self) -> Vec<String> {
        let line = |(device, cause): &(String, String)| format!("- {}{}", prose_with_code(cause), self.on(device));
        self.report.shared_causes.iter().map(line).collect()
    }

    fn broken(&self, case: &BrokenCase) -> String {
        let failure = &case.broken.failure;
        let item = self.item(&case.device, &case.broken.case, &wording::failure(case));
        let start = failure.stderr.char_indices().rev().nth(STDERR_CHARACTERS).map_or(0, |(at, _)| at);
        if failure.stderr.trim().is_empty() { item } else { format!("{item}\n\n{}\n", block(&failure.stderr[start..])) }
    }

    /// A broken case's metrics are missing too, which goes without saying.
    fn missing(&self) -> Vec<String> {
        let broken: HashSet<(&str, &str)> =
            self.report.broken.iter().map(|case| (&*case.device, &*case.broken.case)).collect();
        let unexplained = |row: &&Row| !broken.contains(&(&*row.device, &*row.owner.to_string()));
        self.report
            .with(Verdict::Missing)
            .filter(unexplained)
            .map(|row| self.item(&row.device, &row.name, &wording::details(row)))
            .collect()
    }

    fn suites(&self) -> Vec<String> {
        wording::suites(self.report).map(|(suite, mean)| format!("- {}: {mean}", code(&suite))).collect()
    }

    /// The other verdicts have their rows, with the same note. A suite is named once.
    fn redefined(&self) -> Vec<String> {
        let item =
            |row: &Row| Some(self.item(&row.device, row.suite.as_ref().unwrap_or(&row.name), row.redefined.as_ref()?));
        self.report.with(Verdict::Unchanged).filter_map(item).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn bases(&self) -> Vec<String> {
        let line = |device: &Device| {
            let commit = device.commit.as_ref().filter(|_| device.commit != device.base_commit);
            let tested = commit.map_or(String::new(), |commit| format!(" at {}", code(&short_commit(commit))));
            Some(format!("- {}{tested}: {}", code(&device.name), prose(&wording::basis(device)?)))
        };
        self.report.devices.iter().filter_map(line).collect()
    }

    fn item(&self, device: &str, name: &str, about: &str) -> String {
        format!("- {}{}{}", self.name(device, name), if about.is_empty() { "" } else { ": " }, prose(about))
    }

    fn name(&self, device: &str, name: &str) -> String {
        code(name) + &self.on(device)
    }

    /// A lone device is not named.
    fn on(&self, device: &str) -> String {
        if self.report.devices.len() > 1 { format!(" on {}", code(device)) } else { String::new() }
    }
}

fn remark(remark: &Remark) -> String {
    let subject = if remark.device.is_empty() { String::new() } else { format!("{}: ", code(&remark.device)) };
    format!("- {subject}{}", prose_with_code(&remark.text))
}

/// Each is shortened by itself, so that a kernel's many figures all show.
fn clauses(text: &str) -> String {
    text.splitn(MOST_CLAUSES, "; ").map(prose_with_code).collect::<Vec<_>>().join("; ")
}

fn join(parts: [String; 2]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}
