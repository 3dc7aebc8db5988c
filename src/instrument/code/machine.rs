//! The functions of a compiled program. In a fingerprint, each address is replaced by what is there, so that a
//! function which has only moved keeps its own.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use regex::bytes::Regex;

use super::Function;
use super::data::Data;
use super::image::{Image, Pointer, hash};
use crate::input::pattern;
use crate::sample::Both;

/// Only Go's harness calls these through its tables.
static GO_TEST: LazyLock<regex::Regex> = LazyLock::new(|| pattern(r"^[^(]*\.(Test|Benchmark|Example|Fuzz)\w*$"));

/// Those tables. Every run passes them on, so a new test would otherwise reach every benchmark.
const GO_TEST_TABLES: [&str; 4] = ["main.tests", "main.benchmarks", "main.examples", "main.fuzzTargets"];

/// Criterion's statistics. They are compiled anew with each suite, so an edit anywhere can alter their code.
const ANALYSIS: &str = "9criterion8analysis6common";

/// A function's bytes with zeros for its addresses, and those.
#[derive(Default)]
struct Code {
    bytes: Vec<u8>,
    references: Vec<Reference>,
    /// Where its numbers of four bytes are.
    numbers: Vec<usize>,
    /// The addresses of the tables whose entries it adds to that address.
    distance_tables: Vec<u64>,
}

struct Reference {
    target: Pointer,
    is_call: bool,
}

/// Of a program that was built under `root`. `None` unless it is x86-64 ELF with symbols.
pub fn functions_of(program: &Path, root: &Path) -> Option<Vec<Function>> {
    let bytes = fs::read(program).ok()?;
    let image = &Image::parse(&bytes)?;
    let mut codes: Vec<Code> = image.functions.iter().map(|it| decode(image, &it.addresses)).collect();
    let referred_to = codes.iter().flat_map(|code| &code.references).filter_map(Reference::address);
    let data = Data::new(
        image,
        referred_to,
        codes.iter().flat_map(|it| it.distance_tables.iter().copied()),
        &Regex::new(&regex::escape(root.to_str()?)).ok()?,
    );
    // Only now, since what they refer to ends their neighbours' data.
    codes
        .iter_mut()
        .zip(&image.functions)
        .filter(|(_, it)| it.name.contains(ANALYSIS))
        .for_each(|(code, _)| *code = Code::default());
    let stored = data.stored_functions();
    let function = |(at, Code { mut bytes, references, numbers, .. }): (usize, Code)| {
        let symbol = &image.functions[at];
        let addresses =
            |calls: bool| references.iter().filter(move |it| it.is_call == calls).filter_map(Reference::address);
        for length in addresses(false).filter_map(|address| data.path_length(address)) {
            for &at in &numbers {
                if let Some(word) = bytes[at..].first_chunk_mut().filter(|it| **it == (length as u32).to_le_bytes()) {
                    *word = [0; 4];
                }
            }
        }
        // Go's runtime keeps tables of every function and type.
        let has_own_data = !(image.is_go && symbol.name.starts_with("runtime."));
        let is_test_table = |address| image.variable_at(address).is_some_and(|it| GO_TEST_TABLES.contains(&it.name));
        let identity = |reference: &Reference| match reference.target {
            Pointer::To(address) if has_own_data && !is_test_table(address) => data.identity(address),
            Pointer::To(_) => 0,
            Pointer::Foreign(name) => name,
        };
        let section = image.section(symbol.addresses.start).filter(|section| section.is_code)?;
        Some(Function {
            name: symbol.name.into(),
            fingerprint: hash((symbol.identity, bytes, Vec::from_iter(references.iter().map(identity)))),
            offset: section.offset.checked_add(symbol.addresses.start - section.addresses.start)?,
            calls: addresses(true).filter_map(|address| image.function_at(address)).collect(),
            refers_to: addresses(false).flat_map(|it| data.functions_in(it).chain(image.function_at(it))).collect(),
            is_stored: stored.contains(&at) && !(image.is_go && GO_TEST.is_match(symbol.name)),
        })
    };
    codes.into_iter().enumerate().map(function).collect()
}

