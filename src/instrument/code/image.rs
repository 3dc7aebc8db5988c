//! What is at each address of an x86-64 ELF file.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use object::elf::{R_X86_64_IRELATIVE, R_X86_64_RELATIVE, SHF_ALLOC};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SectionFlags, SectionKind, SymbolKind,
};
use regex::Regex;

use crate::input::pattern;
use crate::sample::Both;

/// What a compiler adds to a name to make it unique, which any edit can change.
static SERIAL_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"17h[0-9a-f]{16}E|\.llvm\.\d+|\.\d+\b|[0-9a-f]{16,}"));

const PAGE: u64 = 4096;

pub struct Image<'a> {
    pub sections: Vec<Section<'a>>,
    /// In the order of their addresses.
    pub functions: Vec<Symbol<'a>>,
    pub variables: BTreeMap<u64, Symbol<'a>>,
    /// What the loader writes, by where.
    pub relocations: HashMap<u64, Pointer>,
    /// Then addresses stand in it as plain numbers.
    pub is_at_fixed_address: bool,
    pub is_go: bool,
    /// Go's descriptions of types, and its function values. Neither has symbols of its own.
    pub go_types: Range<u64>,
    pub go_closures: Range<u64>,
    /// Those of its types' pointers. A short text is kept there if it has the same bytes as one.
    pub go_bitmaps: Range<u64>,
}

pub struct Section<'a> {
    pub name: &'a str,
    pub addresses: Range<u64>,
    pub offset: u64,
    /// None, where it starts as zeros.
    pub bytes: &'a [u8],
    pub is_code: bool,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub addresses: Range<u64>,
    /// Of its name, alike in two builds.
    pub identity: u64,
}

