//! Puts the head's files over the base's checkout, and takes them off again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::{Files, cargo, read_text};
use crate::checkout::cache;
use crate::system::files;
use crate::system::git::Git;

/// A file's time comes from a clock that lags by up to this.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Overlay {
    pub(super) files: Files,
    /// Without what only declares them.
    pub names: Vec<PathBuf>,
    /// The base keeps every benchmark that it has.
    pub only_adds: bool,
}

/// What was there before.
#[must_use]
pub struct Laid<'a> {
    root: &'a Path,
    own: Files,
}

impl Overlay {
    /// A run that ends while they are there needs no cleanup: the next one's forced checkout restores what is tracked,
    /// and removes what is only in the index. `leaves_products` is for a build that may miss a file's removal.
    pub fn lay<'a>(&self, root: &'a Path, leaves_products: bool) -> Result<Laid<'a>> {
        let own: Files = self.files.keys().map(|path| (path.clone(), fs::read(root.join(path)).ok())).collect();
        let git = Git::at(root);
        for (path, _) in own.iter().filter(|(_, content)| content.is_none()) {
            let empty = git.run(["hash-object", "-w", "--stdin"])?;
            git.run(["update-index", "--add", "--cacheinfo", "100644", &empty, &path.to_string_lossy()])?;
        }
        if leaves_products {
            cache::distrust(root);
        }
        let laid = Laid { root, own };
        match write(root, &self.files) {
            Ok(()) => Ok(laid),
            Err(error) => laid.lift().and(Err(error)),
        }
    }
}

impl Laid<'_> {
    /// A dependency that the base's build has moved to another version.
    pub fn upgraded(&self) -> Option<String> {
        self.own.iter().filter(|(path, _)| path.ends_with(cargo::LOCK)).find_map(|(path, before)| {
            cargo::upgraded(&String::from_utf8_lossy(before.as_ref()?), &read_text(&self.root.join(path)))
        })
    }

    pub fn lift(self) -> Result<()> {
        write(self.root, &self.own)?;
        for (path, _) in self.own.iter().filter(|(_, content)| content.is_none()) {
            Git::at(self.root).run(["update-index", "--force-remove", "--", &path.to_string_lossy()])?;
            let mut folders = path.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
            let _ = folders.try_for_each(|folder| fs::remove_dir(self.root.join(folder)));
        }
        Ok(())
    }
}

fn write(root: &Path, contents: &Files) -> Result<()> {
    // Python's caches and some makes know a file by its time in whole seconds.
    let into_the_second = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.subsec_nanos());
    std::thread::sleep(Duration::from_secs(1) + TICK - Duration::from_nanos(into_the_second.into()));
    for (path, content) in contents {
        let file = root.join(path);
        let Some(content) = content else {
            files::remove_if_present(&file)?;
            continue;
        };
        // In place, so that it keeps its mode.
        let written = file.parent().map_or(Ok(()), files::create_folder).and_then(|()| fs::write(&file, content));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        files::hand_back(&file);
    }
    Ok(())
}
