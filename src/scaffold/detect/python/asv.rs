//! airspeed velocity's suites, one case for each `asv.conf.json`.

use std::collections::BTreeSet;

use super::{Setup, Suite, environment, missing_modules};
use crate::manifest::asv::{CONFIG_NAMES, Config};
use crate::run::Trial;
use crate::scaffold::detect::tree::{Tree, inside, join, split};
use crate::scaffold::detect::{Candidate, Candidates, Finding, pattern};
use crate::scaffold::shell_word;

const MOST_LEFT_OUT: usize = 20;

struct Asv<'a> {
    setup: Setup<'a>,
    file: &'a str,
    config: Config,
    /// Whether the matrix's versions are asked for. They are often years old.
    pins: bool,
    /// The benchmarks that fail, without their parameters.
    failing: BTreeSet<String>,
}

pub fn detect(tree: &Tree) -> Candidates<'_> {
    let candidate = |file| {
        // The trial says what is wrong with a file that cannot be read.
        let config = Config::parse(&tree.read(file)).unwrap_or_default();
        let setup = Setup::new(tree, environment::managed_folder(tree, file), &[file]);
        Box::new(Asv { setup, file, config, pins: true, failing: BTreeSet::new() }) as _
    };
    CONFIG_NAMES.into_iter().flat_map(|name| tree.named(name)).map(candidate).collect()
}

impl Asv<'_> {
    /// A name of conda's may be a stranger's on PyPI, unless the project asks pip for it too.
    fn packages(&self) -> Vec<String> {
        let is_known = |name: &str| {
            let mention = pattern(&format!(r#"(?i)["']{}\s*[\[<>=~!;"']"#, regex::escape(name)));
            self.setup.available.iter().any(|list| list.has(&name.to_lowercase().replace(['_', '.'], "-")))
                || self.setup.projects.iter().any(|project| mention.is_match(&project.settings))
        };
        let wanted = self.config.packages().into_iter().filter(|(name, _, is_pypi)| *is_pypi || is_known(name));
        let requirement = |(name, version, is_pypi): (&str, &str, bool)| match version {
            _ if version.is_empty() || !self.pins => shell_word(name),
            // To conda, 2.2 is any 2.2.
            _ => shell_word(&format!("{name}=={version}{}", if is_pypi { "" } else { ".*" })),
        };
        ["asv".into()].into_iter().chain(wanted.filter(|(name, ..)| !name.starts_with('-')).map(requirement)).collect()
    }
}

impl<'a> Candidate<'a> for Asv<'a> {
    fn finding(&self) -> Finding {
        let Setup { tree, folder, .. } = self.setup;
        let mut arguments = vec!["-m asv run".to_owned()];
        if split(self.file).0 != folder {
            arguments.push(format!("--config {}", shell_word(inside(folder, self.file).unwrap_or(self.file))));
        }
        if !self.failing.is_empty() {
            let names = Vec::from_iter(self.failing.iter().map(|name| regex::escape(name))).join("|");
            arguments.push(format!("--bench {}", shell_word(&format!(r"^(?!({names})\b)"))));
        }
        let variables = self.config.variables().map(|(name, value)| (name, value.to_owned())).collect();
        let benchmarks = join(split(self.file).0, &self.config.benchmark_dir);
        let code = tree.paths().filter(|it| it.ends_with(".py") && inside(&benchmarks, it).is_some());
        self.setup.finding(
            Finding::new("asv", format!("The asv suite of {}", self.file)).within(folder),
            Suite { harness: "asv", arguments, packages: self.packages(), variables },
            &code.map(|file| tree.read(file)).collect::<String>(),
        )
    }

    fn mend_cheaply(&mut self) -> Option<String> {
        self.setup.mend_cheaply(self.finding(), "import asv_runner, pympler", "asv")
    }

    fn mend(&mut self, trial: &Trial) -> Option<String> {
        let has_pins = self.packages().iter().any(|package| package.contains("=="));
        if has_pins && trial.failure.as_ref().is_some_and(|failure| failure.reason.starts_with("the build")) {
            self.pins = false;
            return Some("taking the newest packages, since the matrix's versions cannot be installed".into());
        }
        let modules = missing_modules(&trial.said());
        if let Some(mended) = (!modules.is_empty()).then(|| self.setup.add_lists_for(&modules)).flatten() {
            return Some(mended);
        }
        let failing = trial.failures().filter_map(|(name, _)| name.split('(').next()).filter(|name| !name.is_empty());
        let failing: BTreeSet<String> = failing.map(String::from).filter(|it| !self.failing.contains(it)).collect();
        let is_few = (1..=MOST_LEFT_OUT.min(trial.benchmarks.len())).contains(&failing.len());
        let (name, failure) = trial.failures().next().filter(|_| is_few && trial.was_executed)?;
        let more = if failing.len() > 1 { format!(" and {} more", failing.len() - 1) } else { String::new() };
        self.failing.extend(failing);
        Some(format!("leaving out {name}{more}: it {}", failure.reason))
    }

    fn advice(&self, said: &str) -> Option<String> {
        self.setup.advice(said)
    }
}
