//! A CMake file as a list of commands.

use std::sync::LazyLock;

use regex::Regex;

use crate::scaffold::detect::pattern;

#[derive(Clone)]
pub struct Command {
    /// In lower case.
    pub name: String,
    /// Without their quotes. A nested bracket is an argument of its own, as `if` sees it.
    pub arguments: Vec<String>,
}

pub fn parse(text: &str) -> Vec<Command> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r##"(?s)#\[=*\[.*?\]=*\]|#[^\n]*|"(?:\\.|[^"\\])*"|[()]|(?:\\.|[^\s()#"\\])+"##));
    let (mut commands, mut depth) = (Vec::<Command>::new(), 0_usize);
    for token in TOKEN.find_iter(text).map(|found| found.as_str()).filter(|token| !token.starts_with('#')) {
        let before = depth;
        match token {
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            name if depth == 0 => commands.push(Command { name: name.to_lowercase(), arguments: Vec::new() }),
            _ => {}
        }
        if let Some(command) = commands.last_mut().filter(|_| before > 0 && depth > 0) {
            command.arguments.push(token.trim_matches('"').into());
        }
    }
    commands
}

/// The commands up to the end of a block that `opening` has just begun, and those after it.
pub fn block<'a>(commands: &'a [Command], opening: &str) -> (&'a [Command], &'a [Command]) {
    let mut depth = 1;
    let end = commands.iter().position(|command| {
        depth += i32::from(command.name == opening) - i32::from(command.name.strip_prefix("end") == Some(opening));
        depth == 0
    });
    end.map_or((commands, &[]), |end| (&commands[..end], &commands[end + 1..]))
}
