//! History in a plain folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::backend::{Backend, NewFile};
use crate::input::text;
use crate::system::files;

pub struct Folder(pub PathBuf);

impl Backend for Folder {
    fn list(&self, folder: &str) -> Result<BTreeSet<String>> {
        let path = self.0.join(folder);
        let names = match fs::read_dir(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeSet::new()),
            listing => listing.and_then(|entries| {
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
            }),
        };
        names.with_context(|| format!("cannot list the history folder {}", path.display()))
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        text::read_bytes(&self.0.join(path), text::DATA_LIMIT)
    }

    fn add(&mut self, files: &[NewFile], _message: &str) -> Result<usize> {
        let mut added = 0;
        for (path, content) in files {
            let path = self.0.join(path);
            // The name holds the content's digest, so a writer that won a race wrote the same.
            if !path.exists() {
                files::write_new(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
                added += 1;
            }
        }
        Ok(added)
    }
}
