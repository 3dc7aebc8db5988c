//! From a manifest's `source` and `entry` to an image that the driver can load. Needs no GPU.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};

use super::nvcc::Nvcc;
use super::nvrtc::Nvrtc;
use super::parameters::{self, Parameter};
use super::{cubin, fatbin, locate, ptx};
use crate::input::text::{self, DATA_LIMIT};
use crate::manifest::kernel::{Argument, Code, CompilerKind, Language};
use crate::results::{Failure, digest};
use crate::workload::kernel::names;
use crate::workload::kernel::protocol::{Compiler, KernelFacts, Target};

/// PyTorch's library of kernels is about 1 GiB.
pub const LARGEST_LIBRARY: u64 = 4 << 30;

/// A worker has one target in its life.
#[derive(Default)]
pub struct Toolchain {
    nvrtc: Option<Result<Nvrtc, String>>,
    nvcc: Option<Result<Nvcc, String>>,
    /// A sweep builds the same code for many shapes.
    built: HashMap<(PathBuf, Code), Rc<CompiledKernel>>,
}

pub struct Compiled {
    pub cubin: Vec<u8>,
    pub ptx: String,
    pub log: String,
    /// The entries' names in the cubin, which C++ mangles.
    pub symbols: Vec<String>,
}

pub struct CompiledKernel {
    /// A cubin, or PTX that ends in a NUL.
    pub image: Vec<u8>,
    /// The entry's name in the image.
    pub symbol: String,
    /// Unknown for PTX.
    pub facts: Option<KernelFacts>,
    /// Its kind and version, if it was compiled here.
    pub compiler: Option<(CompilerKind, String)>,
    parameters: Vec<Parameter>,
}

impl CompiledKernel {
    pub fn hash(&self) -> String {
        digest(&self.image)
    }
}

impl Toolchain {
    pub fn find(&mut self, kind: CompilerKind, target: &Target) -> Result<Compiler> {
        match kind {
            CompilerKind::Nvrtc => self.nvrtc(target).map(Nvrtc::describe),
            CompilerKind::Nvcc => self.nvcc(target).map(Nvcc::describe),
        }
    }

    /// Fails unless the entry's parameters match `args`.
    pub fn build(
        &mut self,
        code: &Code,
        args: &[Argument],
        root: &Path,
        target: &Target,
    ) -> Result<Rc<CompiledKernel>, Failure> {
        let key = (root.to_owned(), code.clone());
        let program = match self.built.get(&key) {
            Some(program) => Rc::clone(program),
            None => Rc::new(self.program(code, root, target)?),
        };
        self.built.insert(key, Rc::clone(&program));
        parameters::check(&program.parameters, args).with_context(|| format!("`args` do not fit `{}`", code.entry))?;
        Ok(program)
    }

    /// bench-gate's own kernels, which are `extern "C"`.
    pub fn compile_own(&mut self, name: &str, source: &str, entries: &[&str], target: &Target) -> Result<Vec<u8>> {
        let compiled = match self.nvrtc(target) {
            Ok(nvrtc) => nvrtc.compile(name, source, entries, &target.arch, &[]),
            Err(missing) => {
                let folder = tempfile::tempdir()?;
                fs::write(folder.path().join(name), source)?;
                self.nvcc(target).map_err(|_| missing)?.compile(&folder.path().join(name), None, &target.arch, &[])
            }
        };
        compiled.map(|compiled| compiled.cubin).map_err(|failure| anyhow!(failure.reason))
    }

    fn nvrtc(&mut self, target: &Target) -> Result<&Nvrtc> {
        let found = self.nvrtc.get_or_insert_with(|| locate::nvrtc(target).map_err(|error| format!("{error:#}")));
        found.as_ref().map_err(|problem| anyhow!("{problem}"))
    }

    pub fn nvcc(&mut self, target: &Target) -> Result<&Nvcc> {
        let found = self.nvcc.get_or_insert_with(|| locate::nvcc(target).map_err(|error| format!("{error:#}")));
        found.as_ref().map_err(|problem| anyhow!("{problem}"))
    }

    pub fn program(&mut self, code: &Code, root: &Path, target: &Target) -> Result<CompiledKernel, Failure> {
        if code.language() != Language::Cuda {
            let read =
                if code.language() == Language::Ptx { read_ptx(code, root) } else { read_binary(code, root, target) };
            return Ok(read?);
        }
        let (compiled, compiler) = self.compile(code, Some(&code.entry), root, target)?;
        let (symbol, parameters) =
            ptx::entry(&compiled.ptx, &compiled.symbols.concat()).with_context(|| in_source(code))?;
        let facts = facts(&compiled).with_context(|| in_source(code))?.into_iter().find(|it| it.symbol == symbol);
        Ok(CompiledKernel { image: compiled.cubin, symbol, facts, compiler: Some(compiler), parameters })
    }

