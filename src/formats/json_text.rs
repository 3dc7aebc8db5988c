//! Finds JSON as harnesses really write it: among log lines, several documents to a file, with bare `NaN`, or cut off.
//!
//! serde_json's streaming reader parses each record. Only the brackets around the records are followed here, so that
//! a log line between two of them, or the end of the file, loses none that is whole.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Deserializer, Map, Value};

use super::json::{members, records};
use crate::input::non_finite;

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
    let text = &*non_finite::as_json(text, "\"NaN\"");
    let (mut found, mut rejects, mut reader) = (Documents::default(), Vec::new(), Reader { text, rest: text });
    let is_small = text.bytes().filter(|byte| b",{[".contains(byte)).count() <= MOST_VALUES;
    while reader.peek().is_some() {
        let (start, before) = (reader.rest, &text[..text.len() - reader.rest.len()]);
        if !starts_document(start) {
            reader.rest = after_line(start);
            continue;
        }
        ensure!(is_small, "it holds more than {MOST_VALUES} JSON values; split it");
        let (value, outcome) = reader.container(0);
        let dump_end = after_debug_dump(before, start);
        match outcome {
            Err(Stop::TooDeep) => bail!("its JSON is nested more than {DEEPEST} deep"),
            Err(Stop::Invalid(cause)) => {
                let offset = text.len() - reader.rest.len();
                reader.rest = dump_end.unwrap_or_else(|| after_indented_lines(reader.rest));
                rejects.push((&start[..start.len() - reader.rest.len()], offset, cause));
            }
            _ if dump_end.is_some() => reader.rest = dump_end.unwrap_or_default(),
            whole_or_cut => {
                found.values.push(value);
                found.cut_off |= whole_or_cut.is_err();
            }
        }
    }
    let keys = found.values.iter().flat_map(records).flat_map(members).take(COMPARED_KEYS);
    let keys: HashSet<String> = keys.map(|(key, _)| format!("\"{key}\"")).collect();
    let is_damaged = |text: &str| keys.iter().filter(|key| text.contains(*key)).count() >= keys.len().min(2);
    let invalid = |(_, offset, cause): &(&str, usize, String)| {
        let line = text[..*offset].matches('\n').count() + 1;
        anyhow!("line {line}: invalid JSON: {cause}; if a script wrote it, check its quotes and commas")
    };
    rejects.iter().find(|(text, ..)| is_damaged(text)).map_or(Ok(()), |damaged| Err(invalid(damaged)))?;
    found.passed_over = rejects.first().map(invalid);
    Ok(found)
}

/// What follows a map or a list in Rust's `{:#?}` layout: indented by four, with a comma after its
/// last item too. Its items could pass for log lines between records.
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

/// What follows the document that `text` is inside of, as far as its layout tells.
fn after_indented_lines(text: &str) -> &str {
    let rest = after_line(text);
    let inside = rest.split_inclusive('\n').take_while(|line| line.starts_with(['\n', ' ', '\t', '}', ']']));
    &rest[inside.map(str::len).sum::<usize>()..]
}

enum Stop {
    /// The text ends, or another document starts.
    Cut,
    Invalid(String),
    TooDeep,
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn starts_a_line(&self) -> bool {
        self.text[..self.text.len() - self.rest.len()].trim_end_matches([' ', '\t']).ends_with('\n')
    }

    fn take(&mut self, mark: char) -> bool {
        self.peek();
        self.rest.strip_prefix(mark).map(|after| self.rest = after).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<(), Stop> {
        match self.peek() {
            _ if self.take(mark) => Ok(()),
            None => Err(Stop::Cut),
            Some(_) if self.starts_a_line() && starts_document(self.rest) => Err(Stop::Cut),
            _ => Err(Stop::Invalid(format!("expected `{mark}`"))),
        }
    }

    /// The array or object that comes next, as far as its records are whole.
    fn container(&mut self, depth: usize) -> (Value, Result<(), Stop>) {
        let (mut elements, mut members) = (Vec::new(), Map::new());
        if self.take('[') {
            let outcome = self.elements(&mut elements);
            return (elements.into(), outcome);
        }
        let outcome = if depth < DEEPEST { self.members(&mut members, depth) } else { Err(Stop::TooDeep) };
        (members.into(), outcome)
    }

    fn elements(&mut self, elements: &mut Vec<Value>) -> Result<(), Stop> {
        while !self.skip_logs().take(']') {
            if !elements.is_empty() {
                self.expect(',')?;
                self.skip_logs();
            }
            elements.push(self.value()?);
        }
        Ok(())
    }

    fn members(&mut self, members: &mut Map<String, Value>, depth: usize) -> Result<(), Stop> {
        self.expect('{')?;
        while !self.take('}') {
            if !members.is_empty() {
                self.expect(',')?;
            }
            let Value::String(key) = self.value()? else { return Err(Stop::Invalid("key must be a string".into())) };
            self.expect(':')?;
            let (value, outcome) = match self.peek() {
                Some('{' | '[') => self.container(depth + 1),
                _ => (self.value()?, Ok(())),
            };
            // An object that is cut off before its first array is one record, and not a whole one.
            if outcome.is_ok() || value.is_array() || super::json::members(&value).any(|(_, it)| it.is_array()) {
                members.insert(key, value);
            }
            outcome?;
        }
        Ok(())
    }

    /// A backend prints between two records when its stderr goes to the same file.
    fn skip_logs(&mut self) -> &mut Self {
        while self.peek().is_some() && is_log_line(self.rest) {
            self.rest = after_line(self.rest);
        }
        self
    }

    fn value(&mut self) -> Result<Value, Stop> {
        let mut stream = Deserializer::from_str(self.rest).into_iter::<Value>();
        let error = match stream.next() {
            // A number at the very end may have lost its last digits.
            Some(Ok(value)) if !value.is_number() || !self.rest[stream.byte_offset()..].trim_start().is_empty() => {
                self.rest = &self.rest[stream.byte_offset()..];
                return Ok(value);
            }
            Some(Err(error)) if !error.is_eof() => error,
            _ => {
                self.rest = "";
                return Err(Stop::Cut);
            }
        };
        // Column 0 is the line break inside a string, and column 1 the start of a line.
        self.rest = &self.rest[self.rest.split_inclusive('\n').take(error.line() - 1).map(str::len).sum::<usize>()..];
        if error.column() == 0 || (error.line() > 1 && error.column() == 1 && starts_document(self.rest)) {
            return Err(Stop::Cut);
        }
        Err(Stop::Invalid(error.to_string().split(" at line ").next().unwrap_or_default().into()))
    }
}

fn is_log_line(line: &str) -> bool {
    let word = line.split(|next: char| next.is_whitespace() || "{}[],:\"".contains(next)).next().unwrap_or_default();
    !word.is_empty() && !matches!(word, "true" | "false" | "null") && word.parse::<f64>().is_err()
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
        assert_reads(text, json!([[{"a": "NaN", "NaN": [null, 1]}], {"b": "\"]"}, {"c": 1}]), false);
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
}
