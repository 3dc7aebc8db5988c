//! Finds JSON as harnesses really write it: among log lines, several documents to a file, with bare
//! `NaN`, or cut off. The text is mended here, and serde_json parses it.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

const DEEPEST: usize = 64;
const MOST_VALUES: usize = 10_000_000;
/// How many of the records' keys are looked for in text that is not JSON.
const COMPARED_KEYS: usize = 64;

#[derive(Default)]
pub struct Documents {
    pub values: Vec<Value>,
    /// One ended early, and only its whole records were kept.
    pub cut_off: bool,
    /// What is wrong with the first text that starts like JSON, and was taken for a log.
    pub passed_over: Option<anyhow::Error>,
}

/// Every document that starts a line, all of which must be valid.
pub fn documents(text: &str) -> Result<Documents> {
    let mut found = among_logs(text)?;
    found.passed_over.take().map_or(Ok(found), Err)
}

/// The same where a program's log may print maps and lists. Invalid text with the keys of the valid
/// records is a damaged record, and still an error.
pub fn among_logs(text: &str) -> Result<Documents> {
    let (mut found, mut rejects) = (Documents::default(), Vec::new());
    let (mut rest, mut count) = (text, 0);
    while !rest.is_empty() {
        rest = rest.trim_start();
        if !starts_document(rest) {
            rest = after_line(rest);
            continue;
        }
        let before = &text[..text.len() - rest.len()];
        let mut scan = Scan { count, ..Scan::default() };
        let scanned = scan.document(rest)?;
        count = scan.count;
        let (is_cut, dump_end) = (!scan.closers.is_empty(), after_debug_dump(before, rest));
        let after = dump_end.unwrap_or(scanned);
        match serde_json::from_str(&scan.whole()) {
            Ok(_) if dump_end.is_some() => {}
            Ok(value) => {
                found.values.push(value);
                found.cut_off |= is_cut;
            }
            Err(error) => rejects.push((before, &rest[..rest.len() - after.len()], error)),
        }
        rest = after;
    }
    let keys = found.values.iter().flat_map(records).flat_map(members).take(COMPARED_KEYS);
    let keys: HashSet<String> = keys.map(|(key, _)| format!("\"{key}\"")).collect();
    let is_damaged = |text: &str| keys.iter().filter(|key| text.contains(*key)).count() >= keys.len().min(2);
    if let Some((before, _, error)) = rejects.iter().find(|(_, text, _)| is_damaged(text)) {
        return Err(invalid(before, error));
    }
    found.passed_over = rejects.first().map(|(before, _, error)| invalid(before, error));
    Ok(found)
}

/// What follows a map or a list in Rust's `{:#?}` layout: indented by four, with a comma after its
/// last item too. Mending could make it valid, or take it for a document that is cut off.
fn after_debug_dump<'a>(before: &str, text: &'a str) -> Option<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let own = before.len() - before.trim_end_matches(' ').len();
    let body = text.strip_prefix(['{', '['])?.strip_prefix('\n')?;
    let length = body.split_inclusive('\n').take_while(|line| indent(line) >= own + 4).map(str::len).sum();
    let (items, after) = body.split_at(length);
    after.trim_start_matches(' ').strip_prefix(['}', ']']).filter(|_| items.ends_with(",\n"))
}

/// Tells JSON from `[INFO] ...` and `[ 50%] Building`.
fn starts_document(text: &str) -> bool {
    let Some(inside) = text.strip_prefix(['{', '[']) else { return false };
    let next = inside.trim_start_matches([' ', '\t']);
    match text.starts_with('{') {
        true => next.trim_start().starts_with('"'),
        false => next.starts_with(['{', '\n']),
    }
}

fn after_line(text: &str) -> &str {
    text.find('\n').map_or("", |end| &text[end..])
}

fn invalid(before: &str, error: &serde_json::Error) -> anyhow::Error {
    let line = before.matches('\n').count() + error.line();
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    anyhow!("line {line}: invalid JSON: {cause}; if a script wrote it, check its quotes and commas")
}

#[derive(Default)]
struct Scan {
    mended: String,
    /// The brackets that are still to come, innermost last.
    closers: String,
    /// Where the last whole record ended, and the brackets that were still to come there.
    last_whole: (usize, String),
    previous: char,
    count: usize,
}

impl Scan {
    /// Copies one document, and returns what follows it.
    fn document<'a>(&mut self, mut rest: &'a str) -> Result<&'a str> {
        let mut line_start = false;
        while let Some(first) = rest.chars().next() {
            if line_start && matches!(first, '{' | '[') && !self.expects_value() {
                break;
            }
            if (line_start || self.previous == '}') && self.closers.ends_with(']') && is_log_line(rest) {
                rest = after_line(rest);
                continue;
            }
            let Some(length) = token_length(rest, first) else { return Ok(after_line(rest)) };
            let (token, after) = rest.split_at(length);
            rest = after;
            if first.is_whitespace() {
                line_start = token.contains('\n');
                self.mended.extend(token.matches('\n').chain([" "]));
                continue;
            }
            line_start = false;
            self.push(token, first)?;
            if self.closers.is_empty() {
                break;
            }
        }
        Ok(rest)
    }

    fn expects_value(&self) -> bool {
        matches!((self.previous, self.closers.chars().last()), (':' | '[', _) | (',', Some(']')))
    }

    fn push(&mut self, token: &str, first: char) -> Result<()> {
        match first {
            '{' => self.closers.push('}'),
            '[' => self.closers.push(']'),
            '}' => drop(self.closers.pop()),
            ']' => {
                self.mark_whole();
                self.closers.pop();
            }
            ',' => self.mark_whole(),
            _ => {}
        }
        self.count += usize::from(matches!(first, ',' | '{' | '['));
        ensure!(self.count <= MOST_VALUES, "it holds more than {MOST_VALUES} JSON values; split it");
        ensure!(self.closers.len() <= DEEPEST, "its JSON is nested more than {DEEPEST} deep");
        self.mended.push_str(if is_non_finite(token) { "null" } else { token });
        if matches!(first, '{' | '[' | '}' | ']') {
            self.mark_whole();
        }
        self.previous = first;
        Ok(())
    }

    /// A record is an element of the outermost array, or a member of the outermost object.
    fn mark_whole(&mut self) {
        let depth = self.closers.len();
        if depth == 1 || self.closers.find(']').is_some_and(|at| at + 1 == depth) {
            self.last_whole.0 = self.mended.len();
            self.last_whole.1.clone_from(&self.closers);
        }
    }

    fn whole(mut self) -> String {
        if !self.closers.is_empty() {
            let (length, closers) = self.last_whole;
            self.mended.truncate(length);
            self.mended.extend(closers.chars().rev());
        }
        self.mended
    }
}

