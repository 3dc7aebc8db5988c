//! Each side's program is built from that side's present sources.

use std::fs;
use std::process::Stdio;

use super::{case, printing};
use crate::support::{Project, wait_until};

/// Its Makefile does not say that `part` is made from `header`.
fn made_by(build: &str) -> Project {
    let project = printing("");
    project.write(".gitignore", "/built\n/part\n/weights\n");
    project.write("bench-gate.toml", case("c", &format!("build = '{build}'\ncommand = 'cat built'")));
    let rules = "built: part weights\n\tcp part built\npart: metrics\n\techo x $$(cat header)$(ZEROS) > part\n";
    project.write("Makefile", format!("{rules}weights:\n\techo fetched > weights\n"));
    project.write("header", "1");
    project.commit("Build");
    project
}

#[test]
fn a_header_or_a_flag_that_make_misses_has_the_working_tree_rebuilt() {
    let project = made_by("make");
    let written = |file: &str| project.path(file).metadata().unwrap().modified().unwrap();
    project.write("weights", "the user's own");
    let weights = written("weights");
    project.gate("run --against HEAD --all").exits(0);
    project.write("header", "3");
    project.gate("run --against HEAD").exits(1).says("+200.0%");
    assert_eq!((&*project.read("weights"), written("weights")), ("the user's own", weights));

    let built = written("built");
    project.write("notes", "");
    project.git(&["add", "notes"]);
    project.gate("run --against HEAD").exits(1).says("+200.0%");
    assert_eq!(written("built"), built);

    project.write("header", "1");
    project.gate("run --against HEAD --all").exits(0);
    project.write("Makefile", project.read("Makefile") + "ZEROS = 0\n");
    project.gate("run --against HEAD").exits(1).says("+900.0%");
    project.write("bench-gate.toml", project.read("bench-gate.toml").replace("'make'", "'make ZEROS=00'"));
    project.gate("run --against HEAD").exits(1).says("+9900.0%");
}

#[test]
fn a_stale_product_that_the_build_will_not_replace_is_no_verdict_and_is_kept() {
    let project = made_by("test -f built || make");
    project.gate("run --against HEAD --all").exits(0);
    project.write("header", "3");
    project
        .gate("run --against HEAD")
        .exits(3)
        .says("is older than the change to header, and `build` does not make it");
    assert_eq!(project.read("built"), "x 1\n");
}

/// Its build stops half way for as long as there is a file `pause-head` or `pause-base` in the home folder.
fn pausing(build: &str) -> Project {
    let project = printing("x 10\n");
    project.write("bench-gate.toml", case("c", &format!("build = '{build}'\ncommand = 'tail -n 1 built'")));
    project.write("Makefile", "built: metrics\n\tsh generate > built\n");
    let pause = "case $(pwd -P) in */base) side=base ;; *) side=head ;; esac\nif rm ~/pause-$side; then sleep 600; fi";
    project.write("generate", format!("echo x 1\n{pause}\ncat metrics\n"));
    project.commit("Generate");
    project.write("metrics", "x 30\n");
    project
}

fn interrupt(project: &Project, line: &str, side: &str, signal: i32) {
    let pause = project.outside(&format!("pause-{side}"));
    fs::write(&pause, "").unwrap();
    let mut run = project.command(line).env("TMPDIR", project.outside("")).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the build is half done", || !pause.exists());
    // SAFETY: kill takes only integers, and the process is our own child.
    unsafe { libc::kill(run.id() as i32, signal) };
    run.wait().unwrap();
}

#[test]
fn what_an_interrupted_build_half_wrote_is_made_again() {
    for (line, side) in [("run", "head"), ("run --against HEAD", "head"), ("run --against HEAD", "base")] {
        let project = pausing("make");
        project.write("Makefile", project.read("Makefile") + ".PRECIOUS: built\n");
        project.git(&["commit", "-qm", "Keep what is half written", "Makefile"]);
        interrupt(&project, line, side, libc::SIGTERM);
        project.gate("run --against HEAD").exits(1).says("+200.0%");
    }
}

#[test]
fn a_half_written_file_that_the_build_will_not_replace_is_no_verdict_until_it_is_removed() {
    let project = pausing("test -f built || sh generate > built");
    interrupt(&project, "run --against HEAD", "head", libc::SIGKILL);
    project.gate("run --against HEAD").exits(3).says("a build that was cut short wrote built");
    fs::remove_file(project.path("built")).unwrap();
    for _ in 0..2 {
        project.gate("run --against HEAD").exits(1).says("+200.0%");
    }
}

#[test]
fn a_watched_build_may_tidy_up_when_we_are_told_to_end() {
    let project = pausing("make");
    interrupt(&project, "run --against HEAD", "head", libc::SIGTERM);
    assert!(!project.path("built").exists());
}

#[test]
fn a_log_says_which_side_of_which_case_is_being_built() {
    let project = printing("x 1\n");
    project.write("metrics", "x 2\n");
    let ran = project.gate("run --against HEAD").exits(1);
    ran.says("pairing [1/1] c: building the working tree\n").says("pairing [1/1] c: building the base\n");
}
