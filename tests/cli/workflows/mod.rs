//! The workflows that `init` writes, executed from depth-1 clones against a bare remote and the fake GitHub.

mod action;
mod expression;
mod linters;
mod runner;
mod site;

use std::fs;
use std::process::{Child, Stdio};

use runner::Run;
use serde_json::json;
use site::{FORK, NUMBER, Site};

use crate::support::fake_github::{Fault, REPOSITORY, pull};
use crate::support::{Project, finish, results};

const SLOW: (&str, &str) = ("decode.txt", "time 150 ms\n");
const HARMLESS: (&str, &str) = ("notes.txt", "nothing slow\n");
const DECODE: &str = "engine/phase=decode/time";

#[test]
fn a_dedicated_runner_goes_from_a_nightly_to_a_clean_and_then_a_slow_pull_request() {
    let site = Site::new("--runner dedicated --shards 2");
    let nightly = site.schedule();
    site.execute(&nightly, "bench-nightly")
        .job("record", "success")
        .job("dashboard", "success")
        .job("publish", "skipped");
    assert!(nightly.storage.join("1/github-pages/index.html").is_file());
    assert_eq!(site.recorded().len(), 2);

    let clean = site.propose(REPOSITORY, "Take notes", &[HARMLESS]);
    site.execute(&site.pull_request(&clean), "bench").job("approve", "skipped").job("report", "success");
    assert!(site.github.writes().is_empty());
    let clean = site.propose(REPOSITORY, "Tidy up", &[("decode.txt", "time 100.0 ms\n")]);
    site.execute(&site.pull_request(&clean), "bench").job("report", "success");
    let green = site.only_comment();

    let slow = site.propose(REPOSITORY, "Decode with care", &[SLOW]);
    let run = site.pull_request(&slow);
    // GitHub re-runs only the jobs that failed, so the one that measures must be among them.
    let finished =
        site.execute(&run, "bench").job("measure", "failure").job("report", "failure").says("::error title=");
    assert!(site.only_comment() != green && site.only_comment().contains(DECODE), "{}", site.only_comment());
    assert!(finished.summary.contains(DECODE) && finished.summary.contains("prefill"), "{}", finished.summary);
    site.execute(&site.workflow_run(&slow, run.id, "failure"), "bench-fork").job("comment", "skipped");
    assert_eq!(site.github.writes(), ["POST", "POST", "DELETE"]);
    assert_eq!(site.recorded().len(), 2);
}

#[test]
fn a_hosted_runner_gates_a_pull_request_and_its_merge_group_without_history() {
    let site = Site::new("--runner hosted");
    let slow = site.propose(REPOSITORY, "Decode with care", &[SLOW]);
    site.execute(&site.merge_group(&slow), "bench").job("measure", "failure").job("report", "failure").says(DECODE);
    assert!(site.github.requests().is_empty());
    site.execute(&site.pull_request(&slow), "bench").job("report", "failure");
    assert!(site.only_comment().contains(DECODE));

    let accepted = site.propose(REPOSITORY, "Decode with care\n\nBench-Accept: engine/* 60% exact sampling", &[SLOW]);
    site.execute(&site.pull_request(&accepted), "bench").job("report", "success");
    assert!(site.only_comment().contains("exact sampling"), "{}", site.only_comment());
}

#[test]
fn a_dead_device_loses_no_other_nightly_and_is_named_on_a_pull_request() {
    let site = Site::new("--runner dedicated --device a100 --device h100");
    let nightly = Run { dead_device: Some("a100"), ..site.schedule() };
    site.execute(&nightly, "bench-nightly").job("measure", "failure").job("record", "failure").says("a100 is silent");
    assert!(matches!(&site.recorded()[..], [only] if only.contains("h100")), "{:?}", site.recorded());

    let clean = site.propose(REPOSITORY, "Take notes", &[HARMLESS]);
    site.execute(&Run { dead_device: Some("a100"), ..site.pull_request(&clean) }, "bench").job("report", "failure");
    assert!(site.only_comment().contains("a100"), "{}", site.only_comment());

    let variables = json!({"BENCH_GATE_DEVICES_DOWN": "a10 a100"});
    let taken_out = Run { dead_device: Some("a100"), variables: variables.clone(), ..site.pull_request(&clean) };
    site.execute(&taken_out, "bench").job("measure", "success").job("report", "success");
    assert!(
        site.only_comment().contains("`a100`: Nothing was measured on this device, since"),
        "{}",
        site.only_comment()
    );
    let nightly = Run { dead_device: Some("a100"), variables, ..site.schedule() };
    site.execute(&nightly, "bench-nightly").job("measure", "success").job("record", "success").says("a100 is silent");
}

