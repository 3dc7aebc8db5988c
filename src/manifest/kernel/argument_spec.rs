//! An entry of a kernel's `args`, as it is written.

use std::fmt::Display;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::argument::{Argument, Buffer, Fill, TensorFile, TensorMap};
use super::element::Element;
use crate::manifest::expression::Expression;
use crate::manifest::forms::OrList;
use crate::manifest::variables::Variables;

/// Far above any GPU's memory, and low enough that sums of sizes cannot overflow.
const LARGEST_BUFFER_BYTES: u64 = 1 << 50;
/// What CUDA allows for all of a kernel's parameters.
const LARGEST_VALUE_BYTES: usize = 32_764;
const LARGEST_TILE: u64 = 256;
const VECTOR_ELEMENTS: [(&str, Element); 14] = [
    ("char", Element::I8),
    ("uchar", Element::U8),
    ("short", Element::I16),
    ("ushort", Element::U16),
    ("int", Element::I32),
    ("uint", Element::U32),
    ("long", Element::I64),
    ("ulong", Element::U64),
    ("longlong", Element::I64),
    ("ulonglong", Element::U64),
    ("float", Element::F32),
    ("double", Element::F64),
    ("half", Element::F16),
    ("nv_bfloat16", Element::Bf16),
];

/// One parameter of the kernel, or a field of one: a `buffer`, a `scalar`, a `vector`, a `struct` or a `tensor_map`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArgumentSpec {
    /// The type of its elements: f64, f32, f16, bf16, f8e4m3, f8e5m2, i8 to i64 or u8 to u64.
    buffer: Option<String>,
    /// How many elements it holds.
    len: Option<Expression>,
    /// What it holds before a launch. The default is `normal`, or `uniform` for integers.
    fill: Option<FillKind>,
    /// For a uniform fill: from the first number up to, but not including, the second.
    range: Option<[Expression; 2]>,
    /// A .npy or .safetensors file that it holds, instead of a fill.
    file: Option<String>,
    /// Which tensor of a .safetensors file.
    tensor: Option<String>,
    /// The kernel writes it. With a `fill`, a `range` or a `file` it is filled again before every launch.
    #[serde(default)]
    output: bool,
    /// The type of a value passed as it is.
    scalar: Option<String>,
    /// One of CUDA's vector types, such as `uint3` or `float4`.
    vector: Option<String>,
    /// A list for a vector, or for an array of scalars.
    value: Option<OrList<Expression>>,
    /// Makes a scalar an array of this many.
    count: Option<Expression>,
    /// The fields of a struct that is passed by value.
    #[serde(rename = "struct")]
    fields: Option<Vec<ArgumentSpec>>,
    /// As `alignas` gives it.
    align: Option<usize>,
    /// The type of the elements of a tensor for which a CUtensorMap is passed.
    tensor_map: Option<String>,
    /// The tensor's sizes, the outermost first.
    shape: Option<Vec<Expression>>,
    /// The sizes of what one copy moves, likewise.
    #[serde(rename = "box")]
    tile: Option<Vec<Expression>>,
    /// 32, 64 or 128 bytes.
    swizzle: Option<u32>,
    /// Pass the address of the CUtensorMap.
    #[serde(default)]
    by_pointer: bool,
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

