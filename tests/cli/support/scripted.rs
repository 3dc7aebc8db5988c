//! Cases whose results a test writes in advance, and histories of known values.

use std::fs;

use serde_json::Value;

use super::{Project, results};

/// Prints the first line of its queue, with `;` for a line break. The last line stays for ever.
const PLAYER: &str = r#"queue="../queue-$1"
echo "$1" >> ../order
line=$(head -n 1 "$queue")
if [ "$(wc -l < "$queue")" -gt 1 ]; then sed 1d "$queue" > "$queue.rest" && mv "$queue.rest" "$queue"; fi
if [ "$line" = crash ]; then echo "segment 7 is on fire" >&2; exit 9; fi
echo "$line" | tr ';' '\n'
"#;

/// Within 0.4% of 1, so that the floor sets the threshold.
const STEADY: [f64; 12] = [1.0, 1.002, 0.999, 1.001, 0.998, 1.0, 1.003, 0.999, 1.0, 1.001, 0.999, 1.0];

impl Project {
    /// A repository whose manifest has these cases, committed.
    pub fn scripted(cases: &[&str]) -> Self {
        let project = Self::new();
        project.write("play.sh", PLAYER);
        project.set_cases(cases);
        project
    }

    pub fn set_cases(&self, cases: &[&str]) {
        let case = |name| format!("[[case]]\nname = \"{name}\"\ncommand = \"sh play.sh {name}\"\nformat = \"lines\"\n");
        self.write("bench-gate.toml", cases.iter().map(case).collect::<String>());
        self.commit("Set the cases");
    }

    /// For tests that judge a run of today against [`steady`] and are not about its age.
    pub fn never_stale(&self) {
        self.write("thresholds.toml", "max_age_days = 100000\n");
    }

    /// What `case` prints on each of its next attempts, or `crash`.
    pub fn play(&self, case: &str, attempts: &[&str]) {
        fs::write(self.outside(&format!("queue-{case}")), attempts.join("\n") + "\n").unwrap();
    }

    /// The cases that have run since the last call.
    pub fn played(&self) -> Vec<String> {
        let order = fs::read_to_string(self.outside("order")).unwrap_or_default();
        fs::write(self.outside("order"), "").unwrap();
        order.lines().map(str::to_owned).collect()
    }

    /// Writes results beside the repository, and returns the path to give `bench-gate`.
    pub fn file(&self, name: &str, results: &Value) -> String {
        let path = self.outside(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, results.to_string()).unwrap();
        format!("../{name}")
    }

    /// Records all of `runs` with one `record OPTIONS`.
    pub fn record(&self, runs: impl IntoIterator<Item = Value>, options: &str) {
        let files: Vec<String> =
            runs.into_iter().enumerate().map(|(at, run)| self.file(&format!("night-{at}.json"), &run)).collect();
        self.gate(&format!("record {} {options}", files.join(" "))).exits(0);
    }
}

/// Twelve nightlies of the device `box`, on days 0 to 11, in which each metric takes about 1 s.
pub fn steady(metrics: &[&str]) -> Vec<Value> {
    let night = |(day, value)| results("box", day, &metrics.iter().map(|&name| (name, value)).collect::<Vec<_>>());
    (0..).zip(STEADY).map(night).collect()
}
