//! Finding the base commit, and giving it what it needs to run.

use super::{case, printing, unprivileged};
use crate::support::{Project, finish};

#[track_caller]
fn baseline(project: &Project, revision: &str) -> f64 {
    project.gate(&format!("run --against {revision} --all --json")).metric("c/x")["baseline"].as_f64().unwrap()
}

fn commit_value(project: &Project, value: u32) -> String {
    project.write("metrics", format!("x {value}\n"));
    project.commit("Change the value")
}

/// `main` goes 1, 2, 3; `topic` leaves it at 2 and goes 10, 11. Returns the remote and the first commit.
fn forked() -> (Project, String, String) {
    let project = printing("x 1\n");
    let first = project.git(&["rev-parse", "HEAD"]);
    commit_value(&project, 2);
    project.git(&["branch", "topic"]);
    commit_value(&project, 3);
    let url = project.publish();
    project.git(&["checkout", "-q", "topic"]);
    commit_value(&project, 10);
    commit_value(&project, 11);
    project.git(&["push", "-q", "origin", "topic"]);
    (project, url, first)
}

#[test]
fn base_is_the_merge_base() {
    assert_eq!(baseline(&forked().0, "base"), 2.0);
}

#[test]
fn in_a_fork_base_is_on_whichever_main_the_branch_left_later() {
    for (remote, tracking) in [("upstream", "--no-track"), ("theirs", "--track")] {
        let original = printing("x 10\n");
        let fork = Project::clone_of(&original.publish(), &[]);
        original.write("metrics", "x 3\n");
        original.commit("Speed up\n\nBench-Accept: c/* 900% not the branch's");
        fork.git(&["remote", "add", "-f", remote, original.root.to_str().unwrap()]);
        fork.git(&["checkout", "-q", tracking, "-b", "mine", &format!("{remote}/main")]);
        commit_value(&fork, 9);
        fork.gate("run --against base").exits(1).says("+200.0%");

        fork.git(&["push", "-q", "origin", "mine:main"]);
        commit_value(&fork, 18);
        fork.gate("run --against base").exits(1).says("+100.0%");
    }
}

#[test]
fn the_base_branch_is_not_tested_in_place_of_a_pull_request() {
    let (project, _, first) = forked();
    let [tip, main] = ["topic", "main"].map(|name| project.git(&["rev-parse", name]));
    let pull =
        |base: &str| serde_json::json!({"number": 7, "pull_request": {"head": {"sha": tip}, "base": {"sha": base}}});
    let run = |name: &str, event: &serde_json::Value, revision: &str| {
        std::fs::write(project.outside("event.json"), event.to_string()).unwrap();
        let mut command = project.command(&format!("run --against {revision}"));
        command.env("GITHUB_EVENT_NAME", name).env("GITHUB_EVENT_PATH", project.outside("event.json"));
        finish(command.env("GITHUB_SHA", &main))
    };
    for (name, event) in [
        ("pull_request_target", pull(&main)),
        ("pull_request_target", pull(&first)),
        ("workflow_run", serde_json::json!({"workflow_run": {"head_sha": tip}})),
        ("issue_comment", serde_json::json!({"issue": {"number": 7}})),
    ] {
        project.git(&["checkout", "-q", "main"]);
        run(name, &event, "base").exits(2).says("`base` would be compared with itself");
        run(name, &event, "HEAD").exits(0);
        project.git(&["checkout", "-q", "topic"]);
        run(name, &event, "base").exits(1);
    }
    project.git(&["checkout", "-q", "main"]);
    project.gate("run --against base").exits(0);
}

#[test]
fn a_shallow_clone_fetches_what_it_lacks_and_moves_no_ref() {
    let (_origin, url, first) = forked();
    for (revision, value) in [("base", 2.0), ("origin/main", 3.0), ("HEAD~1", 10.0), (&first, 1.0), (&first[..10], 1.0)]
    {
        let clone = Project::clone_of(&url, &["--depth=1", "--branch=topic"]);
        let refs = clone.git(&["show-ref", "--head"]);
        assert_eq!(baseline(&clone, revision), value, "{revision}");
        assert_eq!(clone.git(&["show-ref", "--head"]), refs);
    }
}

