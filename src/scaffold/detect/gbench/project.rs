//! A CMake project's programs, and the conditions under which each exists.
//!
//! Configuring would run the project's code and may download, so its files are only read. Every branch
//! of an `if` is followed.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use wildmatch::WildMatch;

use super::options::{Condition, is_on};
use super::script::{self, Command};
use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, join, split, stem};

/// Functions can recurse and lists can double, with no condition here to stop them.
const MOST_COMMANDS: usize = 200_000;
const DEEPEST: usize = 24;
const LONGEST_VALUE: usize = 1 << 16;
/// Stands before a path from the repository's root.
const ROOT: &str = "/";

#[derive(Default)]
pub struct Project {
    pub programs: BTreeMap<String, BenchmarkTarget>,
    /// Whether each option is on by default.
    pub options: BTreeMap<String, bool>,
    /// What leads to each sub-folder that is not there, such as a submodule left out.
    pub missing_folders: Vec<Vec<Condition>>,
    pub needs_googletest: bool,
}

#[derive(Default)]
pub struct BenchmarkTarget {
    pub sources: Vec<String>,
    pub file_name: String,
    pub conditions: Vec<Condition>,
}

/// Its parameters and body.
type Function = Rc<(Vec<String>, Vec<Command>)>;

struct Reader<'a> {
    tree: &'a Tree,
    project: Project,
    variables: BTreeMap<String, String>,
    functions: BTreeMap<String, Function>,
    conditions: Vec<Condition>,
    commands_left: usize,
}

pub fn read(tree: &Tree, folder: &str) -> Project {
    let (variables, functions) = (BTreeMap::new(), BTreeMap::new());
    let (project, conditions) = (Project::default(), Vec::new());
    let mut reader = Reader { tree, project, variables, functions, conditions, commands_left: MOST_COMMANDS };
    reader.set("CMAKE_SOURCE_DIR", format!("{ROOT}{folder}"));
    reader.enter(folder, 0);
    reader.project
}