impl ArgumentSpec {
    pub fn resolve(&self, variables: &Variables) -> Result<Argument> {
        let element = |name: &str| variables.fill(name)?.parse::<Element>();
        let has_content = self.fill.is_some() || self.range.is_some() || self.file.is_some() || self.tensor.is_some();
        let is_map = self.shape.is_some() || self.tile.is_some() || self.swizzle.is_some() || self.by_pointer;
        let kinds = [&self.buffer, &self.scalar, &self.vector, &self.tensor_map].into_iter().flatten().count();
        let is_plain = kinds + usize::from(self.fields.is_some()) == 1
            && (self.buffer.is_some() || self.len.is_none())
            && (self.buffer.is_some() || self.tensor_map.is_some() || !(has_content || self.output))
            && (self.scalar.is_some() || self.vector.is_some()) == self.value.is_some()
            && (self.scalar.is_some() || self.count.is_none())
            && self.tensor_map.is_some() == is_map;
        let argument = match (self, &self.value) {
            _ if !is_plain => None,
            (Self { buffer: Some(name), len, file, .. }, _) if len.is_some() || file.is_some() => {
                let len = len.as_ref().map(|len| len.integer(variables)).transpose().context("in `len`")?;
                Some(Argument::Buffer(self.buffer(element(name)?, len, variables)?))
            }
            (Self { scalar: Some(name), .. }, Some(value)) => Some(self.scalars(element(name)?, value, variables)?),
            (Self { vector: Some(name), .. }, Some(value)) => Some(vector(&variables.fill(name)?, value, variables)?),
            (Self { tensor_map: Some(name), .. }, _) => Some(self.tensor_map(element(name)?, variables)?),
            (Self { fields: Some(fields), .. }, _) => {
                let field = |(field, place): (&Self, usize)| {
                    field.resolve(variables).with_context(|| format!("in field {place}"))
                };
                Some(Argument::Struct { fields: fields.iter().zip(1..).map(field).collect::<Result<_>>()?, align: 1 })
            }
            _ => None,
        };
        let mut argument = argument.context(
            r#"write either { buffer = "f32", len = ... }, { scalar = "i32", value = ... }, { vector = "uint3", value = [...] }, { struct = [...] } or { tensor_map = "f16", shape = [...], box = [...] }"#,
        )?;
        if let Some(align) = self.align {
            ensure!(
                align.is_power_of_two() && align <= 4096,
                "`align` is {align}, and must be a power of two up to 4096"
            );
            argument = Argument::Struct { fields: vec![argument], align };
        }
        let (size, _) = argument.layout();
        ensure!(size <= LARGEST_VALUE_BYTES, "it takes {size} bytes, and CUDA allows {LARGEST_VALUE_BYTES}");
        Ok(argument)
    }

    fn buffer(&self, element: Element, count: Option<i64>, variables: &Variables) -> Result<Buffer> {
        let most = LARGEST_BUFFER_BYTES / element.size() as u64;
        let len = |count: i64| {
            let len = u64::try_from(count).ok().filter(|len| (1..=most).contains(len));
            len.with_context(|| format!("`len` is {count}, and must be from 1 to {most}"))
        };
        let is_filled = self.fill.is_some() || self.range.is_some();
        ensure!(!is_filled || self.file.is_none(), "give a `file` or a fill, not both");
        ensure!(self.tensor.is_none() || self.file.is_some(), "`tensor` needs a `file`");
        let tensor = self.tensor.as_ref().map(|name| variables.fill(name)).transpose()?;
        let path = self.file.as_ref().map(|path| variables.fill(path)).transpose()?;
        Ok(Buffer {
            element,
            len: count.map_or(Ok(0), len)?,
            fill: self.fill(element, variables)?,
            file: path.map(|path| TensorFile { path: path.into(), tensor }),
            output: self.output,
            in_place: self.output && (is_filled || self.file.is_some()),
        })
    }

    fn scalars(&self, element: Element, value: &OrList<Expression>, variables: &Variables) -> Result<Argument> {
        let fields = match (value, &self.count) {
            (OrList::One(value), None) => return scalar(element, value, variables),
            (OrList::One(value), Some(count)) => {
                let count = within("count", count, 1, LARGEST_VALUE_BYTES / element.size(), variables)?;
                vec![scalar(element, value, variables)?; count]
            }
            (OrList::List(values), None) => {
                values.iter().map(|it| scalar(element, it, variables)).collect::<Result<_>>()?
            }
            (OrList::List(_), Some(_)) => bail!("give a list of values or a `count`, not both"),
        };
        Ok(Argument::Struct { fields, align: 1 })
    }

