//! The sizes of built files.

use crate::support::Project;

fn project(size: &str) -> Project {
    let project = Project::new();
    project
        .write("bench-gate.toml", format!("[[case]]\nname = 'app'\nbuild = 'cat src src > one; cp src two'\n{size}"));
    project.write(".gitignore", "one\ntwo\n");
    project.write("src", "x".repeat(1000));
    project.commit("Add a program");
    project
}

#[test]
fn a_file_that_grows_is_red_and_the_builds_time_is_tracked() {
    let project = project("size = ['one', 'two']");
    project.write("src", "x".repeat(1010));
    project.gate("run --against HEAD").exits(0);
    project.write("src", "x".repeat(1100));
    let ran = project.gate("run --against HEAD --json").exits(1);
    let one = ran.metric("app/one/file_size");
    assert!(one["baseline"] == 2000.0 && one["value"] == 2200.0 && one["verdict"] == "regressed", "{one}");
    assert_eq!(ran.metric("app/build_time")["verdict"], "ungated");
}

#[test]
fn history_gates_a_lone_file() {
    let project = project("size = './two'");
    project.gate("run --reference").exits(0);
    project.gate("record").exits(0);
    project.write("src", "x".repeat(2000));
    assert_eq!(project.gate("run --json").exits(1).metric("app/file_size")["verdict"], "regressed");
}

#[test]
fn mistakes_say_what_to_write() {
    project("size = 'three'").gate("run").exits(3).says("there is no file three");
    project("size = '/bin/sh'").gate("check").exits(2).says("a path inside the repository");
    project("size = 'one'\ncommand = './one'").gate("check").exits(2).says("make two cases");
}
