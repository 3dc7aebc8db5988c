//! Git LFS: both sides get the same kind of file, and a pointer is never measured.

use super::case;
use crate::support::{Project, finish};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1
oid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393
size 12345
";
const COUNT: &str = "command = 'echo x $(wc -c < data/input.bin)'";
const REMEDY: &str = "read data/input.bin, which is a Git LFS pointer and not the file; run `git lfs pull`";

fn storing(keys: &str, content: &str, set_up: impl Fn(&Project)) -> Project {
    let project = Project::new();
    set_up(&project);
    project.write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n");
    project.write("data/input.bin", content);
    project.write("bench-gate.toml", case("c", keys));
    project.commit("Store the input");
    project
}

#[test]
fn a_case_that_reads_a_pointer_is_broken() {
    for keys in [COUNT, "build = 'cp data/input.bin copy'\ncommand = 'echo x $(wc -c < copy)'"] {
        let project = storing(keys, POINTER, |_| {});
        project.gate("run").exits(3).says(REMEDY);
        project.gate("run --against HEAD").exits(3).says(REMEDY);
    }
}

#[test]
fn pointers_that_no_case_reads_do_not_matter() {
    let project = storing("build = 'touch data/input.bin; git status'\ncommand = 'echo x 1'", POINTER, |_| {});
    project.gate("run").exits(0);
    project.gate("run --against HEAD").exits(0);
}

#[test]
#[ignore = "needs git-lfs"]
fn the_base_gets_real_files_when_the_working_tree_has_them() {
    for scope in [&["lfs", "install", "--local"][..], &["lfs", "install"]] {
        let project = storing(COUNT, &"a".repeat(5000), |project| drop(project.git(scope)));
        project.write("data/input.bin", "a".repeat(6000));
        project.commit("Grow the input");
        assert_eq!(project.gate("run --against HEAD~1 --json").exits(1).metric("c/x")["baseline"], 5000.0);
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn a_clone_without_the_files_is_broken_until_it_pulls_them() {
    let origin = storing(COUNT, &"a".repeat(5000), |project| drop(project.git(&["lfs", "install"])));
    origin.write("data/input.bin", "a".repeat(6000));
    origin.commit("Grow the input");
    let clone = Project::clone_of(&origin.publish(), &[]);
    clone.git(&["lfs", "install"]);
    clone.gate("run --against HEAD~1").exits(3).says(REMEDY).never_says("improved");
    clone.git(&["lfs", "pull"]);
    let ran = finish(clone.command("run --against HEAD~1 --json").env("GIT_LFS_SKIP_SMUDGE", "1"));
    assert_eq!(ran.exits(1).metric("c/x")["baseline"], 5000.0);
}
