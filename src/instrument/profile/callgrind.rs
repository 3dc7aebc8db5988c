//! Instructions by call stack, from Valgrind's Callgrind, which needs no privilege.

use std::path::Path;

use super::symbols::{Symbols, bare};
use super::{Frame, Profile};
use crate::instrument::{VALGRIND, repeatable, texts_in, try_out, under};
use crate::process::{Job, Launch, Launcher};
use crate::results::Failure;
use crate::system::files;

const OPTIONS: [&str; 8] = [
    "--tool=callgrind",
    "--separate-callers=16",
    "--separate-recs=1",
    "--demangle=no",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-strings=no",
    "--compress-pos=no",
];

pub fn is_usable(launcher: &mut Launcher, scratch: &Path) -> bool {
    try_out(launcher, &["valgrind", "--tool=none"], scratch).is_some()
}

pub fn record(launcher: &mut Launcher, scratch: &Path, job: &Job) -> Result<Profile, Failure> {
    let folder = files::temporary_folder(scratch)?;
    let file = format!("--callgrind-out-file={}/%p", folder.path().display());
    launcher.run(&Launch::once(under(&[&VALGRIND[..], &OPTIONS, &[&file]].concat(), &repeatable(job))))?;
    let (mut profile, mut symbols) = (Profile::default(), Symbols::default());
    texts_in(folder.path()).for_each(|text| read(&text, &mut symbols, &mut profile));
    Ok(profile)
}

/// `fn=NAME'CALLER'CALLER` comes before the lines `ADDRESS COUNT`. The line after `calls=` is a callee's cost.
fn read(text: &str, symbols: &mut Symbols, profile: &mut Profile) {
    let (mut lines, mut file, mut symbol, mut callers) = (text.lines(), "", "", Vec::new());
    let cost = |line: &str| {
        let (address, count) = line.strip_prefix("0x")?.split_once(' ')?;
        Some((u64::from_str_radix(address, 16).ok()?, count.trim().parse().ok()?))
    };
    while let Some(line) = lines.next() {
        match line.split_once('=') {
            Some(("ob", name)) => file = name,
            Some(("fn", context)) => {
                let mut names = context.split('\'');
                symbol = names.next().unwrap_or_default();
                callers = names.rev().map(|caller| bare(caller, "unknown")).collect();
                // After Go has changed stacks, Callgrind takes returns for calls. Only the last stretch is real.
                let is_start = |it: &Frame| it.function == "main.main" || it.function.contains(".Benchmark");
                callers.drain(..callers.iter().rposition(is_start).unwrap_or(0));
            }
            Some(("calls", _)) => drop(lines.next()),
            _ => {
                let Some((address, count)) = cost(line) else { continue };
                profile.add(callers.iter().cloned().chain(symbols.at_address(file, address, symbol)), count);
            }
        }
    }
}
