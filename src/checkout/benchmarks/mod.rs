//! Which of a change's files are benchmarks, and so may be put over the base.
//!
//! Carrying the code under test over would make both sides alike, and any slowdown green. So a file is carried only if
//! it lies where benchmarks are kept, uses the project's code elsewhere, and has no edited function besides its benchmarks.

mod cargo;
mod cmake;
mod items;
mod language;
mod overlay;
mod uses;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::changed_files;
use crate::input::text::{self, CONFIG_LIMIT};
use crate::manifest::Case;
use crate::sample::Both;
use crate::system::files::is_foreign;
use crate::system::git::Git;
use language::Language;
pub use overlay::{Laid, Overlay};
use uses::Project;

/// What to put in the base, by paths from the root. `None` removes the file.
type Files = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// What the change does to one case's benchmarks.
#[derive(Default)]
pub struct EditedBenchmarks {
    /// Benchmarks alone.
    pub sure: Option<Overlay>,
    /// Also what may be code under test. Pairs with it can show a slowdown, and cannot rule one out.
    pub doubtful: Option<Overlay>,
    /// The edited files that are not `sure`.
    pub kept: Vec<PathBuf>,
}

/// A file that differs between the sides.
struct Edit {
    path: PathBuf,
    bytes: Option<Vec<u8>>,
    texts: Both<Option<String>>,
}

