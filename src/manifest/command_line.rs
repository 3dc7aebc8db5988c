//! A command as written, turned into what is executed. Whether it needs a shell depends on the
//! manifest's text alone, and a placeholder's value is never read as shell syntax.

use anyhow::{Context, Result, ensure};

use super::case::Invocation;
use super::forms::OrList;
use super::variables::Variables;

/// Stands for a value while the words around it are split. No command can hold it.
const MARKER: char = '\0';

/// First words that are not programs, or that differ from the program of that name.
const SHELL_WORDS: &[&str] = &[
    "!", ".", ":", "alias", "case", "cd", "command", "eval", "exec", "exit", "export", "for", "hash", "if", "kill",
    "read", "readonly", "set", "shift", "source", "time", "times", "trap", "type", "ulimit", "umask", "unset", "until",
    "wait", "while",
];

pub fn resolve(written: &OrList<String>, variables: &Variables) -> Result<Invocation> {
    let words = match written {
        OrList::List(words) => words.iter().map(|word| variables.fill(word)).collect::<Result<_>>()?,
        OrList::One(line) => {
            let mut values = Vec::new();
            let template = variables.fill_with(line.trim(), |value| {
                values.push(value);
                MARKER.into()
            })?;
            let scan = Scan::of(&template);
            if scan.has_syntax || starts_with_shell_word(&template) {
                return script(&template, &values, &scan.placeholders).map(Invocation::Shell);
            }
            split(&template, &values)?
        }
    };
    ensure!(words.first().is_some_and(|program: &String| !program.is_empty()), "it is empty; name a program to run");
    Ok(Invocation::Direct(words))
}

fn starts_with_shell_word(template: &str) -> bool {
    let first = template.split_whitespace().next().unwrap_or_default();
    first.contains('=') || SHELL_WORDS.contains(&first)
}

fn split(template: &str, values: &[String]) -> Result<Vec<String>> {
    let words =
        shlex::split(template).context("a quote is never closed; close it, or write the command as an array")?;
    let mut values = values.iter().cloned();
    Ok(words.iter().map(|word| fill_markers(word, &mut values)).collect())
}

fn fill_markers(template: &str, values: &mut impl Iterator<Item = String>) -> String {
    let mut parts = template.split(MARKER);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + &values.next().unwrap_or_default() + part)
}

