//! From a manifest's `source` and `entry` to an image that the driver can load. Needs no GPU.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::nvrtc::Nvrtc;
use super::parameters::{self, Parameter};
use super::{cubin, locate, ptx};
use crate::input::text::{self, DATA_LIMIT};
use crate::manifest::kernel::{Argument, Code, Language};
use crate::results::{Failure, digest};
use crate::workload::kernel::protocol::{Resources, Target};

#[derive(Default)]
pub struct Toolchain {
    nvrtc: Option<Nvrtc>,
    /// A sweep builds the same code for many shapes.
    built: HashMap<(PathBuf, Code), Rc<Program>>,
}

pub struct Program {
    /// A cubin, or PTX that ends in a NUL.
    pub image: Vec<u8>,
    /// The entry's name in the image.
    pub symbol: String,
    pub resources: Option<Resources>,
    parameters: Vec<Parameter>,
}

impl Program {
    pub fn hash(&self) -> String {
        digest(&self.image)
    }
}

impl Toolchain {
    /// A worker has one target in its life.
    pub fn nvrtc(&mut self, target: &Target) -> Result<&Nvrtc> {
        let found = self.nvrtc.take().map_or_else(|| locate::nvrtc(target), Ok)?;
        Ok(self.nvrtc.insert(found))
    }

    /// Fails unless the entry's parameters match `args`.
    pub fn build(
        &mut self,
        code: &Code,
        args: &[Argument],
        root: &Path,
        target: &Target,
    ) -> Result<Rc<Program>, Failure> {
        let key = (root.to_owned(), code.clone());
        let program = match self.built.get(&key) {
            Some(program) => Rc::clone(program),
            None => Rc::new(match code.language() {
                Language::Cuda => compile(self.nvrtc(target)?, code, root, target)?,
                Language::Ptx => read_ptx(code, root)?,
                Language::Cubin => read_cubin(code, root)?,
            }),
        };
        self.built.insert(key, Rc::clone(&program));
        parameters::check(&program.parameters, args).with_context(|| format!("`args` do not fit `{}`", code.entry))?;
        Ok(program)
    }
}

fn compile(nvrtc: &Nvrtc, code: &Code, root: &Path, target: &Target) -> Result<Program, Failure> {
    // With relative paths, equal sources give equal cubins in any checkout, `__FILE__` included.
    env::set_current_dir(root).with_context(|| format!("cannot enter {}", root.display()))?;
    let source = text::read(&code.source, DATA_LIMIT)?;
    let own_folder = code.source.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folders = std::iter::once(own_folder).chain(code.include.iter().map(PathBuf::as_path));
    let options: Vec<String> =
        folders.map(|folder| format!("-I{}", folder.display())).chain(code.options.iter().cloned()).collect();
    let arch = code.arch.as_ref().unwrap_or(&target.arch);
    let compiled = nvrtc.compile(&code.source.to_string_lossy(), &source, &[&code.entry], arch, &options)?;
    let symbol = compiled.symbols.concat();
    Ok(Program {
        parameters: ptx::parameters(&compiled.ptx, &symbol).with_context(|| in_source(code))?,
        resources: ptx::resources(&compiled.log, &symbol),
        image: compiled.cubin,
        symbol,
    })
}

fn read_ptx(code: &Code, root: &Path) -> Result<Program> {
    let ptx = text::read(&root.join(&code.source), DATA_LIMIT)?;
    let parameters = ptx::parameters(&ptx, &code.entry).with_context(|| in_source(code))?;
    let image = (ptx.trim_end_matches('\0').to_owned() + "\0").into_bytes();
    Ok(Program { image, symbol: code.entry.clone(), resources: None, parameters })
}

fn read_cubin(code: &Code, root: &Path) -> Result<Program> {
    let image = text::read_bytes(&root.join(&code.source), DATA_LIMIT)?;
    let parameters = cubin::parameters(&image, &code.entry).with_context(|| in_source(code))?;
    Ok(Program { image, symbol: code.entry.clone(), resources: None, parameters })
}

fn in_source(code: &Code) -> String {
    format!("in {}", code.source.display())
}
