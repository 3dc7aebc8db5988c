//! `[case.kernel]` as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::argument_spec::{ArgumentSpec, within};
use super::{
    Archs, Argument, Cache, Code, CompileOnly, CompilerKind, Geometry, Kernel, Language, Launch, Reference, Tolerance,
};
use crate::manifest::Workload;
use crate::manifest::expression::Expression;
use crate::manifest::forms::OrList;
use crate::manifest::value::Value;
use crate::manifest::variables::Variables;

// CUDA's own limits, the same on every GPU that drivers 12 and 13 support.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const LARGEST_CLUSTER: [u32; 3] = [16; 3];
const MOST_THREADS: u64 = 1024;
const MOST_ARGUMENTS: usize = 512;
/// Above every GPU's limit, which is checked when there is one.
const MOST_SHARED_BYTES: u32 = 1 << 20;

/// A CUDA kernel. Strings take `{placeholders}`, and numbers are expressions. Without `grid`, `block` and `args`
/// nothing is launched, and the registers and spills of every kernel in `source` are measured.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KernelSpec {
    /// A .cu, .ptx or .cubin file, or a built library. Where nothing is launched, also globs and lists.
    source: OrList<String>,
    /// The kernel's name in its source, such as `ops::gemm<128>`. Where nothing is launched, a glob.
    entry: Option<String>,
    /// By default NVRTC, and nvcc for what that cannot compile.
    compiler: Option<CompilerKind>,
    /// Macros, by name.
    #[serde(default)]
    defines: BTreeMap<String, Value>,
    /// Folders to search for headers.
    #[serde(default)]
    include: Vec<String>,
    /// Further compiler options, such as `--use_fast_math`.
    #[serde(default)]
    options: Vec<String>,
    /// Always compile for this, such as `sm_90a`; or a list, for when nothing is launched and `--arch` names none.
    #[serde(default)]
    arch: Archs,
    /// Blocks, in one to three dimensions.
    grid: Option<Vec<Expression>>,
    /// Threads of a block, in one to three dimensions.
    block: Option<Vec<Expression>>,
    /// Blocks of a cluster, in one to three dimensions.
    cluster: Option<Vec<Expression>>,
    /// Bytes of dynamic shared memory.
    shared: Option<Expression>,
    #[serde(default)]
    args: Vec<ArgumentSpec>,
    /// For the random fills.
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    cache: Cache,
    /// Bytes that one launch reads and writes, which gives the bandwidth.
    bytes: Option<Expression>,
    /// Floating-point operations of one launch, which gives FLOP/s.
    flops: Option<Expression>,
    /// The FLOP/s that those are a share of. Default: the GPU's FP32 rate, without tensor cores.
    peak_flops: Option<Expression>,
    reference: Option<ReferenceSpec>,
}

/// A kernel with the same arguments, whose outputs are right. What it leaves out is as for the kernel.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReferenceSpec {
    entry: String,
    source: Option<String>,
    grid: Option<Vec<Expression>>,
    block: Option<Vec<Expression>>,
    shared: Option<Expression>,
    /// Relative tolerance. The default suits the output's type.
    rtol: Option<f64>,
    /// Absolute tolerance. The default is `rtol` times the output's typical size.
    atol: Option<f64>,
}

impl KernelSpec {
    pub fn workload(&self, variables: &Variables) -> Result<Workload> {
        let amounts = [&self.shared, &self.bytes, &self.flops, &self.peak_flops].into_iter().flatten().count();
        let sizes = [&self.grid, &self.block, &self.cluster].into_iter().flatten().count();
        if amounts + sizes + self.args.len() > 0 || self.reference.is_some() {
            return Ok(Workload::Kernel(self.resolve(variables)?.into()));
        }
        let entry = self.entry.as_deref().unwrap_or("*");
        let codes = self.source.items().iter().map(|source| self.code(source, entry, variables));
        let mut codes: Vec<Code> = codes.collect::<Result<_>>()?;
        let sources = codes.iter().map(|code| code.source.to_string_lossy().into()).collect();
        let code = Code { source: PathBuf::new(), ..codes.pop().context("`source` is empty")? };
        Ok(Workload::CompileOnly(CompileOnly { sources, code, launch_shared: None, launch_threads: None }.into()))
    }

