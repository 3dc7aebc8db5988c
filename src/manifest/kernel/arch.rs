//! The GPU architectures to compile for.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manifest::forms::OrList;

/// Every NVRTC 12 and 13 knows it.
pub const SM_WITHOUT_GPU: Sm = Sm::new(9, 0);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Arch {
    Nvidia(Sm),
    /// Such as `gfx90a`.
    Amd(String),
}

/// One of NVIDIA's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sm {
    /// 90 for compute capability 9.0.
    pub number: i32,
    /// `a` or `f`, which unlock one GPU's or one family's own instructions.
    pub suffix: Option<char>,
}

/// A case's `arch`. One name holds whatever the GPU or `--arch` is, and a list is a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Archs(Option<OrList<Arch>>);

impl Sm {
    pub const fn new(major: i32, minor: i32) -> Self {
        Self { number: major * 10 + minor, suffix: None }
    }
}

impl Arch {
    pub fn nvidia(&self) -> Option<Sm> {
        if let Self::Nvidia(sm) = self { Some(*sm) } else { None }
    }
}

impl Archs {
    pub fn only(arch: Arch) -> Self {
        Self(Some(OrList::One(arch)))
    }

    pub fn stated(&self) -> &[Arch] {
        self.0.as_ref().map_or(&[], OrList::items)
    }

    /// What to compile for with no GPU: at least one, and each once.
    pub fn all(&self) -> Vec<Arch> {
        let stated = self.stated();
        let is_first = |(at, arch): &(usize, &Arch)| !stated[..*at].contains(arch);
        let all: Vec<Arch> = stated.iter().enumerate().filter(is_first).map(|(_, arch)| arch.clone()).collect();
        if all.is_empty() { vec![Arch::Nvidia(SM_WITHOUT_GPU)] } else { all }
    }

    /// What to compile for, to run on that GPU. A list that has `sm_90a` gives that for `sm_90`.
    pub fn for_gpu(&self, own: Sm) -> Sm {
        let suits = |sm: &Sm| self.is_fixed() || (sm.number == own.number && own.suffix.is_none());
        self.stated().iter().filter_map(Arch::nvidia).find(suits).unwrap_or(own)
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.0, Some(OrList::One(_)))
    }

    /// By `--arch`.
    pub fn choose(&mut self, wanted: &[Arch]) {
        let chosen = |arch: &Arch| arch.nvidia().map_or(arch.clone(), |sm| Arch::Nvidia(self.for_gpu(sm)));
        if !wanted.is_empty() && !self.is_fixed() {
            self.0 = Some(OrList::List(wanted.iter().map(chosen).collect()));
        }
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let is_amd = |number: &str| {
            (3..=4).contains(&number.len())
                && number.bytes().all(|it| it.is_ascii_hexdigit())
                && number.bytes().rev().skip(2).all(|it| it.is_ascii_digit())
        };
        let suffix = name.chars().last().filter(|letter| matches!(letter, 'a' | 'f'));
        let digits = name[..name.len() - usize::from(suffix.is_some())].strip_prefix("sm_");
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(number @ 10..=999) => Ok(Self::Nvidia(Sm { number, suffix })),
            _ if name.strip_prefix("gfx").is_some_and(is_amd) => Ok(Self::Amd(name)),
            _ => {
                Err(format!("`{text}` is not a GPU architecture; write sm_80, sm_90a or gfx942, and several as a list"))
            }
        }
    }
}

impl TryFrom<String> for Arch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nvidia(sm) => sm.fmt(f),
            Self::Amd(name) => name.fmt(f),
        }
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| suffix.fmt(f))
    }
}
