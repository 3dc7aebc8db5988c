//! The largest step since the night before, bisected and explained.

use anyhow::{Result, bail};

use super::Anchoring;
use crate::checkout::{Cache, revision};
use crate::history::Timeline;
use crate::results::{Anchored, Better, Bisected, Finding, Metric, Results};
use crate::run::bisect::{self, Commits, Conclusion};
use crate::run::{PairingConfig, Run, Task};
use crate::sample::Both;
use crate::system::console;
use crate::system::git::{Git, is_hash};
use crate::verdict::judge::Judged;
use crate::verdict::limit::Policy;
use crate::workload::Runner;

struct Step {
    case: usize,
    metric: Metric,
    /// The commit of the night before.
    since: String,
    change_pct: f64,
}

impl Anchoring<'_> {
    pub fn find_culprit(&self, results: &mut Results) {
        let Some(head) = results.commit.clone().filter(|_| !results.provenance.dirty) else { return };
        let owned = self.owned(results);
        let steps = owned.iter().flat_map(|(&case, metrics)| metrics.iter().filter_map(move |it| self.step(case, it)));
        let largest = steps.filter(|step| step.since != head).max_by(|a, b| a.change_pct.total_cmp(&b.change_pct));
        let Some(step) = largest else { return };
        let found = format!("{} is {:.1}% worse than at {:.9}", step.metric.name, step.change_pct, step.since);
        console::note(format_args!("{found}; bisecting"));
        match self.bisect(&step, &head, results) {
            Ok(Some(bisected)) => {
                results.notes.push(format!("Commit {}.", bisected.sentence()));
                results.bisected.push(bisected);
            }
            Ok(None) => console::note("paired directly, the two commits do not differ"),
            Err(error) => results.notes.push(format!("{found}, but {error:#}.")),
        }
    }

    fn step(&self, case: usize, metric: &Metric) -> Option<Step> {
        let policy = Some(Policy::of_metric(metric, &self.config.rule(&metric.name))).filter(|policy| policy.gated)?;
        let (now, series) = (metric.anchors.first()?, self.timeline.find(&metric.name)?);
        let (since, then) = series.points.iter().rev().find_map(|point| {
            let run = self.timeline.run(point);
            let commit = run.commit.as_ref().filter(|commit| run.excluded.is_none() && is_hash(commit))?;
            let measured = series.anchors_at(point).iter().find(|then| then.commit == now.commit).cloned();
            Some((commit, measured.or((*commit == now.commit).then(|| Anchored::itself(commit)))?))
        })?;
        let is_clear = match policy.better {
            Better::Lower => now.interval.0 > then.interval.1,
            Better::Higher => now.interval.1 < then.interval.0,
        };
        let change_pct = policy.better.change_pct(then.ratio, now.ratio)?;
        (is_clear && change_pct >= policy.paired_floor_at(metric.value)).then(|| Step {
            case,
            metric: metric.clone(),
            since: since.clone(),
            change_pct,
        })
    }

    /// `None` if the step does not hold.
    fn bisect(&self, step: &Step, head: &str, nightly: &Results) -> Result<Option<Bisected>> {
        let git = revision::repository(&self.manifest.root)?;
        let ends = Both { base: &*revision::resolve(&git, &step.since)?, head };
        let config = PairingConfig { only_gated: Some(&step.metric), ..self.config };
        let mut commits = Commits::new(self.manifest, Runner::new()?, Cache::open(self.manifest)?, self.guard);
        let found = bisect::bisect(&mut commits, &git, ends, &[&self.manifest.cases[step.case]], &config, &|_, _| {})?;
        // It holds the checkouts, which the profile needs.
        drop(commits);
        let change_pct = found.confirmation.and_then(|paired| paired.change_pct).unwrap_or(step.change_pct);
        let Some(commit) = found.culprit else {
            match found.conclusion {
                Conclusion::NoDifference => return Ok(None),
                Conclusion::SpreadOut => bail!("no single commit holds most of that"),
                _ => bail!("bisecting did not settle on a commit; try `bench-gate bisect {:.9} {head:.9}`", step.since),
            }
        };
        let subject = git.ask(["log", "-1", "--format=%s", &commit, "--"]).unwrap_or_default();
        let explanation = self.explain(&git, &commit, step, config, nightly);
        Ok(Some(Bisected { metric: step.metric.name.clone(), commit, subject, change_pct, explanation }))
    }

    /// Profiles the working tree against the culprit's parent, since the culprit holds most of what is between them.
    fn explain(
        &self,
        git: &Git,
        culprit: &str,
        step: &Step,
        config: PairingConfig,
        nightly: &Results,
    ) -> Option<String> {
        let parent = git.parents(culprit).into_iter().next().filter(|_| self.profiles)?;
        let task = Task { case: step.case, only: vec![step.metric.owner.benchmark.clone()] };
        let (mut run, base) = self.pair(&parent, &[task], config, nightly).ok()?;
        let no_history = Timeline::empty(&nightly.device);
        let red = |run: &mut Run| {
            let rows = Judged::new(run.results(), &no_history, config.thresholds).rows();
            rows.into_iter().find(|row| row.name == step.metric.name && row.is_red())
        };
        let row = red(&mut run)?;
        run.explain(vec![row], &base);
        let edited = git.ask(["diff", "--name-only", "-z", &parent, culprit, "--"]).unwrap_or_default();
        for cause in &mut run.results().causes {
            // A later commit may be the one that edits the function.
            if let Finding::Function(found) = &mut cause.finding {
                let file = found.place.as_ref().and_then(|place| Some(place.rsplit_once(':')?.0));
                found.is_edited &= edited.split('\0').any(|name| Some(name) == file);
            }
        }
        red(&mut run)?.explanation
    }
}
