//! What the compiler makes of all the kernels in a file, for one architecture. Needs no GPU.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::rejection::{rejection, run_compiler};
use super::toolchain::{self, LARGEST_LIBRARY, Toolchain, in_source};
use super::{amd, locate};
use crate::input::text;
use crate::manifest::kernel::{Arch, Code, CompilerKind, Language, Sm};
use crate::results::{Failure, digest};
use crate::workload::kernel::names;
use crate::workload::kernel::protocol::{Image, Inventory, KernelFacts, Target};

/// Cubins or code objects, each with its kernels.
type Images = Vec<(Vec<u8>, Vec<KernelFacts>)>;
/// Its name and version.
type MadeBy = Option<(String, String)>;

/// The kernels that `entry` matches, which may be none. Their images are saved in `keep_in`.
pub fn take(
    toolchain: &mut Toolchain,
    (code, root, arch): (&Code, &Path, &Arch),
    keep_in: Option<&Path>,
) -> Result<Inventory, Failure> {
    let (images, compiler) = match arch {
        Arch::Nvidia(sm) => for_nvidia(toolchain, code, root, &without_gpu(*sm))?,
        Arch::Amd(name) => for_amd(code, root, name)?,
    };
    let is_chosen = code.language() == Language::Cuda && !code.entry.contains('*') && arch.nvidia().is_some();
    let image = |(bytes, mut kernels): (Vec<u8>, Vec<KernelFacts>)| -> Result<Image> {
        kernels.retain(|kernel| is_chosen || names::matches(&code.entry, &kernel.symbol));
        let file = keep_in.filter(|_| !kernels.is_empty()).map(|folder| folder.join(digest(&bytes)));
        file.iter().try_for_each(|file| fs::write(file, &bytes)).context("cannot keep its code; check TMPDIR")?;
        Ok(Image { file, kernels })
    };
    Ok(Inventory { images: images.into_iter().map(image).collect::<Result<_>>()?, compiler })
}

/// A digest of all that the compiler would be given, less comments and line numbers.
pub fn input(toolchain: &mut Toolchain, code: &Code, root: &Path, arch: &Arch) -> Result<String, Failure> {
    if code.language() != Language::Cuda {
        return Ok(digest(text::read_bytes(&root.join(&code.source), LARGEST_LIBRARY)?));
    }
    let (options, source) = (toolchain::enter(code, root)?, Path::new(".").join(&code.source));
    let text = match arch {
        Arch::Nvidia(sm) if code.compiler != Some(CompilerKind::Nvrtc) => {
            toolchain.nvcc(&without_gpu(*sm))?.preprocess(&source, sm, &options)?
        }
        Arch::Nvidia(_) => return Err(Failure::new("NVRTC does not preprocess")),
        Arch::Amd(name) => hipcc(&source, name, &options, "-E")?,
    };
    let is_marker = |line: &[u8]| matches!(line, [b'#', b' ', b'0'..=b'9', ..]);
    let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty() && !is_marker(line));
    Ok(digest(Vec::from_iter(lines).join(&b'\n')))
}

/// `known` is a disassembler that came with the compiler.
pub fn disassemble(image: &Path, arch: &Arch, known: Option<PathBuf>) -> Result<String> {
    let (program, options) = match arch {
        Arch::Nvidia(_) => (known.map_or_else(locate::nvdisasm, Ok)?, vec!["--print-code".into()]),
        Arch::Amd(name) => (locate::objdump()?, vec!["--disassemble".into(), format!("--mcpu={name}")]),
    };
    let done = Command::new(&program).args(options).arg(image).stdin(Stdio::null()).output()?;
    ensure!(done.status.success(), "{} failed: {}", program.display(), String::from_utf8_lossy(&done.stderr).trim());
    Ok(String::from_utf8_lossy(&done.stdout).into())
}

/// Those of a file that Triton has compiled.
pub fn kernels_in(image: &[u8], arch: &Arch) -> Result<Vec<KernelFacts>> {
    match arch {
        Arch::Nvidia(_) => Ok(super::cubin::kernels(image)?.into_iter().map(|kernel| kernel.facts).collect()),
        Arch::Amd(_) => amd::kernels(image),
    }
}

fn without_gpu(arch: Sm) -> Target {
    Target { arch, cuda_major: None }
}

fn for_nvidia(
    toolchain: &mut Toolchain,
    code: &Code,
    root: &Path,
    target: &Target,
) -> Result<(Images, MadeBy), Failure> {
    let named = |(kind, version): (CompilerKind, String)| (kind.to_string(), version);
    Ok(match code.language() {
        Language::Binary => {
            let facts = |(image, kernels): (_, Vec<super::cubin::Kernel>)| {
                (image, kernels.into_iter().map(|kernel| kernel.facts).collect())
            };
            (toolchain::in_binary(code, root, target)?.into_iter().map(facts).collect(), None)
        }
        Language::Cuda if !code.entry.contains('*') => {
            let program = toolchain.program(code, root, target)?;
            (vec![(program.image, Vec::from_iter(program.facts))], program.compiler.map(named))
        }
        language => {
            // A project's own build uses nvcc, and NVRTC leaves out the instances that only host code asks for.
            let prefers_nvcc = language == Language::Ptx || toolchain.nvcc(target).is_ok();
            let compiler = code.compiler.or(prefers_nvcc.then_some(CompilerKind::Nvcc));
            let (compiled, compiler) = toolchain.compile(&Code { compiler, ..code.clone() }, None, root, target)?;
            let kernels = toolchain::facts(&compiled).with_context(|| in_source(code))?;
            (vec![(compiled.cubin, kernels)], Some(named(compiler)))
        }
    })
}

fn for_amd(code: &Code, root: &Path, arch: &str) -> Result<(Images, MadeBy), Failure> {
    let file = match code.language() {
        Language::Binary => text::read_bytes(&root.join(&code.source), LARGEST_LIBRARY)?,
        Language::Cuda => hipcc(&Path::new(".").join(&code.source), arch, &toolchain::enter(code, root)?, "-c")?,
        Language::Ptx => {
            return Err(Failure::new(format!("{} is PTX, which is not for {arch}", code.source.display())));
        }
    };
    let with_kernels = |image: Vec<u8>| amd::kernels(&image).map(|kernels| (image, kernels));
    let images = amd::code_objects(&file, arch).and_then(|images| images.into_iter().map(with_kernels).collect());
    Ok((images.with_context(|| in_source(code))?, None))
}

/// What the stage gives, of the GPU's code alone.
fn hipcc(source: &Path, arch: &str, options: &[String], stage: &str) -> Result<Vec<u8>, Failure> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
    let (output, name) = (folder.path().join("output"), source.to_string_lossy());
    let mut command = Command::new(locate::hipcc()?);
    command.env("HIP_PLATFORM", "amd").args([stage, "--cuda-device-only", "-O3", &format!("--offload-arch={arch}")]);
    command.args(options).args([OsStr::new("-x"), "hip".as_ref(), source.as_ref(), "-o".as_ref(), output.as_ref()]);
    let log = run_compiler(&name, &mut command)?;
    fs::read(output).map_err(|_| rejection(&name, "hipcc wrote nothing", &log))
}
