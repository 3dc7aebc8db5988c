//! A program's constants and variables, hashed with all that they point to, wherever the linker put them.
//!
//! Most have no symbol. Such a piece starts where something refers to it, and ends where the next one starts.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use regex::bytes::Regex;

use super::image::{Image, Pointer, hash};

/// How many pointers are followed, one after another.
const DEPTH: usize = 4;
/// Of a Go type: its sizes, and the hash of its definition. Offsets follow, which any edit moves.
const GO_TYPE_START: u64 = 20;
/// The others are the linker's tables, which list every function.
const DATA_SECTIONS: [&str; 6] = [".rodata", ".data", ".bss", ".noptr", ".tdata", ".lrodata"];

pub struct Data<'a> {
    image: &'a Image<'a>,
    pieces: BTreeMap<u64, Piece>,
    /// By a table of distances to other data, as to the names of an enum's variants: where they lead.
    distances: HashMap<u64, Vec<u64>>,
}

#[derive(Default)]
struct Piece {
    end: u64,
    /// Of its own bytes.
    content: u64,
    /// Of those, and of what it points to.
    fingerprint: u64,
    pointers: Vec<u64>,
    /// Of a text that holds the tree's path, and so is longer on one side.
    path_length: Option<u64>,
}

impl<'a> Data<'a> {
    /// `referred_to` are the addresses in the code. `root` matches the path that it was built in.
    pub fn new(
        image: &'a Image,
        referred_to: impl Iterator<Item = u64>,
        distance_tables: impl Iterator<Item = u64>,
        root: &Regex,
    ) -> Self {
        let sections = || image.sections.iter().filter(|it| DATA_SECTIONS.iter().any(|name| it.name.starts_with(name)));
        let words = sections().flat_map(|it| words(&(it.addresses.start..it.addresses.start + it.bytes.len() as u64)));
        let pointed_to =
            words.filter_map(|word| if let Pointer::To(to) = image.pointer_at(word)? { Some(to) } else { None });
        let edges = image.variables.values().flat_map(|it| [it.addresses.start, it.addresses.end]);
        let edges = edges.chain([image.go_closures.start]);
        let is_unnamed = |address: &u64| image.variable_at(*address).is_none();
        let mut starts: BTreeSet<u64> = referred_to.chain(pointed_to).filter(is_unnamed).chain(edges).collect();
        let targets = |table: u64| {
            let end = starts.range(table.saturating_add(1)..).next().map_or(table, |&next| next);
            let all = image
                .bytes(&(table..end))
                .as_chunks()
                .0
                .iter()
                .map(|it| table.wrapping_add_signed(i32::from_le_bytes(*it).into()));
            (table, Vec::from_iter(all.take_while(|to| *to != table && sections().any(|it| it.addresses.contains(to)))))
        };
        let distances: HashMap<u64, Vec<u64>> = distance_tables.map(targets).collect();
        starts.extend(distances.values().flatten().copied().filter(is_unnamed));
        let mut data = Self { image, pieces: BTreeMap::new(), distances };
        for section in sections() {
            let starts = Vec::from_iter(starts.range(section.addresses.clone()).copied());
            for (&start, &end) in starts.iter().zip(starts.iter().skip(1).chain([&section.addresses.end])) {
                let text = without_padding(image.bytes(&(start..end)));
                let path_length = root.is_match(text).then_some(text.len() as u64);
                data.pieces.insert(start, Piece { end, path_length, ..Piece::default() });
            }
        }
        let read = data.pieces.iter().map(|(&start, piece)| (start, data.read(start, piece, root))).collect();
        data.pieces = read;
        for _ in 0..=DEPTH {
            let deeper = |piece: &Piece| {
                hash((piece.content, Vec::from_iter(piece.pointers.iter().map(|&to| data.identity(to)))))
            };
            let fingerprints: Vec<u64> = data.pieces.values().map(deeper).collect();
            data.pieces.values_mut().zip(fingerprints).for_each(|(piece, deeper)| piece.fingerprint = deeper);
        }
        data
    }

    /// A function goes by its name, since its own fingerprint tells whether it is edited.
    pub fn identity(&self, address: u64) -> u64 {
        match (self.image.function_at(address).map(|at| &self.image.functions[at]), self.piece(address)) {
            (Some(function), _) => hash((function.identity, address - function.addresses.start)),
            (_, Some((start, piece))) => hash((piece.fingerprint, address - start)),
            _ => 0,
        }
    }