#[test]
fn a_cancelled_run_and_an_overtaken_one_post_nothing() {
    let site = Site::new("--runner hosted");
    let slow = site.propose(FORK, "Decode with care", &[SLOW]);
    let run = Run { cancel_after: Some("Measure"), ..site.pull_request(&slow) };
    site.execute(&run, "bench").job("measure", "cancelled").job("report", "skipped");
    site.execute(&site.workflow_run(&slow, run.id, "cancelled"), "bench-fork").job("comment", "skipped");

    site.propose(FORK, "Take notes", &[HARMLESS]);
    let run = site.pull_request(&slow);
    site.execute(&run, "bench").says("is now at");
    site.execute(&site.workflow_run(&slow, run.id, "failure"), "bench-fork").says("no open pull request");
    assert!(site.github.writes().is_empty());
}

#[test]
fn a_fork_is_judged_by_the_default_branch_and_commented_on_by_the_trusted_workflow() {
    let site = Site::new("--runner hosted");
    let lenient = ("thresholds.toml", "[[rule]]\ngated = false\n");
    let slow = site.propose(FORK, "Decode with care\n\nBench-Accept: * 90% trust me", &[SLOW, lenient]);
    let run = site.pull_request(&slow);
    site.github.put_pull(pull(8, "visitor/other", run.event["pull_request"]["head"]["sha"].as_str().unwrap()));
    site.github.put_pull(run.event["pull_request"].clone());
    site.github.fail("POST", 1, Fault::Status(403, "Resource not accessible by integration"));
    site.execute(&run, "bench").job("measure", "failure").says("read-only");
    assert!(site.github.comments(NUMBER).is_empty());

    site.execute(&site.workflow_run(&slow, run.id, "success"), "bench-fork").job("comment", "success");
    let comment = site.only_comment();
    assert!(comment.contains("state=red") && comment.contains(DECODE) && !comment.contains("trust me"), "{comment}");
    assert!(site.github.comments(8).is_empty());

    let artifact = run.storage.join(format!("{}/bench-results-0/0.json", run.id));
    site.project.gate(&format!("record '{}' --push", artifact.display())).exits(2);
    assert_eq!(site.project.git(&["ls-remote", "origin", "bench-history"]), "");

    fs::write(artifact, "<img src=x> not results").unwrap();
    site.execute(&site.workflow_run(&slow, run.id, "success"), "bench-fork").job("comment", "failure");
    assert_eq!(site.only_comment(), comment);
}

#[test]
#[ignore = "needs curl"]
fn a_fork_reaches_a_dedicated_runner_only_after_approval() {
    let site = Site::new("--runner dedicated");
    let clean = site.propose(FORK, "Take notes", &[HARMLESS]);
    let refused = site.execute(&site.pull_request(&clean), "bench").says("Nobody approved");
    refused.job("measure", "skipped").job("report", "failure");
    let run = site.pull_request(&clean);
    site.github.approve_run(run.id);
    site.execute(&run, "bench").job("measure", "success").job("report", "success");
}

#[test]
fn sixteen_racing_pushes_all_land() {
    let home = Project::new();
    let remote = home.publish();
    let clones: Vec<Project> = (0..16).map(|_| Project::clone_of(&remote, &["--depth=1"])).collect();
    for (index, clone) in clones.iter().enumerate() {
        clone.write("night.json", results(&format!("device-{index}"), 0, &[("step", 1.0)]).to_string());
    }
    let start = |clone: &Project| {
        clone.command("record night.json --push").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for racer in clones.iter().map(start).collect::<Vec<Child>>() {
        let output = racer.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    home.git(&["fetch", "-q", "origin", "bench-history"]);
    let files = home.git(&["ls-tree", "-r", "--name-only", "FETCH_HEAD"]);
    assert_eq!(files.lines().filter(|file| file.contains("device-")).count(), 16, "{files}");
}

#[test]
fn a_hosted_runner_installs_only_the_profiler_that_it_lacks() {
    let project = Project::new();
    project.gate("init --runner hosted").exits(0);
    let workflow = runner::load(&project.read(".github/workflows/bench.yml"));
    let steps = workflow["jobs"]["measure"]["steps"].as_array().unwrap();
    let script = steps.iter().find(|step| step["name"] == "Allow profiles").unwrap()["run"].as_str().unwrap();
    let as_root = |perf: &str| {
        project.git(&["add", "-A"]);
        let stand_ins = format!("sudo() {{ echo \"$*\"; said=\"$said $*\"; }}; perf() {{ {perf}; }}\n");
        finish(project.program("sh").args(["-ec", &(stand_ins + script)])).exits(0)
    };
    as_root("true").says("sysctl kernel.perf_event_paranoid=2").never_says("apt-get");
    as_root("echo \"$said\" | grep -q linux-tools").says("linux-tools-").never_says("valgrind");
    as_root("false").says("valgrind");
    project.write("bench-gate.toml", "[[case]]\nname = 'a'\ncommand = 'true'\ninstructions = true");
    as_root("true").says("valgrind").never_says("linux-tools-");
}
