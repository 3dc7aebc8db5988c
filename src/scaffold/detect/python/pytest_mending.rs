//! What a trial of pytest's benchmarks can show to be lacking: packages, or options.

use std::collections::BTreeSet;

use super::environment::Source;
use super::missing_modules;
use super::pytest::Tests;
use crate::run::Trial;
use crate::scaffold::detect::pattern;
use crate::scaffold::detect::tree::stem;
use crate::scaffold::shell_word;

impl Tests<'_> {
    fn add_option(&mut self, option: String, reason: &str) -> Option<String> {
        let said = format!("adding {option}, {reason}");
        (!self.options.contains(&option)).then(|| self.options.push(option)).map(|()| said)
    }

    pub(super) fn mend_environment(&mut self, trial: &Trial) -> Option<String> {
        let said = trial.said();
        let needs_plugin = pattern(
            "unrecognized arguments|Unknown config option|Missing required plugins|fixture '.*' not found|\
             not found in `markers`|nor pytest-codspeed|async def",
        );
        let modules = missing_modules(&said);
        if trial.left_out.iter().any(|part| part.reason().ends_with("need pytest-codspeed")) && self.uses_codspeed() {
            let mended = self.setup.leave_shared().or_else(|| self.setup.add_list(|list| list.has("pytest-codspeed")));
            if mended.is_some() {
                return mended;
            }
        }
        if modules.is_empty() && !needs_plugin.is_match(&said) {
            // A project need not be one that pip can install.
            let is_refused =
                trial.failure.as_ref()?.reason.starts_with("the build") && self.setup.source == Source::Pip;
            let has_only_sources = !self.setup.projects.is_empty()
                && !self.setup.projects.iter().any(|it| it.is_compiled(self.setup.tree));
            return (is_refused && has_only_sources && said.contains("ditable")).then(|| {
                self.setup.projects.clear();
                "importing the project without installing it".into()
            });
        }
        self.setup.add_lists_for(&modules)
    }

    pub(super) fn mend_selection(&mut self, trial: &Trial) -> Option<String> {
        let passed_over = |text| trial.left_out.iter().filter(move |part| part.reason().contains(text));
        if passed_over("deselect").next().is_some() && !self.options.iter().any(|it| it.starts_with("--deselect")) {
            let said = self.add_option("-m '' -k ''".into(), "since the project's options deselect benchmarks");
            if said.is_some() {
                return said;
            }
        }
        if passed_over("`python_files`").next().is_some() {
            let patterns: BTreeSet<String> =
                self.files.iter().map(|file| pattern_for(stem(file))).chain(["test_*.py".into()]).collect();
            let option = format!("python_files={}", Vec::from_iter(patterns).join(" "));
            if let Some(said) = self.add_option(format!("-o {}", shell_word(&option)), "for files with other names") {
                return Some(said);
            }
        }
        if trial.benchmarks.is_empty() {
            let settings: String =
                self.setup.tree.named("conftest.py").map(|file| self.setup.tree.read(file)).collect();
            let asked = pattern(r#"getoption\(\s*["'](?:--)?([\w-]*(?:bench|codspeed|perf|slow)[\w-]*)["']"#);
            let options = asked.captures_iter(&settings).map(|found| format!("--{}", found[1].replace('_', "-")));
            let mut options = options.filter(|it| !pattern("skip|disable|no-").is_match(it));
            return options.find_map(|option| self.add_option(option, "without which they skip themselves"));
        }
        // pytest deselects by the start of an id.
        let takes_others = |name: &str| trial.benchmarks.iter().any(|other| other.starts_with(name));
        // They stay named in every report.
        let exclusion = |(name, _): (&str, _)| match name.contains("::") {
            true => format!("--deselect {}", shell_word(name)),
            false => format!("--ignore {}", shell_word(name)),
        };
        let exclusions: Vec<String> = trial
            .failures()
            .filter(|(name, _)| !takes_others(name))
            .map(exclusion)
            .filter(|it| !self.options.contains(it))
            .collect();
        let (name, failure) =
            trial.failures().next().filter(|_| (1..=trial.benchmarks.len().min(20)).contains(&exclusions.len()))?;
        let more = if exclusions.len() > 1 { format!(" and {} more", exclusions.len() - 1) } else { String::new() };
        self.options.extend(exclusions);
        Some(format!("leaving out {name}{more}: it {}", failure.reason))
    }
}

/// For files that are named as this one is.
fn pattern_for(stem: &str) -> String {
    let is_telling = |word: &str| ["test", "bench", "perf"].iter().any(|start| word.starts_with(start));
    match (stem.split_once('_'), stem.rsplit_once('_')) {
        (Some((first, _)), _) if is_telling(first) => format!("{first}_*.py"),
        (_, Some((_, last))) if is_telling(last) => format!("*_{last}.py"),
        _ => format!("{stem}.py"),
    }
}
