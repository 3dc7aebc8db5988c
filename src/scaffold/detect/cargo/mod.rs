//! Cargo's bench targets: criterion, divan, libtest or another harness.

mod package;
mod source;

use std::collections::BTreeSet;

use super::Finding;
use super::tree::{Tree, join};
use crate::scaffold::shell_word;
use package::{CargoToml, Dependency, Packages, Target, dependencies};

/// Outside CodSpeed's own runner, its crates are the harnesses that they stand in for.
const HARNESSES: [(&str, &str); 5] = [
    ("criterion", "criterion"),
    ("codspeed-criterion-compat", "criterion"),
    ("codspeed-criterion-compat-walltime", "criterion"),
    ("divan", "divan"),
    ("codspeed-divan-compat", "divan"),
];

struct Crate<'a> {
    packages: &'a Packages<'a>,
    folder: &'a str,
    manifest: &'a CargoToml,
    dependencies: Vec<Dependency<'a>>,
}

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let packages = &package::read(tree);
    let mut findings = Vec::new();
    for (folder, manifest) in packages {
        let own = Crate { packages, folder, manifest, dependencies: dependencies(packages, folder) };
        for (file, target) in manifest.benches(tree, folder) {
            findings.extend(own.bench(&target, &file, &source::with_modules(tree, &file)));
        }
        findings.extend(own.library_benches(tree));
    }
    findings
}

impl Crate<'_> {
    fn bench(&self, target: &Target, file: &str, source: &str) -> Option<Finding> {
        let suite = match target.harness {
            Some(false) => self.harness(source),
            _ if source.contains("#[bench]") || source.contains("feature(test)") => Some("libtest"),
            _ => return None,
        };
        let mut features = self.switched_off(source::guarding_features(source), suite);
        features.extend(target.required_features.iter().map(String::as_str));
        let needs_feature = |found: &&Dependency| found.optional && suite.is_some() && suite_of(found.package) == suite;
        features.extend(self.dependencies.iter().find(needs_feature).map(|found| self.manifest.feature_for(found.key)));
        let finding = Finding::new(&target.name, format!("A Cargo bench, {file}"));
        Some(self.case(finding, &format!("--bench {}", shell_word(&target.name)), suite, features))
    }

    /// `#[bench]` functions among the library's own sources.
    fn library_benches(&self, tree: &Tree) -> Option<Finding> {
        let (name, sources) = (self.manifest.name()?, join(self.folder, "src"));
        let root = source::without_comments(&tree.read(&join(&sources, "lib.rs")));
        let switch = root.lines().find(|line| line.starts_with("#![") && line.contains("feature(test)"))?;
        let mut files = tree.paths().filter(|path| path.starts_with(&sources) && path.ends_with(".rs"));
        files.find(|file| source::without_comments(&tree.read(file)).contains("#[bench]"))?;
        let features = self.switched_off(source::guarding_features(switch), Some("libtest"));
        let finding = Finding::new(name, format!("#[bench] functions in {sources}"));
        Some(self.case(finding, "--lib", Some("libtest"), features))
    }

    fn case(&self, finding: Finding, target: &str, suite: Option<&str>, features: BTreeSet<&str>) -> Finding {
        let mut command = format!("cargo bench {target}");
        if !features.is_empty() {
            command += &format!(" --features {}", shell_word(&Vec::from_iter(features).join(",")));
        }
        let finding = finding.within(self.folder);
        match suite {
            Some("libtest") => finding
                .suite("libtest", &command)
                .line("env = { RUSTC_BOOTSTRAP = \"1\" } # #[bench] needs this, or a nightly toolchain"),
            Some(suite) => finding.suite(suite, &command),
            None => {
                finding.text("build", &format!("{command} --no-run")).text("command", &command).text("format", "auto")
            }
        }
    }

    /// The one that the source names, or else one that a library of this repository passes on to it.
    fn harness(&self, source: &str) -> Option<&'static str> {
        let used = || self.dependencies.iter().filter(|found| source::uses_crate(source, found.key));
        let passed_on = |library: &str| {
            let (folder, _) = self.packages.iter().find(|(_, manifest)| manifest.name() == Some(library))?;
            let theirs = dependencies(self.packages, folder);
            theirs.iter().filter(|found| found.for_library).find_map(|found| suite_of(found.package))
        };
        let marks = [("criterion::", "criterion"), ("criterion_main!", "criterion"), ("divan::", "divan")];
        let own_library = self.manifest.name().filter(|name| source::uses_crate(source, name));
        used()
            .find_map(|found| suite_of(found.package))
            .or_else(|| marks.into_iter().find(|(mark, _)| source.contains(mark)).map(|(_, suite)| suite))
            .or_else(|| used().map(|found| found.package).chain(own_library).find_map(passed_on))
    }

    /// Those of `features` that this package has, and that a plain build lacks but can have.
    fn switched_off<'a>(&self, mut features: BTreeSet<&'a str>, suite: Option<&str>) -> BTreeSet<&'a str> {
        features.retain(|&feature| {
            let exists = self.manifest.features.contains_key(feature)
                || self.dependencies.iter().any(|found| found.optional && found.key == feature);
            let is_default = self.manifest.features.get("default").is_some_and(|on| on.iter().any(|on| on == feature));
            let needs_nightly = suite != Some("libtest") && matches!(feature, "nightly" | "unstable");
            exists && !is_default && !needs_nightly && !feature.contains("codspeed")
        });
        features
    }
}

fn suite_of(package: &str) -> Option<&'static str> {
    HARNESSES.into_iter().find(|(name, _)| *name == package).map(|(_, suite)| suite)
}
