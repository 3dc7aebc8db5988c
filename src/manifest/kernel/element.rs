//! The types that buffers and scalars can have, and their bytes on a GPU.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    F64,
    F32,
    F16,
    Bf16,
    F8E4M3,
    F8E5M2,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

/// With the spellings of a model's `torch_dtype`, so that `"{torch_dtype}"` works.
const NAMES: [(Element, &str, &str); 14] = [
    (Element::F64, "f64", "float64"),
    (Element::F32, "f32", "float32"),
    (Element::F16, "f16", "float16"),
    (Element::Bf16, "bf16", "bfloat16"),
    (Element::F8E4M3, "f8e4m3", "float8_e4m3fn"),
    (Element::F8E5M2, "f8e5m2", "float8_e5m2"),
    (Element::I8, "i8", "int8"),
    (Element::I16, "i16", "int16"),
    (Element::I32, "i32", "int32"),
    (Element::I64, "i64", "int64"),
    (Element::U8, "u8", "uint8"),
    (Element::U16, "u16", "uint16"),
    (Element::U32, "u32", "uint32"),
    (Element::U64, "u64", "uint64"),
];

impl Element {
    /// By PyTorch's names.
    pub fn default_rtols() -> impl Iterator<Item = (&'static str, f64)> {
        NAMES.into_iter().map(|(element, _, name)| (name, element.default_rtol()))
    }

    /// One unit in the last place for the 8-bit types, two for the 16-bit ones, and room for another order of
    /// summing in the others.
    pub fn default_rtol(self) -> f64 {
        match self {
            Self::F8E5M2 => 0.25,
            Self::F8E4M3 => 0.125,
            Self::Bf16 => 1.6e-2,
            Self::F16 => 2e-3,
            Self::F32 => 1e-4,
            Self::F64 => 1e-9,
            _ => 0.0,
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::F8E4M3 | Self::F8E5M2 | Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::Bf16 | Self::F8E4M3 | Self::F8E5M2)
    }

    /// The 8-bit floats would quietly saturate.
    pub fn holds(self, value: f64) -> bool {
        match self {
            Self::F8E4M3 => value.abs() <= 448.0,
            Self::F8E5M2 => value.abs() <= 57_344.0,
            _ if self.is_float() => self.decode(&self.encode(value).to_le_bytes()[..self.size()]).is_finite(),
            _ => self.integers().contains(&(value as i128)),
        }
    }

    fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// What it can hold, if it is an integer type.
    pub fn integers(self) -> RangeInclusive<i128> {
        let count = 1i128 << (8 * self.size());
        if self.is_unsigned() { 0..=count - 1 } else { -count / 2..=count / 2 - 1 }
    }

    /// The value's bytes are the first `size` of these bits, in little-endian order.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F8E4M3 => F8E4M3::from_f64(value).to_bits().into(),
            Self::F8E5M2 => F8E5M2::from_f64(value).to_bits().into(),
            _ => value.floor() as i128 as u64,
        }
    }

    /// Reads `size` bytes.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.size();
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F8E4M3 => F8E4M3::from_bits(bits as u8).to_f64(),
            Self::F8E5M2 => F8E5M2::from_bits(bits as u8).to_f64(),
            _ if self.is_unsigned() => bits as f64,
            _ => (((bits << unused) as i64) >> unused) as f64,
        }
    }
}

impl FromStr for Element {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(_, short, long)| text == *short || text == *long);
        found.map(|(element, ..)| *element).ok_or_else(|| {
            anyhow!("`{text}` is not an element type; write one of {}", NAMES.map(|(_, short, _)| short).join(", "))
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
