//! Running command cases, and children that misbehave.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Project, Ran, finish, wait_until};

fn with_case(keys: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", format!("[[case]]\nname = 'c'\n{keys}\n"));
    project
}

fn with_script(script: &str, keys: &str) -> Project {
    let project = with_case(&format!("command = 'sh case.sh'\n{keys}"));
    project.write("case.sh", script);
    project
}

fn stored(project: &Project, name: &str) -> Value {
    let results = project.read_json(".bench-gate/results.json");
    results["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == name).unwrap().clone()
}

fn broken(project: &Project) -> Ran {
    project.gate("run").exits(3)
}

/// Waits for the script to have written a process id to `file`.
fn pid_in(project: &Project, file: &str) -> i32 {
    let read = || std::fs::read_to_string(project.path(file)).ok()?.strip_suffix('\n')?.parse().ok();
    wait_until("the case has started", || read().is_some());
    read().unwrap()
}

fn is_gone(pid: i32) -> bool {
    // SAFETY: signal 0 only asks whether the process exists.
    unsafe { libc::kill(pid, 0) != 0 }
}

#[test]
fn a_case_is_built_set_up_warmed_and_sampled_in_its_folder_and_environment() {
    let project = with_case(
        "cwd = 'sub'\nenv = { WORD = 'run' }\nwarmup = 2\nsamples = 3\n\
         build = 'echo build >> log'\nsetup = 'echo setup >> log'\ncommand = 'echo $WORD >> log'",
    );
    project.write("sub/log", "");
    let ran = project.gate("run --json").exits(0);
    let log = project.read("sub/log");
    let later = log.strip_prefix(&format!("build\nsetup\n{}", "run\n".repeat(5))).expect(&log);
    // A stall among the samples is followed up by a stretch, which has at least three runs.
    assert!(later.lines().all(|it| it == "run") && !(1..3).contains(&later.lines().count()), "{log}");
    assert_eq!(stored(&project, "c/wall_time")["stats"]["count"], 3);
    assert_eq!(stored(&project, "c/cpu_time")["gated"], false);
    assert_eq!(ran.metric("c/peak_rss")["unit"], "B");
}

#[test]
fn a_budget_shorter_than_one_run_still_gives_three_samples() {
    let project = with_case("command = 'sleep 0.02'\nbudget = '1ms'");
    project.gate("run").exits(0);
    let wall = stored(&project, "c/wall_time");
    assert_eq!(wall["stats"]["count"], 3);
    assert!(wall["value"].as_f64().unwrap() >= 0.02);
}

#[test]
fn a_shared_build_runs_once_and_an_overwritten_one_again() {
    let project =
        with_case("matrix = { n = [1, 2] }\nbuild = 'echo built >> log'\ncommand = 'echo x {n}'\nformat = 'lines'");
    project.gate("run").exits(0);
    assert_eq!(project.read("log"), "built\n");

    let project = with_case(
        "matrix = { a = [1, 2], n = [3, 4] }\nbuild = 'echo x {n} > out'\ncommand = 'cat out # {a}'\nformat = 'lines'",
    );
    let ran = project.gate("run --json").exits(0);
    assert_eq!([&ran.metric("c/a=2/n=3/x")["value"], &ran.metric("c/a=2/n=4/x")["value"]], [3.0, 4.0]);
}

#[test]
fn peak_rss_is_the_childs_and_not_ours() {
    let project = Project::new();
    let source = "#include <stdlib.h>\nint main(int c, char **v) { long n = atol(v[c - 1]) << 20;\n\
                  volatile char *p = malloc(n + 1); for (long i = 0; i < n; i += 1024) p[i] = 1; return 0; }";
    project.write("use.c", source);
    let manifest = "[[case]]\nname = 'c'\nbuild = 'cc use.c -o use'\ncommand = './use {mib}'\nmatrix = { mib = [0, 32] }\nsamples = 1";
    // The comment alone makes our own process larger than the small child may be.
    project.write("bench-gate.toml", format!("{manifest}\n# {}\n", "x".repeat(8 << 20)));
    project.gate("run").exits(0);
    let mib = |name| stored(&project, name)["value"].as_f64().unwrap() / 1048576.0;
    assert!(mib("c/mib=0/peak_rss") < 6.0, "{}", mib("c/mib=0/peak_rss"));
    assert!((32.0..38.0).contains(&mib("c/mib=32/peak_rss")));
}

#[test]
fn the_metrics_file_silences_stdout() {
    let project = with_script("echo ignored 1; echo kept 2 ms > \"$BENCH_GATE_METRICS\"", "format = 'lines'");
    let ran = project.gate("run --json").exits(0).never_says("ignored");
    assert_eq!(ran.metric("c/kept")["value"], 0.002);
}

#[test]
fn an_old_output_file_is_neither_read_nor_lost() {
    let project = with_script("true", "format = 'lines'\noutput = 'out.txt'");
    project.write("out.txt", "x 1\n");
    broken(&project).says("did not write out.txt");
    assert_eq!(project.read("out.txt"), "x 1\n");

    project.write("case.sh", "echo x 5 >> out.txt");
    assert_eq!(project.gate("run --json").exits(0).metric("c/x")["value"], 5.0);
}

#[test]
fn each_way_of_failing_is_named_with_the_end_of_stderr() {
    for (script, keys, reason) in [
        ("echo why >&2; exit 7", "", "exited with code 7"),
        ("echo why >&2; kill -SEGV $$", "", "killed by SIGSEGV"),
        ("echo why >&2", "format = 'lines'", "gave no metrics in its stdout"),
        ("true", "build = 'echo why; exit 2'", "the build exited with code 2"),
        ("true", "setup = 'echo why >&2; exit 1'", "the setup exited with code 1"),
    ] {
        broken(&with_script(script, keys)).says(reason).says("why");
    }
    broken(&with_case("command = './absent'")).says("`./absent` was not found");
}

#[test]
fn output_that_is_cut_off_is_broken() {
    let script = r#"printf '{"context": {}, "benchmarks": [{"name": "a", "run_type": "iteration", "iterations": 1,
        "real_time": 1, "cpu_time": 1, "time_unit": "ns"}, {"name": "b", "real_'"#;
    broken(&with_script(script, "format = 'gbench'")).says("cut off");
}

#[test]
fn children_get_no_token_and_no_control_file() {
    let project = with_script("env > seen", "samples = 1");
    let mut command = project.command("run");
    command.env("GITHUB_TOKEN", "ghs_secret123").env("INPUT_TOKEN", "ghs_secret123").env("KEPT", "yes");
    for name in ["GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"] {
        command.env(name, project.outside("control"));
    }
    finish(&mut command).exits(0);
    let seen = project.read("seen");
    assert!(seen.contains("KEPT=yes") && !seen.contains("ghs_secret123") && !seen.contains("/control"), "{seen}");
}

#[test]
fn sudo_is_believed_only_of_root() {
    let project = with_case("command = 'echo user $(id -u); echo group $(id -g)'\nformat = 'lines'");
    std::fs::remove_dir_all(project.path(".git")).unwrap();
    finish(project.program("chmod").args(["-R", "a+rwX", ".."])).exits(0);
    let ran = finish(project.command("run --json").env("SUDO_UID", "4242").env("SUDO_GID", "4343")).exits(0);
    // SAFETY: these take nothing and cannot fail.
    let ours = unsafe { [libc::geteuid(), libc::getegid()] };
    let expected = if ours[0] == 0 { [4242, 4343] } else { ours };
    assert_eq!(["c/user", "c/group"].map(|name| ran.metric(name)["value"].as_f64().unwrap() as u32), expected);
}

#[test]
fn a_flood_is_drained_and_only_its_end_is_kept() {
    let flood = "yes | head -c 3000000; yes | head -c 3000000 >&2; printf 'last \\377\\376 words' >&2; exit 1";
    let ran = broken(&with_script(flood, "format = 'lines'")).says("last \u{fffd}\u{fffd} words");
    assert!(ran.output().len() < 10_000);
}

#[test]
fn an_endless_flood_still_times_out() {
    broken(&with_script("exec yes >&2", "timeout = '100ms'")).says("timed out after 100ms");
}

#[test]
fn invalid_utf8_beside_metrics_does_not_lose_them() {
    let project = with_script("printf 'loading \\377\\376\\nx 3\\n'", "format = 'lines'");
    assert_eq!(project.gate("run --json").exits(0).metric("c/x")["value"], 3.0);
}

#[test]
fn a_child_that_ignores_sigterm_is_killed_at_its_timeout() {
    let project = with_script("trap '' TERM; echo $$ > pid; exec sleep 600", "timeout = '2s'");
    broken(&project).says("timed out after 2s");
    assert!(is_gone(pid_in(&project, "pid")));
}

#[test]
fn a_grandchild_that_holds_the_pipes_neither_delays_nor_outlives_the_run() {
    let project = with_script("sleep 600 & echo $! > pid; echo x 1", "format = 'lines'");
    project.gate("run").exits(0);
    let pid = pid_in(&project, "pid");
    wait_until("the grandchild is gone", || is_gone(pid));
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_in_a_session_of_its_own_is_ended_too() {
    let script = "setsid sh -c 'echo $$ > pid; exec sleep 600' & until test -s pid; do sleep 0.01; done; echo x 1";
    let project = with_script(script, "format = 'lines'");
    project.gate("run").exits(0);
    assert!(is_gone(pid_in(&project, "pid")));
}

#[test]
fn children_do_not_outlive_us_however_we_end() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let project = with_script("trap '' TERM; sleep 600 & echo $! > pid; wait", "");
        let mut command = project.command("run");
        let mut gate =
            command.env("TMPDIR", project.outside("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let pid = pid_in(&project, "pid");
        // SAFETY: kill takes only integers, and the process is our own child.
        unsafe { libc::kill(gate.id() as i32, signal) };
        assert_eq!(gate.wait().unwrap().signal(), Some(signal));
        wait_until("the grandchild is gone", || is_gone(pid));
    }
}

#[test]
fn a_script_without_an_interpreter_line_runs_as_in_a_shell() {
    let project = with_case(
        "build = 'chmod +x bin/tool'\ncommand = 'tool 4'\nenv = { PATH = 'bin:/usr/bin:/bin' }\nformat = 'lines'",
    );
    project.write("bin/tool", "echo x $1");
    assert_eq!(project.gate("run --json").exits(0).metric("c/x")["value"], 4.0);
}

#[test]
fn a_long_series_of_brief_runs_is_all_run() {
    let project = with_case("command = 'echo >> log'\nwarmup = 0\nsamples = 120");
    project.gate("run").exits(0);
    assert!(project.read("log").len() >= 120, "a stall adds a stretch, and nothing takes runs away");
    assert_eq!(stored(&project, "c/wall_time")["stats"]["count"], 120);
    assert!(stored(&project, "c/peak_rss")["stats"]["count"].as_u64().unwrap() >= 20);
}

#[test]
fn a_guess_about_a_cases_output_is_told() {
    let project = Project::new();
    project.write("bench-gate.toml", "[[case]]\nname = 'a'\ncommand = 'cat out.json'\nformat = 'custom-json'\n");
    project.write("out.json", r#"[{"name": "yield", "value": 3, "unit": "widgets"}]"#);
    project.gate("run").exits(0).says("In a, lower is taken to be better for `widgets`");
}
