//! A kernel's arguments: buffers with what they start out holding, and scalars.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::element::Element;
use crate::manifest::expression::Expression;
use crate::manifest::variables::Variables;

/// Far above any GPU's memory, and low enough that sums of sizes cannot overflow.
const LARGEST_BUFFER_BYTES: u64 = 1 << 50;

/// One parameter of the kernel: `buffer` with `len`, or `scalar` with `value`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArgumentSpec {
    /// The type of its elements: f64, f32, f16, bf16, i8 to i64 or u8 to u64.
    buffer: Option<String>,
    /// How many elements it holds.
    len: Option<Expression>,
    /// What it holds before a launch. The default is `normal`, or `uniform` for integers.
    fill: Option<FillKind>,
    /// For a uniform fill: from the first number up to, but not including, the second.
    range: Option<[Expression; 2]>,
    /// The kernel writes it. With a `fill` or a `range` it is filled again before every launch.
    #[serde(default)]
    output: bool,
    /// The type of a value passed as it is.
    scalar: Option<String>,
    value: Option<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FillKind {
    Normal,
    Uniform,
    Zeros,
    Ones,
    Sequence,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Argument {
    Buffer(Buffer),
    Scalar { element: Element, bits: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    pub element: Element,
    pub len: u64,
    pub fill: Fill,
    pub output: bool,
    /// An output that the kernel reads too, or writes only in part.
    pub in_place: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    Normal,
    Uniform(f64, f64),
    Constant(f64),
    /// 0, 1, 2 and so on.
    Sequence,
}

impl ArgumentSpec {
    pub fn resolve(&self, variables: &Variables) -> Result<Argument> {
        let describes_buffer = self.len.is_some() || self.fill.is_some() || self.range.is_some() || self.output;
        match (&self.buffer, &self.len, &self.scalar, &self.value) {
            (Some(element), Some(len), None, None) => self.buffer(variables.fill(element)?.parse()?, len, variables),
            (None, _, Some(element), Some(value)) if !describes_buffer => {
                scalar(variables.fill(element)?.parse()?, value, variables)
            }
            _ => bail!(r#"write either {{ buffer = "f32", len = ... }} or {{ scalar = "i32", value = ... }}"#),
        }
    }

    fn buffer(&self, element: Element, len: &Expression, variables: &Variables) -> Result<Argument> {
        let count = len.integer(variables).context("in `len`")?;
        let most = LARGEST_BUFFER_BYTES / element.size() as u64;
        let len = u64::try_from(count).ok().filter(|len| (1..=most).contains(len));
        Ok(Argument::Buffer(Buffer {
            element,
            len: len.with_context(|| format!("`len` is {count}, and must be from 1 to {most}"))?,
            fill: self.fill(element, variables)?,
            output: self.output,
            in_place: self.output && (self.fill.is_some() || self.range.is_some()),
        }))
    }

    fn fill(&self, element: Element, variables: &Variables) -> Result<Fill> {
        Ok(match (self.fill, &self.range) {
            (None | Some(FillKind::Uniform), Some(range)) => uniform(element, range, variables)?,
            (_, Some(_)) => bail!("`range` goes with `fill = \"uniform\"` only"),
            (None | Some(FillKind::Normal), None) if element.is_float() => Fill::Normal,
            (Some(FillKind::Normal), None) => bail!("{element} cannot be normal; write `range = [LOW, HIGH]`"),
            (Some(FillKind::Uniform), None) if element.is_float() => Fill::Uniform(-1.0, 1.0),
            (None | Some(FillKind::Uniform), None) => Fill::Uniform(1.0, *element.integers().end().min(&255) as f64),
            (Some(FillKind::Zeros), None) => Fill::Constant(0.0),
            (Some(FillKind::Ones), None) => Fill::Constant(1.0),
            (Some(FillKind::Sequence), None) => Fill::Sequence,
        })
    }
}

fn uniform(element: Element, [low, high]: &[Expression; 2], variables: &Variables) -> Result<Fill> {
    let bound = |bound: &Expression| {
        if element.is_float() { bound.number(variables) } else { Ok(bound.integer(variables)? as f64) }
    };
    let (low, high) = (bound(low).context("in `range`")?, bound(high).context("in `range`")?);
    ensure!(low < high, "`range` is [{low}, {high}], which is empty: the second number is not included");
    let highest = if element.is_float() { high } else { high - 1.0 };
    ensure!(holds(element, low) && holds(element, highest), "`range` is [{low}, {high}], past what {element} holds");
    Ok(Fill::Uniform(low, high))
}

fn holds(element: Element, value: f64) -> bool {
    if element.is_float() {
        element.decode(&element.encode(value).to_le_bytes()[..element.size()]).is_finite()
    } else {
        element.integers().contains(&(value as i128))
    }
}

fn scalar(element: Element, value: &Expression, variables: &Variables) -> Result<Argument> {
    let bits = if element.is_float() {
        let number = value.number(variables).context("in `value`")?;
        ensure!(holds(element, number), "`value` is {number}, which does not fit in {element}");
        element.encode(number)
    } else {
        let number = value.integer(variables).context("in `value`")?;
        ensure!(element.integers().contains(&number.into()), "`value` is {number}, which does not fit in {element}");
        number as u64
    };
    Ok(Argument::Scalar { element, bits })
}

impl Argument {
    pub fn buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Buffer(buffer) => Some(buffer),
            Self::Scalar { .. } => None,
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Buffer(buffer) => write!(f, "a buffer of {}", buffer.element),
            Self::Scalar { element, .. } => write!(f, "a scalar {element}"),
        }
    }
}

impl Buffer {
    pub fn bytes(&self) -> u64 {
        self.len * self.element.size() as u64
    }
}
