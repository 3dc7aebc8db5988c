//! Whether a benchmark file uses code that the project keeps elsewhere. If not, what it times is in the file itself.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::language::Language;
use super::{is_projects, mentions, read_text};
use crate::input::pattern;
use crate::system::git::Git;

/// The base's files.
pub struct Project<'a> {
    root: &'a Path,
    language: Language,
    tracked: Vec<PathBuf>,
    /// Those that may be code under test.
    library: Vec<PathBuf>,
}

impl<'a> Project<'a> {
    pub fn at(root: &'a Path, language: Language) -> Result<Self> {
        let listed = Git::at(root).run(["ls-files", "-z"])?;
        let tracked = Vec::from_iter(listed.split_terminator('\0').map(PathBuf::from).filter(|it| is_projects(it)));
        let is_filled = |path: &&PathBuf| root.join(path).metadata().is_ok_and(|found| found.len() > 0);
        let library = tracked.iter().filter(|path| language.is_library(path)).filter(is_filled).cloned().collect();
        Ok(Self { root, language, tracked, library })
    }

    pub fn is_used_by(&self, file: &Path, text: &str) -> bool {
        let folder = file.parent().unwrap_or(file);
        let found = |source| Vec::from_iter(pattern(source).captures_iter(text).map(|it| it[1].to_owned()));
        let library = || self.library.iter().filter(|path| *path != file);
        let is_library = |path: PathBuf| library().any(|it| it.starts_with(&path) || is_same_module(it, &path));
        match self.language {
            Language::Rust => {
                let crates =
                    HashSet::from_iter(found(r"(?:extern crate|use) (\w+)").into_iter().chain(found(r"(\w+)::")));
                let is_named = |name: String| HashSet::<String>::contains(&crates, &name.replace('-', "_"));
                self.packages("Cargo.toml", r#"(?m)^\[(?:package|lib)\][^\[]*?^name *= *["']([\w-]+)"#).any(is_named)
                    || found(r#""(\.\./[^"]*\.rs)""#).iter().any(|path| is_library(resolve(folder, path)))
            }
            Language::Go => {
                let (called, defined) = (found(r"(\w+)[(\[]"), pattern(r"(?m)^func (?:\([^)]*\) )?(\w+)"));
                let defines =
                    |text: String| defined.captures_iter(&text).any(|it| called.iter().any(|name| *name == it[1]));
                self.packages("go.mod", r"(?m)^module +(\S+)").any(|module| text.contains(&format!("\"{module}")))
                    || library().filter(|path| path.parent() == Some(folder)).any(|path| defines(self.read(path)))
            }
            Language::Cpp => found(r#"(?m)^\s*# *include *["<](?:\.\./)*([^">]+)"#)
                .iter()
                .any(|header| library().any(|path| path.ends_with(header))),
            Language::Python | Language::Op => {
                let lines = found(r"(?m)^\s*(?:from|import) +([\w., ]+?)(?: import\b|\s*$|\s*#)");
                let imported = lines.iter().flat_map(|line| line.split(','));
                let mut imported = imported.filter_map(|name| name.trim().split(['.', ' ']).next());
                imported.any(|name| library().any(|path| self.top_module(path) == name))
            }
            Language::JavaScript => found(r#"(?:from|import|require) *\(?["']([^"']+)"#).iter().any(|module| {
                let is_of = |package: String| Path::new(module).starts_with(package);
                match module.starts_with('.') {
                    true => is_library(resolve(folder, module)),
                    false => self.packages("package.json", r#""name"\s*:\s*"([^"]+)"#).any(is_of),
                }
            }),
        }
    }

    /// Whether the code under test may be built from `file`, as by `#[path]` or `#include`.
    pub fn includes(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_quoted = |text: String| {
            text.lines().any(|line| line.contains(&format!("{name}\"")) && mentions(line, &name) && line.contains('/'))
        };
        matches!(self.language, Language::Rust | Language::Cpp)
            && self.library.iter().any(|path| is_quoted(self.read(path)))
    }

    /// The names that `manifest`s give to folders with any code.
    fn packages(&self, manifest: &str, name: &str) -> impl Iterator<Item = String> {
        let has_code = |manifest: &&PathBuf| {
            let mut own = self.library.iter().filter(|path| manifest.parent().is_some_and(|it| path.starts_with(it)));
            own.any(|path| self.language != Language::Rust || self.read(path).contains("fn "))
        };
        let (manifests, name) = (self.tracked.iter().filter(move |path| path.ends_with(manifest)), pattern(name));
        let names =
            move |path: &PathBuf| Vec::from_iter(name.captures_iter(&self.read(path)).map(|it| it[1].to_owned()));
        manifests.filter(has_code).flat_map(names)
    }

    /// What Python imports it as, or its outermost package.
    fn top_module<'p>(&self, path: &'p Path) -> &'p str {
        let is_package =
            |folder: &&Path| folder.file_name().is_some() && self.root.join(folder).join("__init__.py").exists();
        let top = path.ancestors().skip(1).take_while(is_package).last().unwrap_or(path);
        top.file_stem().and_then(|name| name.to_str()).unwrap_or("?")
    }

    fn read(&self, path: &Path) -> String {
        read_text(&self.root.join(path))
    }
}

/// TypeScript's files are imported without an extension, or with that of their product.
fn is_same_module(file: &Path, imported: &Path) -> bool {
    [imported.to_owned(), imported.with_extension("")].contains(&file.with_extension(""))
}

pub fn resolve(folder: &Path, relative: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for part in Path::new(relative).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            part => path.push(part),
        }
    }
    path
}
