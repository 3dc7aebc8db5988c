//! The base is checked out as the user's own clone would check it out.

use super::{case, printing};
use crate::support::{Project, finish};

fn counting_files() -> Project {
    let project = printing("");
    project.write("bench-gate.toml", case("c", "command = 'echo x $(cat corpus/*/file | wc -l)'"));
    project.write("corpus/small/file", "line\n");
    project.write("corpus/large/file", "line\n".repeat(9));
    project.commit("Count the lines");
    project
}

#[test]
fn the_base_is_as_sparse_as_the_working_tree_is_now() {
    let project = counting_files();
    for (change, lines) in [("set corpus", 10.0), ("set corpus/small", 1.0), ("disable", 10.0)] {
        project.git(&Vec::from_iter(["sparse-checkout"].into_iter().chain(change.split(' '))));
        let index = std::fs::read(project.path(".git/index")).unwrap();
        assert_eq!(project.gate("run --against HEAD --all --json").exits(0).metric("c/x")["baseline"], lines);
        assert_eq!(std::fs::read(project.path(".git/index")).unwrap(), index);
    }
}

#[test]
fn what_a_sparse_clone_leaves_out_is_not_fetched() {
    let origin = counting_files();
    origin.write(".gitmodules", "[submodule \"keys\"]\npath = private/keys\nurl = /nowhere\n");
    origin.git(&["add", "-A"]);
    let gitlink = format!("160000,{},private/keys", origin.git(&["rev-parse", "HEAD"]));
    origin.git(&["update-index", "--add", "--cacheinfo", &gitlink]);
    origin.git(&["commit", "-qm", "Add a submodule that cannot be read"]);
    let clone = Project::clone_of(&origin.publish(), &["--filter=blob:none", "--sparse"]);
    clone.git(&["sparse-checkout", "set", "corpus/small"]);
    clone.write("corpus/small/file", "line\n".repeat(3));
    clone.gate("run --against HEAD").exits(1).says("+200.0%");
    let missing = format!("?{}", origin.git(&["rev-parse", "HEAD:corpus/large/file"]));
    assert!(clone.git(&["rev-list", "--objects", "--missing=print", "HEAD"]).contains(&missing));
}

#[test]
fn the_clones_own_filter_is_applied_with_the_key_that_the_clone_keeps() {
    let project = printing("x 1\n");
    project.write(".git/key", "23456789");
    project.write(".git/decode", "tr \"$(cat \"$(git rev-parse --git-dir)/key\")\" 12345678");
    project.write(".git/info/attributes", "metrics filter=secret\n");
    project.git(&["config", "filter.secret.clean", "tr 12345678 23456789"]);
    project.write("metrics", "x 4\n");
    project.commit("Encode the metrics");
    assert_eq!(project.gate("run --against HEAD --all --json").exits(0).metric("c/x")["baseline"], 5.0);
    project.git(&["config", "filter.secret.smudge", "sh .git/decode"]);
    assert_eq!(project.gate("run --against HEAD --all --json").exits(0).metric("c/x")["baseline"], 4.0);
}

#[test]
fn the_base_has_the_present_tags_even_of_another_users_clone() {
    let project = printing("");
    project.write("bench-gate.toml", case("c", "command = 'echo x $(git describe --tags)'"));
    project.commit("Describe");
    project.git(&["config", "--global", "--add", "safe.directory", project.root.to_str().unwrap()]);
    project.git(&[
        "config",
        "--global",
        "--add",
        "safe.directory",
        &format!("{}/*", project.outside(".cache").display()),
    ]);
    for tag in [7, 8] {
        project.git(&["tag", &tag.to_string()]);
        let mut command = project.command("run --against HEAD --all --json");
        let ran = finish(command.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")).exits(0);
        assert_eq!(ran.metric("c/x")["baseline"], f64::from(tag));
        project.git(&["tag", "-d", &tag.to_string()]);
    }
}