/// Whether two files differ only in where they were built, or in the order of their functions.
pub fn have_same_code(files: Both<&Path>, roots: Both<&Path>) -> bool {
    let fingerprints = Both::from_fn(|side| {
        Some(functions_of(files[side], roots[side])?.iter().map(|it| it.fingerprint).collect::<HashSet<u64>>())
    });
    fingerprints.head.is_some() && fingerprints.head == fingerprints.base
}

impl Reference {
    fn address(&self) -> Option<u64> {
        if let Pointer::To(address) = self.target { Some(address) } else { None }
    }

    /// Sees through the linker's stubs and slots. What comes from a slot is most often called next.
    fn to(image: &Image, address: u64, is_call: bool) -> Self {
        let is_in = |address, name| image.section(address).is_some_and(|it| it.name.starts_with(name));
        let mut stub =
            decoder(image, &(address..address.saturating_add(16))).into_iter().take_while(|_| is_in(address, ".plt"));
        let slot = stub.find(Instruction::is_ip_rel_memory_operand).map_or(address, |it| it.ip_rel_memory_address());
        match is_in(slot, ".got").then(|| image.pointer_at(slot)).flatten() {
            Some(target @ Pointer::To(to)) => Self { target, is_call: image.function_at(to).is_some() },
            Some(target) => Self { target, is_call },
            None => Self { target: Pointer::To(address), is_call },
        }
    }
}

fn decoder<'a>(image: &Image<'a>, addresses: &Range<u64>) -> Decoder<'a> {
    Decoder::with_ip(64, image.bytes(addresses), addresses.start, DecoderOptions::NONE)
}

fn decode(image: &Image, addresses: &Range<u64>) -> Code {
    let (mut decoder, mut code) =
        (decoder(image, addresses), Code { bytes: image.bytes(addresses).into(), ..Code::default() });
    let is_address = |number: u64| image.is_at_fixed_address && !image.is_go && image.section(number).is_some();
    let (mut loaded, mut previous) = (HashMap::new(), Instruction::default());
    while decoder.can_decode() {
        let (start, instruction) = (decoder.position(), decoder.decode());
        match (previous.mnemonic(), instruction.mnemonic()) {
            (_, Mnemonic::Lea) if instruction.is_ip_rel_memory_operand() => {
                loaded.insert(instruction.op0_register(), instruction.ip_rel_memory_address());
            }
            (Mnemonic::Movsxd, Mnemonic::Add) if instruction.op1_register() == previous.memory_base() => {
                code.distance_tables.extend(loaded.remove(&previous.memory_base()));
            }
            _ => {}
        }
        previous = instruction;
        let places = decoder.get_constant_offsets(&instruction);
        let place = |offset: usize, size: usize| start + offset..start + offset + size;
        let displacement = place(places.displacement_offset(), places.displacement_size());
        let immediate = place(places.immediate_offset(), places.immediate_size());
        let mut refer = |place: Range<usize>, address: u64, is_call: bool| {
            code.bytes.get_mut(place).unwrap_or_default().fill(0);
            code.references.push(Reference::to(image, address, is_call));
        };
        if instruction.is_ip_rel_memory_operand() || is_address(instruction.memory_displacement64()) {
            refer(displacement, instruction.memory_displacement64(), false);
        }
        if instruction.op0_kind() == OpKind::NearBranch64 {
            if !addresses.contains(&instruction.near_branch_target()) {
                refer(immediate, instruction.near_branch_target(), true);
            }
        } else if immediate.len() == 4 {
            let number = instruction.immediate32().into();
            match [Mnemonic::Mov, Mnemonic::Push, Mnemonic::Cmp].contains(&instruction.mnemonic()) && is_address(number)
            {
                true => refer(immediate, number, false),
                false => code.numbers.push(immediate.start),
            }
        }
    }
    code
}
