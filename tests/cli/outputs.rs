//! No output replaces a file that bench-gate did not write, or one of its inputs.

use std::os::unix::fs::symlink;

use crate::support::{Project, finish, results};

const MANIFEST: &str = "[[case]]\nname = 'a'\ncommand = 'echo x 1 s'\nformat = 'lines'\n";
const WRITERS: [&str; 7] = [
    "run --history h --device box --out",
    "import log --out",
    "report r.json --history h --markdown",
    "expectations --history h --out",
    "expectations --history h --format lines --out",
    "backtest --history h --trials",
    "rollup r.json --manifest steps.toml --markdown",
];

fn project() -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", MANIFEST);
    project.write(
        "steps.toml",
        format!("{MANIFEST}main_metric = 'x'\n[[schedule]]\nname = 's'\ncalls = [{{ op = 'a' }}]\n"),
    );
    project.write("log", "x 1 s\n");
    project.gate("run --reference --history h --device box --out r.json").exits(0);
    for day in 0..3 {
        let mut night = results("box", day, &[("a/x", 1.0)]);
        night["time"] = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * (day + 1))).to_string().into();
        night["commit"] = project.git(&["rev-parse", "HEAD"]).into();
        project.write("night.json", night.to_string());
        project.gate("record night.json --history h").exits(0);
    }
    project
}

#[test]
fn a_command_replaces_its_own_output_or_an_empty_file_and_nothing_else() {
    let project = project();
    symlink("notes.md", project.path("link")).unwrap();
    project.write("notes.md", "### Mine\n");
    let recorded = finish(project.program("find").args(["h", "-name", "*.json"])).stdout;
    for (number, writer) in WRITERS.iter().enumerate() {
        for file in ["notes.md", "link", "night.json", "bench-gate.toml", recorded.lines().next().unwrap()] {
            let before = project.read(file);
            project.gate(&format!("{writer} {file}")).exits(2).says(file).says("choose another --");
            assert_eq!(project.read(file), before, "{writer} {file}");
        }
        let own = format!("own-{number}");
        project.write(&own, "");
        for _ in 0..2 {
            project.gate(&format!("{writer} {own}")).exits(0);
            assert_ne!(project.read(&own), "", "{writer}");
        }
    }
}

#[test]
fn an_input_is_never_an_output_under_any_name() {
    let project = project();
    let before = project.read("r.json");
    project.gate("report r.json --markdown ./r.json").exits(2).says("is also an input");
    project.gate("report . --markdown r.json").exits(2).says("is not a report that bench-gate wrote");
    finish(project.program("sh").args(["-c", "bench-gate import - --out r.json <r.json"]))
        .exits(2)
        .says("also an input");
    assert_eq!(project.read("r.json"), before);
}

#[test]
fn a_link_stays_a_link_and_a_stream_keeps_what_it_had() {
    let project = project();
    symlink("elsewhere.json", project.path("link")).unwrap();
    for _ in 0..2 {
        project.gate("import log --out link").exits(0);
    }
    assert!(project.path("link").is_symlink() && project.read_json("elsewhere.json")["schema"] == 1);
    let script =
        "{ echo first; bench-gate expectations --history h --format lines --out /dev/stdout; echo last; } >all";
    finish(project.program("sh").args(["-c", script])).exits(0);
    let all = project.read("all");
    assert!(all.starts_with("first\na/x 1 ") && all.ends_with("\nlast\n"), "{all}");
}

#[test]
fn a_dashboard_replaces_only_a_dashboards_files() {
    let project = project();
    project.write("docs/assets/style.css", "mine");
    project.gate("dashboard --history h --out docs").exits(2).says("docs/assets/style.css is not a dashboard's");
    assert!(project.read("docs/assets/style.css") == "mine" && !project.path("docs/data").exists());
    project.write("site/data/runs-7.js", "mine");
    for _ in 0..2 {
        project.gate("dashboard --history h --out site").exits(0);
    }
    assert_eq!(project.read("site/data/runs-7.js"), "mine");
}

#[test]
fn a_cases_output_gives_way_only_if_it_was_an_earlier_runs() {
    for (content, is_tracked, afterwards) in
        [("x 9 s\n", true, "x 9 s\n"), ("mine\n", false, "mine\n"), ("x 9 s\n", false, "x 1 s\n")]
    {
        let project = Project::new();
        project.write("bench-gate.toml", MANIFEST.replace("1 s", "1 s >>out") + "output = 'out'");
        project.write("out", content);
        if is_tracked {
            project.commit("Track it");
        }
        assert_eq!(project.gate("run --json").exits(0).metric("a/x")["value"], 1.0);
        assert_eq!(project.read("out"), afterwards);
    }
}