/// A value with special characters is passed in a variable. A shell never parses what a variable
/// expands to, so it could not run as code even if [`Scan`] mistook the quotes around it.
fn script(template: &str, values: &[String], placeholders: &[Placeholder]) -> Result<String> {
    let (mut assignments, mut replacements) = (String::new(), Vec::new());
    for (index, (value, Placeholder { quoting, escaped, after_variable })) in
        values.iter().zip(placeholders).enumerate()
    {
        let is_plain = !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "_-+.,:/@%".contains(c));
        if is_plain && !after_variable {
            replacements.push(value.clone());
            continue;
        }
        ensure!(
            *quoting != Quoting::HereDocument,
            "the value `{value}` cannot be quoted after `<<`; pass it through `env` instead"
        );
        ensure!(!escaped, "the value `{value}` cannot be quoted after a backslash; remove the backslash, or double it");
        assignments += &format!("bench_gate_{index}='{}'; ", value.replace('\'', r"'\''"));
        replacements.push(match quoting {
            Quoting::Single => format!("'\"${{bench_gate_{index}}}\"'"),
            Quoting::Double => format!("${{bench_gate_{index}}}"),
            _ => format!("\"${{bench_gate_{index}}}\""),
        });
    }
    Ok(assignments + &fill_markers(template, &mut replacements.into_iter()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quoting {
    Bare,
    Single,
    Double,
    Backticks,
    Comment,
    HereDocument,
}

struct Scan {
    /// Something that only a shell can do: a pipe, a variable, a glob.
    has_syntax: bool,
    placeholders: Vec<Placeholder>,
}

/// Where a value stands.
struct Placeholder {
    quoting: Quoting,
    escaped: bool,
    /// As in `$PREFIX{name}`, where a plain value would become part of the variable's name.
    after_variable: bool,
}

impl Scan {
    fn of(template: &str) -> Self {
        use Quoting::{Backticks, Bare, Comment, Double, HereDocument, Single};
        let mut scan = Self { has_syntax: false, placeholders: Vec::new() };
        let mut open = Vec::new();
        let (mut previous, mut escaped, mut after_variable) = (' ', false, false);
        for character in template.chars() {
            let quoting = open.last().copied().unwrap_or(Bare);
            let is_escaped = std::mem::take(&mut escaped);
            match (quoting, character) {
                (_, MARKER) => scan.placeholders.push(Placeholder { quoting, escaped: is_escaped, after_variable }),
                _ if is_escaped => {}
                (Single, '\'') | (Double, '"') | (Backticks, '`') | (Comment, '\n') | (Bare, ')') => drop(open.pop()),
                (Single | Comment | HereDocument, _) => {}
                (_, '\\') => escaped = true,
                (_, '`') => open.push(Backticks),
                (Double, '(') if previous == '$' => open.push(Bare),
                (Double, _) => {}
                (_, '(') => open.push(Bare),
                (_, '\'') => open.push(Single),
                (_, '"') => open.push(Double),
                (_, '#') if previous.is_whitespace() => open.push(Comment),
                (_, '<') if previous == '<' => open.push(HereDocument),
                _ => {}
            }
            scan.has_syntax |= match quoting {
                _ if is_escaped => false,
                Bare => "|&;<>()$`*?[\n".contains(character) || ("#~".contains(character) && previous.is_whitespace()),
                Double => "$`".contains(character),
                _ => false,
            };
            after_variable = match character {
                '$' => !is_escaped && matches!(quoting, Bare | Double | Backticks),
                _ => after_variable && (character.is_ascii_alphanumeric() || character == '_'),
            };
            previous = if is_escaped { '\\' } else { character };
        }
        scan
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::manifest::value::Value;

    fn resolved(line: &str, value: &str) -> Result<Invocation> {
        resolve(&OrList::One(line.into()), &Variables::from_iter([("v", Value::Text(value.into()))]))
    }

    #[test]
    fn plain_commands_need_no_shell_whatever_their_values() {
        for (line, words) in [
            ("./sort  --by={v} 'a | b' \"c d\"\n", &["./sort", "--by=$(x; y)", "a | b", "c d"][..]),
            (r"echo \$HOME a#b HEAD~1", &["echo", "$HOME", "a#b", "HEAD~1"]),
            ("awk '{print $1}' {{v}} {} '${v}'", &["awk", "{print $1}", "{v}", "{}", "${v}"]),
            (r#"echo '{"a":{"b":1}}'"#, &["echo", r#"{"a":{"b":1}}"#]),
        ] {
            let words = words.iter().map(|word| word.to_string()).collect();
            assert_eq!(resolved(line, "$(x; y)").unwrap(), Invocation::Direct(words));
        }
    }

    #[test]
    fn shell_syntax_gets_a_shell() {
        for line in ["a | b", "a > b", "a && b", "a *.c", "a \"$B\"", "a ${v:-${w}}", "A=1 b", "cd a", "a\nb", "a ~/b"]
        {
            assert_eq!(resolved(line, "").unwrap(), Invocation::Shell(line.into()));
        }
    }

    #[test]
    fn what_cannot_be_run_as_meant_is_refused() {
        for (line, expected) in
            [(" ", "empty"), ("a 'b", "never closed"), ("cat <<E\n{v}\nE", "`env`"), ("{w}", "`{w}`")]
        {
            assert!(resolved(line, "a b").unwrap_err().to_string().contains(expected), "{line}");
        }
    }

    #[test]
    fn a_value_does_not_join_the_variable_before_it() {
        let Invocation::Shell(script) = resolved(r#"A=a; echo $A{v} "$A{v}" '$A{v}'"#, "b").unwrap() else {
            panic!("no shell")
        };
        assert_eq!(Command::new("sh").args(["-c", &script]).output().unwrap().stdout, b"ab ab $Ab\n");
    }

    #[test]
    fn a_backslash_cannot_undo_the_quotes_around_a_value() {
        for line in [r"echo \{v} | cat", r#"echo "dir\{v}" | cat"#] {
            assert!(resolved(line, "a b").unwrap_err().to_string().contains("after a backslash"), "{line}");
        }
        assert!(resolved(r#"echo "dir\\{v}" 'dir\{v}' | cat"#, "a b").is_ok());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_value_reaches_the_program_as_one_word(value in r#"[ab '"`$(){}\\;&|*#é\n]{0,8}"#) {
            let line = "# it's\nprintf '<%s>' {v} '{v}' \"{v}\" x{v}y \"$(printf '%s.' {v})\" \"`printf '%s.' {v}`\"";
            let Invocation::Shell(script) = resolved(line, &value).unwrap() else { panic!("no shell") };
            let printed = Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
            let expected = format!("<{value}><{value}><{value}><x{value}y><{value}.><{value}.>");
            prop_assert_eq!(String::from_utf8(printed).unwrap(), expected);
        }

        #[test]
        fn any_text_is_a_command_or_an_error(line in r#"([a '"`$(){}\\<#é\n]|\{v\}){0,12}"#) {
            match resolved(&line, "x y") {
                Ok(Invocation::Direct(words)) => prop_assert!(!words.concat().contains(MARKER)),
                Ok(Invocation::Shell(script)) => prop_assert!(!script.contains(MARKER)),
                Err(error) => prop_assert!(!error.to_string().is_empty()),
            }
        }
    }
}
