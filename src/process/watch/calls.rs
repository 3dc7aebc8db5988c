//! The system calls that name a file, a folder or a socket, and the filter that stops a process at them.

use std::ffi::{OsString, c_long};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io, ptr};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// What a stopped process is about to do.
pub enum Call {
    Read(PathBuf),
    Write(PathBuf),
    Append(PathBuf),
    /// Gives the first a second name.
    Link(PathBuf, PathBuf),
    /// Asks whether it is there, or what it is.
    Check(PathBuf),
    List(PathBuf),
    /// Sets up io_uring, through which files are opened unseen.
    Ring,
    /// To a port of its own choice.
    Bind(u16),
    Listen,
    /// To an address, or to a socket's path.
    Connect(PathBuf),
    /// As a debugger or a leak checker does. A process can have only one tracer.
    Trace,
    Other,
}

/// Where a call has its arguments.
struct Shape {
    number: c_long,
    /// The descriptor that a relative path starts from; without one, the working folder.
    folder: Option<usize>,
    path: usize,
    mode: Mode,
}

enum Mode {
    Flags(usize),
    /// The argument points to a structure that starts with the flags.
    FlagsBehind(usize),
    Creates,
    /// The folder and the path of what it links to come first.
    Links,
    Checks,
}

const fn shape(number: c_long, folder: Option<usize>, path: usize, mode: Mode) -> Shape {
    Shape { number, folder, path, mode }
}

const SHAPES: &[Shape] = &[
    shape(libc::SYS_openat, Some(0), 1, Mode::Flags(2)),
    shape(libc::SYS_openat2, Some(0), 1, Mode::FlagsBehind(2)),
    shape(libc::SYS_renameat2, Some(2), 3, Mode::Creates),
    shape(libc::SYS_linkat, Some(2), 3, Mode::Links),
    shape(libc::SYS_newfstatat, Some(0), 1, Mode::Checks),
    shape(libc::SYS_statx, Some(0), 1, Mode::Checks),
    shape(libc::SYS_faccessat, Some(0), 1, Mode::Checks),
    shape(libc::SYS_faccessat2, Some(0), 1, Mode::Checks),
    shape(libc::SYS_readlinkat, Some(0), 1, Mode::Checks),
    shape(libc::SYS_chdir, None, 0, Mode::Checks),
    #[cfg(target_arch = "aarch64")]
    shape(38, Some(2), 3, Mode::Creates), // renameat, which libc does not name here
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_renameat, Some(2), 3, Mode::Creates),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_open, None, 0, Mode::Flags(1)),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_creat, None, 0, Mode::Creates),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_rename, None, 1, Mode::Creates),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_link, None, 1, Mode::Links),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_stat, None, 0, Mode::Checks),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_lstat, None, 0, Mode::Checks),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_access, None, 0, Mode::Checks),
    #[cfg(target_arch = "x86_64")]
    shape(libc::SYS_readlink, None, 0, Mode::Checks),
];

/// The kernel's `ptrace_syscall_info` at a seccomp stop, which libc lacks for musl.
#[repr(C)]
#[derive(Default)]
struct Stop {
    _header: [u64; 3],
    number: u64,
    arguments: [u64; 6],
}

const PTRACE_GET_SYSCALL_INFO: c_long = 0x420e;

/// Every other call goes on at full speed.
pub fn filter() -> Vec<sock_filter> {
    let step = |code: u32, skipped_if_false, k| sock_filter { code: code as u16, jt: 0, jf: skipped_if_false, k };
    let stop_at = |number: c_long| {
        [step(BPF_JMP | BPF_JEQ | BPF_K, 1, number as u32), step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_TRACE)]
    };
    let stops = SHAPES
        .iter()
        .map(|shape| shape.number)
        .chain([libc::SYS_bind, libc::SYS_listen, libc::SYS_connect, libc::SYS_ptrace])
        .chain([libc::SYS_getdents64, libc::SYS_io_uring_setup])
        .flat_map(stop_at);
    let load_number = step(BPF_LD | BPF_W | BPF_ABS, 0, 0);
    [load_number].into_iter().chain(stops).chain([step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW)]).collect()
}

