//! NVRTC, loaded by us: cudarc built for driver 12 never looks for libnvrtc.so.13, and its compile
//! gives neither a cubin nor the log.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;

use anyhow::{Context, Result, anyhow, ensure};
use libloading::Library;

use super::device::file_of;
use super::rejection::rejection;
use super::toolchain::Compiled;
use crate::manifest::kernel::Sm;
use crate::results::Failure;
use crate::workload::kernel::protocol::Compiler;

type Handle = *mut c_void;
type Text = *const c_char;

/// Where headers lie, from the library's folder: in a toolkit, conda and CUDA 13's wheels, then in
/// CUDA 12's wheels, then on Debian.
const HEADER_FOLDERS: [&str; 6] = [
    "../include",
    "../include/cccl",
    "../../cuda_runtime/include",
    "../../cuda_cccl/include",
    "../../cuda_nvcc/include",
    "../../include",
];
const HEADER_SIGNS: [&str; 3] = ["cuda_fp16.h", "crt/host_defines.h", "cuda/std"];

pub struct Nvrtc {
    library: &'static Library,
    /// What to load to get it again.
    path: PathBuf,
    pub version: (i32, i32),
    header_folders: Vec<PathBuf>,
}

/// Calls a function of nvrtc.h, whose parameter types are given, and checks its result.
macro_rules! call {
    ($nvrtc:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        // SAFETY: the types are those of nvrtc.h, and each pointer is to as much as the function touches.
        let code = unsafe {
            $nvrtc.function::<unsafe extern "C" fn($($type),*) -> c_int>($name).map(|function| function($($argument),*))
        };
        code.and_then(|code| $nvrtc.check($name, code))
    }};
}

