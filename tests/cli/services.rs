//! Services, with a small real server whose answers are scripted, so that no test depends on time.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use crate::support::{Project, wait_until};

const SERVER: &str = r#"
import fcntl, os, socketserver, sys, time
from http.server import BaseHTTPRequestHandler
def note(event):
    with open(os.environ["EVENTS"], "a") as log: print(event, os.getpid(), file=log)
note("start")
starts = open(os.environ["EVENTS"]).read().count("start")
COST, held = 1.0, b""
exec(open("settings.py").read())
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/13": print("out of luck"); os._exit(7)
        if self.path == "/600": note("stuck"); time.sleep(600)
        if self.path != "/health": note("serve")
        self.send_response(200); self.end_headers()
        self.wfile.write(f"tpot {COST} ms\nthroughput {1 / COST} tok/s\n".encode())
    def log_message(self, *_): pass
socketserver.TCPServer.allow_reuse_address = True
server = socketserver.TCPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("now listening")
server.serve_forever()
"#;
const CLIENT: &str = "exec 3<>/dev/tcp/127.0.0.1/$1; printf 'GET /%s HTTP/1.0\\r\\n\\r\\n' $2 >&3; grep -a '^t' <&3";
const HEALTH: &str = "ready = 'http://127.0.0.1:{port}/health'";

fn project(users: &str, service_keys: &str, settings: &str) -> Project {
    let project = Project::new();
    let case = format!(
        "[[case]]\nname = 'serve'\ncommand = 'bash client.sh {{port}} {{users}}'\nformat = 'lines'\nsamples = 2\n\
         matrix.users = {users}\nenv.EVENTS = '{}'\n",
        project.outside("events").display()
    );
    project.write(
        "bench-gate.toml",
        format!("{case}[case.service]\nstart = 'python3 server.py {{port}}'\n{service_keys}"),
    );
    project.write("server.py", SERVER);
    project.write("client.sh", CLIENT);
    project.write("settings.py", settings);
    project.commit("Add a server");
    project
}

/// The ids of the servers behind each such event.
fn events(project: &Project, kind: &str) -> Vec<String> {
    let log = fs::read_to_string(project.outside("events")).unwrap_or_default();
    log.lines().filter_map(|line| Some(line.strip_prefix(kind)?.trim().to_owned())).collect()
}

/// Whether the client went back to a server after it had used another.
fn has_alternated(project: &Project) -> bool {
    let mut served = events(project, "serve");
    served.dedup();
    served.len() > events(project, "start").len()
}

fn are_all_gone(project: &Project) -> bool {
    let is_alive = |pid: &String| project.program("kill").args(["-0", pid]).output().unwrap().status.success();
    !events(project, "start").iter().any(is_alive)
}

#[test]
fn one_start_serves_every_point_whatever_shows_that_it_is_ready() {
    for ready in [HEALTH, "ready = '{port}'", "ready = '127.0.0.1:{port}'", "ready = 'now listening'"] {
        let project = project("[1, 2, 3]", ready, "time.sleep(0.2)");
        let ran = project.gate("run --json").exits(0);
        assert_eq!(ran.metric("serve/users=3/tpot")["value"], 0.001);
        assert_eq!(ran.metric("serve/users=1/server/time_to_ready")["verdict"], "new");
        assert_eq!(ran.metric("serve/users=2/server/time_to_ready")["verdict"], "ungated");
        assert!(events(&project, "start").len() == 1 && are_all_gone(&project), "{ready}");
    }
}

/// A start's time depends on the machine's load.
fn ungate_start(project: &Project) {
    project.write("thresholds.toml", "[[rule]]\nmetric = '*/time_to_ready'\ngated = false\n");
    project.commit("Track the start");
}

#[test]
fn a_slower_server_is_one_red_a_point_within_fourteen_starts() {
    let project = project("[1, 2, 3]", HEALTH, "");
    ungate_start(&project);
    project.write("settings.py", "COST = 1.05");
    let ran = project.gate("run --against HEAD --json").exits(1);
    let rows = ran.json()["metrics"].as_array().unwrap().clone();
    let mut reds: Vec<_> =
        rows.iter().filter(|row| row["verdict"] == "regressed").map(|row| row["name"].to_string()).collect();
    reds.sort();
    assert_eq!(reds, [1, 2, 3].map(|users| format!("\"serve/users={users}/tpot\"")));
    assert_eq!(ran.metric("serve/users=1/throughput")["notes"][0], "follows from tpot");
    assert!(events(&project, "start").len() <= 14 && has_alternated(&project) && are_all_gone(&project));
}

#[test]
fn one_unlucky_start_is_no_red_however_many_requests_it_serves() {
    let project = project("[1]", HEALTH, "");
    ungate_start(&project);
    project.write("settings.py", "COST = 1.08 if starts <= 4 else 1.0");
    let ran = project.gate("run --against HEAD --json").exits(0);
    assert_eq!(ran.metric("serve/users=1/tpot")["paired"]["pairs"], 5);
}

#[test]
fn servers_that_cannot_both_be_up_take_turns() {
    let lock = "lock = open(os.environ['EVENTS']); fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n";
    let project = project("[1]", HEALTH, lock);
    ungate_start(&project);
    project.write("settings.py", format!("{lock}held = b'x' * 100_000_000"));
    let ran = project.gate("run --against HEAD --json");
    assert_eq!(ran.metric("serve/users=1/tpot")["verdict"], "unchanged");
    assert!(!has_alternated(&project));
    if cfg!(target_os = "linux") {
        assert_eq!(ran.exits(1).metric("serve/users=1/server/peak_rss")["verdict"], "regressed");
    }
}

