//! Cargo's bench targets, one case a package.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::tree::{Tree, split};
use super::{Candidate, Candidates, Finding, Tool, pattern};
use crate::run::Trial;
use crate::scaffold::shell_word;
use crate::system::console;
use crate::workload::suite::OTHER_HARNESS;

const CARGO: Tool = Tool { program: "cargo", install: "install Rust, with rustup" };
const NIGHTLY: &str = "env = { RUSTC_BOOTSTRAP = \"1\" } # #[bench] needs this, or a nightly toolchain";

/// As `cargo metadata` describes them.
#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Clone, Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
    features: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

#[derive(Clone)]
struct Benches<'a> {
    tree: &'a Tree,
    package: Package,
    folder: String,
    /// Its workspace's, from the root.
    target_folder: Option<String>,
    /// The options that choose the targets. With none, the library's own `#[bench]` functions run too.
    targets: Vec<String>,
    features: BTreeSet<String>,
    needs_nightly: bool,
    has_tried_features: bool,
    /// The one target of a case that bench-gate cannot drive, and whose output it reads.
    whole: Option<String>,
    /// Those for which the trial has made such cases.
    undriven: Vec<String>,
}

pub fn detect(tree: &Tree) -> Candidates<'_> {
    let mut manifests: Vec<&str> = tree.named("Cargo.toml").collect();
    manifests.sort_by_key(|path| path.len());
    let (mut known, mut found) = (BTreeSet::new(), Candidates::new());
    let root = tree.root().canonicalize().unwrap_or_default();
    for manifest in manifests {
        if known.contains(&root.join(manifest)) {
            continue;
        }
        let answer = tree.ask(split(manifest).0, &["cargo", "metadata", "--no-deps", "--format-version=1"]);
        let workspace = answer.and_then(|it| serde_json::from_str::<Workspace>(&it).map_err(|error| error.to_string()));
        let workspace = workspace.inspect_err(|why| console::warn(format_args!("skipped {manifest}: {why}")));
        let target_folder =
            workspace.as_ref().ok().and_then(|it| it.target_directory.strip_prefix(&root).ok()?.to_str());
        let target_folder = target_folder.map(String::from);
        for package in workspace.into_iter().flat_map(|workspace| workspace.packages) {
            let own = package.manifest_path.strip_prefix(&root).ok().and_then(Path::to_str).filter(|it| tree.has(it));
            if let Some(folder) =
                own.map(|it| split(it).0.to_owned()).filter(|_| known.insert(package.manifest_path.clone()))
            {
                found.extend(Benches::of(tree, package, folder, target_folder.clone()).map(|it| Box::new(it) as _));
            }
        }
    }
    found
}

fn option_for(target: &str) -> String {
    format!("--bench {}", shell_word(target))
}

impl<'a> Benches<'a> {
    fn of(tree: &'a Tree, package: Package, folder: String, target_folder: Option<String>) -> Option<Self> {
        let (targets, features, undriven) = Default::default();
        let mut own = Self {
            tree,
            package,
            folder,
            target_folder,
            targets,
            features,
            needs_nightly: false,
            has_tried_features: false,
            whole: None,
            undriven,
        };
        let has_inner = own.has_inner_benchmarks();
        if !has_inner {
            own.benches().next()?;
            own.targets.push(option_for("*"));
        }
        own.features = own.benches().flat_map(|target| target.required_features.clone()).collect();
        own.needs_nightly = has_inner || pattern(r"feature\([^)]*\btest\b").is_match(&own.sources(true));
        Some(own)
    }

    fn benches(&self) -> impl Iterator<Item = &Target> {
        self.package.targets.iter().filter(|target| target.kind == ["bench"])
    }

    /// The main files of its bench targets, or else of its library.
    fn sources(&self, of_benches: bool) -> String {
        let is_wanted = |it: &&Target| if of_benches { it.kind == ["bench"] } else { it.kind[0].ends_with("lib") };
        self.package.targets.iter().filter(is_wanted).map(|it| self.tree.read(&it.src_path.to_string_lossy())).collect()
    }

    fn is_dropped(&self, target: &Target) -> bool {
        !self.targets.is_empty()
            && !self.targets.iter().any(|it| *it == option_for("*") || *it == option_for(&target.name))
    }

    fn has_inner_benchmarks(&self) -> bool {
        let (sources, attribute) = (super::tree::join(&self.folder, "src") + "/", pattern(r"(?m)^\s*#\[bench\]"));
        self.tree.paths().any(|path| {
            path.starts_with(&sources) && path.ends_with(".rs") && attribute.is_match(&self.tree.read(path))
        })
    }