    /// Unless `code` names its compiler, nvcc gets what NVRTC does not take.
    pub fn compile(
        &mut self,
        code: &Code,
        entry: Option<&str>,
        root: &Path,
        target: &Target,
    ) -> Result<(Compiled, (CompilerKind, String)), Failure> {
        let (options, arch) = (enter(code, root)?, &code.arch.for_gpu(target.arch));
        let source = text::read(&code.source, DATA_LIMIT)?;
        if code.compiler != Some(CompilerKind::Nvcc) {
            let by_nvrtc = self.nvrtc(target).map_err(Failure::from).and_then(|nvrtc| {
                let compiled =
                    nvrtc.compile(&code.source.to_string_lossy(), &source, entry.as_slice(), arch, &options)?;
                Ok((compiled, (CompilerKind::Nvrtc, nvrtc.describe().version)))
            });
            if by_nvrtc.is_ok() || code.compiler.is_some() || self.nvcc(target).is_err() {
                return by_nvrtc;
            }
        }
        let nvcc = self.nvcc(target)?;
        Ok((
            nvcc.compile(&Path::new(".").join(&code.source), entry, arch, &options)?,
            (CompilerKind::Nvcc, nvcc.describe().version),
        ))
    }
}

/// Makes `root` the current folder, and gives the compiler's options. With relative paths, equal sources give equal
/// machine code in any checkout, `__FILE__` included.
pub fn enter(code: &Code, root: &Path) -> Result<Vec<String>> {
    env::set_current_dir(root).with_context(|| format!("cannot enter {}", root.display()))?;
    let own_folder = code.source.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folders = std::iter::once(own_folder).chain(code.include.iter().map(PathBuf::as_path));
    Ok(folders.map(|folder| format!("-I{}", folder.display())).chain(code.options.iter().cloned()).collect())
}

/// The log has spills whatever the compiler's age, and counts those of the functions that a kernel calls.
pub fn facts(compiled: &Compiled) -> Result<Vec<KernelFacts>> {
    let logged = ptx::spill_bytes(&compiled.log);
    let with_spills = |cubin::Kernel { mut facts, .. }| {
        facts.resources.spill_bytes = logged.get(&*facts.symbol).copied().or(facts.resources.spill_bytes);
        facts
    };
    Ok(cubin::kernels(&compiled.cubin)?.into_iter().map(with_spills).collect())
}

fn read_ptx(code: &Code, root: &Path) -> Result<CompiledKernel> {
    let ptx = text::read(&root.join(&code.source), DATA_LIMIT)?;
    let (symbol, parameters) = ptx::entry(&ptx, &code.entry).with_context(|| in_source(code))?;
    let image = (ptx.trim_end_matches('\0').to_owned() + "\0").into_bytes();
    Ok(CompiledKernel { image, symbol, facts: None, compiler: None, parameters })
}

fn read_binary(code: &Code, root: &Path, target: &Target) -> Result<CompiledKernel> {
    let cubins = in_binary(code, root, target)?;
    let mut all: Vec<_> =
        cubins.iter().flat_map(|(image, kernels)| kernels.iter().map(move |it| (image, it))).collect();
    // Every file that uses a template has its own copy.
    all.sort_by_key(|(_, kernel)| &kernel.facts.symbol);
    all.dedup_by_key(|(_, kernel)| &kernel.facts.symbol);
    let symbols: Vec<&str> = all.iter().map(|(_, kernel)| &*kernel.facts.symbol).collect();
    let (image, cubin::Kernel { facts, parameters, .. }) =
        all[names::find(&code.entry, &symbols).with_context(|| in_source(code))?];
    let (image, symbol, parameters) = (image.clone(), facts.symbol.clone(), parameters.clone());
    Ok(CompiledKernel { image, symbol, facts: Some(facts.clone()), compiler: None, parameters })
}

pub fn in_binary(code: &Code, root: &Path, target: &Target) -> Result<Vec<(Vec<u8>, Vec<cubin::Kernel>)>> {
    let file = text::read_bytes(&root.join(&code.source), LARGEST_LIBRARY)?;
    let cubins = fatbin::cubins(&file, &code.arch.for_gpu(target.arch)).with_context(|| in_source(code))?;
    let read = cubins.into_iter().map(|image| cubin::kernels(&image).map(|kernels| (image.into_owned(), kernels)));
    read.collect::<Result<_>>().with_context(|| in_source(code))
}

pub fn in_source(code: &Code) -> String {
    format!("in {}", code.source.display())
}