    pub(super) fn resolve(&self, variables: &Variables) -> Result<Kernel> {
        let OrList::One(source) = &self.source else { bail!("a kernel that is launched has one `source`") };
        let missing = |key| format!("missing field `{key}`, which a kernel needs to be launched");
        let entry = self.entry.as_ref().with_context(|| missing("entry"))?;
        let sizes = [
            self.grid.as_ref().with_context(|| missing("grid"))?,
            self.block.as_ref().with_context(|| missing("block"))?,
        ];
        ensure!(self.args.len() <= MOST_ARGUMENTS, "a kernel takes at most {MOST_ARGUMENTS} arguments");
        let argument = |(index, spec): (usize, &ArgumentSpec)| {
            spec.resolve(variables).with_context(|| format!("in argument {} of the kernel", index + 1))
        };
        let args: Vec<Argument> = self.args.iter().enumerate().map(argument).collect::<Result<_>>()?;
        let reference =
            self.reference.as_ref().map(|reference| self.reference(reference, source, sizes, &args, variables));
        let kernel = Kernel {
            launch: Launch {
                code: self.code(source, entry, variables)?,
                geometry: geometry(sizes, self.cluster.as_ref(), self.shared.as_ref(), variables)?,
            },
            reference: reference.transpose().context("in the kernel's `reference`")?,
            args,
            seed: self.seed,
            cache: self.cache,
            bytes: amount("bytes", self.bytes.as_ref(), variables)?,
            flops: amount("flops", self.flops.as_ref(), variables)?,
            peak_flops: amount("peak_flops", self.peak_flops.as_ref(), variables)?,
        };
        let code = &kernel.launch.code;
        ensure!(
            !code.arch.is_fixed() || code.arch.stated()[0].nvidia().is_some(),
            "only NVIDIA's kernels are launched; remove `grid`, `block` and `args` to gate its registers"
        );
        ensure!(
            kernel.launches().any(|launch| launch.code.language() == Language::Cuda)
                || (code.options.is_empty() && code.include.is_empty() && !code.arch.is_fixed()),
            "{} is compiled already; remove `defines`, `include`, `options` and `arch`",
            code.source.display()
        );
        Ok(kernel)
    }

    fn reference(
        &self,
        spec: &ReferenceSpec,
        source: &str,
        [grid, block]: [&Vec<Expression>; 2],
        args: &[Argument],
        variables: &Variables,
    ) -> Result<Reference> {
        let has_output = args.iter().flat_map(Argument::buffers).any(|buffer| buffer.output);
        ensure!(has_output, "it has nothing to check; mark a buffer `output = true`");
        let sizes = [spec.grid.as_ref().unwrap_or(grid), spec.block.as_ref().unwrap_or(block)];
        // Another grid may not divide into the kernel's clusters.
        let cluster = self.cluster.as_ref().filter(|_| spec.grid.is_none());
        Ok(Reference {
            launch: Launch {
                code: self.code(spec.source.as_deref().unwrap_or(source), &spec.entry, variables)?,
                geometry: geometry(sizes, cluster, spec.shared.as_ref().or(self.shared.as_ref()), variables)?,
            },
            tolerance: Tolerance::new(spec.rtol, spec.atol)?,
        })
    }

    fn code(&self, source: &str, entry: &str, variables: &Variables) -> Result<Code> {
        let fill = |key: &str, text: &str| {
            let filled = variables.fill(text).with_context(|| format!("in `{key}`"))?;
            ensure!(!filled.trim().is_empty(), "`{key}` is empty");
            ensure!(!filled.contains(char::is_control), "`{key}` holds a control character");
            Ok(filled)
        };
        let defines = self.defines.iter().map(|(name, value)| fill("defines", &format!("-D{name}={value}")));
        let options = self.options.iter().map(|option| fill("options", option));
        let include = self.include.iter().map(|folder| fill("include", folder).map(PathBuf::from));
        Ok(Code {
            source: fill("source", source)?.into(),
            entry: fill("entry", entry)?,
            options: defines.chain(options).collect::<Result<_>>()?,
            include: include.collect::<Result<_>>()?,
            arch: self.arch.clone(),
            compiler: self.compiler,
        })
    }
}

fn geometry(
    [grid, block]: [&Vec<Expression>; 2],
    cluster: Option<&Vec<Expression>>,
    shared: Option<&Expression>,
    variables: &Variables,
) -> Result<Geometry> {
    let geometry = Geometry {
        grid: dimensions("grid", grid, LARGEST_GRID, variables)?,
        block: dimensions("block", block, LARGEST_BLOCK, variables)?,
        shared: shared.map_or(Ok(0), |bytes| within("shared", bytes, 0, MOST_SHARED_BYTES, variables))?,
        cluster: cluster.map(|sizes| dimensions("cluster", sizes, LARGEST_CLUSTER, variables)).transpose()?,
    };
    let divides = |cluster: [u32; 3]| geometry.grid.iter().zip(cluster).all(|(blocks, size)| blocks % size == 0);
    ensure!(geometry.cluster.is_none_or(divides), "each size of `grid` must be a multiple of `cluster`'s");
    let threads = geometry.threads_per_block();
    ensure!(threads <= MOST_THREADS, "`block` has {threads} threads, and CUDA allows {MOST_THREADS}");
    Ok(geometry)
}

fn dimensions(key: &str, written: &[Expression], largest: [u32; 3], variables: &Variables) -> Result<[u32; 3]> {
    ensure!((1..=3).contains(&written.len()), "`{key}` takes one to three sizes, as in [256]");
    let mut sizes = [1; 3];
    for (axis, size) in written.iter().enumerate() {
        sizes[axis] = within(key, size, 1, largest[axis], variables)?;
    }
    Ok(sizes)
}

fn amount(key: &str, written: Option<&Expression>, variables: &Variables) -> Result<Option<f64>> {
    let Some(written) = written else { return Ok(None) };
    let value = written.number(variables).with_context(|| format!("in `{key}`"))?;
    ensure!(value > 0.0, "`{key}` is {value}, and must be above 0");
    Ok(Some(value))
}