impl EditedBenchmarks {
    pub fn find(cases: Both<&Case>, roots: Both<&Path>) -> Result<Self> {
        let Some(language) = Language::of(cases) else { return Ok(Self::default()) };
        let mut changed = changed_files(roots.base, roots.head)?;
        let untracked = Git::at(roots.head).run(["ls-files", "-z", "--others", "--exclude-standard"])?;
        changed.extend(untracked.split_terminator('\0').map(PathBuf::from));
        changed.retain(|path| path.extension().is_none_or(|it| it != "md"));

        let candidates = changed.iter().filter(|path| language.may_concern(path, cases.head));
        let mut edits: Vec<Edit> = candidates.filter_map(|path| Edit::read(path, roots)).collect();
        let is_go = |edit: &Edit| language == Language::Go && language.is_source(&edit.path) && edit.is_in_both();
        edits.retain(|edit| !(is_go(edit) && items::edits_only_go_tests(edit.base(), edit.head())));
        let has_benchmarks = |edit: &&Edit| {
            language.is_source(&edit.path) && [edit.base(), edit.head()].iter().any(|it| language.has_benchmarks(it))
        };
        let (benchmarks, others): (Vec<&Edit>, Vec<&Edit>) = edits.iter().partition(has_benchmarks);
        let (apart, mixed): (Vec<&Edit>, Vec<&Edit>) = benchmarks.iter().partition(|it| language.is_apart(&it.path));
        let helpers = Vec::from_iter(others.into_iter().filter(|it| language.may_support(&it.path, cases.head)));

        let sure = surely_benchmarks(&apart, &helpers, language, roots.base)?;
        let all = [apart.clone(), helpers.clone()].concat();
        let mixed = mixed.into_iter().filter(|it| items::edits_a_benchmark(it.base(), it.head(), language));
        let edited_helpers = helpers.into_iter().filter(|it| it.is_in_both());
        let in_doubt = apart.into_iter().filter(|it| it.bytes.is_some()).chain(edited_helpers);
        let in_doubt = Vec::from_iter(in_doubt.filter(|edit| sure.iter().all(|it| it.path != edit.path)));
        // With nothing else changed, the two sides would be the same.
        let may_hide = !in_doubt.is_empty() && changed.len() > all.len();
        Ok(Self {
            sure: sure.iter().any(|it| it.bytes.is_some()).then(|| overlay(&sure, language, &changed, roots)),
            doubtful: may_hide.then(|| overlay(&all, language, &changed, roots)),
            kept: in_doubt.into_iter().chain(mixed).map(|it| it.path.clone()).collect(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.sure.is_none() && self.kept.is_empty()
    }
}

/// Those of `benchmarks` that hold no edited code under test, and the new `helpers` that they name.
fn surely_benchmarks<'e>(
    benchmarks: &[&'e Edit],
    helpers: &[&'e Edit],
    language: Language,
    base: &Path,
) -> Result<Vec<&'e Edit>> {
    if benchmarks.is_empty() {
        return Ok(Vec::new());
    }
    let project = Project::at(base, language)?;
    let new_helpers = || helpers.iter().copied().filter(|it| it.is_new());
    let new_files: Vec<&str> = benchmarks.iter().filter(|it| it.is_new()).map(|it| it.head()).collect();
    let is_sure = |edit: &&Edit| {
        // A file that is gone may have been renamed.
        let now = edit.texts.head.clone().unwrap_or_else(|| new_files.join("\n"));
        // The code under test may have moved there.
        let names_new_code = || new_helpers().any(|it| language.is_source(&it.path) && edit.names(it, language));
        edit.texts.base.iter().chain(&edit.texts.head).all(|text| project.is_used_by(&edit.path, text))
            && !project.includes(&edit.path)
            && (edit.is_new() || (items::keeps_own_code(edit.base(), &now, language) && !names_new_code()))
    };
    let mut sure: Vec<&Edit> = benchmarks.iter().copied().filter(is_sure).collect();
    sure.extend(Vec::from_iter(new_helpers().filter(|helper| sure.iter().any(|it| it.names(helper, language)))));
    Ok(sure)
}

fn overlay(edits: &[&Edit], language: Language, changed: &BTreeSet<PathBuf>, roots: Both<&Path>) -> Overlay {
    let mut files: Files = edits.iter().map(|it| (it.path.clone(), it.bytes.clone())).collect();
    let declarations = changed.iter().filter(|path| path.ends_with("Cargo.toml") || path.ends_with("CMakeLists.txt"));
    for declaration in declarations.filter_map(|path| Edit::read(path, roots)).filter(Edit::is_in_both) {
        files.extend(match language {
            Language::Rust => cargo::declare(&declaration, edits, roots).unwrap_or_default(),
            Language::Cpp => cmake::declare(&declaration, edits),
            _ => Files::new(),
        });
    }
    Overlay {
        files,
        names: edits.iter().filter(|it| it.bytes.is_some()).map(|it| it.path.clone()).collect(),
        only_adds: edits.iter().all(|it| it.is_new()),
    }
}

impl Edit {
    /// `None` for what must not be written in the base: a link may lead into the working tree, and a submodule is
    /// another project.
    fn read(path: &Path, roots: Both<&Path>) -> Option<Self> {
        let read = |root: &Path| {
            let mut parts = path.ancestors().filter(|part| part.file_name().is_some()).map(|part| root.join(part));
            if parts.any(|part| part.is_symlink() || part.join(".git").exists()) {
                return None;
            }
            let file = root.join(path);
            if file.exists() { text::read_bytes(&file, CONFIG_LIMIT).ok().map(Some) } else { Some(None) }
        };
        let bytes = Both { base: read(roots.base)?, head: read(roots.head)? };
        let texts = Both::from_fn(|side| bytes[side].as_ref().map(|it| String::from_utf8_lossy(it).into_owned()));
        (bytes.base != bytes.head).then(|| Self { path: path.to_owned(), bytes: bytes.head, texts })
    }

    fn base(&self) -> &str {
        self.texts.base.as_deref().unwrap_or_default()
    }

    fn head(&self) -> &str {
        self.texts.head.as_deref().unwrap_or_default()
    }

    fn is_new(&self) -> bool {
        self.texts.base.is_none()
    }

    fn is_in_both(&self) -> bool {
        !self.is_new() && self.bytes.is_some()
    }

    /// As a file, or as a module.
    fn names(&self, other: &Self, language: Language) -> bool {
        let is_index =
            other.path.file_stem().is_some_and(|stem| ["mod", "__init__", "index"].iter().any(|it| stem == *it));
        let name = match other.path.parent() {
            _ if !language.is_source(&other.path) => other.path.file_name(),
            Some(folder) if is_index => folder.file_name(),
            _ => other.path.file_stem(),
        };
        name.is_some_and(|name| mentions(self.head(), &name.to_string_lossy()))
    }
}

/// As a whole word.
fn mentions(text: &str, name: &str) -> bool {
    let is_of_a_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_whole = |at| !text[..at].ends_with(is_of_a_word) && !text[at + name.len()..].starts_with(is_of_a_word);
    text.match_indices(name).any(|(at, _)| is_whole(at))
}

fn is_projects(path: &Path) -> bool {
    !path.iter().any(|name| is_foreign(&name.to_string_lossy()))
}

fn read_text(file: &Path) -> String {
    text::read(file, CONFIG_LIMIT).unwrap_or_default()
}
