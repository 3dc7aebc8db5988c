//! A command is not timed if a change leaves all that it uses alone, and only then.

use std::fs;
use std::os::unix::fs::symlink;

use super::case;
use crate::support::fake_github::FakeGithub;
use crate::support::{Project, Ran, finish};

const RUN: &str = "run --against HEAD --json";

/// Its time is what `number` prints.
fn project(number: &str, keys: &str) -> Project {
    let project = Project::new();
    project.write(".gitignore", "/built\n");
    project.write("bench.sh", format!("echo time $({number}) ms"));
    project.write("bench-gate.toml", case("c", &format!("command = 'sh bench.sh'\n{keys}")));
    for (file, text) in [("README.md", "1"), ("one", "1"), ("two", "2"), ("inputs/a.md", "1"), ("other.c", "")] {
        project.write(file, text);
    }
    project
}

#[track_caller]
fn assert_untouched(ran: Ran) {
    let report = ran.exits(0).json();
    assert_eq!([&report["untouched"][0]["case"], &report["benchmarks"][0]["outcome"]], ["c", "untouched"], "{report}");
    assert_eq!(report["metrics"], serde_json::json!([]));
}

#[test]
fn what_a_change_leaves_alone_is_not_timed_and_starts_no_comment() {
    let project = project("cat built", "build = 'cp one built'");
    project.commit("Add a case");
    project.write("other.c", "int unused;");
    project.write("docs/new.md", "News");
    assert_untouched(project.gate(RUN));
    project.gate("report").exits(0).says("1 untouched case, so nothing was timed");
    assert_eq!(project.gate(&format!("{RUN} --all")).exits(0).metric("c/time")["verdict"], "unchanged");

    let (github, head) = (FakeGithub::start(), project.commit("Edit the rest"));
    github.open_pull(7, &head);
    assert_untouched(project.gate("run --against HEAD~ --json"));
    finish(github.connect(&mut project.command("report --pr 7"))).exits(0);
    assert!(github.comments(7).is_empty());
}

#[test]
fn every_way_to_depend_on_a_file_counts_with_and_without_an_earlier_run() {
    type Edit = fn(&Project);
    let ways: [(&str, &str, Edit); 10] = [
        ("cat README.md", "", |it| it.write("README.md", "2")),
        ("cat built", "build = 'cp README.md built'", |it| it.write("README.md", "2")),
        ("cat built", "build = 'test built -nt one || cp one built'", |it| it.write("one", "2")),
        ("test -e slow.md && echo 2 || echo 1", "", |it| it.write("slow.md", "")),
        ("test -e README.md && echo 1 || echo 2", "", |it| fs::remove_file(it.path("README.md")).unwrap()),
        ("test -s other.c && echo 2 || echo 1", "", |it| it.write("other.c", "int now;")),
        ("stat -c %s README.md", "", |it| it.write("README.md", "22")),
        ("ls inputs | wc -l", "", |it| it.write("inputs/b.md", "")),
        ("git show HEAD:one", "", |it| it.write("one", "2")),
        ("echo $TIME", "env.TIME = '1'", |it| {
            it.write("bench-gate.toml", it.read("bench-gate.toml").replace("'1'", "'2'"))
        }),
    ];
    for (number, keys, edit) in ways {
        for has_run_before in [false, true] {
            let project = project(number, keys);
            project.commit("Add a case");
            if has_run_before {
                project.write("two", "3");
                project.gate(RUN).exits(0);
                project.write("two", "2");
            }
            edit(&project);
            project.commit("Slow it down");
            let ran = project.gate("run --against HEAD~");
            assert_eq!(ran.code, Some(1), "{number}, {keys}: {}", ran.output());
        }
    }
}

#[test]
fn whatever_an_edited_build_makes_otherwise_counts() {
    let start = "rm -rf built; mkdir built; cp one two built; echo 'int main() {}' > built/p.c";
    for (number, before, after) in [
        ("cat built/link", "ln -s one built/link", "ln -s two built/link"),
        ("test -e built/slow && echo 2 || echo 1", "", "mkdir built/slow"),
        ("ls built | wc -l", "", "touch built/more"),
        ("wc -c < built/p", "cc built/p.c -o built/p", "cc -g3 built/p.c -o built/p"),
    ] {
        let project = project(number, "build = 'sh build.sh'");
        project.write("build.sh", format!("{start}\n{before}"));
        project.commit("Add a case");
        project.write("build.sh", format!("{start}\n{after}"));
        let ran = project.gate(RUN);
        assert_eq!(ran.code, Some(1), "{after}: {}", ran.output());
    }
}

