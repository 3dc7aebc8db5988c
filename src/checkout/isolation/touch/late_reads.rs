//! A trial calls each benchmark once, and a later call may read a file that the first did not.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use super::super::changes::is_alike;
use super::super::contents::has_extension;
use super::{Change, Footprint};

const SCRIPTS: [&str; 9] = ["py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const COMPILED: [&str; 11] = ["rs", "go", "c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "cuh"];

/// A changed file that lies among data of its kind that is read, or that the code under `root` names.
pub fn suspect<'c>(change: &'c Change, root: &Path, build: &Footprint, run: &Footprint) -> Option<&'c PathBuf> {
    // An installed package stands for its sources, and is compared like them.
    let is_copy = |copy: &Path, file: &Path| {
        copy.iter().rev().take(2).eq(file.iter().rev().take(2))
            && build.wrote(copy)
            && is_alike(&root.join(copy), &root.join(file))
    };
    let is_used = |file: &PathBuf| {
        run.opened.contains(file)
            || run.checked.contains(file)
            || (is_script(file) && run.used().any(|copy| is_copy(copy, file)))
    };
    let is_unused = |file: &&PathBuf| !is_used(file) && !has_extension(file, &COMPILED);
    let unused: Vec<&PathBuf> =
        change.files().filter(is_unused).filter(|it| is_script(it) || !build.opened.contains(*it)).collect();
    let data = run.opened.iter().filter(|file| !is_script(file) && !build.wrote(file));
    let kinds: BTreeSet<_> =
        data.filter_map(|file| Some((file.parent().filter(|it| *it != "")?, file.extension()))).collect();
    let is_among_data = |file: &&PathBuf| file.ancestors().any(|folder| kinds.contains(&(folder, file.extension())));
    let named = || {
        let compiled = build.opened.iter().filter(|file| has_extension(file, &COMPILED));
        let is_own = |file: &&PathBuf| {
            !file.iter().any(|part| part == "node_modules" || part == "site-packages") || build.wrote(file)
        };
        let sources = run.used().filter(|file| is_script(file)).chain(compiled).filter(is_own);
        let text: Vec<u8> = sources.filter_map(|file| fs::read(root.join(file)).ok()).flatten().collect();
        unused.iter().copied().find(|file| mention_of(file).is_none_or(|pattern| pattern.is_match(&text)))
    };
    unused.first().and_then(|_| unused.iter().copied().find(is_among_data).or_else(named))
}

pub fn is_source(file: &Path) -> bool {
    is_script(file) || has_extension(file, &COMPILED)
}

fn is_script(file: &Path) -> bool {
    has_extension(file, &SCRIPTS)
}

/// Its name in quotes, or a module's in an import that is not at the top of its file.
fn mention_of(file: &Path) -> Option<Regex> {
    let mut pattern = format!(r#"["'/]{}["']"#, regex::escape(file.file_name()?.to_str()?));
    if is_script(file) {
        let is_package = ["__init__", "index"].contains(&file.file_stem()?.to_str()?);
        let module = regex::escape(if is_package { file.parent()?.file_name() } else { file.file_stem() }?.to_str()?);
        pattern = format!(r"(?m){pattern}|(^[ \t]+(import|from) |(import|import_module|require)\().*\b{module}\b");
    }
    Regex::new(&pattern).ok()
}