    /// Those that are off, and that its benchmarks' sources or their own names tie to benchmarks.
    fn likely_features(&self) -> BTreeSet<String> {
        let guards = pattern(r"(?m)^#!\[cfg.*|^#\[cfg.*\s+(?:pub )?(?:mod |fn main|criterion_)");
        let sources = self.sources(true) + &if self.targets.is_empty() { self.sources(false) } else { String::new() };
        let guards: String =
            guards.find_iter(&sources).map(|found| found.as_str()).filter(|it| !it.contains("not(")).collect();
        let is_likely = |name: &&String| {
            let is_named_so = ["bench", "criterion", "divan"].iter().any(|word| name.contains(word));
            (is_named_so || guards.contains(&format!("feature = \"{name}\""))) && !name.contains("codspeed")
        };
        self.package.features.keys().filter(is_likely).filter(|name| !self.features.contains(*name)).cloned().collect()
    }
}

impl<'a> Candidate<'a> for Benches<'a> {
    fn finding(&self) -> Finding {
        let features = Vec::from_iter(self.features.iter().cloned()).join(",");
        let features = (!features.is_empty()).then(|| format!("--features {}", shell_word(&features)));
        let words = ["cargo bench".to_owned()].into_iter().chain(self.targets.iter().cloned()).chain(features);
        let command = words.collect::<Vec<_>>().join(" ");
        let origin = format!("Cargo's benchmarks, {}", super::tree::join(&self.folder, "Cargo.toml"));
        let finding = match &self.whole {
            None => Finding::new(&self.package.name, origin).within(&self.folder).suite("cargo", &command),
            Some(target) => Finding::new(&format!("{}-{target}", self.package.name), origin)
                .within(&self.folder)
                .text("build", &format!("{command} --no-run"))
                .text("command", &command)
                .text("format", "auto"),
        };
        let finding = if self.needs_nightly { finding.line(NIGHTLY) } else { finding };
        Finding { needs: vec![CARGO], cached_folder: self.target_folder.clone(), cost: 3, ..finding }
    }

    fn mend(&mut self, trial: &Trial) -> Option<String> {
        if self.whole.is_some() {
            return None;
        }
        if !self.needs_nightly && trial.said().contains("E0554") {
            self.needs_nightly = true;
            return Some("allowing what only nightly Rust has".into());
        }
        let undriven = trial.left_out.iter().filter(|part| part.reason() == OTHER_HARNESS);
        self.undriven = undriven.map(|part| part.name.clone()).collect();
        let has_none = trial.benchmarks.is_empty() && self.undriven.is_empty();
        let features = if std::mem::replace(&mut self.has_tried_features, true) {
            BTreeSet::new()
        } else {
            self.likely_features()
        };
        let is_guarded = self.sources(true).lines().any(|line| line.starts_with("#![cfg(") && line.contains("feature"));
        if !features.is_empty() && (has_none || is_guarded || (!trial.works() && !trial.was_executed)) {
            let names = Vec::from_iter(features.iter().cloned()).join(", ");
            self.features.extend(features);
            return Some(format!("turning on {names}"));
        }
        let is_broken =
            |it: &&Target| trial.failures().any(|(name, _)| name.replace('-', "_") == it.name.replace('-', "_"));
        let needs_features = |target: &&Target| !target.required_features.is_empty();
        let (said, kept): (_, Vec<&Target>) = match trial.leaving_out() {
            Some(said) => (said, self.benches().filter(|it| !is_broken(it) && !self.is_dropped(it)).collect()),
            // Such a feature may need a GPU's toolkit, or a library that is not here.
            None if trial.benchmarks.is_empty() && !trial.works() && self.benches().any(|it| needs_features(&it)) => (
                "leaving out the targets that need features".into(),
                self.benches().filter(|it| !needs_features(it)).collect(),
            ),
            None => return None,
        };
        let has_library = self.targets.first().is_none_or(|it| it == "--lib") && self.has_inner_benchmarks();
        let library =
            (has_library && trial.programs.contains(&self.package.name.replace('-', "_"))).then(|| "--lib".into());
        let targets: Vec<String> = library.into_iter().chain(kept.iter().map(|it| option_for(&it.name))).collect();
        if targets.is_empty() || targets == self.targets {
            return None;
        }
        if trial.benchmarks.is_empty() {
            self.features.clear();
        }
        self.targets = targets;
        Some(said)
    }

    fn offshoots(&self) -> Candidates<'a> {
        let alone = |target: &String| {
            let targets = vec![option_for(target)];
            Box::new(Self { targets, whole: Some(target.clone()), undriven: Vec::new(), ..self.clone() }) as _
        };
        self.undriven.iter().map(alone).collect()
    }
}