#[derive(Clone, Copy)]
pub enum Pointer {
    To(u64),
    /// The hash of a name in another file.
    Foreign(u64),
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Whether two programs differ only in what never runs, such as the paths in their debugging information.
pub fn load_alike(files: Both<&Path>) -> bool {
    let loaded = |file: &Path| {
        let bytes = fs::read(file).ok()?;
        let sections = Image::parse(&bytes)?.sections.into_iter().filter(|it| !it.name.starts_with(".note"));
        Some(Vec::from_iter(sections.map(|it| (it.addresses, it.bytes.to_vec()))))
    };
    loaded(files.base).is_some_and(|base| Some(base) == loaded(files.head))
}

impl<'a> Image<'a> {
    /// `None` for any other file, and for one that is stripped of its symbols.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok().filter(|file| file.architecture() == Architecture::X86_64)?;
        let section = |section: object::Section<'a, '_>| {
            let is_loaded =
                matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(SHF_ALLOC) != 0);
            (is_loaded && section.kind() != SectionKind::UninitializedTls).then_some(Section {
                name: section.name().ok()?,
                addresses: section.address()..section.address().checked_add(section.size())?,
                offset: section.file_range().map_or(0, |(offset, _)| offset),
                bytes: section.data().ok()?,
                is_code: section.kind() == SectionKind::Text,
            })
        };
        let symbols = |kind: SymbolKind| {
            let symbol = |symbol: object::Symbol<'a, '_>| {
                let (name, start) = (symbol.name().ok()?, symbol.address());
                let identity = hash(SERIAL_NUMBER.replace_all(name, ""));
                Some(Symbol { name, addresses: start..start.checked_add(symbol.size())?, identity })
            };
            let defined = file.symbols().filter(|it| it.kind() == kind && it.is_definition() && it.size() > 0);
            let mut symbols: Vec<Symbol> = defined.filter_map(symbol).collect();
            symbols.sort_by_key(|symbol| (symbol.addresses.start, symbol.identity));
            symbols.dedup_by_key(|symbol| symbol.addresses.start);
            symbols
        };
        let relocation =
            |(address, relocation): (u64, object::Relocation)| match (relocation.flags(), relocation.target()) {
                (RelocationFlags::Elf { r_type: R_X86_64_RELATIVE | R_X86_64_IRELATIVE }, _) => {
                    Some((address, Pointer::To(relocation.addend() as u64)))
                }
                (_, RelocationTarget::Symbol(index)) => {
                    let symbol = file.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
                    let own = Pointer::To(symbol.address().wrapping_add_signed(relocation.addend()));
                    Some((
                        address,
                        if symbol.is_definition() { own } else { Pointer::Foreign(hash(symbol.name().ok()?)) },
                    ))
                }
                _ => None,
            };
        let start = |name: &str| Some(file.symbol_by_name(name)?.address());
        let is_go = file.section_by_name(".go.buildinfo").is_some();
        let between = |first, next| Some(start(first)?..start(next)?);
        // Go 1.26 has moved all else out of the second.
        let closures = ["go:funcdesc", "go:func.*"].into_iter().find_map(|first| between(first, "runtime.gcbits.*"));
        let image = Self {
            sections: file.sections().filter_map(section).collect(),
            functions: symbols(SymbolKind::Text),
            variables: symbols(SymbolKind::Data).into_iter().map(|symbol| (symbol.addresses.start, symbol)).collect(),
            relocations: file.dynamic_relocations().into_iter().flatten().filter_map(relocation).collect(),
            is_at_fixed_address: file.kind() == ObjectKind::Executable,
            is_go,
            go_types: between("type:*", "go:string.*").unwrap_or_default(),
            go_closures: closures.unwrap_or_default(),
            go_bitmaps: between("runtime.gcbits.*", "runtime.gcdata").unwrap_or_default(),
        };
        // With local symbols alone stripped, most code would belong to no function.
        let named: u64 =
            image.functions.iter().map(|it| it.addresses.end - it.addresses.start).fold(0, u64::saturating_add);
        let text = file.section_by_name(".text")?.size();
        (named >= text / 2 || (text < 4096 && named > 0)).then_some(image)
    }

    pub fn section(&self, address: u64) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.addresses.contains(&address))
    }

    /// As far as its section has them.
    pub fn bytes(&self, addresses: &Range<u64>) -> &'a [u8] {
        let rest = self
            .section(addresses.start)
            .and_then(|it| it.bytes.get((addresses.start - it.addresses.start) as usize..));
        let rest = rest.unwrap_or_default();
        &rest[..rest.len().min(addresses.end.saturating_sub(addresses.start) as usize)]
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        let at = self.functions.partition_point(|function| function.addresses.start <= address).checked_sub(1)?;
        self.functions[at].addresses.contains(&address).then_some(at)
    }

    pub fn variable_at(&self, address: u64) -> Option<&Symbol<'a>> {
        let (_, symbol) = self.variables.range(..=address).next_back()?;
        Some(symbol).filter(|symbol| symbol.addresses.contains(&address))
    }

    /// What the word at an address points to, if it is a pointer.
    pub fn pointer_at(&self, address: u64) -> Option<Pointer> {
        let plain = || {
            // A number that is taken for an address seems to change whenever something moves.
            let is_go_type_or_text = (self.go_types.start..self.go_closures.start).contains(&address);
            let may_hold_one = !is_go_type_or_text && self.section(address).is_some_and(|it| it.name != ".noptrdata");
            let word = u64::from_le_bytes(self.bytes(&(address..address.saturating_add(8))).try_into().ok()?);
            // Go gives no symbol to the zeros behind a slice or an interface.
            let is_go_variable = self.is_go && self.section(address).is_some_and(|it| it.name == ".data");
            let is_likely = |section: &Section| {
                !section.bytes.is_empty()
                    || self.variable_at(word).map_or(is_go_variable, |it| word - it.addresses.start < PAGE)
            };
            (may_hold_one && self.section(word).is_some_and(is_likely)).then_some(Pointer::To(word))
        };
        self.relocations.get(&address).copied().or_else(|| self.is_at_fixed_address.then(plain)?)
    }
}
