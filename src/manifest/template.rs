//! Text with `{name}` placeholders. `{{` and `}}` are braces, and `${...}` is left for a shell.

use anyhow::{Result, anyhow, ensure};

use super::variables::Variables;

/// Far above what an operating system accepts as one argument.
const LONGEST: usize = 1 << 20;

impl Variables {
    /// `text` with its placeholders filled in.
    pub fn fill(&self, text: &str) -> Result<String> {
        self.fill_with(text, |value| value)
    }

    /// `text` with what `replace` makes of each placeholder's value.
    pub fn fill_with(&self, mut text: &str, mut replace: impl FnMut(String) -> String) -> Result<String> {
        let (mut filled, mut size) = (String::new(), 0);
        let mut check = |part: &str| {
            size += part.len();
            ensure!(size <= LONGEST, "it is longer than the limit of {} MiB", LONGEST >> 20);
            ensure!(!part.contains('\0'), "it holds a NUL character, which no program can be given");
            Ok(())
        };
        check(text)?;
        // Braces that are plain text and still open, so that the `}}` of nested JSON stays two.
        let mut open = 0_usize;
        while let Some(at) = text.find(['{', '}']) {
            let (before, rest) = text.split_at(at);
            let (piece, length) = if before.ends_with('$') && rest.starts_with('{') {
                let length = through_closing_brace(rest);
                (&rest[..length], length)
            } else if rest.starts_with("{{") || (open == 0 && rest.starts_with("}}")) {
                (&rest[..1], 2)
            } else if let Some(name) = placeholder(rest) {
                let explain = |error| anyhow!("in `{{{name}}}` (for a plain brace write `{{{{`): {error}");
                let value = self.get(name).map_err(explain)?.to_string();
                check(&value)?;
                (&*replace(value), name.len() + 2)
            } else {
                open = if rest.starts_with('{') { open + 1 } else { open.saturating_sub(1) };
                (&rest[..1], 1)
            };
            filled.extend([before, piece]);
            text = &rest[length..];
        }
        Ok(filled + text)
    }
}

/// What an axis may be called, and so what a placeholder may hold. Other braces, as in
/// `awk '{print $1}'`, are plain text.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_') && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

fn placeholder(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('{')?;
    let (name, after) = inside.split_at(inside.find(|character| !is_name_character(character))?);
    (is_name(name) && after.starts_with('}')).then_some(name)
}

fn through_closing_brace(text: &str) -> usize {
    let mut depth = 0;
    let closing = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    closing.map_or(text.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::manifest::value::Value;
    use crate::manifest::variables::Variables;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn doubled_braces_and_values_come_out_as_they_were(text in "[{}vé ]{0,12}", value in r"[{}$vé\\]{0,6}") {
            let escaped = text.replace('{', "{{").replace('}', "}}");
            let variables = Variables::from_iter([("v", Value::Text(value.clone()))]);
            let filled = variables.fill(&format!("{escaped}{{v}}{escaped}")).unwrap();
            prop_assert_eq!(filled, format!("{text}{value}{text}"));
        }
    }
}
