//! thresholds.toml, and the verdict on awkward series.

use serde_json::{Value, json};

use crate::support::{Project, results, steady};

struct Bench(Project);

impl Bench {
    fn with(history: Vec<Value>) -> Self {
        let project = Project::without_git();
        project.record(history, "--history history");
        Self(project)
    }

    fn row(&self, thresholds: &str, now: &Value) -> Value {
        self.0.write("thresholds.toml", thresholds);
        let ran = self.0.gate(&format!("report {} --history history --json", self.0.file("now.json", now)));
        ran.metric(now["metrics"][0]["name"].as_str().unwrap())
    }

    fn verdict(&self, thresholds: &str, name: &str, value: f64) -> String {
        self.row(thresholds, &results("box", 12, &[(name, value)]))["verdict"].as_str().unwrap().into()
    }
}

fn constant(value: f64, unit: &str, better: &str) -> impl Fn(i64) -> Value {
    move |day| {
        let mut night = results("box", day, &[]);
        night["metrics"] = json!([{"name": "a/t", "value": value, "unit": unit, "better": better}]);
        night
    }
}

#[test]
fn each_setting_changes_the_verdict_that_it_should() {
    let bench = Bench::with(steady(&["a/t"]));
    let table = [
        ("", 1.2, "regressed"),
        ("", 0.8, "improved"),
        ("floor = 25", 1.2, "unchanged"),
        ("floor = \"25%\"", 1.3, "regressed"),
        ("k = 1000", 1.09, "unchanged"),
        ("k = 1000", 1.2, "inconclusive"),
        ("[[rule]]\nmetric = \"a/*\"\nfloor = 25", 1.2, "unchanged"),
        ("[[rule]]\nmetric = \"b/*\"\nfloor = 25", 1.2, "regressed"),
        ("[[rule]]\ndevice = \"b*\"\nfloor = 25", 1.2, "unchanged"),
        ("[[rule]]\ndevice = \"x*\"\nfloor = 25", 1.2, "regressed"),
        ("[[rule]]\nfloor = 25\n[[rule]]\nfloor = 5", 1.2, "regressed"),
        ("[[rule]]\nfloor = 25\n[[rule]]\nk = 2", 1.2, "unchanged"),
        ("[[rule]]\nmin_change = \"300 ms\"", 1.2, "unchanged"),
        ("[[rule]]\nmin_change = \"300 ms\"", 1.4, "regressed"),
        ("[[rule]]\nmin_change = \"1 GiB\"", 1.2, "regressed"),
        ("[[rule]]\nbudget = \"1010ms\"", 1.011, "regressed"),
        ("[[rule]]\nbudget = 5", 1.2, "regressed"),
        ("[[rule]]\ngated = false", 9.0, "ungated"),
        ("[[rule]]\nneeds_history = 13", 9.0, "ungated"),
        ("[[rule]]\nneeds_history = true", 9.0, "regressed"),
        ("[[rule]]\nbetter = \"higher\"", 0.8, "regressed"),
    ];
    for (thresholds, value, verdict) in table {
        assert_eq!(bench.verdict(thresholds, "a/t", value), verdict, "{value} under {thresholds}");
    }
    assert_eq!(bench.verdict("[[rule]]\nbudget = 2", "fresh", 2.5), "regressed");
}

#[test]
fn a_former_name_carries_history_over_and_is_not_missed() {
    let bench = Bench::with(steady(&["old/t"]));
    assert_eq!(bench.verdict("", "new/t", 1.0), "new");
    for rule in ["metric = \"new/t\"\nformer_name = \"old/t\"", "metric = \"new/*\"\nformer_name = \"old/*\""] {
        assert_eq!(bench.verdict(&format!("[[rule]]\n{rule}"), "new/t", 1.0), "unchanged");
        bench.0.gate("report ../now.json --history history --strict").exits(0);
    }
}

#[test]
fn a_constant_series_uses_the_floor_and_the_limit_itself_is_red() {
    let bench = Bench::with((0..12).map(constant(100.0, "s", "lower")).collect());
    assert_eq!(["unchanged", "regressed"], [102.999, 103.0].map(|value| bench.verdict("floor = 3", "a/t", value)));
    assert_eq!(bench.verdict("floor = 0", "a/t", 100.0), "unchanged");
}

#[test]
fn a_throughput_is_worse_when_it_falls() {
    let bench = Bench::with((0..12).map(constant(41.5, "1/s", "higher")).collect());
    let row = bench.row("floor = 3", &constant(37.0, "1/s", "higher")(12));
    let rounded =
        ["baseline", "limit", "threshold_pct", "change_pct"].map(|key| format!("{:.2}", row[key].as_f64().unwrap()));
    assert_eq!(rounded, ["41.50", "40.29", "3.00", "12.16"]);
    let stopped = bench.row("", &constant(0.0, "1/s", "higher")(12));
    assert_eq!((&stopped["verdict"], &stopped["change_pct"]), (&json!("regressed"), &Value::Null));
}

