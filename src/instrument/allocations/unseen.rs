//! Programs whose allocations do not pass through the C library.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use object::Object;

use super::account::Account;
use crate::instrument::Scope;

/// What they allocate depends on the environment's size, and is no part of what is measured.
const WRAPPERS: [&str; 9] = ["sh", "dash", "bash", "busybox", "env", "timeout", "taskset", "nice", "numactl"];
const OWN_HEAPS: [&str; 6] = ["node", "deno", "bun", "java", "dotnet", "pypy3"];
/// Texts that stay in a program when its symbols are stripped.
const SIGNS: [(&str, &str); 4] =
    [("<jemalloc>: ", "jemalloc"), ("mimalloc: ", "mimalloc"), ("TCMALLOC_", "tcmalloc"), ("snmalloc: ", "snmalloc")];
/// Any harness makes more than this to read its arguments and print a result.
const FEWEST_OF_A_HARNESS: u64 = 20;

/// By program, why it is, if it is.
#[derive(Default)]
pub struct Unseen(HashMap<PathBuf, Option<String>>);

pub fn is_wrapper(program: &Path) -> bool {
    WRAPPERS.contains(&&*name(program))
}

impl Unseen {
    pub fn check<'a>(
        &mut self,
        accounts: impl Iterator<Item = &'a Account> + Clone,
        started: impl Iterator<Item = &'a Path>,
        scope: Scope,
    ) -> Result<(), String> {
        // Nothing is counted of what only starts a worker.
        let counted = accounts.clone().filter(|account| scope != Scope::TimedCalls || account.count > 0);
        let started = started.filter(|program| scope != Scope::TimedCalls && !is_wrapper(program));
        for program in counted.clone().map(|account| &*account.program).chain(started) {
            let why = self.0.entry(program.into()).or_insert_with(|| why(program));
            why.as_ref().map_or(Ok(()), |why| Err(format!("{} {why}", name(program))))?;
        }
        let is_too_quiet = scope == Scope::Iterations && accounts.clone().all(|it| it.count < FEWEST_OF_A_HARNESS);
        match counted.clone().find(|account| account.has_other_allocator) {
            Some(account) => Err(format!("{} has an allocator of its own", name(&account.program))),
            None if accounts.clone().next().is_none() => Err("it runs no dynamic program but a shell".into()),
            None if is_too_quiet => Err("it has an allocator of its own".into()),
            None => Ok(()),
        }
    }
}

fn why(program: &Path) -> Option<String> {
    if OWN_HEAPS.contains(&&*name(program)) {
        return Some("has a heap of its own".into());
    }
    // It is told not to use the mimalloc that it holds.
    let bytes = fs::read(program).ok().filter(|_| !name(program).starts_with("python"))?;
    let object = object::File::parse(&*bytes).ok()?;
    if object.section_by_name(".go.buildinfo").is_some() {
        return Some("has Go's own heap".into());
    } else if object.section_by_name(".interp").is_none() {
        return Some("is a static program".into());
    }
    let holds = |sign: &str| regex::bytes::Regex::new(&regex::escape(sign)).is_ok_and(|sign| sign.is_match(&bytes));
    SIGNS.iter().find(|(sign, _)| holds(sign)).map(|(_, allocator)| format!("has {allocator} linked in"))
}

fn name(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into()
}
