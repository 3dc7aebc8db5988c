//! What this machine is.

use std::fs;
use std::process::Command;

pub fn cpu_model() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name| field(&info, name, ':');
    // Arm kernels give the vendor's and the core's numbers instead of a name.
    let arm = || Some(format!("Arm {} {}", field("CPU implementer")?, field("CPU part")?));
    let apple = || output("sysctl", &["-n", "machdep.cpu.brand_string"]);
    field("model name").or_else(arm).or_else(apple).unwrap_or_else(|| std::env::consts::ARCH.into())
}

/// Those that we may use, which a container can limit.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn os() -> String {
    let distribution = field(&fs::read_to_string("/etc/os-release").unwrap_or_default(), "PRETTY_NAME", '=');
    let kernel = output("uname", &["-sr"]).unwrap_or_else(|| std::env::consts::OS.into());
    distribution.map_or(kernel.clone(), |name| format!("{name}, {kernel}"))
}

fn field(text: &str, name: &str, separator: char) -> Option<String> {
    let (_, value) = text.lines().filter_map(|line| line.split_once(separator)).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"').to_owned())
}

fn output(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