#[test]
fn zeros_negatives_and_changed_units_get_an_answer() {
    let zeros = Bench::with((0..12).map(constant(0.0, "s", "lower")).collect());
    assert_eq!(["unchanged", "regressed"], [0.0, 1.0].map(|value| zeros.verdict("", "a/t", value)));
    let bytes = zeros.row("", &constant(5.0, "B", "lower")(12));
    assert_eq!((&bytes["verdict"], &bytes["notes"]), (&json!("new"), &json!(["its unit changed from s to B"])));
    let negative = Bench::with((0..12).map(constant(-10.0, "s", "lower")).collect());
    assert_eq!(
        ["improved", "unchanged", "regressed"],
        [-15.0, -10.0, -5.0].map(|value| negative.verdict("", "a/t", value))
    );
}

#[test]
fn a_stale_baseline_can_give_a_red_but_no_green() {
    let bench = Bench::with(steady(&["a/t"]));
    assert_eq!(bench.row("", &results("box", 40, &[("a/t", 2.0)]))["verdict"], "regressed");
    assert_eq!(bench.row("max_age_days = 30", &results("box", 40, &[("a/t", 1.0)]))["stale"], false);
    bench.0.write("thresholds.toml", "");
    bench
        .0
        .gate("report ../now.json --history history")
        .exits(3)
        .says("stale baseline, 29 days old")
        .says("run --confirm base");
    let mut unmoved = results("box", 40, &[("a/t", 1.0)]);
    unmoved["commit"] = results("box", 11, &[])["commit"].clone();
    let report = format!("report {} --history history", bench.0.file("now.json", &unmoved));
    bench.0.gate(&report).exits(0);
    bench.0.gate(&format!("{report} --strict")).exits(3);
}

#[test]
fn a_mistake_names_its_line_and_the_fix() {
    let project = Project::without_git();
    let table = [
        ("k = 3\nflor = 3", "thresholds.toml:2", "did you mean `floor`"),
        ("floor = -1", "thresholds.toml:1", "0 or more"),
        ("k = nan", "thresholds.toml:1", "0 or more"),
        ("[[rule]]\n\nbudget = \"5 parsecs\"", "thresholds.toml:3", "\"2 GiB\""),
        ("[[rule]]\nbetter = \"hihger\"", "thresholds.toml:2", "did you mean `higher`"),
        ("[[rule]]\nmetric = \"a/*\"\nformer_name = \"b\"", "thresholds.toml:3", "one `*`"),
    ];
    for (text, place, fix) in table {
        project.write("thresholds.toml", text);
        project.gate("expectations").exits(2).says(place).says(fix);
    }
    project.gate("expectations --thresholds absent.toml").exits(2).says("absent.toml");
}

#[test]
fn a_flipped_direction_does_not_pass_a_slowdown_off_as_a_gain() {
    let bench = Bench::with(steady(&["a/t"]));
    let flipped = constant(2.0, "s", "higher")(12);
    assert_eq!(bench.row("", &flipped)["verdict"], "inconclusive");
    assert_eq!(bench.row("[[rule]]\nbetter = 'higher'", &flipped)["verdict"], "improved");
}

#[test]
fn a_green_that_could_not_have_been_red_says_so() {
    let Bench(project) = Bench::with((0..12).map(constant(1.0, "s", "lower")).collect());
    let report = format!(
        "report {} --history history",
        project.file("now.json", &results("box", 12, &[("a/t", 1.0), ("a/new", 1.0)]))
    );
    project.write("thresholds.toml", "[[rule]]\nmetric = 'a/t'\ngated = false");
    project.gate(&format!("{report} --strict")).exits(3).says("Every gated metric is new");
    project.gate(&report).exits(0).says("No gated metric to compare");
    project.write("thresholds.toml", "[[rule]]\nmetric = 'a/t'\nbudget = 0.5");
    project.gate(&report).exits(1).says("over its hard limit of 500 ms");
    project.write("thresholds.toml", "[[rule]]\nmin_change = 0.5");
    project.gate(&report).exits(0).never_says("too noisy");
}

#[test]
fn a_shard_on_other_hardware_is_not_covered_by_one_that_compares() {
    let on = |cpu: &str, mut run: Value| {
        run["fingerprint"] = json!({"cpu": cpu, "cores": 2});
        run
    };
    let Bench(project) = Bench::with(steady(&["a/t", "b/t"]).into_iter().map(|night| on("old", night)).collect());
    project.file("shards/1.json", &on("new", results("box", 12, &[("a/t", 9.0)])));
    project.file("shards/2.json", &on("old", results("box", 13, &[("b/t", 1.0)])));
    project.gate("report ../shards --history history").exits(3).says("One of its results files was not compared");
}