    pub fn path_length(&self, address: u64) -> Option<u64> {
        self.pieces.get(&address)?.path_length
    }

    /// Those that the piece at an address points to, by itself or through one other.
    pub fn functions_in(&self, address: u64) -> impl Iterator<Item = usize> {
        let pointers =
            |address: u64| self.piece(address).into_iter().flat_map(|(_, piece)| piece.pointers.iter().copied());
        let all = pointers(address).flat_map(move |to| pointers(to).chain([to]));
        all.filter_map(|to| self.image.function_at(to))
    }

    pub fn stored_functions(&self) -> HashSet<usize> {
        self.pieces.values().flat_map(|piece| &piece.pointers).filter_map(|&to| self.image.function_at(to)).collect()
    }

    fn piece(&self, address: u64) -> Option<(u64, &Piece)> {
        let (&start, piece) = self.pieces.range(..=address).next_back()?;
        (address < piece.end).then_some((start, piece))
    }

    fn read(&self, start: u64, &Piece { end, path_length, .. }: &Piece, root: &Regex) -> Piece {
        let image = self.image;
        let length = match start {
            // Code may read a type's flags, which lie after its hash and before its pointers.
            _ if image.go_types.contains(&start) && !start.is_multiple_of(8) => 8 - start % 8,
            _ if image.go_types.contains(&start) => GO_TYPE_START,
            _ if image.go_closures.contains(&start) || image.go_bitmaps.contains(&start) => 8,
            _ => u64::MAX,
        };
        let own = start..end.min(start.saturating_add(length));
        let (mut bytes, mut pointers) = (image.bytes(&own).to_vec(), Vec::new());
        for word in words(&(start..start + bytes.len() as u64)) {
            let at = (word - start) as usize;
            match image.pointer_at(word) {
                Some(Pointer::Foreign(name)) => bytes[at..at + 8].copy_from_slice(&name.to_le_bytes()),
                // A jump table's entries are in the function that has it.
                Some(Pointer::To(to))
                    if image.function_at(to).is_some_and(|it| image.functions[it].addresses.start != to) =>
                {
                    bytes[at..at + 8].copy_from_slice(&self.identity(to).to_le_bytes());
                }
                Some(Pointer::To(to)) => {
                    let moving = self.words_that_move(to, &bytes[at + 8..]);
                    bytes[at..].iter_mut().take(8 + 8 * moving).for_each(|byte| *byte = 1);
                    pointers.push(to);
                }
                None => {}
            }
        }
        for (entry, &to) in
            bytes.as_chunks_mut::<4>().0.iter_mut().zip(self.distances.get(&start).into_iter().flatten())
        {
            *entry = [1; 4];
            pointers.push(to);
        }
        // A jump table may hold distances from itself too. One such number, however often, is only a constant.
        let entries = bytes.as_chunks_mut::<4>().0;
        let within_function = |entry: &[u8; 4]| {
            let to = start.wrapping_add_signed(i32::from_le_bytes(*entry).into());
            Some((to - image.functions[image.function_at(to)?].addresses.start) as u32)
        };
        let places: Vec<u32> = entries.iter().map_while(within_function).collect();
        if !image.is_at_fixed_address && entries[..places.len()].iter().any(|entry| *entry != entries[0]) {
            entries.iter_mut().zip(places).for_each(|(entry, place)| *entry = place.to_le_bytes());
        }
        // Where all is zero, only a name tells one variable from another.
        let variable = image.variable_at(start).filter(|_| bytes.is_empty()).map(|it| (it.identity, end - start));
        let content = hash((root.replace_all(without_padding(&bytes), b""), variable));
        Piece { end, content, fingerprint: 0, pointers, path_length }
    }

    /// Of those after a pointer: a path's length, and the line and column that Rust keeps for a panic.
    fn words_that_move(&self, to: u64, after: &[u8]) -> usize {
        let Some(length) = after.first_chunk().map(|word| u64::from_le_bytes(*word)) else { return 0 };
        match self.image.bytes(&(to..to.saturating_add(length))).ends_with(b".rs") {
            true => 2,
            false => usize::from(self.path_length(to) == Some(length)),
        }
    }
}

/// The addresses of the whole, aligned words.
fn words(addresses: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    (addresses.start.div_ceil(8)..addresses.end / 8).map(|word| word * 8)
}

fn without_padding(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
