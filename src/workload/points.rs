//! What a group's points gave in one start, as readings.

use crate::manifest::Case;
use crate::results::{Broken, Measured, PairedMethod};
use crate::sample::{self, Both, Reading, SideFailure, Turn};

/// A point's turns, or why it has none.
pub type Visit = Result<Vec<Turn>, SideFailure>;

/// Paired, a point's turns make one reading. Alone, each is a sample. A point that fails leaves the others to go on.
pub fn readings(group: &Case, visits: Vec<(usize, Visit)>, is_paired: bool) -> Result<Vec<Reading>, SideFailure> {
    let (names, mut readings) = (group.point_names(), Vec::new());
    for (benchmark, visit) in visits {
        let name = &names[benchmark];
        let turns = match visit {
            Ok(turns) if is_paired => vec![sample::one_pair(&turns)],
            Ok(turns) => turns,
            Err(failed) if group.members.is_empty() => return Err(failed),
            Err(SideFailure { side, failure }) => {
                let mut sides: Turn = Both::default();
                sides[side] =
                    Some(Measured { broken: vec![Broken { case: name.clone(), failure }], ..Measured::default() });
                readings.push(Reading { benchmark, ..Reading::of(sides) });
                continue;
            }
        };
        readings.extend(turns.into_iter().map(|mut turn| {
            let sides = Both::from_fn(|side| turn[side].take().map(|measured| measured.under(name)));
            Reading { benchmark, method: PairedMethod::Starts, ..Reading::of(sides) }
        }));
    }
    Ok(readings)
}

/// Turns of sides that could not alternate, each in a block of its own.
pub fn side_by_side(base: Vec<Turn>, head: Vec<Turn>) -> Vec<Turn> {
    base.into_iter().zip(head).map(|(base, head)| Both { base: base.base, head: head.head }).collect()
}
