//! What a .cu file needs in order to compile, as far as its `#include` lines tell.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::{Tree, join, split};
use crate::system::git::Git;
use crate::workload::kernel::libraries::{LIBRARIES, Library};

/// The starts of headers that neither CUDA nor the C++ library has.
const FOREIGN_HEADERS: [&str; 12] = [
    "torch/",
    "ATen/",
    "c10/",
    "pybind11/",
    "Python.h",
    "tvm/",
    "cutlass/",
    "cute/",
    "tensorflow/",
    "NvInfer",
    "mpi.h",
    "cudnn",
];
/// The starts of headers that CUDA has, though projects often put them in quotes.
const TOOLKIT_HEADERS: [&str; 8] = ["cuda", "cub/", "thrust/", "cooperative_groups", "mma.h", "device_", "math", "std"];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)/\*.*?\*/|//[^\n]*"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^[ \t]*#[ \t]*(?:(?<if>if)|(?<end>endif)|include[ \t]*(?<quote>["<])(?<header>[^">\n]+))"#)
});
static GUARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:#\s*pragma.*\s*)?#\s*ifndef\s+\w+\s*#\s*define"));
static MAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bint\s+main\s*\("));

#[derive(Default)]
pub struct Source {
    pub path: String,
    pub include: BTreeSet<String>,
    pub libraries: BTreeSet<Library>,
    /// In it, or in a header of the repository's that it includes.
    pub has_kernels: bool,
    pub has_main: bool,
    /// A header that it always includes, and that is nowhere to be seen.
    pub lacks: Option<String>,
}

/// The repository's files, vendored ones too, since headers such as CUTLASS's live there.
pub struct Headers<'a> {
    tree: &'a Tree,
    by_name: HashMap<String, Vec<String>>,
    /// Without comments, by path.
    texts: HashMap<String, String>,
}

impl<'a> Headers<'a> {
    pub fn of(tree: &'a Tree) -> Self {
        let tracked = Git::at(tree.root()).ask(["ls-files", "-z", "--recurse-submodules"]).unwrap_or_default();
        let mut by_name: HashMap<String, Vec<String>> = HashMap::new();
        for path in tracked.split_terminator('\0').chain(tree.paths()) {
            by_name.entry(split(path).1.into()).or_default().push(path.into());
        }
        Self { tree, by_name, texts: HashMap::new() }
    }

    pub fn follow(&mut self, path: &str) -> Source {
        let mut source = Source { path: path.into(), has_main: MAIN.is_match(self.text(path)), ..Source::default() };
        let (mut waiting, mut seen) = (vec![(path.to_owned(), true)], BTreeSet::new());
        while let Some((file, is_certain)) = waiting.pop() {
            if !seen.insert(file.clone()) {
                continue;
            }
            source.has_kernels |= self.text(&file).contains("__global__");
            let text = &self.texts[&file];
            let mut conditions = -i32::from(GUARD.is_match(text));
            for found in DIRECTIVE.captures_iter(text) {
                conditions += i32::from(found.name("if").is_some()) - i32::from(found.name("end").is_some());
                let Some(header) = found.name("header").map(|header| header.as_str()) else { continue };
                let (is_certain, is_quoted) = (is_certain && conditions <= 0, &found["quote"] == "\"");
                let starts = |starts: &[&str]| starts.iter().any(|start| header.starts_with(start));
                let library = LIBRARIES.iter().find(|library| header.starts_with(library.header));
                let is_installed = library.is_some() || starts(&TOOLKIT_HEADERS);
                let beside = Some(join(split(&file).0, header)).filter(|path| is_quoted && self.tree.is_on_disk(path));
                // A project's stand-in for a system header is not for this build.
                let is_of_system =
                    || is_installed || header.starts_with("sys/") || Path::new("/usr/include").join(header).is_file();
                let elsewhere = || self.folder_with(header, &file).filter(|_| is_quoted || !is_of_system());
                // One that is named after the header which it wraps is not that header.
                let elsewhere = || elsewhere().filter(|folder| join(folder, header) != file);
                if let Some(path) = beside {
                    waiting.push((path, is_certain));
                } else if let Some(folder) = elsewhere() {
                    waiting.push((join(folder, header), is_certain));
                    source.include.insert(if folder.is_empty() { "." } else { folder }.into());
                } else if is_certain && (starts(&FOREIGN_HEADERS) || (is_quoted && !is_installed)) {
                    source.lacks.get_or_insert(header.into());
                } else {
                    source.libraries.extend(library);
                }
            }
        }
        source
    }

    fn text(&mut self, path: &str) -> &str {
        self.texts.entry(path.into()).or_insert_with(|| COMMENT.replace_all(&self.tree.read(path), " ").into())
    }

    /// Of several, the nearest to the file that asks.
    fn folder_with(&self, header: &str, asking: &str) -> Option<&str> {
        let starts = self.by_name.get(split(header).1)?.iter().filter_map(|path| path.strip_suffix(header));
        let folders = starts.filter_map(|start| if start.is_empty() { Some("") } else { start.strip_suffix('/') });
        let shared =
            |folder: &str| folder.split('/').zip(asking.split('/')).take_while(|(one, other)| one == other).count();
        folders.max_by_key(|folder| (shared(folder), usize::MAX - folder.len()))
    }
}