    /// The driver would only say "invalid argument".
    fn tensor_map(&self, element: Element, variables: &Variables) -> Result<Argument> {
        let sizes = |key, written: &Option<Vec<Expression>>, most| -> Result<Vec<u64>> {
            written.iter().flatten().map(|written| within(key, written, 1, most, variables)).collect()
        };
        let (shape, tile) = (sizes("shape", &self.shape, 1 << 32)?, sizes("box", &self.tile, LARGEST_TILE)?);
        ensure!(
            (1..=5).contains(&shape.len()) && tile.len() == shape.len(),
            "`shape` and `box` take equally many sizes, from one to five"
        );
        let [row, tile_row] = [&shape, &tile].map(|sizes| sizes[sizes.len() - 1] * element.size() as u64);
        ensure!(
            tile_row % 16 == 0 && (shape.len() == 1 || row % 16 == 0),
            "the last sizes of `shape` and `box` must make multiples of 16 bytes"
        );
        let swizzle = self.swizzle.unwrap_or(0);
        ensure!([0, 32, 64, 128].contains(&swizzle), "`swizzle` is {swizzle}, and must be 32, 64 or 128");
        ensure!(
            swizzle == 0 || tile_row <= swizzle.into(),
            "the last size of `box` makes {tile_row} bytes, more than `swizzle`"
        );
        let len = shape.iter().fold(1_i64, |len, &size| len.saturating_mul(size as i64));
        let (buffer, tile) =
            (self.buffer(element, Some(len), variables)?, tile.iter().map(|&size| size as u32).collect());
        Ok(Argument::TensorMap(TensorMap { buffer, shape, tile, swizzle, by_pointer: self.by_pointer }))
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

pub fn within<T>(key: &str, written: &Expression, least: T, most: T, variables: &Variables) -> Result<T>
where
    T: TryFrom<i64> + PartialOrd + Display,
{
    let value = written.integer(variables).with_context(|| format!("in `{key}`"))?;
    let fitting = T::try_from(value).ok().filter(|value| (&least..=&most).contains(&value));
    fitting.with_context(|| format!("in `{key}`: `{written}` is {value}, and must be from {least} to {most}"))
}

fn vector(name: &str, values: &OrList<Expression>, variables: &Variables) -> Result<Argument> {
    let plain = if name == "dim3" { "uint3" } else { name.trim_start_matches("__") };
    let read = |&(start, element): &(&str, Element)| {
        Some((element, plain.strip_prefix(start)?.parse().ok().filter(|count| (1..=4).contains(count))?))
    };
    let (element, count): (Element, usize) = VECTOR_ELEMENTS
        .iter()
        .find_map(read)
        .with_context(|| format!("`{name}` is not a vector type, such as uint3 or float4"))?;
    ensure!(values.items().len() == count, "a {name} takes a list of {count} values");
    let fields = values.items().iter().map(|value| scalar(element, value, variables)).collect::<Result<_>>()?;
    Ok(Argument::Struct { fields, align: if count == 3 { 1 } else { (count * element.size()).min(16) } })
}

fn uniform(element: Element, [low, high]: &[Expression; 2], variables: &Variables) -> Result<Fill> {
    let bound = |bound: &Expression| {
        if element.is_float() { bound.number(variables) } else { Ok(bound.integer(variables)? as f64) }
    };
    let (low, high) = (bound(low).context("in `range`")?, bound(high).context("in `range`")?);
    ensure!(low < high, "`range` is [{low}, {high}], which is empty: the second number is not included");
    let highest = if element.is_float() { high } else { high - 1.0 };
    ensure!(element.holds(low) && element.holds(highest), "`range` is [{low}, {high}], past what {element} holds");
    Ok(Fill::Uniform(low, high))
}

fn scalar(element: Element, value: &Expression, variables: &Variables) -> Result<Argument> {
    let bits = if element.is_float() {
        let number = value.number(variables).context("in `value`")?;
        ensure!(element.holds(number), "`value` is {number}, which does not fit in {element}");
        element.encode(number)
    } else {
        let number = value.integer(variables).context("in `value`")?;
        ensure!(element.integers().contains(&number.into()), "`value` is {number}, which does not fit in {element}");
        number as u64
    };
    Ok(Argument::Scalar { element, bits })
}