impl Reader<'_> {
    fn enter(&mut self, folder: &str, depth: usize) {
        let lists = join(folder, "CMakeLists.txt");
        if !self.tree.is_on_disk(&lists) && !is_unknown(folder) {
            self.project.missing_folders.push(self.conditions.clone());
        } else if self.tree.has(&lists) {
            let outer = self.variables.clone();
            self.set("CMAKE_CURRENT_SOURCE_DIR", format!("{ROOT}{folder}"));
            self.include(&lists, depth);
            self.variables = outer;
        }
    }

    fn include(&mut self, file: &str, depth: usize) {
        let outer = self.get("CMAKE_CURRENT_LIST_DIR");
        self.set("CMAKE_CURRENT_LIST_DIR", format!("{ROOT}{}", split(file).0));
        self.follow(&script::parse(&self.tree.read(file)), depth + 1);
        self.set("CMAKE_CURRENT_LIST_DIR", outer);
    }

    fn follow(&mut self, mut commands: &[Command], depth: usize) {
        let outer = self.conditions.len();
        // Where each open `if` has its condition, and what holds after it if a branch has returned.
        let mut open: Vec<(usize, Option<Condition>)> = Vec::new();
        while let Some((command, rest)) = commands.split_first().filter(|_| self.commands_left > 0 && depth < DEEPEST) {
            (commands, self.commands_left) = (rest, self.commands_left - 1);
            match (command.name.as_str(), open.last_mut()) {
                ("if", _) => {
                    open.push((self.conditions.len(), None));
                    self.conditions.push(Condition::new(self.unbraced(&command.arguments)));
                }
                ("elseif", Some(&mut (at, _))) => {
                    self.conditions[at] = Condition::new(self.unbraced(&command.arguments))
                }
                ("else", Some(&mut (at, _))) => self.conditions[at] = self.conditions[at].negated(),
                ("return", Some((at, afterwards))) => *afterwards = Some(self.conditions[*at].negated()),
                ("endif", Some(&mut (at, _))) => {
                    self.conditions.truncate(at);
                    self.conditions.extend(open.pop().and_then(|(_, afterwards)| afterwards));
                }
                (opening @ ("foreach" | "function" | "macro"), _) => {
                    let body;
                    (body, commands) = script::block(rest, opening);
                    self.block(opening, &self.expanded(&command.arguments), body, depth);
                }
                (name, _) => self.apply(name, &self.expanded(&command.arguments), depth),
            }
        }
        self.conditions.truncate(outer);
    }

    fn block(&mut self, opening: &str, arguments: &[String], body: &[Command], depth: usize) {
        let Some((name, rest)) = arguments.split_first() else { return };
        if opening != "foreach" {
            self.functions.insert(name.to_lowercase(), Rc::new((rest.to_vec(), body.to_vec())));
            return;
        }
        let items = match rest {
            [first, kind, lists @ ..] if first == "IN" && kind == "LISTS" => {
                self.expanded(&lists.iter().map(|list| self.get(list)).collect::<Vec<_>>())
            }
            [first, _, items @ ..] if first == "IN" => items.to_vec(),
            items => items.to_vec(),
        };
        for item in items {
            self.set(name, item);
            self.follow(body, depth + 1);
        }
    }

    fn apply(&mut self, command: &str, arguments: &[String], depth: usize) {
        let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
        match (command, &words[..]) {
            ("option", [name, rest @ ..]) => {
                self.option(name, rest.len() > 1 && rest.last().is_some_and(|on| is_on(on)))
            }
            ("cmake_dependent_option", [name, ..]) => self.option(name, false),
            ("set", [name, default, "CACHE", "BOOL", ..]) => self.option(name, is_on(default)),
            ("set", [name, values @ ..]) => self.set(name, values.join(";")),
            ("list", ["APPEND", name, values @ ..]) => {
                self.set(name, format!("{};{}", self.get(name), values.join(";")))
            }
            ("project", [name, ..]) => {
                self.set("PROJECT_NAME", (*name).into());
                self.set("PROJECT_SOURCE_DIR", self.get("CMAKE_CURRENT_SOURCE_DIR"));
                self.set(&format!("{name}_SOURCE_DIR"), self.get("CMAKE_CURRENT_SOURCE_DIR"));
            }
            ("file", ["GLOB" | "GLOB_RECURSE", name, globs @ ..]) => self.set(name, self.matching(globs)),
            ("aux_source_directory", [folder, name]) => self.set(name, self.matching(&[&format!("{folder}/*")])),
            ("get_filename_component", [name, file, "NAME_WE" | "NAME_WLE"]) => self.set(name, stem(file).into()),
            ("get_filename_component", [name, file, "NAME"]) => self.set(name, split(file).1.into()),
            ("string", ["REPLACE", old, new, name, text]) => self.set(name, text.replacen(old, new, 16)),
            ("find_package", ["GTest" | "GMock", ..]) => self.project.needs_googletest = true,
            ("add_subdirectory", [folder, ..]) => self.enter(&self.path(folder), depth),
            ("include", [name, ..]) => {
                let module = || self.tree.paths().find(|path| path.ends_with(".cmake") && stem(path) == *name);
                let file = if name.ends_with(".cmake") { Some(self.path(name)) } else { module().map(str::to_owned) };
                file.filter(|file| self.tree.has(file)).into_iter().for_each(|file| self.include(&file, depth));
            }
            ("add_executable" | "target_sources", [name, sources @ ..]) if !is_unknown(name) => {
                let sources: Vec<String> = sources.iter().map(|source| self.path(source)).collect();
                if command == "add_executable" {
                    let target =
                        BenchmarkTarget { sources, file_name: (*name).into(), conditions: self.conditions.clone() };
                    self.project.programs.entry((*name).into()).or_insert(target);
                } else if let Some(program) = self.project.programs.get_mut(*name) {
                    program.sources.extend(sources);
                }
            }
            ("set_target_properties" | "set_property", ["TARGET", name, rest @ ..] | [name, rest @ ..]) => {
                let renamed =
                    rest.iter().skip_while(|word| **word != "OUTPUT_NAME").nth(1).filter(|name| !is_unknown(name));
                if let Some((program, renamed)) = self.project.programs.get_mut(*name).zip(renamed) {
                    program.file_name = (*renamed).into();
                }
            }
            _ => self.call(command, arguments, depth),
        }
    }

    fn call(&mut self, name: &str, arguments: &[String], depth: usize) {
        let Some(function) = self.functions.get(name).cloned() else { return };
        let (parameters, body) = &*function;
        parameters.iter().zip(arguments).for_each(|(parameter, value)| self.set(parameter, value.clone()));
        self.set("ARGN", arguments.get(parameters.len()..).unwrap_or_default().join(";"));
        self.follow(body, depth + 1);
    }

    fn option(&mut self, name: &str, is_on: bool) {
        // Of two defaults, either may be the one that holds.
        *self.project.options.entry(name.into()).or_insert(is_on) &= is_on;
    }

    fn get(&self, name: &str) -> String {
        self.variables.get(name).cloned().unwrap_or_default()
    }

    fn set(&mut self, name: &str, value: String) {
        if value.len() <= LONGEST_VALUE {
            self.variables.insert(name.into(), value);
        }
    }

    /// With known variables filled in, and lists taken apart.
    fn expanded(&self, arguments: &[String]) -> Vec<String> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([\w.-]*)\}"));
        let mut words = Vec::new();
        for argument in arguments {
            let filled = VARIABLE.replacen(argument, 16, |found: &Captures| {
                self.variables.get(&found[1]).map_or(&found[0], |value| value).to_owned()
            });
            words.extend(filled.split(';').filter(|word| !word.is_empty() || argument.is_empty()).map(str::to_owned));
        }
        words
    }

    /// `if(${OPTION})` means `if(OPTION)`.
    fn unbraced(&self, arguments: &[String]) -> Vec<String> {
        let bare = |word: &String| {
            let name = word.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
            name.filter(|name| !name.contains('}')).unwrap_or(word).to_owned()
        };
        self.expanded(&arguments.iter().map(bare).collect::<Vec<_>>())
    }

    fn path(&self, written: &str) -> String {
        if written.starts_with(ROOT) { join("", written) } else { join(&self.get("CMAKE_CURRENT_SOURCE_DIR"), written) }
    }

    fn matching(&self, globs: &[&str]) -> String {
        let globs: Vec<WildMatch> = globs.iter().map(|glob| WildMatch::new(&self.path(glob))).collect();
        let files = self.tree.paths().filter(|file| globs.iter().any(|glob| glob.matches(file)));
        files.map(|file| format!("{ROOT}{file}")).collect::<Vec<_>>().join(";")
    }
}

/// It depends on a variable that only configuring would give.
fn is_unknown(text: &str) -> bool {
    text.contains('$')
}
