//! Commands timed from outside. The differences are so large, and the floor so high, that load on
//! the machine cannot change a verdict.

use serde_json::Value;

use crate::support::Project;

/// `spin` uses a given CPU time, whatever the machine's speed.
const PRELUDE: &str = "
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
void spin(long ms) { while (clock() < ms * (CLOCKS_PER_SEC / 1000)) for (volatile int i = 0; i < 9999; i++); }
void *idle(void *unused) { pause(); return unused; }
";

fn changed(before: &str, after: &str, keys: &str) -> Project {
    let project = Project::new();
    let write = |body| project.write("main.c", format!("{PRELUDE}int main(void) {{ {body}; return 0; }}\n"));
    let manifest = "[[case]]\nname = 'c'\nbuild = 'cc main.c -o main -pthread -ldl'\ncommand = './main'";
    project.write("bench-gate.toml", format!("{manifest}\n{keys}\n"));
    write(before);
    project.commit("Add a program");
    write(after);
    project
}

/// What pairing found for a metric, in a run that is red.
#[track_caller]
fn finding(project: &Project, name: &str) -> Value {
    project.gate("run --against HEAD --floor 60 --budget 5m").exits(1);
    let results = project.read_json(".bench-gate/results.json");
    results["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name).unwrap()["paired"].clone()
}

#[track_caller]
fn assert_red_by_alternating(project: &Project, reason: &str) {
    let wall = finding(project, "c/wall_time");
    assert_eq!([&wall["verdict"], &wall["method"]], ["regressed", "solo"], "{wall}");
    assert!(wall["note"].as_str().unwrap().contains(reason), "{wall}");
}

#[test]
fn an_added_sleep_is_caught_though_cpu_time_is_the_same() {
    assert_red_by_alternating(&changed("spin(2)", "spin(2); usleep(40000)", ""), "not on a shared core");
}

#[test]
fn peak_memory_is_paired_too() {
    let touch = "volatile char *p = malloc(16 << 20); for (int i = 0; i < 16 << 20; i += 4096) p[i] = 1";
    assert_eq!(finding(&changed("", touch, ""), "c/peak_rss")["verdict"], "regressed");
}

#[test]
fn a_case_can_opt_out_of_sharing_a_core() {
    assert_red_by_alternating(&changed("spin(2)", "spin(12)", "duet = false"), "opts out");
}

#[cfg(target_os = "linux")]
mod shared_core {
    use super::*;
    use crate::support::finish;

    #[test]
    fn cpu_bound_programs_share_a_core() {
        let wall = finding(&changed("spin(8)", "spin(24)", ""), "c/wall_time");
        assert_eq!([&wall["verdict"], &wall["method"]], ["regressed", "duet"], "{wall}");
    }

    #[test]
    fn copies_that_collide_fall_back_to_alternating_pairs() {
        let locked = |ms| format!("if (mkdir(getenv(\"LOCK\"), 0700)) return 9; spin({ms}); rmdir(getenv(\"LOCK\"))");
        let scratch = tempfile::tempdir().unwrap();
        let keys = format!("env = {{ LOCK = '{}/lock' }}\nsetup = 'rm -rf \"$LOCK\"'", scratch.path().display());
        assert_red_by_alternating(&changed(&locked(10), &locked(30), &keys), "one copy exited with code 9");
    }

    /// The first run stays long enough to be seen on any machine.
    const LINGER: &str = "if (mkdir(\"seen\", 0700) == 0) usleep(500000)";

    #[test]
    fn a_program_with_threads_shares_no_core() {
        let threaded = format!("pthread_t other; pthread_create(&other, 0, idle, 0); {LINGER}; spin(12)");
        assert_red_by_alternating(&changed("spin(2)", &threaded, ""), "several threads");
    }

    #[test]
    fn a_program_that_loads_a_gpu_driver_shares_no_core() {
        let loading = format!("if (!dlopen(\"./libcuda.so.1\", RTLD_NOW)) return 1; {LINGER}; spin(12)");
        let project = changed("spin(2)", &loading, "");
        finish(project.program("cc").args(["-shared", "-xc", "/dev/null", "-o", "libcuda.so.1"])).exits(0);
        assert_red_by_alternating(&project, "uses a GPU");
    }
}

/// Only there can a test see it without root: a file in memory gets other pages by being copied.
#[cfg(target_os = "linux")]
#[test]
fn a_program_has_other_pages_in_every_round() {
    let project = Project::new_in("/dev/shm".as_ref());
    let log = project.outside("inodes");
    let command = format!("./program -c 'stat -c %i program >> {}; echo time 1 s'", log.display());
    project.write(".gitignore", "program");
    project.write(
        "bench-gate.toml",
        super::case("c", &format!("build = 'install /bin/sh program'\ncommand = {command:?}")),
    );
    project.commit("Add a program");
    project.gate("run --against HEAD").exits(0);
    let inodes = std::fs::read_to_string(log).unwrap();
    let inodes: Vec<&str> = inodes.lines().collect();
    let different: std::collections::HashSet<_> = inodes.iter().collect();
    assert!(inodes.len() > 8 && different.len() > inodes.len() / 2, "{inodes:?}");
}

#[test]
fn one_slow_run_in_seven_is_red_by_the_total() {
    let counted = |slow_ms: u32| {
        format!(
            "struct stat log; int file = open(\"runs\", O_CREAT | O_APPEND | O_WRONLY, 0600); write(file, \".\", 1); \
             fstat(file, &log); spin(log.st_size % 7 ? 2 : {slow_ms})"
        )
    };
    let project = changed(&counted(2), &counted(60), "");
    project.write(".gitignore", "runs\n");
    let wall = finding(&project, "c/wall_time");
    assert_eq!([&wall["verdict"], &wall["method"]], ["regressed", "totals"], "{wall}");
}
