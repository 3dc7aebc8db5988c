//! Limits that travel to a machine without history, and without its thresholds.

use serde_json::json;

use crate::support::{Project, results, steady};

#[test]
fn the_exporters_direction_holds_and_the_devices_own_rule_can_ungate() {
    let project = Project::scripted(&["a"]);
    project.record(steady(&["a/t"]), "");
    project.never_stale();
    project.write("hub.toml", "[[rule]]\nbetter = 'higher'\n");
    project.gate("expectations --thresholds hub.toml --out limits").exits(0);
    project.play("a", &["t 1.001 s"]);
    project.gate("run --expectations limits").exits(0);
    project.play("a", &["t 0.5 s"]);
    project.gate("run --expectations limits").exits(1);
    project.write("thresholds.toml", "[[rule]]\ngated = false\n");
    assert_eq!(project.gate("run --expectations limits --json").exits(0).metric("a/t")["verdict"], "ungated");
}

#[test]
fn the_lines_form_leaves_out_what_it_would_get_wrong() {
    let project = Project::scripted(&["a"]);
    let night = |day| {
        let metrics = [("a/t", 1.0), ("a/zero", 0.0), ("a/gone", 1.0)];
        let mut night = results("box", day, &metrics[..if day < 3 { 3 } else { 2 }]);
        night["cases"] = json!([{"name": "a", "state": "measured"}]);
        night
    };
    project.record((0..12).map(night), "");
    project.write("thresholds.toml", "[[rule]]\nmetric = 'a/zero'\nmin_change = 5\n");
    let ran = project.gate("expectations --format lines").exits(0).says("left out `a/zero`");
    assert_eq!(ran.stdout, "a/t 1 2.5\n");
}

#[test]
fn an_empty_file_is_named_and_never_overwritten_by_results() {
    let project = Project::scripted(&["a"]);
    project.play("a", &["t 1 s"]);
    project.write("limits", "# none yet\n");
    project.gate("run --expectations limits --strict").exits(3).says("limits holds no limit");
    for input in ["limits", "./bench-gate.toml"] {
        project.gate(&format!("run --expectations limits --out {input}")).exits(2).says("also an input");
        assert!(project.path(input).exists());
    }
}
