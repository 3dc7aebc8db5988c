//! How Python finds a project's code: cached bytecode, editable installs and installed copies.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::contents::has_extension;
use crate::input::text::{self, CONFIG_LIMIT};

/// The source of a cached `NAME.TAG.pyc`, which is beside it or under PYTHONPYCACHEPREFIX.
pub fn source_of(file: &Path) -> Option<PathBuf> {
    let (name, _) = file.file_name()?.to_str()?.strip_suffix(".pyc")?.split_once('.')?;
    let (folder, name) = (file.parent()?, format!("{name}.py"));
    if folder.ends_with("__pycache__") {
        return Some(folder.with_file_name(name)).filter(|source| source.is_file());
    }
    let mirrored = |prefix: &Path| Some(Path::new("/").join(folder.strip_prefix(prefix).ok()?).join(&name));
    folder.ancestors().filter_map(mirrored).filter(|source| source.is_file()).last()
}

/// The files with which a virtual environment extends the import path, given a program in its `bin`.
pub fn path_files_of(program: &Path) -> Vec<PathBuf> {
    let prefix = program.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").exists());
    let versions = prefix.into_iter().flat_map(|prefix| entries(&prefix.join("lib")));
    let installed = versions.flat_map(|version| entries(&version.join("site-packages")));
    installed.filter(|file| is_path_file(file)).filter_map(|file| file.canonicalize().ok()).collect()
}

/// A `.pth` file or an editable install's import hook.
pub fn is_path_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    site_of(file) == file.parent() && (has_extension(file, &["pth", "egg-link"]) || name.starts_with("__editable__"))
}

/// Whether `file` only says what is installed and where.
pub fn is_bookkeeping(file: &Path) -> bool {
    is_path_file(file) || file.parent().is_some_and(|folder| has_extension(folder, &["dist-info", "egg-info"]))
}

/// The folders that a path file makes importable.
pub fn import_folders(path_file: &Path) -> Vec<PathBuf> {
    let content = text::read(path_file, CONFIG_LIMIT).unwrap_or_default();
    let folders: Vec<PathBuf> = if has_extension(path_file, &["py"]) {
        // MAPPING = {'package': '/tree/src/package'}
        let mapping = content.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
        let words: Vec<&str> = mapping.split('\'').skip(1).step_by(2).collect();
        let pairs = words.chunks_exact(2).filter(|pair| Path::new(pair[1]).ends_with(pair[0]));
        pairs.filter_map(|pair| Some(Path::new(pair[1]).parent()?.to_owned())).collect()
    } else {
        content.lines().filter(|line| !line.is_empty()).map(|line| path_file.with_file_name(line.trim_end())).collect()
    };
    folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// The folder that must be on the import path for `module` to be found.
pub fn import_folder_of(module: &Path) -> Option<&Path> {
    module.ancestors().skip(1).find(|folder| !folder.join("__init__.py").exists())
}

pub fn site_of(file: &Path) -> Option<&Path> {
    file.ancestors().find(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages"))
}

/// The files in `site` that were installed from a folder or a wheel for which `is_ours` holds.
pub fn installed_from(site: &Path, is_ours: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let files = |package: PathBuf| {
        let origin: Value =
            serde_json::from_str(&text::read(&package.join("direct_url.json"), CONFIG_LIMIT).ok()?).ok()?;
        local_path(origin["url"].as_str()?).filter(|origin| is_ours(origin))?;
        let record = fs::read_to_string(package.join("RECORD")).ok()?;
        let paths = record.lines().filter_map(|line| line.split(',').next());
        Some(paths.filter_map(|path| site.join(path).canonicalize().ok()).collect::<Vec<_>>())
    };
    entries(site).into_iter().filter(|entry| has_extension(entry, &["dist-info"])).filter_map(files).flatten().collect()
}

/// The real path that a `file:` URL names.
pub fn local_path(url: &str) -> Option<PathBuf> {
    let path = PathBuf::from(&*percent_decode_str(url.strip_prefix("file://")?).decode_utf8().ok()?);
    Some(path.canonicalize().unwrap_or(path))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
