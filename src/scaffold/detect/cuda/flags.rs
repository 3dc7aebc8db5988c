//! The options that a project's own build gives nvcc, as far as they decide its machine code.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::input::text::{self, DATA_LIMIT};
use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, ancestors, join};

const DATABASE: &str = "compile_commands.json";
const SCRIPTS: [&str; 5] = ["CMakeLists.txt", "Makefile", "build.rs", "setup.py", "meson.build"];
const KEPT: &str =
    r"^(-[DU].|--?(std|use_fast_math|maxrregcount|fmad|ftz|prec-div|prec-sqrt|extra-device-vectorization)\b)";

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flags {
    pub options: Vec<String>,
    /// Inside the repository.
    pub include: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// By file, from a compilation database in the root or in a folder just under it.
pub fn of_compile_commands(tree: &Tree) -> HashMap<String, Flags> {
    let root = tree.root().canonicalize().unwrap_or_default();
    let mut folders = Vec::from_iter(fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path()));
    folders.sort();
    let read = |folder: &PathBuf| {
        serde_json::from_str::<Vec<Entry>>(&text::read(&folder.join(DATABASE), DATA_LIMIT).ok()?).ok()
    };
    let entries = folders.iter().chain([&root]).filter_map(read).flatten();
    entries.filter_map(|entry| Some((within(&root, &entry.directory.join(&entry.file))?, entry.flags(&root)))).collect()
}

/// Without a database: what the scripts above a file plainly say.
pub fn of_scripts(tree: &Tree, file: &str) -> Flags {
    let scripts = || ancestors(file).skip(1).flat_map(|folder| SCRIPTS.map(|name| join(folder, name)));
    let is_fast = pattern(r"(?m)^[^#\n]*-use_fast_math");
    let options = [
        ("--use_fast_math", scripts().any(|script| is_fast.is_match(&tree.read(&script)))),
        // As in its release builds. An assertion takes registers.
        ("-DNDEBUG", scripts().any(|script| script.ends_with(SCRIPTS[0]) && tree.has(&script))),
    ];
    Flags {
        options: options.into_iter().filter(|(_, is_set)| *is_set).map(|(it, _)| it.into()).collect(),
        include: vec![],
    }
}

impl Entry {
    fn flags(&self, root: &Path) -> Flags {
        let words = self.arguments.clone().or_else(|| shlex::split(self.command.as_ref()?)).unwrap_or_default();
        // CMake keeps the folders of headers in such a file.
        let listed = words.windows(2).filter(|pair| pair[0] == "--options-file");
        let listed =
            listed.filter_map(|pair| shlex::split(&text::read(&self.directory.join(&pair[1]), DATA_LIMIT).ok()?));
        let (all, kept) = ([words.clone(), listed.flatten().collect()].concat(), pattern(KEPT));
        let (mut flags, mut words) = (Flags::default(), all.into_iter());
        while let Some(mut word) = words.next() {
            if ["-D", "-U", "-I", "-isystem"].contains(&&*word) {
                word += &words.next().unwrap_or_default();
            } else if ["std", "maxrregcount", "Xcompiler"].contains(&word.trim_start_matches('-')) {
                word += &format!("={}", words.next().unwrap_or_default());
            }
            let folder = word.strip_prefix("-I").or(word.strip_prefix("-isystem"));
            flags.include.extend(folder.and_then(|it| within(root, &self.directory.join(it.trim_start_matches('=')))));
            flags.options.extend(kept.is_match(&word).then_some(word));
        }
        flags
    }
}

fn within(root: &Path, path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?.strip_prefix(root).ok()?.to_str()?.to_owned();
    Some(if path.is_empty() { ".".into() } else { path })
}
