//! How a process ended, in words.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use signal_hook::low_level::signal_name;

/// Reads on from a subject: "the build" "exited with code 2".
pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with code {code}"),
        (None, Some(libc::SIGKILL)) => "was killed by SIGKILL, perhaps for lack of memory".into(),
        (None, signal) => match signal.and_then(signal_name) {
            Some(name) => format!("was killed by {name}"),
            None => format!("ended with {status}"),
        },
    }
}
