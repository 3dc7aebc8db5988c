//! The stage after the verdict: hardware counters of kernels, for each side that there is.

use super::progress::Progress;
use super::{Base, Run, Task, retry};
use crate::manifest::Case;
use crate::results::{Failure, Metric, Pairs};
use crate::verdict::Row;
use crate::workload::Tree;
use crate::workload::kernel::Profiler;

impl Run<'_> {
    /// A profiler that fails leaves a note, and the verdict as it is.
    pub fn add_counters(&mut self, profiler: &Profiler, tasks: &[Task], base: Option<&Base>) {
        let mut progress = Progress::new("profiling", tasks.len());
        for task in tasks {
            let case = &self.manifest.cases[task.case];
            progress.start(&case.name, 1);
            let is_paired = self.record.slots[task.case].paired.is_some();
            match self.count(profiler, case, base.filter(|_| is_paired).and_then(|base| base.side_of(case))) {
                Ok(metrics) => self.record.slots[task.case].counters = metrics,
                // Mostly for want of permission, which the next would lack too.
                Err(Failure { reason, .. }) => {
                    return self
                        .record
                        .results
                        .notes
                        .push(format!("Nsight Compute could not profile {}: {reason}", case.name));
                }
            }
        }
    }

    /// The kernel cases that have been measured; with `behind`, only those that these metrics come from.
    pub fn kernel_cases(&self, behind: Option<Vec<Row>>) -> Vec<Task> {
        let mut tasks = behind.map_or_else(|| self.all_cases(), |rows| retry::by_case(self.record.sources(&rows)));
        tasks.retain(|task| self.manifest.cases[task.case].kernel().is_some());
        tasks
    }

    fn count(&mut self, profiler: &Profiler, case: &Case, base: Option<(Case, Tree)>) -> Result<Vec<Metric>, Failure> {
        self.runner.build(case, &self.tree)?;
        let mut metrics = profiler.count(case, &self.tree)?;
        let Some((case, tree)) = base else { return Ok(metrics) };
        self.runner.build(&case, &tree)?;
        for base in profiler.count(&case, &tree)? {
            let own = metrics.iter_mut().filter(|metric| metric.name == base.name);
            own.for_each(|metric| metric.pairs = Some(Pairs::once(base.value, metric.value)));
        }
        Ok(metrics)
    }
}
