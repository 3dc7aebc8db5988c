//! What a job that cannot be traced is likely to open: the files that its words name.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Call it in the job's folder and environment.
pub fn named_files(words: &[OsString]) -> Vec<PathBuf> {
    let whole = words.iter().map(|word| word.to_string_lossy().into_owned());
    // A word may be a shell's whole script.
    let words = whole.flat_map(|word| shlex::split(&word).unwrap_or_default().into_iter().chain([word]));
    let search_path = env::var_os("PATH").unwrap_or_default();
    let file = |word: String| {
        let word = expand(word.rsplit(['=', '<']).next()?.trim_end_matches(';'));
        let on_path = env::split_paths(&search_path).map(|folder| folder.join(&word)).filter(|_| !word.contains('/'));
        path::absolute([PathBuf::from(&word)].into_iter().chain(on_path).find(|file| file.is_file())?).ok()
    };
    words.filter_map(file).collect()
}

fn expand(word: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^~|\$\{?(?<name>\w+)\}?").expect("a valid pattern"));
    let value =
        |found: &Captures| env::var(found.name("name").map_or("HOME", |name| name.as_str())).unwrap_or_default();
    VARIABLE.replace_all(word, value).into()
}
