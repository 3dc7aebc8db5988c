//! A command timed from outside on both sides: by duets where they are valid, and always by solo
//! pairs too.

use std::time::Duration;

use super::duet;
use super::inspection::Sightings;
use super::order::{Both, Order, Side};
use super::series::{Rule, Series, attach};
use super::sides::Sides;
use super::terms::{Compared, Terms, Unpaired};
use crate::manifest::{Case, CommandCase};
use crate::process::{CAN_SHARE_A_CORE, Job, Launch, Usage};
use crate::results::{Measured, Paired, PairedMethod, PairedVerdict};
use crate::workload::command::{Runner, timed};

/// Solo pairs that come before any duet, to show what kind of program it is.
const OPENING_SOLOS: usize = 3;
const DUETS_TO_A_SOLO: usize = 6;
/// Duets by which a distortion is told from a disturbance.
const OPENING_DUETS: usize = 3;
/// Shares of the case's risk. Memory is hardly noisy, and needs little.
const WALL_SHARE: f64 = 0.9;
const OTHER_SHARE: f64 = 0.05;

struct Trial<'a> {
    runner: &'a mut Runner,
    jobs: Both<Job>,
    /// Why there will be no more duets.
    barred: Option<String>,
    solo: Pairs,
    duet: Pairs,
    cpu_time: Series,
    peak_rss: Series,
}

struct Pairs {
    order: Order,
    runs: Vec<Both<Usage>>,
    wall_time: Series,
}

pub fn compare(
    runner: &mut Runner,
    case: &Case,
    command: &CommandCase,
    sides: &Sides,
    terms: &Terms,
) -> Result<Compared, Unpaired> {
    sides.set_up(runner, case)?;
    let mut clock = terms.start_clock();
    let jobs = sides.measured(case).map(|tree| runner.job(case, &command.command, tree));
    let barred = warm_up(runner, case, command, &jobs)?;
    let [wall_time, cpu_time, peak_rss] =
        timed::metrics(&[Usage { peak_rss_bytes: Some(0.0), ..Usage::default() }]).expect("one run has metrics");
    let wall_share = if barred.is_some() { WALL_SHARE } else { WALL_SHARE / 2.0 };
    let [solo, duet] = [terms.rule(&case.name, &wall_time, wall_share); 2].map(Pairs::new);
    let [cpu_time, peak_rss] = [cpu_time, peak_rss].map(|it| Series::new(terms.rule(&case.name, &it, OTHER_SHARE)));
    let mut trial = Trial { runner, jobs, barred: barred.map(Into::into), solo, duet, cpu_time, peak_rss };
    while trial.wants_more() && (clock.grants_a_pair() || (clock.grants_overtime() && trial.claims_overtime())) {
        if !trial.is_duet_due() {
            trial.run_solo()?;
        } else if let Err(collision) = trial.run_duet() {
            trial.barred = Some(collision);
            sides.set_up(trial.runner, case)?;
        }
    }
    Ok(Compared { measured: trial.conclude(), missing: Vec::new() })
}

/// Returns what rules a duet out from the start.
fn warm_up(
    runner: &mut Runner,
    case: &Case,
    command: &CommandCase,
    jobs: &Both<Job>,
) -> Result<Option<&'static str>, Unpaired> {
    let launcher = runner.launcher.pid().map_err(|error| Unpaired::Head(error.into()))?;
    let times = case.warmup.unwrap_or(timed::DEFAULT_WARMUP) as usize;
    let mut run = |times| Both::in_turn(Side::Base, |side| timed::repeat(&mut runner.launcher, &jobs[side], times));
    if !command.duet || !CAN_SHARE_A_CORE {
        run(times)?;
        return Ok(Some(if command.duet { "it needs Linux" } else { "the case opts out" }));
    }
    let (seen, outcome) = Sightings::during(launcher, || run(times.max(1)));
    outcome.map(|_| duet::objection_on_sight(seen))
}

impl Pairs {
    fn new(rule: Rule) -> Self {
        Self { order: Order::default(), runs: Vec::new(), wall_time: Series::new(rule) }
    }
}

