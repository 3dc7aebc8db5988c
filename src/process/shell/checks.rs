//! Finds a POSIX script's pipelines and `&&` lists, and puts a check after each.

use super::cursor::{Cursor, ends_word};

pub const PIPE_CHECK: &str = "; bench_gate_pipe ";
pub const LIST_CHECK: &str = "; bench_gate_list; }";

const DEEPEST: usize = 64;
const CLOSING_WORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// Before `&&` these ask a question, and "no" is not a failure.
const QUESTIONS: [&str; 11] = ["!", "[", "[[", "test", "command", "type", "which", "hash", "grep", "cmp", "pgrep"];
/// After `&&` these act on an answer, as in `fetch && break`. An assignment does too.
const REACTIONS: [&str; 5] = ["break", "continue", "return", "exit", "export"];

/// `None` for what is not POSIX syntax, which the shell will either understand or complain of.
pub fn insert(script: &str) -> Option<String> {
    let mut parser = Parser { text: Cursor { script, ..Cursor::default() }, depth: 0, insertions: Vec::new() };
    parser.list()?;
    if parser.text.at < script.len() {
        return None;
    }
    // Inner constructs come first, and must open last.
    let (opening, closing): (Vec<_>, Vec<_>) = parser.insertions.into_iter().partition(|(_, mark)| mark.opens());
    let mut insertions: Vec<_> = closing.into_iter().chain(opening.into_iter().rev()).collect();
    insertions.sort_by_key(|(at, _)| *at);
    let (mut checked, mut copied) = (String::new(), 0);
    for (at, mark) in insertions {
        checked += &script[copied..at];
        checked += &mark.text();
        copied = at;
    }
    Some(checked + &script[copied..])
}

#[derive(Clone, Copy)]
enum Mark {
    Group,
    Writer { pipeline: usize, is_fatal: bool },
    WriterEnd,
    PipelineEnd(usize),
    ListEnd,
}

impl Mark {
    fn opens(self) -> bool {
        matches!(self, Self::Group | Self::Writer { .. })
    }

    fn text(self) -> String {
        match self {
            Self::Group => "{ ".into(),
            Self::Writer { pipeline, is_fatal } => {
                format!("( trap 'bench_gate_writer $? {pipeline} {}' EXIT; ", u8::from(is_fatal))
            }
            Self::WriterEnd => " )".into(),
            Self::PipelineEnd(pipeline) => format!("{PIPE_CHECK}{pipeline}; }}"),
            Self::ListEnd => LIST_CHECK.into(),
        }
    }
}

struct Parser<'a> {
    text: Cursor<'a>,
    depth: usize,
    insertions: Vec<(usize, Mark)>,
}

impl<'a> Parser<'a> {
    /// Commands, up to whatever closes them.
    fn list(&mut self) -> Option<()> {
        self.depth += 1;
        loop {
            self.text.skip_lines();
            let is_closed = self.text.rest().is_empty() || self.text.sees(")") || self.text.sees(";;");
            if is_closed || CLOSING_WORDS.contains(&self.text.next_word()) {
                self.depth -= 1;
                return Some(());
            }
            let earlier = self.insertions.len();
            self.and_or()?;
            if self.text.take("&") {
                // `$!` must stay the user's own process.
                self.insertions.truncate(earlier);
            } else if !self.text.sees(";;") {
                self.text.take(";");
            }
        }
    }

    fn and_or(&mut self) -> Option<()> {
        let (start, earlier) = (self.text.at, self.insertions.len());
        let (mut program, mut is_chain, mut is_choice) = (self.pipeline()?, false, false);
        loop {
            if self.text.take("||") {
                is_choice = true;
                for (_, mark) in &mut self.insertions[earlier..] {
                    if let Mark::Writer { is_fatal, .. } = mark {
                        *is_fatal = false;
                    }
                }
            } else if self.text.take("&&") {
                is_chain = true;
                is_choice |= QUESTIONS.contains(&program);
            } else {
                break;
            }
            self.text.skip_lines();
            program = self.pipeline()?;
        }
        // The last list's status is the script's already, and its last program can take the shell's place.
        let is_last = self.text.rest().trim().is_empty();
        if is_chain && !is_choice && !is_last && !program.is_empty() && !REACTIONS.contains(&program) {
            self.insertions.extend([(start, Mark::Group), (self.text.end, Mark::ListEnd)]);
        }
        Some(())
    }