#[test]
fn a_partial_clone_fetches_the_bases_files() {
    let (_origin, url, _) = forked();
    assert_eq!(baseline(&Project::clone_of(&url, &["--filter=blob:none"]), "HEAD~2"), 1.0);
}

#[test]
fn in_actions_base_is_the_merge_commits_first_parent() {
    let (origin, url, first) = forked();
    let tip = origin.git(&["rev-parse", "HEAD"]);
    origin.git(&["checkout", "-q", "-b", "merge", "main"]);
    origin.git(&["merge", "-q", "-X", "theirs", "topic"]);
    origin.git(&["push", "-q", "origin", "merge"]);
    let clone = Project::clone_of(&url, &["--depth=1", "--branch=merge"]);
    let side = |sha: &str| serde_json::json!({"sha": sha, "ref": "main", "repo": {"full_name": "o/r"}});
    let event =
        serde_json::json!({"number": 7, "pull_request": {"number": 7, "head": side(&tip), "base": side(&first)}});
    std::fs::write(clone.outside("event.json"), event.to_string()).unwrap();
    let mut command = clone.command("run --against base --json");
    command.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_EVENT_NAME", "pull_request"), ("GITHUB_REPOSITORY", "o/r")]);
    command.env("GITHUB_SHA", clone.git(&["rev-parse", "HEAD"])).env("GITHUB_EVENT_PATH", clone.outside("event.json"));
    assert_eq!(finish(&mut command).exits(1).metric("c/x")["baseline"], 3.0);
}

