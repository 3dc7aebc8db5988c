//! A buffer's content, from a .npy or a .safetensors file. Only the tensor that is wanted is read, since a
//! model's file may be larger than memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value};

use crate::input::toml_file::did_you_mean;
use crate::manifest::kernel::{Buffer, Element, TensorFile};

const LARGEST_HEADER: u64 = 100 << 20;
const NUMPY_MAGIC: &[u8] = b"\x93NUMPY";

/// Where a tensor lies in its file.
struct Place {
    /// As this manifest would spell it.
    element: String,
    start: u64,
    bytes: u64,
}

pub fn read(buffer: &Buffer, source: &TensorFile, root: &Path) -> Result<Vec<u8>> {
    let (mut file, bytes) = open(buffer, source, root)?;
    let mut content = Vec::new();
    content.try_reserve_exact(bytes.try_into()?).context("the host has no room for it")?;
    (&mut file)
        .take(bytes)
        .read_to_end(&mut content)
        .with_context(|| format!("cannot read {}", source.path.display()))?;
    Ok(content)
}

/// The file at the tensor's start, and the tensor's bytes. Fails unless they are what `buffer` says.
pub fn open(buffer: &Buffer, source: &TensorFile, root: &Path) -> Result<(File, u64)> {
    let opened = || {
        let mut file = File::open(root.join(&source.path))?;
        let mut first = [0; 8];
        file.read_exact(&mut first).context("it is cut off")?;
        let place = if first.starts_with(NUMPY_MAGIC) {
            in_numpy(&mut file, first[6])
        } else {
            in_safetensors(&mut file, first, source)
        };
        let Place { element, start, bytes } = place?;
        let wanted = buffer.element;
        ensure!(element.parse::<Element>().ok() == Some(wanted), "it holds {element}, but the buffer is of {wanted}");
        ensure!(bytes > 0 && start.saturating_add(bytes) <= file.metadata()?.len(), "it is empty or cut off");
        let len = bytes / wanted.size() as u64;
        ensure!(buffer.len == 0 || buffer.len == len, "it holds {len} elements, and {} are asked for", buffer.len);
        file.seek(SeekFrom::Start(start))?;
        Ok((file, bytes))
    };
    opened().with_context(|| format!("cannot use {}", source.path.display()))
}

fn in_numpy(file: &mut File, version: u8) -> Result<Place> {
    let mut length = [0; 4];
    file.read_exact(&mut length[..if version == 1 { 2 } else { 4 }]).context("it is cut off")?;
    let header = header(file, u32::from_le_bytes(length).into())?;
    let field = |pattern| Some(Regex::new(pattern).ok()?.captures(&header)?[1].to_owned());
    let kind = field(r"'descr':\s*'[<|=]([fiu]\d{1,2})'")
        .context("it holds no little-endian numbers; save it with `astype`")?;
    ensure!(!header.contains("True"), "it is in Fortran's order; save it with `ascontiguousarray`");
    let size: u64 = kind[1..].parse()?;
    let shape = field(r"'shape':\s*\(([\d, ]*)\)").context("its header is damaged")?;
    let bytes = shape.split(',').filter_map(|size| size.trim().parse().ok()).fold(size, u64::saturating_mul);
    Ok(Place { element: format!("{}{}", &kind[..1], 8 * size), start: file.stream_position()?, bytes })
}

fn in_safetensors(file: &mut File, length: [u8; 8], source: &TensorFile) -> Result<Place> {
    let parsed = header(file, u64::from_le_bytes(length)).ok().and_then(|text| serde_json::from_str(&text).ok());
    let mut tensors: Map<String, Value> = parsed.context("it is neither a .npy nor a whole .safetensors file")?;
    tensors.remove("__metadata__");
    let names = || tensors.keys().map(String::as_str);
    let tensor = match &source.tensor {
        Some(name) => {
            tensors.get(name).with_context(|| format!("it has no tensor `{name}`{}", did_you_mean(name, names())))?
        }
        None if let [only] = tensors.values().collect::<Vec<_>>()[..] => only,
        None => bail!(
            "it has {} tensors; name one, as in `tensor = \"{}\"`",
            tensors.len(),
            names().next().unwrap_or("weight")
        ),
    };
    let offset = |at: usize| tensor["data_offsets"][at].as_u64().context("its header is damaged");
    let element = tensor["dtype"].as_str().unwrap_or_default().to_lowercase().replace('_', "");
    Ok(Place {
        element,
        start: file.stream_position()?.saturating_add(offset(0)?),
        bytes: offset(1)?.saturating_sub(offset(0)?),
    })
}

fn header(file: &mut File, length: u64) -> Result<String> {
    let mut text = String::new();
    ensure!(length <= LARGEST_HEADER, "its header is damaged");
    file.take(length).read_to_string(&mut text).context("its header is damaged")?;
    Ok(text)
}
