//! The two sides, and which goes first.

use std::ops::Index;

use super::terms::Unpaired;
use crate::results::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    Head,
}

impl Side {
    pub fn failed(self, failure: Failure) -> Unpaired {
        match self {
            Self::Base => Unpaired::Base(failure),
            Self::Head => Unpaired::Head(failure),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Both<T> {
    pub base: T,
    pub head: T,
}

impl<T> Both<T> {
    pub fn map<U>(&self, mut change: impl FnMut(&T) -> U) -> Both<U> {
        Both { base: change(&self.base), head: change(&self.head) }
    }

    /// Does `work` for each side, `first` first.
    pub fn in_turn(first: Side, mut work: impl FnMut(Side) -> Result<T, Failure>) -> Result<Self, Unpaired> {
        let mut work = |side: Side| work(side).map_err(|failure| side.failed(failure));
        Ok(match first {
            Side::Base => Self { base: work(Side::Base)?, head: work(Side::Head)? },
            Side::Head => Self { head: work(Side::Head)?, base: work(Side::Base)? },
        })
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

/// In every two pairs each side leads once; a coin decides which does so first.
#[derive(Default)]
pub struct Order {
    owed: Option<Side>,
}

impl Order {
    pub fn leader(&mut self) -> Side {
        self.owed.take().unwrap_or_else(|| {
            let (now, next) = if fastrand::bool() { (Side::Base, Side::Head) } else { (Side::Head, Side::Base) };
            self.owed = Some(next);
            now
        })
    }
}
