//! The files that a kernel is compiled from. One worker compiles both sides, so it cannot be watched
//! for either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::input::text::{self, CONFIG_LIMIT};
use crate::manifest::kernel::Code;

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)"#).expect("a valid pattern"));

/// Follows every `#include`, whatever condition it is under.
pub fn files_of(code: &Code, root: &Path) -> BTreeSet<PathBuf> {
    let values = |flags: [&'static str; 2]| {
        let value = move |option: &String| {
            flags.iter().find_map(|flag| option.strip_prefix(flag)).map(|it| root.join(it.trim()))
        };
        code.options.iter().filter_map(value)
    };
    let source = root.join(&code.source);
    let listed = code.include.iter().map(|folder| root.join(folder)).chain(values(["-I", "--include-path="]));
    let folders: Vec<PathBuf> = source.parent().map(Path::to_owned).into_iter().chain(listed).collect();
    let mut waiting: Vec<PathBuf> = values(["-include=", "--pre-include="]).chain([source]).collect();
    let mut files = BTreeSet::new();
    while let Some(file) = waiting.pop() {
        if !file.canonicalize().is_ok_and(|real| files.insert(real)) {
            continue;
        }
        for found in INCLUDE.captures_iter(&text::read(&file, CONFIG_LIMIT).unwrap_or_default()) {
            let places = file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
            waiting.extend(places.map(|folder| folder.join(&found[1])).find(|header| header.is_file()));
        }
    }
    files
}
