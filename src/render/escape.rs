//! Other people's text in Markdown, where it must stay text.

use crate::system::text_safety::{inert, one_line};

/// Longer than any name that a person would read, and short enough that one cannot fill a comment.
const LONGEST: usize = 400;
/// Odd, so that what is left over is running text.
const MOST_PIECES: usize = 15;

/// A code span that is safe inside a table. It also stops mentions and links.
pub fn code(text: &str) -> String {
    let text = shorten(&one_line(text)).replace('|', "\\|");
    let fence = "`".repeat(longest_backtick_run(&text) + 1);
    let padding = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Running text. A zero-width space keeps GitHub from finding a mention, a reference or a link.
pub fn prose(text: &str) -> String {
    let mut escaped = String::new();
    let text = shorten(&one_line(&text.replace('\n', " ")));
    for character in text.replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.").chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' | '#' => escaped.extend([character, '\u{200b}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// [`prose`] in which pairs of backticks still quote. Both kinds of piece are escaped.
pub fn prose_with_code(text: &str) -> String {
    let piece = |(at, piece): (usize, &str)| match at % 2 {
        1 => code(piece),
        // Two spans that touch would read as one longer fence.
        _ if piece.is_empty() => " ".into(),
        _ => prose(piece),
    };
    // Each piece is shortened by itself, so that a command at the end survives a long list of names.
    one_line(&text.replace('\n', " ")).splitn(MOST_PIECES, '`').enumerate().map(piece).collect()
}

/// A fenced block, for a child's output.
pub fn block(text: &str) -> String {
    let text = inert(text.trim_end());
    let fence = "`".repeat((longest_backtick_run(&text) + 1).max(3));
    format!("{fence}text\n{text}\n{fence}")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

fn shorten(text: &str) -> String {
    text.char_indices().nth(LONGEST).map_or_else(|| text.to_owned(), |(at, _)| format!("{}…", &text[..at]))
}