impl Trial<'_> {
    fn objection(&self) -> Option<&str> {
        self.barred.as_deref().or_else(|| duet::objection(&self.solo.runs, self.solo.wall_time.rule.floor_pct))
    }

    /// Whether solo pairs hint at a slowdown that the duets do not show.
    fn is_contested(&self, duet: PairedVerdict) -> bool {
        matches!(duet, PairedVerdict::Unchanged | PairedVerdict::Improved) && self.solo.wall_time.is_suspect()
    }

    fn wants_more(&self) -> bool {
        let duets_suffice = || {
            let duets = &self.duet.wall_time;
            !duets.wants_more()
                && self.objection().is_none()
                && !duets.settled().is_some_and(|it| self.is_contested(it))
        };
        let undecided = |series: &Series| series.rule.gated && series.wants_more();
        undecided(&self.cpu_time) || undecided(&self.peak_rss) || (self.solo.wall_time.wants_more() && !duets_suffice())
    }

    /// Only where no duet helps: a neighbour's bursts blur solo pairs, above all those of a command with
    /// children, whose waits for a core cannot be read.
    fn claims_overtime(&mut self) -> bool {
        self.objection().is_some() && self.solo.wall_time.claims_overtime()
    }

    fn is_duet_due(&self) -> bool {
        let earned = (self.solo.runs.len() + 1).saturating_sub(OPENING_SOLOS) * DUETS_TO_A_SOLO;
        self.duet.runs.len() < earned && self.duet.wall_time.wants_more() && self.objection().is_none()
    }

    fn run_solo(&mut self) -> Result<(), Unpaired> {
        let once = |side| Ok(self.runner.launcher.run(&Launch::once(self.jobs[side].clone()))?.runs[0]);
        let pair = Both::in_turn(self.solo.order.leader(), once)?;
        self.solo.wall_time.push(duet::undisturbed_wall(&pair.base), duet::undisturbed_wall(&pair.head));
        self.solo.runs.push(pair);
        self.track(pair);
        Ok(())
    }

    /// Fails with the way in which the two copies collided.
    fn run_duet(&mut self) -> Result<(), String> {
        // One copy may wait for ever for what the other holds.
        let alone = self.solo.runs.iter().map(|pair| pair.base.wall + pair.head.wall).fold(0.0, f64::max);
        let timeout = Duration::from_secs((5.0 * alone) as u64 + 2);
        let Both { base, head } = self.jobs.map(|job| Job { timeout, ..job.clone() });
        let head_leads = self.duet.order.leader() == Side::Head;
        let reply = self.runner.launcher.run(&Launch::Duet(if head_leads { [head, base] } else { [base, head] }));
        let runs = reply.map_err(|failure| format!("run beside the other, one copy {}", failure.reason))?.runs;
        let pair = Both { base: runs[usize::from(head_leads)], head: runs[usize::from(!head_leads)] };
        self.duet.wall_time.push(pair.base.cpu, pair.head.cpu);
        self.duet.runs.push(pair);
        if self.duet.runs.len() == OPENING_DUETS && duet::is_distorted(&self.solo.runs, &self.duet.runs) {
            return Err("two copies at once disturb each other".into());
        }
        self.track(pair);
        Ok(())
    }

    fn track(&mut self, Both { base, head }: Both<Usage>) {
        self.cpu_time.push(base.cpu, head.cpu);
        if let Some((base, head)) = base.peak_rss_bytes.zip(head.peak_rss_bytes) {
            self.peak_rss.push(base, head);
        }
    }

    /// Solo pairs measure wall time itself, so they prevail wherever they are sure.
    fn wall_finding(&self) -> Option<Paired> {
        let mut solo = self.solo.wall_time.conclude(PairedMethod::Solo)?;
        if let Some(objection) = self.objection() {
            let advice = solo.note.map(|note| format!("{note}; ")).unwrap_or_default();
            solo.note = Some(format!("{advice}no duet: {objection}"));
            return Some(solo);
        }
        let is_sure = solo.verdict == PairedVerdict::Regressed || self.solo.wall_time.settled().is_some();
        let duet = self.duet.wall_time.conclude(PairedMethod::Duet).filter(|duet| {
            let says_less = duet.verdict == PairedVerdict::Inconclusive && solo.verdict != duet.verdict;
            let has_too_few = duet.interval_pct.is_none() && solo.interval_pct.is_some();
            !is_sure && !says_less && !has_too_few && !self.is_contested(duet.verdict)
        });
        Some(duet.unwrap_or(solo))
    }

    fn conclude(&self) -> Measured {
        let wall = self.wall_finding();
        let method = wall.as_ref().map_or(PairedMethod::Solo, |wall| wall.method);
        let findings = [
            (&self.solo.wall_time, wall),
            (&self.cpu_time, self.cpu_time.conclude(method)),
            (&self.peak_rss, self.peak_rss.conclude(method)),
        ];
        let alone: Vec<Usage> = self.solo.runs.iter().map(|pair| pair.head).collect();
        let mut metrics = timed::metrics(&alone).map(Vec::from).unwrap_or_default();
        for (metric, (series, finding)) in metrics.iter_mut().zip(findings) {
            finding.into_iter().for_each(|finding| attach(metric, &series.rule, finding));
        }
        Measured { metrics, ..Measured::default() }
    }
}
