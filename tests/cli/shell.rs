//! A failure inside a case's shell text breaks the case.

use crate::manifest::with_manifest;
use crate::support::Ran;

fn run(keys: &str) -> Ran {
    with_manifest(&format!("[[case]]\nname = 'a'\n{keys}")).gate("run")
}

#[test]
fn a_failing_line_or_a_crash_before_a_pipe_breaks_the_case() {
    let reports = "command = 'echo x 1 s'\nformat = 'lines'";
    run(&format!("build = '''\nfalse\ntrue'''\n{reports}")).exits(3).says("the build exited with code 1");
    run(&format!("setup = 'false && true; true'\n{reports}")).exits(3).says("the setup exited with code 1");
    run(r#"command = "sh -c 'kill -SEGV $$' | tail -n 1""#).exits(3).says("exited with code 139");
}

#[test]
fn only_a_closed_pipe_excuses_a_writers_exit_code() {
    let writer = |last_words: &str| {
        let script = format!("trap '' PIPE; while echo x 1 s 2>/dev/null; do :; done; echo {last_words} >&2; exit 1");
        run(&format!("format = 'lines'\ncommand = \"({script}) | head -n 1\""))
    };
    writer("BrokenPipeError").exits(0);
    writer("ValueError").exits(3).says("exited with code 1 before a pipe").says("ValueError");
    run("command = 'yes | head -n 1'\nsamples = 3").exits(0);
}
