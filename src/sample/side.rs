//! The two sides, and which goes first.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::results::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Base,
    /// The newer one, and the only one outside paired runs.
    Head,
}

#[derive(Clone, Debug)]
pub struct SideFailure {
    pub side: Side,
    pub failure: Failure,
}

impl Side {
    /// The head's failure is the one to report where both have one.
    pub const HEAD_FIRST: [Self; 2] = [Self::Head, Self::Base];

    pub fn other(self) -> Self {
        if self == Self::Base { Self::Head } else { Self::Base }
    }

    pub fn failed(self, failure: impl Into<Failure>) -> SideFailure {
        SideFailure { side: self, failure: failure.into() }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Both<T> {
    pub base: T,
    pub head: T,
}

impl<T> Both<T> {
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self { base: make(Side::Base), head: make(Side::Head) }
    }

    pub fn map<'a, U>(&'a self, mut change: impl FnMut(&'a T) -> U) -> Both<U> {
        Both::from_fn(|side| change(&self[side]))
    }
}

impl<T> Both<Option<T>> {
    /// For a side that is known to be there.
    pub fn get(&mut self, side: Side) -> Result<&mut T, Failure> {
        self[side].as_mut().ok_or_else(|| Failure::new("has not been prepared"))
    }

    /// Does `work` for each side in `order`.
    pub fn in_turn(order: &[Side], mut work: impl FnMut(Side) -> Result<T, Failure>) -> Result<Self, SideFailure> {
        let mut done = Self { base: None, head: None };
        for &side in order {
            done[side] = Some(work(side).map_err(|failure| side.failed(failure))?);
        }
        Ok(done)
    }
}

impl<T> Index<Side> for Both<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Base => &self.base,
            Side::Head => &self.head,
        }
    }
}

impl<T> IndexMut<Side> for Both<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Base => &mut self.base,
            Side::Head => &mut self.head,
        }
    }
}

/// In every two pairs each side leads once; a coin decides which does so first.
#[derive(Default)]
pub struct Order {
    owed: Option<[Side; 2]>,
}

impl Order {
    pub fn next_pair(&mut self) -> [Side; 2] {
        self.owed.take().unwrap_or_else(|| {
            let [first, second] = if fastrand::bool() { [Side::Base, Side::Head] } else { [Side::Head, Side::Base] };
            self.owed = Some([second, first]);
            [first, second]
        })
    }
}
