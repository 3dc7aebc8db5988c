//! Cargo's bench targets: criterion, divan, libtest or another harness.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Finding;
use super::tree::{Tree, join, split};
use crate::scaffold::shell_word;
use crate::system::console;

#[derive(Deserialize)]
struct CargoToml {
    /// A workspace's root may have none. Its members are found by themselves.
    package: Option<Package>,
    #[serde(default)]
    bench: Vec<Target>,
}

#[derive(Deserialize)]
struct Package {
    autobenches: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Target {
    name: String,
    path: Option<String>,
    harness: Option<bool>,
    required_features: Vec<String>,
}

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let mut findings = Vec::new();
    for path in tree.named("Cargo.toml") {
        let unreadable = |error: &toml::de::Error| console::warn(format_args!("skipped {path}: {}", error.message()));
        let Ok(manifest) = toml::from_str::<CargoToml>(&tree.read(path)).inspect_err(unreadable) else { continue };
        let folder = split(path).0;
        let targets = targets(tree, folder, manifest);
        findings.extend(targets.iter().filter_map(|(file, target)| finding(target, folder, file, &tree.read(file))));
    }
    findings
}

/// By their source files, following Cargo's own discovery.
fn targets(tree: &Tree, folder: &str, manifest: CargoToml) -> BTreeMap<String, Target> {
    let benches = join(folder, "benches/");
    let in_benches = |path: &str| {
        let name = path.strip_prefix(&benches)?;
        let name = name.strip_suffix("/main.rs").or(name.strip_suffix(".rs")).filter(|name| !name.contains('/'))?;
        Some((name.to_owned(), path.to_owned()))
    };
    let mut discovered: BTreeMap<String, String> = tree.paths().filter_map(in_benches).collect();
    let mut targets = BTreeMap::new();
    for target in manifest.bench {
        let usual = discovered.remove(&target.name);
        let file = target.path.as_ref().map(|path| join(folder, path.trim_start_matches("./"))).or(usual);
        targets.extend(file.map(|file| (file, target)));
    }
    let discovers = manifest.package.is_some_and(|package| package.autobenches != Some(false));
    for (name, file) in discovered.into_iter().filter(|_| discovers) {
        targets.entry(file).or_insert(Target { name, ..Target::default() });
    }
    targets
}

fn finding(target: &Target, folder: &str, file: &str, source: &str) -> Option<Finding> {
    let (format, options) = match target.harness {
        Some(false) if source.contains("criterion") => ("criterion", " -- --noplot"),
        Some(false) if source.contains("divan") => ("divan", ""),
        Some(false) => ("auto", ""),
        _ if source.contains("#[bench]") || source.contains("feature(test)") => ("libtest", ""),
        _ => return None,
    };
    let mut command = format!("cargo bench --bench {}", shell_word(&target.name));
    if !target.required_features.is_empty() {
        command += &format!(" --features {}", shell_word(&target.required_features.join(",")));
    }
    let finding = Finding::new(&target.name, format!("A Cargo bench, {file}"))
        .within(folder)
        .text("build", &format!("{command} --no-run"))
        .text("command", &format!("{command}{options}"))
        .text("format", format);
    let unstable = "env = { RUSTC_BOOTSTRAP = \"1\" } # #[bench] needs this, or a nightly toolchain";
    Some(if format == "libtest" { finding.line(unstable) } else { finding })
}
