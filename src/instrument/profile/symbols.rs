//! From an address in a program to the functions that are there, inlined ones included.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use addr2line::Loader;
use object::{Object, ObjectSegment, ReadCache};

use super::{Frame, names};

#[derive(Default)]
pub struct Symbols {
    programs: HashMap<String, Option<SymbolTable>>,
    known: HashMap<(String, u64), Vec<Frame>>,
}

struct SymbolTable {
    debug: Loader,
    has_debug_information: bool,
    /// Each one's place in the file, its size and its address.
    segments: Vec<(u64, u64, u64)>,
}

impl Symbols {
    /// The outermost first. `symbol` is the profiler's own name for it, if any, which does where there is no debug information.
    pub fn at_address(&mut self, file: &str, address: u64, symbol: &str) -> Vec<Frame> {
        let program = self.programs.entry(file.into()).or_insert_with(|| SymbolTable::open(file));
        let table = program.as_ref();
        let named =
            || table.filter(|_| symbol.is_empty()).and_then(|it| it.debug.find_symbol(address)).unwrap_or(symbol);
        let look_up = || table.and_then(|it| it.frames(address)).unwrap_or_else(|| vec![bare(named(), file)]);
        self.known.entry((file.into(), address)).or_insert_with(look_up).clone()
    }

    /// Whether there are programs under `root` among those looked up, and none has debug information.
    pub fn are_stripped_under(&self, root: &Path) -> bool {
        let tables = self.programs.iter().filter(|(file, _)| Path::new(file).starts_with(root));
        tables.filter_map(|(_, table)| Some(table.as_ref()?.has_debug_information)).max() == Some(false)
    }

    pub fn at_offset(&mut self, file: &str, offset: u64, symbol: &str) -> Vec<Frame> {
        let program = self.programs.entry(file.into()).or_insert_with(|| SymbolTable::open(file));
        let mut segments = program.iter().flat_map(|program| &program.segments);
        let segment = segments.find(|(start, size, _)| offset.checked_sub(*start).is_some_and(|within| within < *size));
        let address = segment.map_or(offset, |(start, _, address)| address.wrapping_add(offset - start));
        self.at_address(file, address, symbol)
    }
}

pub fn is_go(file: &Path) -> bool {
    let Some(bytes) = file.is_file().then(|| File::open(file).ok()).flatten().map(ReadCache::new) else { return false };
    object::File::parse(&bytes).is_ok_and(|object| object.section_by_name(".go.buildinfo").is_some())
}

/// What has no symbol goes by its file's name, in brackets.
pub fn bare(symbol: &str, file: &str) -> Frame {
    let is_unknown = symbol.is_empty() || symbol.starts_with(['[', '?']) || symbol.starts_with("0x");
    let file = file.rsplit('/').next().unwrap_or(file).trim_matches(['[', ']']);
    Frame { function: if is_unknown { format!("[{file}]") } else { names::of(symbol) }, place: None }
}

impl SymbolTable {
    fn open(file: &str) -> Option<Self> {
        let bytes = ReadCache::new(File::open(file).ok()?);
        let object = object::File::parse(&bytes).ok()?;
        let segments = object.segments().map(|it| (it.file_range().0, it.file_range().1, it.address())).collect();
        Some(Self { debug: Loader::new(file).ok()?, has_debug_information: object.has_debug_symbols(), segments })
    }

    fn frames(&self, address: u64) -> Option<Vec<Frame>> {
        let (mut found, mut frames) = (self.debug.find_frames(address).ok()?, Vec::new());
        while let Ok(Some(frame)) = found.next() {
            let symbol = frame.function?.raw_name().ok()?.into_owned();
            // Cython's lines are those of the C that it wrote.
            let place = frame.location.filter(|_| names::cython(&symbol).is_none());
            let place = place.and_then(|place| Some((place.file?.into(), place.line?)));
            frames.push(Frame { function: names::of(&symbol), place });
        }
        frames.reverse();
        Some(frames).filter(|frames| !frames.is_empty())
    }
}