#[test]
fn a_build_may_link_to_a_file_or_find_a_new_document() {
    for (build, file) in [
        (r#"python3 -c "import os; os.link('one', 'built')""#, "one"),
        ("cat *.md > built", "NEWS.md"),
        ("find . -name 'a.md' | xargs cat > built", "a.md"),
    ] {
        let project = project("cat built", "build = 'sh build.sh'");
        project.write("build.sh", format!("rm -f built; {build}"));
        project.commit("Add a case");
        project.write("two", "3");
        assert_untouched(project.gate(RUN));
        project.write("two", "2");
        project.write(file, "2");
        let ran = project.gate(RUN);
        assert_eq!(ran.code, Some(1), "{build}: {}", ran.output());
    }
}

#[test]
fn what_was_stored_does_not_hide_a_document_that_a_variable_names() {
    let project = project("cat ${INPUT:-one}", "");
    project.commit("Add a case");
    project.write("inputs/a.md", "2");
    assert_untouched(project.gate(RUN));
    finish(project.command(RUN).env("INPUT", "inputs/a.md")).exits(1);
}

#[test]
fn io_uring_hides_what_a_program_reads_unless_it_is_cmakes_event_loop() {
    for (program, is_untouched) in [("cmake", true), ("loader", false)] {
        let project = project(&format!("built/{program}"), "build = 'sh build.sh'");
        project.write("build.sh", format!("mkdir -p built; cc ring.c -o built/{program}"));
        let body = "syscall(SYS_io_uring_setup, 0, 0); write(1, \"1\", 1);";
        project.write("ring.c", format!("#include <sys/syscall.h>\n#include <unistd.h>\nint main() {{ {body} }}"));
        project.commit("Add a case");
        project.write("two", "3");
        let report = project.gate(RUN).exits(0).json();
        assert_eq!(report["benchmarks"][0]["outcome"] == "untouched", is_untouched, "{report}");
    }
}

#[test]
fn a_lowered_budget_applies_at_once() {
    let project = project("cat two", "");
    project.write("thresholds.toml", "[[rule]]\nbudget = '5 ms'");
    project.commit("Add a case");
    project.write("thresholds.toml", "[[rule]]\nbudget = '1 ms'");
    project.gate(RUN).exits(1);
}

#[test]
fn an_untracked_file_and_a_link_count() {
    let project = project("cat three || cat link.md", "");
    symlink("one", project.path("link.md")).unwrap();
    project.commit("Add a case");
    project.write("other.c", "int unused;");
    project.write("three", "3");
    project.gate(RUN).exits(1);
    ["three", "link.md"].iter().for_each(|file| fs::remove_file(project.path(file)).unwrap());
    symlink("two", project.path("link.md")).unwrap();
    project.gate(RUN).exits(1);
}

#[test]
fn so_does_a_link_to_a_program() {
    let project = project("./tool && echo 1 || echo 2", "");
    finish(project.program("sh").args(["-c", "cp $(which true false) ."])).exits(0);
    symlink("true", project.path("tool")).unwrap();
    project.commit("Add a case");
    fs::remove_file(project.path("tool")).unwrap();
    symlink("false", project.path("tool")).unwrap();
    project.gate(RUN).exits(1);
}

#[test]
fn once_main_is_known_a_change_to_the_docs_builds_and_runs_nothing() {
    let project = project("cat built", "build = 'cp one built'");
    project.commit("Add a case");
    project.write("README.md", "Edited");
    assert_untouched(project.gate(RUN));
    project.commit("Edit the docs");
    fs::remove_file(project.path("built")).unwrap();
    project.write("README.md", "Edited again");
    assert_untouched(project.gate(RUN));
    assert!(!project.path("built").exists());

    // What was stored says nothing of a main that has come to read it.
    project.write("bench.sh", "echo time $(wc -c < README.md) ms");
    project.commit("Read the docs");
    project.write("README.md", "Edited once more, at length");
    project.gate(RUN).exits(1);
}
