//! What a file is, by its bytes and its place. One that cannot be read is nothing in particular.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::path::Path;

/// ELF, Mach-O for one and for several architectures, and static libraries.
const NATIVE_STARTS: [&[u8]; 4] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar"];
const CODE_EXTENSIONS: [&str; 22] = [
    "py", "pyc", "pyz", "js", "mjs", "cjs", "ts", "wasm", "sh", "bash", "rb", "pl", "lua", "php", "jl", "jar", "class",
    "dll", "beam", "ptx", "cubin", "fatbin",
];
/// Where package managers and CI's setup steps put other people's code.
const PACKAGE_FOLDERS: [&str; 16] = [
    "node_modules",
    "site-packages",
    "dist-packages",
    ".venv",
    "venv",
    "vendor",
    "third_party",
    ".yarn",
    ".pnpm-store",
    ".rustup",
    ".m2",
    ".gradle",
    ".cache",
    ".pixi",
    "hostedtoolcache",
    "_tool",
];
/// What marks a folder as a virtual environment, conda's, or Cargo's or Go's store of sources.
const PACKAGE_MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", ".package-cache", "cache/download"];

pub fn hash(file: &Path) -> Option<u64> {
    let (mut file, mut hasher, mut buffer) = (File::open(file).ok()?, DefaultHasher::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hasher.finish()),
            count => hasher.write(&buffer[..count]),
        }
    }
}

pub fn length(file: &Path) -> Option<u64> {
    file.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len())
}

pub fn are_equal(one: &Path, other: &Path) -> bool {
    length(one).is_some_and(|found| Some(found) == length(other)) && hash(one) == hash(other)
}

pub fn is_native(file: &Path) -> bool {
    start(file).is_some_and(|start| NATIVE_STARTS.contains(&&start[..]))
}

/// A program, a library or a script, as opposed to data.
pub fn is_code(file: &Path) -> bool {
    has_extension(file, &CODE_EXTENSIONS)
        || is_native(file)
        || start(file).is_some_and(|start| start.starts_with(b"#!"))
}

pub fn is_shell_script(file: &Path) -> bool {
    let mut start = Vec::new();
    let line = File::open(file)
        .and_then(|file| file.take(64).read_to_end(&mut start))
        .map(|_| start.split(|&it| it == b'\n').next());
    let mut words =
        line.ok().flatten().filter(|line| line.starts_with(b"#!")).unwrap_or_default().split(|&it| it == b' ');
    has_extension(file, &["sh", "bash"]) || words.any(|word| word.ends_with(b"sh"))
}

pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|found| extensions.iter().any(|extension| found == *extension))
}

/// Whether a package manager looks after `file`. What is above `top` does not count.
pub fn is_packaged(file: &Path, top: &Path) -> bool {
    let is_store = |folder: &Path| {
        PACKAGE_FOLDERS.iter().any(|name| folder.ends_with(name))
            || PACKAGE_MARKS.iter().any(|mark| folder.join(mark).exists())
    };
    file.ancestors().skip(1).take_while(|folder| *folder != top).any(is_store)
}

/// Whether a file outside every tree is the system's or a tool's, such as a compiler that a build downloaded.
pub fn belongs_to_a_tool(file: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let parts: Vec<_> = home.and_then(|home| file.strip_prefix(home).ok()).into_iter().flatten().collect();
    match parts[..] {
        // Users install their own programs in ~/.local/bin and ~/.cargo/bin.
        [_, folder, _] if folder == "bin" || folder == "lib" => false,
        [first, _, ..] if first.as_encoded_bytes().starts_with(b".") => true,
        _ => (file.starts_with("/usr") && !file.starts_with("/usr/local")) || is_packaged(file, Path::new("/")),
    }
}

fn start(file: &Path) -> Option<[u8; 4]> {
    let mut start = [0; 4];
    File::open(file).ok()?.read_exact(&mut start).ok().map(|()| start)
}