#[test]
fn on_a_fixed_port_each_side_still_meets_its_own_server_and_never_a_strangers() {
    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = project("[1]", "ready = '{port}'", "");
    let port = stranger.local_addr().unwrap().port().to_string();
    project.write("bench-gate.toml", project.read("bench-gate.toml").replace("{port}", &port));
    ungate_start(&project);
    project.gate("run").exits(3).says("another server answers");
    drop(stranger);
    project.write("settings.py", "COST = 2.0");
    let ran = project.gate("run --against HEAD --json").exits(1);
    assert_eq!(ran.metric("serve/users=1/tpot")["change_pct"].as_f64().unwrap().round(), 100.0);
}

#[test]
fn a_server_that_fails_breaks_the_case_with_the_end_of_its_log() {
    let dying = project("[13, 2]", HEALTH, "");
    let ran = dying.gate("run --json").exits(3).says("its server, while it served, exited with").says("out of luck");
    assert_eq!(
        (ran.json()["broken"].as_array().unwrap().len(), ran.metric("serve/users=2/tpot")["value"].as_f64()),
        (1, Some(0.001))
    );

    project("[1]", HEALTH, "sys.exit('no weights')")
        .gate("run")
        .exits(3)
        .says("before it was ready")
        .says("no weights");
    let slow = project("[1, 2]", &format!("{HEALTH}\ntimeout = '3s'"), "print('loading'); time.sleep(600)");
    slow.gate("run").exits(3).says("was not ready within 3s").says("did not answer").says("loading");
    assert!(events(&slow, "start").len() == 1 && are_all_gone(&slow));
}

#[test]
fn the_server_is_gone_after_a_sigkill() {
    let project = project("[600]", HEALTH, "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)");
    let scratch = project.outside("tmp");
    fs::create_dir(&scratch).unwrap();
    let mut run = project.command("run").env("TMPDIR", Path::new(&scratch)).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the server is at work", || !events(&project, "stuck").is_empty());
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the server is gone", || are_all_gone(&project));
}

#[test]
fn a_server_and_the_helpers_that_outlive_it_get_to_clean_up() {
    // As with Python's resource tracker, the helper ignores SIGTERM and acts once the server is gone.
    let settings = r#"
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
gone, alive = os.pipe()
if os.fork() == 0:
    os.close(alive); os.read(gone, 1); time.sleep(0.5); note("tidied"); os._exit(0)
def stop(*_): time.sleep(0.5); note("stopped"); os._exit(0)
signal.signal(signal.SIGTERM, stop)
"#;
    let project = project("[1]", HEALTH, settings);
    project.gate("run").exits(0).never_says("its server");
    assert_eq!(["stopped", "tidied"].map(|kind| events(&project, kind).len()), [1, 1]);
}

#[test]
fn a_server_that_will_not_stop_is_killed() {
    let project = project("[1]", HEALTH, "import signal; signal.signal(signal.SIGTERM, lambda *_: note('asked'))");
    project.gate("run").exits(0).never_says("its server");
    assert!(!events(&project, "asked").is_empty() && are_all_gone(&project));
}

#[test]
fn a_throughput_that_falls_by_itself_stays_red() {
    let project = Project::new();
    project.write("bench-gate.toml", "[[case]]\nname = 'serve'\ncommand = 'cat out'\nformat = 'lines'");
    project.write("out", "tpot 10 ms\nthroughput 100 tok/s");
    project.commit("Add a client");
    project.write("out", "tpot 11 ms\nthroughput 50 tok/s");
    assert_eq!(project.gate("run --against HEAD --json").exits(1).metric("serve/throughput")["verdict"], "regressed");
}

#[test]
fn mistakes_say_what_to_write() {
    project("[1]", "", "").gate("check").exits(2).says("missing field `ready`");
    project("[1]", "ready = true", "").gate("check").exits(2).says("`ready` is a URL, a port or a line");
    project("[1]", "ready = '{prot}'", "").gate("check").exits(2).says("`port`");
}

#[test]
#[ignore = "needs llama.cpp"]
fn the_example_gates_a_real_llama_server() {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_bench-gate"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("BENCH_GATE_CLOCKS", "off").env_remove("GITHUB_ACTIONS");
    command.args(["run", "--history=none", "--manifest=manifests/llama-server.toml", "--json", "--out"]);
    let ran = crate::support::finish(command.arg(scratch.path().join("results.json"))).exits(3).says("is empty");
    for name in ["ttft", "tpot", "throughput", "server/time_to_ready", "server/peak_rss"] {
        assert!(ran.metric(&format!("llama/users=2/{name}"))["value"].as_f64() > Some(0.0), "{name}");
    }
}

#[test]
fn one_slow_request_in_eight_is_red_by_the_total() {
    let project = project("[1]", HEALTH, "");
    let stalling = "import itertools\nrequests = itertools.count(1)\nclass Stalling:\n    \
                    def __format__(self, _): return '17' if next(requests) % 8 == 0 else '1'\n    \
                    def __rtruediv__(self, _): return 1\nCOST = Stalling()\n";
    project.write("settings.py", stalling);
    project.gate("run --against HEAD --profile off").exits(1).says("some calls are much slower");
}
