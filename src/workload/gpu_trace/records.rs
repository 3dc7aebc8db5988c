//! One process's file of GPU work, as `tracer/tracer.c` writes it. Times are nanoseconds on a clock that
//! all processes share.

use std::collections::HashMap;
use std::io::BufRead;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

#[derive(Default)]
pub struct Process {
    /// Kernels' symbols and ranges' names, by the keys that stand for them.
    pub names: HashMap<u64, String>,
    pub launches: Vec<Launch>,
    /// Copies and memsets, with their bytes.
    pub copies: Vec<(Range<u64>, u64)>,
    /// When it came to hold how many more bytes of device memory, or fewer.
    pub memory: Vec<(u64, i64)>,
    /// When each CUDA call began, by the correlation of the work that it queued.
    pub calls: HashMap<u64, u64>,
    /// NVTX ranges, with their names' keys.
    pub ranges: Vec<(u64, Range<u64>)>,
    /// Each one's number, and how many launches and copies came before it.
    windows: Vec<(u64, usize, usize)>,
}

#[derive(Clone)]
pub struct Launch {
    pub name: u64,
    pub span: Range<u64>,
    pub correlation: u64,
    pub registers: u64,
}

const UNFINISHED: &str = "some kernels were not timed; have it wait for the GPU before it ends";
const ANOTHER_PROFILER: &str =
    "another profiler holds CUPTI; run it without Nsight, a debugger or the program's own profiler";

impl Process {
    /// Fails unless the file is whole, since work that was not recorded would pass for a speed-up.
    pub fn read(file: impl BufRead) -> Result<Self> {
        let (mut process, mut has_ended) = (Self::default(), false);
        let (mut opened, mut closed, mut allocations) = (Vec::new(), HashMap::new(), Vec::new());
        for line in file.split(b'\n') {
            let line = String::from_utf8_lossy(&line.context("its trace cannot be read")?).into_owned();
            let (word, rest) = line.split_once(' ').unwrap_or_default();
            let numbers: Vec<u64> = rest.split(' ').map_while(|number| number.parse().ok()).collect();
            let text = rest.split_once(' ').unwrap_or_default();
            match (word, &numbers[..]) {
                ("name", &[key, ..]) => drop(process.names.insert(key, text.1.into())),
                ("kernel", &[name, start, end, correlation, registers]) => {
                    // CUPTI gives no times for what had not ended, or what it had no room to time.
                    ensure!(start > 0 && end >= start, UNFINISHED);
                    process.launches.push(Launch { name, span: start..end, correlation, registers });
                }
                ("copy", &[start, end, bytes]) => {
                    process.copies.extend((start > 0).then_some((start..end.max(start), bytes)))
                }
                ("allocate", &[time, address, bytes]) => allocations.push((time, address, Some(bytes))),
                ("release", &[time, address, _]) => allocations.push((time, address, None)),
                ("call", &[correlation, start]) => drop(process.calls.insert(correlation, start)),
                ("open", &[id, time, name]) => opened.push((id, time, name)),
                ("close", &[id, time]) => drop(closed.insert(id, time)),
                ("window", &[number]) => process.windows.push((number, process.launches.len(), process.copies.len())),
                ("unfinished", _) => bail!(UNFINISHED),
                ("forked", _) => {
                    bail!("forks a CUDA worker after its first NVTX call; spawn the worker, or drop `range`")
                }
                ("taken", _) => bail!(ANOTHER_PROFILER),
                ("dropped", _) => bail!("CUPTI dropped {} records; give it less work, or more free memory", text.0),
                ("failed", _) => bail!(
                    "CUPTI cannot trace it: {} gave {}; use a CUPTI as new as the GPU, and no newer than the driver",
                    text.1,
                    text.0
                ),
                ("end", _) => has_ended = true,
                _ => bail!("its trace is damaged; check that TMPDIR has room"),
            }
        }
        ensure!(
            has_ended,
            "a process that used the GPU was killed before its trace was written; have it exit by itself"
        );
        let range = |(id, start, name)| (name, start..closed.get(&id).copied().unwrap_or(u64::MAX));
        process.ranges = opened.into_iter().map(range).collect();
        process.memory = process.memory_changes(allocations);
        Ok(process)
    }

    /// The work of each call that an op's worker marked with `number`.
    pub fn windows(&self, number: u64) -> impl Iterator<Item = Self> {
        self.windows.windows(2).filter(move |ends| ends[0].0 == number).map(|ends| {
            let launches = self.launches[ends[0].1..ends[1].1].to_vec();
            let call = |launch: &Launch| Some((launch.correlation, *self.calls.get(&launch.correlation)?));
            Self {
                names: self.names.clone(),
                calls: launches.iter().filter_map(call).collect(),
                launches,
                copies: self.copies[ends[0].2..ends[1].2].to_vec(),
                ranges: self.ranges.clone(),
                ..Self::default()
            }
        })
    }

    /// What it never released goes when its last work ends, so that processes in turn do not add up.
    fn memory_changes(&self, mut allocations: Vec<(u64, u64, Option<u64>)>) -> Vec<(u64, i64)> {
        allocations.sort_by_key(|&(time, ..)| time);
        let (mut held, mut changes) = (HashMap::new(), Vec::new());
        for &(time, address, bytes) in &allocations {
            changes.extend(held.remove(&address).map(|bytes: i64| (time, -bytes)));
            if let Some(bytes) = bytes.map(|bytes| bytes.min(1 << 50) as i64) {
                held.insert(address, bytes);
                changes.push((time, bytes));
            }
        }
        let times = self.launches.iter().map(|launch| launch.span.end).chain(changes.iter().map(|change| change.0));
        let end = times.max().unwrap_or(0).saturating_add(1);
        changes.extend(held.values().map(|bytes| (end, -bytes)));
        changes
    }
}
