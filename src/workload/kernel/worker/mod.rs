//! The worker process: the only place where the driver and NVRTC are loaded. It serves one case and
//! is then killed, so it frees nothing.

mod amd;
mod bench;
mod buffers;
mod compare;
mod cubin;
mod device;
mod driver;
mod fatbin;
mod fill;
mod identity;
mod inventory;
mod locate;
mod nvcc;
mod nvrtc;
mod parameters;
mod ptx;
mod rejection;
mod stopwatch;
mod tensor_file;
mod tensor_map;
mod toolchain;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::protocol::Request;
use crate::manifest::kernel::Argument;
use crate::results::Failure;
use bench::LoadedKernel;
use device::Device;
pub use inventory::kernels_in;
pub use nvcc::USUAL_OPTIONS;
use toolchain::Toolchain;

pub fn serve() -> Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut state = State::default();
    for line in requests(socket.try_clone()?) {
        let reply = state.answer(serde_json::from_str(&line)?);
        socket.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
    }
    Ok(())
}

/// Read on a thread of their own, which ends the process when the socket closes even if the main
/// one is waiting for a kernel that never finishes.
fn requests(socket: UnixStream) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let _ = BufReader::new(socket).lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        // SAFETY: it takes no pointer. Unlike `exit`, it skips the driver's handlers, which would wait for the GPU.
        unsafe { libc::_exit(0) }
    });
    receiver
}

#[derive(Default)]
struct State {
    toolchain: Toolchain,
    bench: Option<LoadedKernel>,
}

impl State {
    fn answer(&mut self, request: Request) -> Result<Value, Failure> {
        let Self { toolchain, bench } = self;
        match request {
            Request::Identify => reply(Device::first()?.describe()?),
            Request::FreeBytes => reply(stopwatch::bytes_left_for_buffers(&Device::first()?)?),
            Request::FindCompiler(kind, target) => reply(toolchain.find(kind, &target)?),
            Request::FindCupti(target) => reply(locate::cupti(&target)?.into_os_string()),
            Request::FindProfiler => reply(locate::profiler()?.into_os_string()),
            Request::Check { code, args, root, target } => {
                for buffer in args.iter().flat_map(Argument::buffers) {
                    buffer.file.iter().try_for_each(|file| tensor_file::open(buffer, file, root.as_ref()).map(drop))?;
                }
                reply(toolchain.build(&code, &args, Path::new(&root), &target).map(drop)?)
            }
            Request::Inventory { code, root, keep_in } => {
                reply(inventory::take(toolchain, (&code, root.as_ref(), &code.arch.all()[0]), keep_in.as_deref())?)
            }
            Request::CompilerInput { code, root } => {
                reply(inventory::input(toolchain, &code, root.as_ref(), &code.arch.all()[0])?)
            }
            Request::Disassemble { image, arch, with } => reply(inventory::disassemble(&image, &arch, with)?),
            Request::Identity { kernel, root, target } => {
                reply(identity::of(&kernel, Path::new(&root), &target, toolchain)?)
            }
            Request::LaunchOnce { kernel, root } => reply(bench::launch_once(&kernel, Path::new(&root), toolchain)?),
            Request::Prepare { kernel, root, clocks } => {
                let (ready, prepared) = LoadedKernel::prepare(*kernel, Path::new(&root), &clocks, toolchain)?;
                *bench = Some(ready);
                reply(prepared)
            }
            Request::PrepareBase { kernel, root } => {
                reply(prepared(bench)?.prepare_base(*kernel, Path::new(&root), toolchain)?)
            }
            Request::Time(sides) => {
                reply(prepared(bench)?.time(&sides).map_err(|error| Failure::from(error).crashed())?)
            }
        }
    }
}

fn prepared(bench: &mut Option<LoadedKernel>) -> Result<&mut LoadedKernel> {
    bench.as_mut().context("no kernel is prepared")
}

fn reply(value: impl Serialize) -> Result<Value, Failure> {
    Ok(serde_json::to_value(value).context("cannot write a reply")?)
}
