//! `uvx` puts our own, otherwise empty, Python environment first on the `PATH`, where it hides the user's `python3`.

use std::env;
use std::path::PathBuf;

/// Moves that environment to the end of the `PATH`. One that `uv run` activated is the project's, and stays.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn uncover_users_python() {
    if env::var_os("UV").is_none() {
        return;
    }
    let mut folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let real = |path: PathBuf| path.canonicalize().ok();
    let (Some(first), Ok(own)) = (folders.first().cloned().and_then(real), env::current_exe()) else { return };
    let activated = env::var_os("VIRTUAL_ENV").and_then(|folder| real(folder.into()));
    let is_ours = own.parent() == Some(&first) && first.with_file_name("pyvenv.cfg").exists();
    if is_ours && activated.as_deref() != first.parent() {
        folders.rotate_left(1);
        if let Ok(path) = env::join_paths(folders) {
            // SAFETY: the caller's promise.
            unsafe { env::set_var("PATH", path) };
        }
    }
}
