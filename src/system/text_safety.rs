//! Keeps other people's text from acting on a terminal or the Actions runner.

use super::secrets::redact;

/// Spells out control characters, and breaks both forms of workflow command: `::` at the start of
/// a line, even an indented one, and `##[` anywhere.
pub fn inert(text: &str) -> String {
    let lines: Vec<String> = text.split('\n').map(one_line).collect();
    lines.join("\n")
}

/// [`inert`] for a name, in which a line break is spelled out too.
pub fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    // Masked now, since escaping or shortening could hide a token from a later search.
    for character in redact(text).chars() {
        match character {
            '\t' => shown.push(' '),
            // Line separators and the marks that reverse the text around them.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(character.escape_unicode()),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    if shown.trim_start().starts_with("::") {
        shown = shown.replacen("::", ": :", 1);
    }
    shown.replace("##[", "## [")
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn commands_and_escapes_become_plain_text() {
        assert_eq!(
            inert("  ::error::x\na ##[group] b::c\r::y \x1b[2J"),
            "  : :error::x\na ## [group] b::c\\r::y \\u{1b}[2J"
        );
    }
}
