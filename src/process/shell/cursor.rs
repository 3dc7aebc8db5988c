//! A place in a script, and what lies between its words: blanks, comments and here-documents.

#[derive(Default)]
pub struct Cursor<'a> {
    pub script: &'a str,
    pub at: usize,
    /// Where the last word or sign ended.
    pub end: usize,
    /// The words that end the here-documents which start on the next line.
    pub here_documents: Vec<String>,
}

impl<'a> Cursor<'a> {
    pub fn rest(&self) -> &'a str {
        &self.script[self.at..]
    }

    pub fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        self.end = self.at;
    }

    pub fn sees(&mut self, sign: &str) -> bool {
        self.skip_blanks();
        self.rest().starts_with(sign)
    }

    pub fn take(&mut self, sign: &str) -> bool {
        self.sees(sign).then(|| self.advance(sign.len())).is_some()
    }

    /// As far as a keyword would reach.
    pub fn next_word(&mut self) -> &'a str {
        self.skip_blanks();
        self.rest().split(ends_word).next().unwrap_or_default()
    }

    pub fn take_word(&mut self, word: &str) -> bool {
        self.next_word() == word && self.take(word)
    }

    /// A comment too.
    pub fn skip_blanks(&mut self) {
        let mut rest = self.rest();
        while let Some(shorter) = rest.strip_prefix([' ', '\t']).or(rest.strip_prefix("\\\n")) {
            rest = shorter;
        }
        let comment = if rest.starts_with('#') { rest.find('\n').unwrap_or(rest.len()) } else { 0 };
        self.at = self.script.len() - rest.len() + comment;
    }

    /// Line ends too, and the here-documents after them.
    pub fn skip_lines(&mut self) {
        while self.sees("\n") {
            self.at += 1;
            for last_line in std::mem::take(&mut self.here_documents) {
                for line in self.rest().split_inclusive('\n') {
                    self.at += line.len();
                    if line.trim_matches(['\t', '\n']) == last_line {
                        break;
                    }
                }
            }
        }
    }
}

pub fn ends_word(character: char) -> bool {
    " \t\n|&;()<>".contains(character)
}