/// `None` for a string that its line does not close.
fn token_length(text: &str, first: char) -> Option<usize> {
    let until = |ends: fn(char) -> bool| Some(text.find(ends).unwrap_or(text.len()));
    match first {
        '"' => {
            let mut escaped = false;
            let closes = |&(_, byte): &(usize, u8)| {
                let ends = byte == b'\n' || (byte == b'"' && !escaped);
                escaped = byte == b'\\' && !escaped;
                ends
            };
            text.bytes().enumerate().skip(1).find(closes).filter(|(_, byte)| *byte == b'"').map(|(at, _)| at + 1)
        }
        '{' | '}' | '[' | ']' | ',' | ':' => Some(1),
        _ if first.is_whitespace() => until(|next| !next.is_whitespace()),
        _ => until(ends_word),
    }
}

fn ends_word(next: char) -> bool {
    next.is_whitespace() || matches!(next, '{' | '}' | '[' | ']' | ',' | ':' | '"')
}

fn is_non_finite(word: &str) -> bool {
    let word = word.trim_start_matches(['-', '+']);
    ["nan", "nan(ind)", "inf", "infinity"].iter().any(|spelling| word.eq_ignore_ascii_case(spelling))
}

/// What a backend prints between two records, when stderr goes to the same file.
fn is_log_line(line: &str) -> bool {
    let word = line.split(ends_word).next().unwrap_or_default();
    let is_value = matches!(word, "true" | "false" | "null") || word.parse::<f64>().is_ok() || is_non_finite(word);
    !word.is_empty() && !is_value
}

/// A document's records: the elements of an array, or the document itself, as in JSON Lines.
pub fn records(document: &Value) -> &[Value] {
    document.as_array().map_or(std::slice::from_ref(document), Vec::as_slice)
}

/// The elements of an array, and none of anything else.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object, and none of anything else.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A finite number, even in quotes.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

pub fn samples(values: &Value, factor: f64) -> Vec<f64> {
    elements(values).iter().filter_map(number).map(|sample| sample * factor).collect()
}

/// A value as it stands in a name: without quotes, and `4` for `4.0`.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// `/KEY=VALUE` for each member, in alphabetical order like a case's axes.
pub fn axes(parameters: &Value) -> String {
    let mut pairs: Vec<_> = members(parameters).collect();
    pairs.sort_by_key(|(key, _)| *key);
    pairs.into_iter().map(|(key, value)| format!("/{key}={}", plain(value))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_reads(text: &str, expected: Value, cut_off: bool) {
        let found = documents(text).unwrap();
        assert_eq!((Value::Array(found.values), found.cut_off), (expected, cut_off));
    }

    #[test]
    fn passes_over_log_lines_and_non_finite_numbers() {
        let text = "[INFO] a\n[ 50%] b\n[\ninit: ok\n{\"a\": NaN, \"NaN\": [-Infinity, 1]}\n]\ndone\n{\"b\": \"\\\"]\"}{\"c\": 1}";
        assert_reads(text, json!([[{"a": null, "NaN": [null, 1]}], {"b": "\"]"}, {"c": 1}]), false);
    }

    #[test]
    fn a_cut_document_keeps_only_whole_records() {
        assert_reads(
            r#"{"x": {"y": [1]}, "rows": [{"a": 1}, {"a": [2], "b": 1"#,
            json!([{"x": {"y": [1]}, "rows": [{"a": 1}]}]),
            true,
        );
        assert_reads(r#"{"a": 1, "b": 23"#, json!([{"a": 1}]), true);
        assert_reads(r#"{"a": 1, "b": {"c": [1], "d": {"e"#, json!([{"a": 1, "b": {"c": [1]}}]), true);
        assert_reads("[\n{\"a\": 1}\n[\n{\"a\": 2}\n]", json!([[{"a": 1}], [{"a": 2}]]), true);
        assert_reads("{\"a\": 1, \"b\n{\"a\": 2}\n", json!([{"a": 1}, {"a": 2}]), true);
    }

    #[test]
    fn invalid_and_oversized_documents_are_refused() {
        let error = |text: &str| documents(text).err().unwrap().to_string();
        assert!(error("log\n[\n{name: 1}]").starts_with("line 3: invalid JSON"));
        assert!(error(&"{\"a\":".repeat(100)).contains("more than 64 deep"));
    }
}
