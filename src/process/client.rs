//! Our side of the launcher.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::spawn::own_program;
use super::{Launch, Reply, withhold_secrets};
use crate::results::Failure;
use crate::system::interrupt::{self, Cleanup};

/// A child stuck in a driver cannot be killed, and must not keep us from restoring the clocks.
const LONGEST_STOP: Duration = Duration::from_secs(1);

/// Starts its process at first use, and again if that process dies.
#[derive(Default)]
pub struct Launcher(Option<Connection>);

struct Connection {
    process: Child,
    socket: BufReader<UnixStream>,
    _on_signal: Cleanup,
}

impl Launcher {
    /// A plan that stopped short is a failure.
    pub fn run(&mut self, plan: &Launch) -> Result<Reply, Failure> {
        let reply = self.connection().and_then(|connection| connection.ask(plan));
        interrupt::yield_to_signal();
        reply.inspect_err(|_| self.0 = None)?.succeeded()
    }

    /// The ancestor of everything that it runs.
    pub fn pid(&mut self) -> Result<i32> {
        Ok(self.connection()?.process.id() as i32)
    }

    /// For another thread than the one that waits in `run`. Shutting it for writing ends the job and the launcher.
    pub fn socket(&mut self) -> Result<UnixStream> {
        Ok(self.connection()?.socket.get_ref().try_clone()?)
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        let connection = self.0.take().map_or_else(Connection::open, Ok).context("cannot start the launcher")?;
        Ok(self.0.insert(connection))
    }
}

impl Connection {
    fn open() -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(own_program()?);
        // In a group of its own, it survives a SIGKILL of ours for long enough to clean up.
        command.arg0("bench-gate").arg("launcher").process_group(0);
        withhold_secrets(command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()));
        let socket = ours.try_clone()?;
        let on_signal = interrupt::on_signal(move || stop(&socket))?;
        Ok(Self { process: command.spawn()?, socket: BufReader::new(ours), _on_signal: on_signal })
    }

    fn ask(&mut self, plan: &Launch) -> Result<Reply> {
        let mut reply = String::new();
        let sent = self.socket.get_mut().write_all((serde_json::to_string(plan)? + "\n").as_bytes());
        let answered = sent.and_then(|()| self.socket.read_line(&mut reply)).is_ok_and(|length| length > 0);
        ensure!(answered, "lost the launcher, bench-gate's process that started it");
        Ok(serde_json::from_str(&reply)?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        stop(self.socket.get_ref());
        let _ = self.process.wait();
    }
}

/// Returns once the launcher has ended its children and itself.
fn stop(mut socket: &UnixStream) {
    let _ = socket.set_read_timeout(Some(LONGEST_STOP));
    let _ = socket.shutdown(Shutdown::Write);
    let _ = io::copy(&mut socket, &mut io::sink());
}
