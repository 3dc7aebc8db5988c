//! Pieces of a secret, as they are left by a test runner that shortens a value, a diff, or a wrapped or cut line.
//!
//! A secret may hold ordinary words and hosts, so a piece is masked only if it reads as no word, is much of its
//! secret, or stands at a mark of omission.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Reach, Secrets};

const SHORTEST: usize = 4;
/// A shorter piece gives little away, and may be there by chance.
const TELLING: usize = 8;
const UNMISTAKABLE: usize = 12;
const LONGEST_WORD: usize = 15;
/// A diff or a line break puts no more than this between two pieces.
const WIDEST_GAP: usize = 16;
/// These bound the work for each byte of text, however a secret repeats itself.
const MOST_CANDIDATES: usize = 8;
const FURTHEST_BACK: usize = 16;
const ELLIPSES: [&str; 2] = ["...", "…"];

pub struct Index {
    secrets: Vec<(String, Reach)>,
    /// Sorted: each run of `SHORTEST` bytes, its secret, and its place in that.
    windows: Vec<([u8; SHORTEST], u32, u32)>,
}

struct Piece {
    place: Range<usize>,
    secret_length: usize,
}

impl Index {
    pub fn of(secrets: &Secrets) -> Self {
        let long = secrets.iter().filter(|(secret, _)| secret.len() >= TELLING);
        let secrets: Vec<_> = long.map(|(secret, reach)| (secret.clone(), *reach)).collect();
        let mut windows = Vec::new();
        for ((secret, _), nth) in secrets.iter().zip(0..) {
            windows.extend(secret.as_bytes().array_windows().zip(0..).map(|(window, at)| (*window, nth, at)));
        }
        windows.sort_unstable();
        Self { secrets, windows }
    }

    pub fn places(&self, text: &str, least: Reach) -> Vec<Range<usize>> {
        let pieces = self.pieces(text, least);
        let mut is_masked: Vec<bool> = pieces.iter().map(|piece| piece.tells(text, least)).collect();
        let gap = |at: usize| text.get(pieces[at - 1].place.end..pieces[at].place.start).unwrap_or_default();
        for at in (1..pieces.len()).filter(|&at| is_omission(gap(at))) {
            if pieces[at - 1].starts_a_word(text) && pieces[at].ends_a_word(text) {
                is_masked[at - 1..=at].fill(true);
            }
        }
        let telling = is_masked.clone();
        for at in (1..pieces.len()).filter(|&at| gap(at).len() <= WIDEST_GAP) {
            for (one, other) in [(at - 1, at), (at, at - 1)] {
                is_masked[one] |= telling[other] && random_bytes(&text[pieces[one].place.clone()]) > 0;
            }
        }
        pieces.into_iter().zip(is_masked).filter(|(_, is_masked)| *is_masked).map(|(piece, _)| piece.place).collect()
    }

    /// Each as long as it can be, from left to right.
    fn pieces(&self, text: &str, least: Reach) -> Vec<Piece> {
        let (bytes, mut pieces, mut at) = (text.as_bytes(), Vec::new(), 0);
        while let Some(window) = bytes[at..].first_chunk().filter(|_| !self.windows.is_empty()) {
            let first = self.windows.partition_point(|(known, ..)| known < window);
            let candidates = self.windows[first..].iter().take(MOST_CANDIDATES).take_while(|it| it.0 == *window);
            let extended = candidates.filter_map(|&(_, nth, place)| {
                let (secret, reach) = &self.secrets[nth as usize];
                let (before, after) = secret.as_bytes().split_at(place as usize);
                let back = common(before.iter().rev().take(FURTHEST_BACK), bytes[..at].iter().rev());
                let place = at - back..at + common(after.iter(), bytes[at..].iter());
                (*reach >= least).then_some(Piece { place, secret_length: secret.len() })
            });
            let Some(Piece { place, secret_length }) =
                extended.max_by_key(|it| (it.place.len(), Reverse(it.secret_length)))
            else {
                at += 1;
                continue;
            };
            at = place.end + 1 - SHORTEST;
            let place = text.ceil_char_boundary(place.start)..text.floor_char_boundary(place.end);
            pieces.extend((place.len() >= SHORTEST).then_some(Piece { place, secret_length }));
        }
        pieces
    }
}

impl Piece {
    fn tells(&self, text: &str, least: Reach) -> bool {
        let (piece, before, after) = (&text[self.place.clone()], &text[..self.place.start], &text[self.place.end..]);
        let random = random_bytes(piece);
        let is_cut = (self.starts_a_word(text) && ELLIPSES.iter().any(|mark| after.starts_with(mark)))
            || (self.ends_a_word(text) && ELLIPSES.iter().any(|mark| before.ends_with(mark)));
        let is_telling = match least {
            Reach::Messages => {
                let is_number = piece.bytes().all(|byte| byte.is_ascii_digit());
                (piece.len() >= if is_number { UNMISTAKABLE } else { TELLING } && random > SHORTEST)
                    || (piece.len() >= UNMISTAKABLE && 2 * piece.len() > self.secret_length)
            }
            // A variable may hold a commit's hash or a model's name among other things, and results must keep those.
            Reach::Everywhere => runs(piece).any(|run| {
                run.len() >= UNMISTAKABLE && !is_word(run) && !run.bytes().all(|byte| byte.is_ascii_hexdigit())
            }),
        };
        is_telling || (is_cut && random >= SHORTEST)
    }

    fn starts_a_word(&self, text: &str) -> bool {
        !text[..self.place.start].ends_with(char::is_alphanumeric)
            || !text[self.place.start..].starts_with(char::is_alphanumeric)
    }

    fn ends_a_word(&self, text: &str) -> bool {
        !text[self.place.end..].starts_with(char::is_alphanumeric)
            || !text[..self.place.end].ends_with(char::is_alphanumeric)
    }
}

/// pytest writes `...`, and unittest `[25 chars]`.
fn is_omission(gap: &str) -> bool {
    ELLIPSES.contains(&gap.trim()) || (gap.starts_with('[') && gap.ends_with(" chars]") && gap.len() <= WIDEST_GAP)
}

fn common<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

fn runs(piece: &str) -> impl Iterator<Item = &str> {
    piece.split(|c: char| !c.is_ascii_alphanumeric())
}

fn random_bytes(piece: &str) -> usize {
    runs(piece).filter(|run| !is_word(run)).map(str::len).sum()
}

/// As are `account`, `OAUTH2`, `ServiceAccount` and `2048`.
fn is_word(run: &str) -> bool {
    let letters = run.trim_end_matches(|c: char| c.is_ascii_digit());
    let humps = || letters.as_bytes().chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()));
    let can_be_said = |hump: &[u8]| {
        let is_one_case = hump[1..].iter().all(u8::is_ascii_lowercase) || hump.iter().all(u8::is_ascii_uppercase);
        let mut consonants = hump.split(|letter| b"aeiouy".contains(&letter.to_ascii_lowercase()));
        is_one_case && hump.len() <= LONGEST_WORD && consonants.all(|row| row.len() <= 5)
    };
    // Random letters change their case every two or three.
    let has_long_humps =
        humps().count() <= 1 || (letters.len() >= 4 * humps().count() && humps().all(|hump| hump.len() >= 3));
    run.len() - letters.len() <= 4
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        && humps().all(can_be_said)
        && has_long_humps
}