#[test]
fn the_base_gets_its_own_version_of_a_submodule() {
    let library = printing("x 1\n");
    let project = Project::new();
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", &library.publish(), "deps/my lib"]);
    project.write("bench-gate.toml", case("c", "command = ['cat', 'deps/my lib/metrics']"));
    project.commit("Use the library");
    project.write("deps/my lib/metrics", "x 2\n");
    project.git(&["-C", "deps/my lib", "commit", "-qam", "Slow down"]);
    project.commit("Update the library");
    assert_eq!(baseline(&project, "HEAD~1"), 1.0);
    assert_eq!(baseline(&project, "HEAD"), 2.0);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn link_lends_ignored_files_and_their_absence_suggests_it() {
    let project = printing("x 1\n");
    project.write("weights/model", "y 5\n");
    let keys = "command = 'cat metrics weights/model'";
    project.write("bench-gate.toml", case("c", keys));
    project.commit("Read the weights");
    project.gate("run --against HEAD").exits(3).says("git ignores weights/model; `link` lends");
    project.write("bench-gate.toml", case("c", &format!("{keys}\nlink = ['weights']")));
    assert_eq!(project.gate("run --against HEAD --all --json").exits(0).metric("c/y")["verdict"], "unchanged");
    // Cleaning the checkout for another commit removes the link, and not what it points to.
    project.commit("Link");
    project.gate("run --against HEAD").exits(0);
    assert_eq!(project.read("weights/model"), "y 5\n");
    // The base's own `link` holds when the head's manifest has dropped it.
    project.write("bench-gate.toml", case("c", "command = 'cat metrics; echo y 5'"));
    project.gate("run --against HEAD").exits(0);
}

#[test]
fn a_build_is_kept_for_its_commit_and_only_cargos_caches_for_another() {
    let project = printing("x 1\n");
    let build =
        "mkdir -p target/release/deps; for f in built target/release/deps/a target/release/a; do echo >> $f; done";
    let count = "echo x $(wc -l < built); echo cache $(wc -l < target/release/deps/a); echo program $(wc -l < target/release/a)";
    project.write("bench-gate.toml", case("c", &format!("build = '{build}'\ncommand = '{count}'")));
    project.commit("Count the builds");
    project.commit("Change nothing");
    assert_eq!([baseline(&project, "HEAD"), baseline(&project, "HEAD")], [1.0, 2.0]);
    let ran = project.gate("run --against HEAD~1 --all --json");
    assert_eq!(["c/x", "c/cache", "c/program"].map(|name| ran.metric(name)["baseline"].clone()), [1.0, 3.0, 1.0]);
}

#[test]
fn the_base_gets_an_ignored_lock_file_unless_it_tracks_its_own() {
    let project = printing("");
    project.write(".gitignore", "Cargo.lock\n");
    project.write("bench-gate.toml", case("c", "command = 'cat Cargo.lock'"));
    project.commit("Ignore the lock");
    project.write("Cargo.lock", "x 3\n");
    assert_eq!(baseline(&project, "HEAD"), 3.0);
    project.git(&["add", "-f", "Cargo.lock"]);
    project.commit("Track it");
    project.git(&["rm", "-q", "--cached", "Cargo.lock"]);
    project.write("Cargo.lock", "x 4\n");
    assert_eq!(baseline(&project, "HEAD"), 3.0);
}

#[test]
fn a_shared_cargo_folder_is_not_shared_with_the_base() {
    let project = printing("x 1\n");
    let folder = "\"${CARGO_TARGET_DIR:-$HOME/shared}\"";
    let keys = format!("build = 'mkdir -p {folder}; cp metrics {folder}'\ncommand = 'cat {folder}/metrics'");
    project.write("bench-gate.toml", case("c", &keys));
    project.write("metrics", "x 2\n");
    finish(project.command("run --against HEAD").env("CARGO_TARGET_DIR", project.outside("shared"))).exits(1);

    std::fs::create_dir(project.outside(".cargo")).unwrap();
    std::fs::write(project.outside(".cargo/config.toml"), "[build]\ntarget-dir = 'shared'\n").unwrap();
    project.gate("run --against HEAD").exits(1);
}

#[test]
fn without_a_home_the_checkout_stays_out_of_gits_sight() {
    let project = printing("x 1\n");
    finish(project.command("run --against HEAD").env("HOME", "/dev/null")).exits(0);
    assert!(project.path(".bench-gate/checkouts/base/metrics").exists());
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn absolute_paths_into_the_working_tree_lead_to_each_sides_own_files() {
    let project = printing("x 1\n");
    project.write("metrics", "x 2\n");
    project.write("weights", "y 5\n");
    let file = project.path("metrics").display().to_string();
    for keys in [
        format!("command = ['cat', '{file}']"),
        format!("command = 'cat \"{file}\" | cat'"),
        format!("command = 'cat \"$OWN\"'\nenv = {{ OWN = '{file}' }}"),
        "command = 'cat \"${INHERITED#*:}\" \"$WEIGHTS\"'".into(),
    ] {
        project.write("bench-gate.toml", case("c", &keys));
        let mut command = project.command("run --against HEAD --json");
        command.env("INHERITED", format!("/usr/lib:{file}")).env("WEIGHTS", project.path("weights"));
        assert_eq!(finish(&mut command).exits(1).metric("c/x")["baseline"], 1.0, "{keys}");
    }
}

#[test]
fn a_changed_build_line_starts_a_base_that_borrows_it_afresh() {
    let project = Project::new();
    for value in [1.0, 2.0] {
        let keys = format!("build = 'test -f built || echo x {value} > built'\ncommand = 'cat built'");
        project.write("bench-gate.toml", case("c", &keys));
        assert_eq!(baseline(&project, "HEAD"), value);
    }
}

#[test]
fn a_read_only_folder_in_the_base_does_not_stop_the_next_run() {
    let project = super::printing("time 100 ms\n");
    let build = "build = 'test ! -e built/x && mkdir -p built/x && touch built/x/f && chmod -R a-w built/x || true'";
    project.write("bench-gate.toml", super::case("c", &format!("{build}\ncommand = 'cat metrics'")));
    for commit in ["One", "Two"] {
        project.commit(commit);
        unprivileged(&project, "run --against HEAD").exits(0);
        project.write("notes", "");
    }
    finish(project.program("chmod").args(["-R", "u+w"]).arg(project.outside(""))).exits(0);
}
