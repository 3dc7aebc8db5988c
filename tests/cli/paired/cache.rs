//! Where checkouts are kept, and when they go.

use std::fs::{self, File};
use std::path::PathBuf;

use super::{case, printing, unprivileged};
use crate::support::{Project, finish};

fn caches(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.outside(".cache/bench-gate/checkouts")).unwrap().map(|it| it.unwrap().path()).collect()
}

#[test]
fn a_cache_that_has_become_read_only_is_passed_over() {
    let project = printing("x 1\n");
    project.write("metrics", "x 3\n");
    project.gate("run --against HEAD").exits(1);
    let chmod = |mode| finish(project.program("chmod").args(["-R", mode]).arg(project.outside(".cache"))).exits(0);
    chmod("a-w");
    unprivileged(&project, "run --against HEAD").exits(1).says("+200.0%");
    unprivileged(&project, "cache clean").exits(2).says("cannot remove").says("whether it is read-only");
    chmod("u+w");
}

#[test]
fn cargos_leftovers_go_once_they_are_three_times_the_first_build() {
    let project = printing("x 1\n");
    let build = "mkdir -p target/r/.fingerprint target/r/deps; seq 99999 > target/r/deps/$(git rev-parse HEAD)";
    project.write(".gitignore", "target\n");
    project.write("bench-gate.toml", case("c", &format!("build = '{build}'\ncommand = 'cat metrics'")));
    let kept = [(); 6].map(|()| {
        project.commit("Release");
        project.gate("run --against HEAD --all").exits(0);
        fs::read_dir(caches(&project)[0].join("base/target/r/deps")).unwrap().count()
    });
    assert_eq!(kept, [1, 2, 3, 4, 1, 2]);
}

#[test]
fn a_cache_that_has_long_been_unused_goes() {
    let (project, other) = (printing("x 1\n"), printing("x 1\n"));
    finish(other.command("run --against HEAD --all").env("XDG_CACHE_HOME", project.outside(".cache"))).exits(0);
    let others = caches(&project).remove(0);
    project.gate("run --against HEAD --all").exits(0);
    finish(project.program("touch").args(["-h", "-t", "202001010000"]).arg(others.join("owner.link"))).exits(0);
    assert_eq!(caches(&project).len(), 2);
    project.gate("run --against HEAD --all").exits(0);
    assert!(!others.exists() && caches(&project).len() == 1);
}

#[test]
fn cache_clean_removes_every_cache_that_is_not_in_use_and_nothing_that_was_lent() {
    let project = printing("x 1\n");
    project.write("weights/model", "y 5\n");
    project.write("bench-gate.toml", case("c", "command = 'cat weights/model'\nlink = ['weights']"));
    project.commit("Read the weights");
    project.gate("cache clean").exits(0).says("nothing to remove");
    project.gate("run --against HEAD --all").exits(0);
    finish(project.command("run --against HEAD --all").env("HOME", "/dev/null")).exits(0);

    let cache = caches(&project).remove(0);
    let lock = File::open(&cache).unwrap();
    lock.lock().unwrap();
    project.gate("cache clean").exits(2).says("a paired run is using");
    assert!(cache.join("base/metrics").exists() && !project.path(".bench-gate/checkouts").exists());
    lock.unlock().unwrap();
    assert_eq!(project.gate("cache clean --json").exits(0).json()["removed"], serde_json::json!([cache]));
    assert!(caches(&project).is_empty());
    assert_eq!(project.read("weights/model"), "y 5\n");
}
