//! Other people's crates are compiled once for both sides, and nothing else is.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::native::with_tools;
use crate::support::{Project, finish};

/// A crate whose build script says in the home folder that it ran.
fn add_crate(project: &Project, folder: &str, name: &str, dependencies: &str, value: &str) {
    let package = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\n");
    project.write(&format!("{folder}/Cargo.toml"), package + dependencies);
    project.write(&format!("{folder}/src/lib.rs"), format!("pub const VALUE: u32 = {value};"));
    let script = format!("echo {name} >> ~/built; echo cargo:rerun-if-changed=build.rs");
    let main =
        format!("fn main() {{ std::process::Command::new(\"sh\").args([\"-c\", {script:?}]).status().unwrap(); }}");
    project.write(&format!("{folder}/build.rs"), main);
}

fn published(name: &str, dependencies: &str, value: &str) -> (Project, String) {
    let project = Project::new();
    add_crate(&project, ".", name, dependencies, value);
    project.commit("Publish");
    let url = project.publish();
    (project, url)
}

#[test]
fn the_base_gets_copies_of_the_crates_that_owe_nothing_to_the_repository() {
    let (_plain, plain) = published("plain", "", "10");
    let (_patched, patched) = published("patched", "", "0");
    let (_above, above) = published("above", &format!("patched.git = '{patched}'"), "patched::VALUE");
    for folder in [None, Some("elsewhere")] {
        let project = Project::new();
        let patch = format!("[patch.'{patched}']\npatched.path = 'patched'");
        let dependencies = format!("plain.git = '{plain}'\nabove.git = '{above}'\n{patch}");
        add_crate(&project, ".", "own", &dependencies, "plain::VALUE * above::VALUE");
        add_crate(&project, "patched", "patched", "", "1");
        project.write("src/main.rs", "fn main() { println!(\"x {}\", own::VALUE) }");
        project.write(".gitignore", "target\nCargo.lock\n");
        let commands = "build = 'cargo build'\ncommand = '${CARGO_TARGET_DIR:-target}/debug/own'";
        project.write("bench-gate.toml", format!("[[case]]\nname = 'c'\nformat = 'lines'\n{commands}"));
        project.commit("Depend on others");
        project.write("patched/src/lib.rs", "pub const VALUE: u32 = 3;");

        let mut command = with_tools(project.command("run --against HEAD --json"));
        command.env("CARGO_HOME", project.outside("cargo home"));
        command.envs(folder.map(|name| ("CARGO_TARGET_DIR", project.outside(name))));
        let metric = finish(&mut command).exits(1).metric("c/x");
        assert_eq!([&metric["baseline"], &metric["value"]], [10.0, 30.0]);
        let log = fs::read_to_string(project.outside("built")).unwrap();
        assert_eq!(["plain", "patched", "own"].map(|name| log.matches(name).count()), [1, 2, 2]);

        let heads = folder.map_or(project.path("target"), |name| project.outside(name)).join("debug/deps");
        let caches = fs::read_dir(project.outside(".cache/bench-gate/checkouts")).unwrap();
        let bases = caches.map(|cache| cache.unwrap().path().join("base/target/debug/deps")).next().unwrap();
        let mut names = fs::read_dir(&heads).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let name = names.find(|name| name.starts_with("plain-") && name.ends_with(".d")).unwrap();
        // Compiled again, it would name the base's folder.
        assert_eq!(fs::read(heads.join(&name)).unwrap(), fs::read(bases.join(&name)).unwrap());
        assert_ne!(heads.join(&name).metadata().unwrap().ino(), bases.join(&name).symlink_metadata().unwrap().ino());
    }
}