impl Nvrtc {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: it runs only NVRTC's own initialisers. It is never unloaded, since NVRTC leaves exit handlers.
        let library = Box::leak(Box::new(unsafe { Library::new(path) }?));
        let mut nvrtc = Self { library, path: path.to_owned(), version: (0, 0), header_folders: Vec::new() };
        let (mut major, mut minor) = (0, 0);
        call!(nvrtc, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int)?;
        nvrtc.version = (major, minor);
        // SAFETY: the symbol is not called.
        let file = file_of(unsafe { nvrtc.function("nvrtcVersion") }?).context("its file cannot be found")?;
        // NVRTC opens this by name at the first compile, which fails outside the loader's path.
        let builtins = file.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: as above.
        std::mem::forget(unsafe { Library::new(&builtins) });
        let folders = HEADER_FOLDERS.iter().filter_map(|folder| file.with_file_name(folder).canonicalize().ok());
        nvrtc.header_folders =
            folders.filter(|folder| HEADER_SIGNS.iter().any(|sign| folder.join(sign).exists())).collect();
        nvrtc.path = if path.is_file() { path.canonicalize()? } else { file };
        Ok(nvrtc)
    }

    pub fn describe(&self) -> Compiler {
        Compiler { path: self.path.clone().into(), version: format!("{}.{}", self.version.0, self.version.1) }
    }

    /// As [`Sm::number`] has them.
    pub fn architectures(&self) -> Result<Vec<i32>> {
        let mut count = 0;
        call!(self, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int)?;
        let mut numbers = vec![0; count.try_into()?];
        call!(self, "nvrtcGetSupportedArchs", numbers.as_mut_ptr() => *mut c_int)?;
        Ok(numbers)
    }

    /// To a cubin, since a driver refuses PTX from a newer NVRTC but loads a cubin of its own major version.
    pub fn compile(
        &self,
        name: &str,
        source: &str,
        entries: &[&str],
        arch: &Sm,
        options: &[String],
    ) -> Result<Compiled, Failure> {
        let entries = entries.iter().map(|entry| terminated(entry)).collect::<Result<Vec<_>>>()?;
        let program = self.create(name, source, &entries).with_context(|| format!("cannot compile {name}"))?;
        let options = self.options(arch, options)?;
        let pointers: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();
        let count = pointers.len() as c_int;
        let outcome =
            call!(self, "nvrtcCompileProgram", program => Handle, count => c_int, pointers.as_ptr() => *const Text);
        let log = self.text(program, "nvrtcGetProgramLog");
        let compiled = match (outcome, log) {
            (Ok(()), log) => log.and_then(|log| self.collect(program, &entries, log)).map_err(Failure::from),
            (Err(error), log) => Err(rejection(name, &error.to_string(), &log.unwrap_or_default())),
        };
        call!(self, "nvrtcDestroyProgram", &mut { program } => *mut Handle)?;
        compiled
    }

    fn create(&self, name: &str, source: &str, entries: &[CString]) -> Result<Handle> {
        let (name, source, mut program) = (terminated(name)?, terminated(source)?, ptr::null_mut());
        call!(self, "nvrtcCreateProgram", &mut program => *mut Handle, source.as_ptr() => Text, name.as_ptr() => Text,
            0 => c_int, ptr::null() => *const Text, ptr::null() => *const Text)?;
        for entry in entries {
            call!(self, "nvrtcAddNameExpression", program => Handle, entry.as_ptr() => Text)?;
        }
        Ok(program)
    }

    fn options(&self, arch: &Sm, further: &[String]) -> Result<Vec<CString>> {
        let mut options = vec![format!("--gpu-architecture={arch}"), "--ptxas-options=-v".into()];
        // A hit in the cache that 12.9 brought may come without the log. Older versions refuse the option.
        options.extend((self.version >= (12, 9)).then(|| "--no-cache".into()));
        options.extend_from_slice(further);
        options.extend(self.header_folders.iter().map(|folder| format!("-I{}", folder.display())));
        options.iter().map(|option| terminated(option)).collect()
    }

    fn collect(&self, program: Handle, entries: &[CString], log: String) -> Result<Compiled> {
        let symbol = |entry: &CString| {
            let mut name: Text = ptr::null();
            call!(self, "nvrtcGetLoweredName", program => Handle, entry.as_ptr() => Text, &mut name => *mut Text)?;
            // SAFETY: on success it is a C string that lives as long as the program.
            Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
        };
        let cubin = self.bytes(program, "nvrtcGetCUBIN")?;
        ensure!(!cubin.is_empty(), "NVRTC made no cubin; take architectures and -dlto out of `options`");
        let symbols = entries.iter().map(symbol).collect::<Result<_>>()?;
        Ok(Compiled { cubin, ptx: self.text(program, "nvrtcGetPTX")?, log, symbols })
    }

    fn text(&self, program: Handle, getter: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(program, getter)?).trim_end_matches('\0').to_owned())
    }

    fn bytes(&self, program: Handle, getter: &str) -> Result<Vec<u8>> {
        let (mut size, size_getter) = (0, &format!("{getter}Size"));
        call!(self, size_getter, program => Handle, &mut size => *mut usize)?;
        let mut bytes = vec![0_u8; size];
        if size > 0 {
            call!(self, getter, program => Handle, bytes.as_mut_ptr() => *mut u8)?;
        }
        Ok(bytes)
    }

    /// # Safety
    /// `F` must be the function's type, if it is to be called.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { self.library.get::<F>(name.as_bytes()) }.map(|symbol| *symbol).map_err(|_| anyhow!("it has no {name}"))
    }

    fn check(&self, name: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: this is its type in nvrtc.h, and it gives a static string for any code.
        let meaning = unsafe {
            CStr::from_ptr(self.function::<unsafe extern "C" fn(c_int) -> Text>("nvrtcGetErrorString")?(code))
        };
        Err(anyhow!("{name} gave {}", meaning.to_string_lossy()))
    }
}

fn terminated(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| anyhow!("it holds a NUL byte, so it is not CUDA source"))
}