/// Makes system calls and nothing else, so it may run between fork and exec.
pub fn install(filter: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // Without the flag, older kernels slow a filtered process down against Spectre.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads `program`, which describes `filter`; prctl takes integers.
    let is_installed = unsafe {
        let try_it = || libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) == 0;
        try_it() || (libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize) == 0 && try_it())
    };
    if is_installed { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// For a thread that the filter has stopped. Fails before Linux 5.3, and where its memory is closed to us.
pub fn pending(thread: i32) -> io::Result<Call> {
    let mut stop = Stop::default();
    // SAFETY: the kernel writes no more than the size given.
    if unsafe { libc::syscall(libc::SYS_ptrace, PTRACE_GET_SYSCALL_INFO, thread, size_of::<Stop>(), &raw mut stop) } < 0
    {
        return Err(io::Error::last_os_error());
    }
    match stop.number as c_long {
        libc::SYS_bind => return address(thread, stop.arguments[1]),
        libc::SYS_listen => return Ok(Call::Listen),
        libc::SYS_io_uring_setup => return Ok(Call::Ring),
        libc::SYS_getdents64 => return opened_as(thread, stop.arguments[0] as i32).map(Call::List),
        libc::SYS_connect => return Ok(peer(thread, stop.arguments[1])?.map_or(Call::Other, Call::Connect)),
        _ => {}
    }
    let Some(shape) = SHAPES.iter().find(|shape| shape.number as u64 == stop.number) else { return Ok(Call::Trace) };
    let flags = match shape.mode {
        Mode::Flags(at) => stop.arguments[at] as i32,
        Mode::FlagsBehind(at) => u64::from_ne_bytes(memory(thread, stop.arguments[at])?) as i32,
        Mode::Creates | Mode::Links => libc::O_WRONLY,
        Mode::Checks => libc::O_PATH,
    };
    let argument = |folder: Option<usize>, at: usize| match string(thread, stop.arguments[at])? {
        path if path.is_absolute() || path.as_os_str().is_empty() => Ok(path),
        path => {
            opened_as(thread, folder.map_or(libc::AT_FDCWD, |at| stop.arguments[at] as i32)).map(|it| it.join(path))
        }
    };
    let path = argument(shape.folder, shape.path)?;
    Ok(match flags & libc::O_ACCMODE {
        // It asks about a file that is open already.
        _ if path.as_os_str().is_empty() => Call::Other,
        _ if matches!(shape.mode, Mode::Links) => Call::Link(argument(shape.folder.map(|_| 0), shape.path / 2)?, path),
        _ if flags & (libc::O_DIRECTORY | libc::O_PATH) != 0 => Call::Check(path),
        libc::O_RDONLY => Call::Read(path),
        _ if flags & libc::O_APPEND != 0 => Call::Append(path),
        _ => Call::Write(path),
    })
}

/// The path that a process was started by, with its links. The filter cannot stop `execve`, since the first comes
/// before there is a tracer to ask.
pub fn started_as(process: i32) -> io::Result<PathBuf> {
    let vector = fs::read(format!("/proc/{process}/auxv"))?;
    let words = Vec::from_iter(vector.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)));
    let entry = words.chunks_exact(2).find(|entry| entry[0] == libc::AT_EXECFN).ok_or(io::ErrorKind::NotFound)?;
    Ok(opened_as(process, libc::AT_FDCWD)?.join(string(process, entry[1])?))
}

fn opened_as(thread: i32, descriptor: i32) -> io::Result<PathBuf> {
    match descriptor {
        libc::AT_FDCWD => fs::read_link(format!("/proc/{thread}/cwd")),
        _ => fs::read_link(format!("/proc/{thread}/fd/{descriptor}")),
    }
}

/// Every socket address starts with its family, and goes on with a port or a path.
fn address(thread: i32, address: u64) -> io::Result<Call> {
    let [one, two, high, low] = memory(thread, address)?;
    Ok(match i32::from(u16::from_ne_bytes([one, two])) {
        libc::AF_INET | libc::AF_INET6 if [high, low] != [0, 0] => Call::Bind(u16::from_be_bytes([high, low])),
        libc::AF_UNIX if high == b'/' => Call::Write(string(thread, address + 2)?),
        _ => Call::Other,
    })
}

fn peer(thread: i32, address: u64) -> io::Result<Option<PathBuf>> {
    const DNS_PORT: u16 = 53;
    let [one, two, high, low] = memory(thread, address)?;
    let host = match i32::from(u16::from_ne_bytes([one, two])) {
        libc::AF_INET => IpAddr::from(memory::<4>(thread, address + 4)?),
        libc::AF_INET6 => IpAddr::from(memory::<16>(thread, address + 8)?),
        libc::AF_UNIX if high == b'/' => return Ok(Some(string(thread, address + 2)?).filter(|path| path.exists())),
        _ => return Ok(None),
    };
    let port = Some(u16::from_be_bytes([high, low])).filter(|port| ![0, DNS_PORT].contains(port));
    Ok(port.map(|port| SocketAddr::new(host, port).to_string().into()))
}

fn string(thread: i32, address: u64) -> io::Result<PathBuf> {
    // Aligned pieces never cross into a page that may not be mapped.
    const PIECE: usize = 256;
    let (mut bytes, mut skipped) = (Vec::new(), address as usize % PIECE);
    for start in (address - skipped as u64..=u64::MAX).step_by(PIECE).take(libc::PATH_MAX as usize / PIECE + 1) {
        let piece = memory::<PIECE>(thread, start)?;
        bytes.extend(piece[skipped..].iter().take_while(|&&byte| byte != 0));
        if piece[skipped..].contains(&0) {
            break;
        }
        skipped = 0;
    }
    Ok(OsString::from_vec(bytes).into())
}

fn memory<const LENGTH: usize>(thread: i32, address: u64) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: LENGTH };
    let theirs = libc::iovec { iov_base: ptr::without_provenance_mut(address as usize), iov_len: LENGTH };
    // SAFETY: `ours` describes `bytes`, and the kernel checks `theirs`.
    match unsafe { libc::process_vm_readv(thread, &ours, 1, &theirs, 1, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(bytes),
    }
}