    /// Returns the first word of the command that gives it its status.
    fn pipeline(&mut self) -> Option<&'a str> {
        let (is_negated, earlier) = (self.text.take_word("!"), self.insertions.len());
        self.text.skip_blanks();
        let pipeline = self.text.at;
        let (mut start, mut program) = (pipeline, self.command()?);
        while !self.text.sees("||") && self.text.sees("|") {
            self.insertions
                .extend([(start, Mark::Writer { pipeline, is_fatal: true }), (self.text.end, Mark::WriterEnd)]);
            self.text.take("|");
            self.text.skip_lines();
            (start, program) = (self.text.at, self.command()?);
        }
        if start > pipeline {
            self.insertions.extend([(pipeline, Mark::Group), (self.text.end, Mark::PipelineEnd(pipeline))]);
        }
        if is_negated {
            self.insertions.truncate(earlier);
        }
        Some(if is_negated { "!" } else { program })
    }

    /// Returns its first word, which is empty if it only assigns.
    fn command(&mut self) -> Option<&'a str> {
        (self.depth < DEEPEST).then_some(())?;
        let first = self.text.next_word();
        if self.text.take("(") {
            self.list()?;
            self.text.take(")").then_some(())?;
        } else if ["{", "if", "while", "until", "for"].contains(&first) {
            self.block()?;
        } else if self.text.take_word("case") {
            self.cases()?;
        } else if self.text.take_word("[[") {
            self.text.advance(self.text.rest().find("]]")? + 2);
        } else {
            return self.simple_command();
        }
        self.words()?;
        Some(if first.is_empty() { "(" } else { first })
    }

    /// From an opening keyword, through those between, to the closing one.
    fn block(&mut self) -> Option<()> {
        loop {
            let (keyword, earlier) = (self.word()?, self.insertions.len());
            match keyword {
                "}" | "fi" | "done" => return Some(()),
                "for" => {
                    self.word()?;
                    if self.text.next_word() != "do" {
                        self.words()?;
                        self.text.take(";");
                    }
                    self.text.skip_lines();
                }
                _ => self.list()?,
            }
            // A condition is meant to fail at times.
            if ["if", "elif", "while", "until"].contains(&keyword) {
                self.insertions.truncate(earlier);
            }
        }
    }

    fn cases(&mut self) -> Option<()> {
        self.word()?;
        self.text.skip_lines();
        self.text.take_word("in").then_some(())?;
        loop {
            self.text.skip_lines();
            if self.text.take_word("esac") {
                return Some(());
            }
            self.text.take("(");
            while self.word().is_some() && self.text.take("|") {}
            self.text.take(")").then_some(())?;
            self.list()?;
            self.text.take(";;");
        }
    }

    fn simple_command(&mut self) -> Option<&'a str> {
        let (start, earlier) = (self.text.at, self.insertions.len());
        let words = self.words()?;
        (self.text.end > start).then_some(())?;
        if self.text.take("(") {
            (words.len() == 1 && self.text.take(")")).then_some(())?;
            self.text.skip_lines();
            self.depth += 1;
            self.command()?;
            self.depth -= 1;
            return Some("");
        }
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let program = words.into_iter().find(|word| !word.split_once('=').is_some_and(|(name, _)| is_name(name)));
        if program.is_some() {
            // The shell drops the status of a `$(...)` in an argument.
            self.insertions.truncate(earlier);
        }
        Some(program.unwrap_or_default())
    }

    /// Up to the next operator, less the redirections.
    fn words(&mut self) -> Option<Vec<&'a str>> {
        let mut words = Vec::new();
        loop {
            if self.text.take("<<-") || (!self.text.sees("<<<") && self.text.take("<<")) {
                let last_line = self.word()?.replace(['\'', '"', '\\'], "");
                self.text.here_documents.push(last_line);
            } else if ["<<<", "&>>", "&>", ">>", ">&", ">|", "<&", "<>", "<", ">"]
                .iter()
                .any(|sign| self.text.take(sign))
            {
                self.word()?;
            } else if self.text.next_word().is_empty() {
                return Some(words);
            } else {
                words.push(self.word()?);
            }
        }
    }

    fn word(&mut self) -> Option<&'a str> {
        self.text.skip_blanks();
        let start = self.text.at;
        while self.text.rest().starts_with(|c| !ends_word(c)) {
            self.piece(false)?;
        }
        (self.text.at > start).then(|| &self.text.script[start..self.text.at])
    }

    /// One character of a word, or all of a quotation or a substitution.
    fn piece(&mut self, is_quoted: bool) -> Option<()> {
        let rest = self.text.rest();
        let first = rest.chars().next().filter(|_| self.depth < DEEPEST)?;
        self.text.advance(first.len_utf8());
        match first {
            '\\' => self.text.advance(self.text.rest().chars().next()?.len_utf8()),
            '\'' if !is_quoted => self.text.advance(self.text.rest().find('\'')? + 1),
            '"' => self.pieces_until('"', true)?,
            '`' => {
                while !self.text.rest().starts_with('`') {
                    let characters = if self.text.rest().starts_with('\\') { 2 } else { 1 };
                    self.text.advance(self.text.rest().char_indices().nth(characters)?.0);
                }
                self.text.advance(1);
            }
            '$' if rest.starts_with("${") => self.pieces_until('}', is_quoted)?,
            '$' if rest.starts_with("$((") => {
                let mut open = 0;
                let closes = |c| {
                    open += i32::from(c == '(') - i32::from(c == ')');
                    open == 0
                };
                self.text.advance(self.text.rest().find(closes)? + 1);
            }
            '$' if rest.starts_with("$(") => {
                self.text.advance(1);
                self.list()?;
                self.text.take(")").then_some(())?;
            }
            _ => {}
        }
        Some(())
    }

    fn pieces_until(&mut self, closing: char, is_quoted: bool) -> Option<()> {
        self.depth += 1;
        while !self.text.rest().starts_with(closing) {
            self.piece(is_quoted)?;
        }
        self.depth -= 1;
        self.text.advance(1);
        Some(())
    }
}
