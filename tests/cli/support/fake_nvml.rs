//! The NVML double, built once and scripted through files. tests/doubles/nvml.c lists them.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Project, finish};

pub const NOT_SUPPORTED: &str = "3";
pub const NO_PERMISSION: &str = "4";
pub const GPU_IS_LOST: &str = "15";

static LIBRARY_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("nvml-double");
    fs::create_dir_all(&folder).unwrap();
    // Renamed into place, since another test process may have the library loaded.
    let built = tempfile::tempdir_in(&folder).unwrap();
    let library = built.path().join("library");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doubles/nvml.c");
    let flags = ["-shared", "-fPIC", "-std=c11", "-Wall", "-Wextra", "-Werror", source, "-o"];
    finish(Command::new("cc").args(flags).arg(&library)).exits(0);
    fs::rename(library, folder.join("libnvidia-ml.so.1")).unwrap();
    folder
});

pub struct FakeNvml {
    state: PathBuf,
}

impl FakeNvml {
    pub fn new(project: &Project) -> Self {
        let state = project.outside("nvml");
        fs::create_dir_all(&state).unwrap();
        Self { state }
    }

    /// Puts the double in front of the command's library path.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let mut path = OsString::from(&*LIBRARY_FOLDER);
        if let Some((_, Some(earlier))) = command.get_envs().find(|(name, _)| *name == "LD_LIBRARY_PATH") {
            path.push(":");
            path.push(earlier);
        }
        command.env("LD_LIBRARY_PATH", path).env("FAKE_NVML", &self.state)
    }

    pub fn set(&self, name: &str, value: impl ToString) {
        fs::write(self.state.join(name), value.to_string()).unwrap();
    }

    pub fn unset(&self, name: &str) {
        fs::remove_file(self.state.join(name)).unwrap();
    }

    /// The locked graphics and memory rates.
    pub fn locks(&self) -> [Option<u32>; 2] {
        assert!(!self.state.join("other_graphics_lock").exists(), "the wrong GPU is locked");
        ["graphics_lock", "memory_lock"].map(|name| fs::read_to_string(self.state.join(name)).ok()?.trim().parse().ok())
    }

    /// The changes that were asked for, a line each.
    pub fn calls(&self) -> String {
        fs::read_to_string(self.state.join("calls")).unwrap_or_default()
    }
}
