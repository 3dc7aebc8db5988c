//! The manifest's file: where it is, and which of its lines an error is about.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use toml::de::{DeTable, DeValue};

use crate::input::{text, toml_file};
use crate::system::git::Git;

pub const DEFAULT_NAME: &str = "bench-gate.toml";

pub struct Source {
    /// As the user gave it.
    pub path: PathBuf,
    pub absolute_path: PathBuf,
    pub text: String,
    /// The root of the repository that holds the file, or else its folder.
    pub root: PathBuf,
}

/// An error's context that tells [`Source::error`] which line of a table to point at.
#[derive(Clone, Copy, Debug)]
pub enum At {
    Key(&'static str),
    /// An entry of a list, from 0.
    Entry(&'static str, usize),
}

#[derive(Clone, Copy)]
pub enum Table<'a> {
    Top,
    Case(usize),
    Schedule(usize),
    Model(&'a str),
}

impl Source {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let path = path.map_or_else(default_path, |path| Ok(path.to_owned()))?;
        let text = text::read(&path, text::CONFIG_LIMIT)?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder = folder.canonicalize().with_context(|| format!("cannot find the folder of {}", path.display()))?;
        let absolute_path = folder.join(path.file_name().unwrap_or_default());
        let root = Git::discover(&folder)?.map_or(folder, |git| git.folder().to_owned());
        Ok(Self { path, absolute_path, text, root })
    }

    /// The text is parsed again here, so that a valid manifest pays nothing for positions.
    pub fn error(&self, table: Table, error: Error) -> Error {
        let offset = self.offset(table, error.downcast_ref::<At>().copied()).unwrap_or(0);
        toml_file::error_at(&self.path, &self.text, offset, format_args!("{error:#}"))
    }

    fn offset(&self, table: Table, at: Option<At>) -> Option<usize> {
        let document = DeTable::parse(&self.text).ok()?;
        let document = toml::Spanned::new(0..0, DeValue::Table(document.into_inner()));
        let table = match table {
            Table::Top => &document,
            Table::Case(index) => document.get_ref().get("case")?.get_ref().get(index)?,
            Table::Schedule(index) => document.get_ref().get("schedule")?.get_ref().get(index)?,
            Table::Model(name) => document.get_ref().get("model")?.get_ref().get(name)?,
        };
        let value = at.and_then(|at| match at {
            At::Key(key) => table.get_ref().get(key),
            At::Entry(key, index) => table.get_ref().get(key)?.get_ref().get(index),
        });
        Some(value.unwrap_or(table).span().start)
    }
}

/// In this folder, or else at its repository's root.
fn default_path() -> Result<PathBuf> {
    let here = PathBuf::from(DEFAULT_NAME);
    if here.exists() {
        return Ok(here);
    }
    let at_root = Git::discover(Path::new("."))?.map_or(here, |git| git.folder().join(DEFAULT_NAME));
    ensure!(
        at_root.exists(),
        "there is no {DEFAULT_NAME} here; `bench-gate init` writes one, and --manifest names another file"
    );
    Ok(at_root)
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "`{key}`"),
            Self::Entry(key, index) => write!(f, "entry {} of `{key}`", index + 1),
        }
    }
}
