//! Each side runs its own code, or the run says which file they share.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::case;
use crate::support::{Project, Ran, finish, steady};

const SHARING: &str = "the two sides did not each run their own code";

/// Stands for a system that forbids ptrace, and runs its arguments there.
const NO_PTRACE: &str = "
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, ANSWER),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 99;
    return execv(words[1], words + 1);
}";

/// A case with these keys, and sources that report 1 in the last commit and 2 in the working tree.
/// `HOME` is the folder above the project, and `~/bin` and the project's `bin` are on the PATH.
fn slowed(keys: impl AsRef<str>) -> Project {
    let project = Project::new();
    let write = |value: u32| {
        project.write("src/prog.sh", format!("#!/bin/sh\necho x {value} s\n"));
        project.write("src/prog.c", format!("#include <stdio.h>\nint main() {{ puts(\"x {value} s\"); }}\n"));
        project.write("src/lib/__init__.py", format!("VALUE = {value}\n"));
    };
    project.write(".gitignore", "/bin\n/out\n/.venv\n/.site\nnode_modules\n__pycache__\n*.so\n");
    project.write("bench/run.py", "import lib\nprint('x', lib.VALUE, 's')\n");
    project.write("bench-gate.toml", case("c", keys.as_ref()));
    write(1);
    project.commit("Add a case");
    write(2);
    shell(&project, "mkdir bin out ~/bin");
    project
}

#[track_caller]
fn shell(project: &Project, script: &str) {
    finish(project.program("sh").args(["-ec", script])).exits(0);
}

fn with_path(project: &Project, mut command: Command) -> Ran {
    let own = [project.path(".venv/bin"), project.path("bin"), project.outside("bin")];
    let path = std::env::var_os("PATH").unwrap();
    finish(command.env("PATH", std::env::join_paths(own.into_iter().chain(std::env::split_paths(&path))).unwrap()))
}

fn pair(project: &Project) -> Ran {
    with_path(project, project.command("run --against HEAD --json"))
}

fn pair_untraced(project: &Project) -> Ran {
    pair_where_ptrace_gets(project, "SECCOMP_RET_ERRNO|1")
}

fn pair_where_ptrace_gets(project: &Project, answer: &str) -> Ran {
    fs::write(project.outside("no-ptrace.c"), NO_PTRACE).unwrap();
    shell(project, &format!("cc '-DANSWER={answer}' ~/no-ptrace.c -o ~/no-ptrace"));
    let mut command = project.program(project.outside("no-ptrace"));
    command.args([env!("CARGO_BIN_EXE_bench-gate"), "run", "--against", "HEAD", "--json"]);
    with_path(project, command)
}

#[track_caller]
fn assert_twice_as_slow(ran: Ran) {
    let metric = ran.exits(1).never_says(SHARING).metric("c/x");
    assert_eq!([&metric["baseline"], &metric["value"]], [1.0, 2.0]);
}

#[track_caller]
fn assert_refused(ran: Ran, fault: &str) -> Ran {
    ran.exits(3).says(SHARING).says(fault)
}

#[test]
fn builds_that_write_one_file_are_refused_and_the_heads_is_put_back() {
    for (keys, file) in [
        ("build = 'install src/prog.sh ~/bin/prog'\ncommand = 'prog'", "../bin/prog"),
        ("build = 'cc -static src/prog.c -o ~/new && mv ~/new ~/bin/prog'\ncommand = 'prog'", "../bin/prog"),
        ("build = 'cc src/prog.c -o out/prog'\ncommand = 'out/prog'\nlink = ['out']", "out/prog"),
        ("build = 'sh src/prog.sh > out/said'\ncommand = 'cat out/said'\nlink = ['out']", "out/said"),
    ] {
        let project = slowed(keys);
        let name = file.trim_start_matches("../");
        assert_refused(pair(&project), &format!("{name}, which holds what only one of them built"))
            .says("have `build` write inside the repository");
        shell(&project, &format!("{{ '{file}' || cat '{file}'; }} | grep 'x 2'"));
    }
}

#[test]
fn a_setup_that_writes_one_file_is_refused_unless_it_runs_before_every_execution() {
    let keys = "setup = 'install src/prog.sh ~/bin/prog'\ncommand = 'prog'";
    let project = slowed(keys);
    assert_twice_as_slow(pair(&project));
    project.write("bench-gate.toml", format!("[[case]]\nname = 'c'\n{keys}"));
    project.git(&["commit", "-qm", "Time it", "bench-gate.toml"]);
    assert_refused(pair(&project), "bin/prog, which holds what only one of them built");
}

#[test]
fn a_build_that_finds_the_other_sides_product_up_to_date_is_refused_every_time() {
    let project =
        slowed("build = 'test ~/bin/prog -nt src/prog.c || cc -s src/prog.c -o ~/bin/prog'\ncommand = 'prog'");
    for _ in 0..2 {
        assert_refused(pair(&project), "bin/prog, which holds what only one of them built");
    }
}

#[test]
fn history_stands_in_for_the_base_with_the_heads_own_program() {
    let project = slowed("build = 'install src/prog.sh ~/bin/prog'\ncommand = 'prog'");
    project.record(steady(&["c/x"]), "");
    let ran = with_path(&project, project.command("run --against HEAD --device box --json"));
    assert_eq!(ran.exits(1).says(SHARING).metric("c/x")["value"], 2.0);
}

#[test]
fn a_program_that_an_earlier_step_built_is_refused() {
    for (step, keys) in [
        ("install src/prog.sh bin/prog", "command = 'prog'"),
        ("sed s/echo/echo\\ / src/prog.sh > out/prog.sh", "command = 'sh out/prog.sh'\nlink = ['out']"),
        ("cc -s -static src/prog.c -o bin/prog", "command = 'prog'"),
        ("cc src/prog.c -o out/prog; touch -t 200001010000 out/prog", "command = 'out/prog'\nlink = ['out']"),
        ("install src/prog.sh ~/bin/prog", "command = 'prog'"),
        ("cc src/prog.c -o ~/bin/prog", "command = 'prog'"),
    ] {
        let project = slowed(keys);
        shell(&project, step);
        assert_refused(pair(&project), "seems to have been made from this repository before the run")
            .says("make it in the case's `build`");
    }
}

#[test]
fn the_same_program_built_by_the_case_is_each_sides_own() {
    let project = slowed("build = 'mkdir -p bin && cc src/prog.c -o bin/prog'\ncommand = 'prog'");
    assert_twice_as_slow(pair(&project));
}

#[test]
fn shared_lets_both_sides_use_a_tool_that_looks_built_here() {
    let keys = "command = 'interpreter src/prog.sh'";
    let project = slowed(keys);
    shell(&project, "cp /bin/sh bin/interpreter");
    pair(&project).exits(3).says(r#"add `shared = [\"bin/interpreter\"]` to the case"#);
    project.write("bench-gate.toml", case("c", &format!("{keys}\nshared = ['bin/interpreter']")));
    assert_twice_as_slow(pair(&project));
}

#[test]
fn paths_through_the_home_folder_or_a_link_lead_to_each_sides_own_files() {
    for line in ["sh ~/alias/src/prog.sh", "sh \"$HOME/alias/src/prog.sh\"", "sh SCRATCH/alias/src/prog.sh"] {
        let project = slowed("");
        symlink(&project.root, project.outside("alias")).unwrap();
        let line = line.replace("SCRATCH", &project.root.parent().unwrap().to_string_lossy());
        project.write("bench-gate.toml", case("c", &format!("command = '{line}'")));
        project.git(&["commit", "-qm", "Name it", "bench-gate.toml"]);
        assert_twice_as_slow(pair(&project));
    }
}

#[test]
fn a_way_into_the_working_tree_that_no_manifest_shows_is_refused() {
    for keys in ["command = 'sh ~/indirect.sh'", "build = 'cc ~/indirect.c -o prog'\ncommand = './prog'"] {
        let project = slowed(keys);
        fs::write(project.outside("indirect.sh"), format!(". '{}'", project.path("src/prog.sh").display())).unwrap();
        fs::write(project.outside("indirect.c"), format!("#include \"{}\"", project.path("src/prog.c").display()))
            .unwrap();
        assert_refused(pair(&project), &format!("the base read {}", project.path("src/prog.").display()))
            .says("reach it by a path from the repository's root, `src/prog.");
    }
}

#[test]
fn a_workspaces_link_in_node_modules_leads_to_each_sides_own_package() {
    for (link, target) in [("own", "../src"), ("@scope/own", "../../src")] {
        let project = slowed(format!(
            "command = 'sh node_modules/other/run.sh node_modules/{link}/prog.sh'\nlink = ['node_modules']"
        ));
        project.write("node_modules/other/run.sh", ". \"./$1\"");
        shell(&project, &format!("mkdir node_modules/@scope; ln -s {target} node_modules/{link}"));
        assert_twice_as_slow(pair(&project));
    }
}

#[test]
fn other_peoples_programs_weights_caches_and_logs_are_fair_to_share() {
    let cached = "~/.cache/tool/0123456789abcdef0123456789abcdef";
    let build = format!(
        "mkdir -p ~/.cache/tool; pwd > {cached}; pwd >> ~/build.log; cat src/prog.c > $(mktemp ~/tmp.XXXX); \
         test -f out/weights || echo 7 > out/weights; seq 9 > ~/data; test -f ~/.cache/tool/sh || cp /bin/sh ~/.cache/tool"
    );
    let command = format!(
        "cat {cached} out/weights ~/data > ~/scratch; cat ~/scratch >> ~/run.log; git -C ~/my* status >&2; \
         ~/.cache/tool/sh -c : && node_modules/.bin/tool -c : && old -c : && tool src/prog.sh"
    );
    let project = slowed(format!("build = '{build}'\ncommand = '{command}'\nlink = ['out', 'node_modules']"));
    shell(&project, "for bin in .venv/bin node_modules/.bin; do mkdir -p $bin; cp /bin/sh $bin/tool; done");
    shell(&project, "cp /bin/sh bin/old; touch -t 200001010000 bin/old");
    assert_twice_as_slow(pair(&project));
    project.git(&["checkout", "src/prog.sh"]);
    pair(&project).exits(0);
}

#[test]
fn equal_trees_may_share_anything() {
    let project = slowed("build = 'date +%N > ~/stamp; install src/prog.sh ~/bin/prog'\ncommand = 'prog < ~/stamp'");
    project.commit("Slow down");
    pair(&project).exits(0);
}

#[test]
fn only_one_execution_of_each_side_is_traced() {
    let project = slowed(
        "command = 'grep TracerPid /proc/self/status >> ~/log; env | sed -n /_WATCH/p >> ~/log; sh src/prog.sh'",
    );
    assert_twice_as_slow(pair(&project));
    let log = fs::read_to_string(project.outside("log")).unwrap();
    let is_traced: Vec<bool> = log.lines().map(|line| line != "TracerPid:\t0").collect();
    assert!(is_traced.len() > 10 && is_traced[..2] == [true; 2] && !is_traced[2..].contains(&true), "{log}");
}

#[test]
fn a_build_that_needs_a_tracer_of_its_own_still_works() {
    let project = slowed("build = 'cc ~/debugger.c -o debugger && ./debugger'\ncommand = 'sh src/prog.sh'");
    let source = "#include <sys/ptrace.h>\nint main() { return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0; }";
    fs::write(project.outside("debugger.c"), source).unwrap();
    assert_twice_as_slow(pair(&project));
}

#[test]
fn without_ptrace_the_files_that_the_command_names_are_checked() {
    assert_twice_as_slow(pair_untraced(&slowed("build = 'cc src/prog.c -o prog'\ncommand = './prog'")));
    let project = slowed("build = 'cc -s src/prog.c -o ~/prog'\ncommand = '$HOME/prog'");
    assert_refused(pair_untraced(&project), "prog, which holds what only one of them built");
    let project = slowed("command = 'prog'");
    shell(&project, "cc -s src/prog.c -o bin/prog");
    assert_refused(pair_untraced(&project), "both use bin/prog");
}

#[test]
fn a_system_that_refuses_or_punishes_ptrace_gives_a_verdict_and_says_what_it_did_not_check() {
    for answer in ["SECCOMP_RET_ERRNO|1", "SECCOMP_RET_KILL_PROCESS", "SECCOMP_RET_TRAP"] {
        let project = slowed("build = 'cc src/prog.c -o prog'\ncommand = './prog'");
        assert_twice_as_slow(pair_where_ptrace_gets(&project, answer));
        project.gate("report --markdown ../comment.md").exits(1);
        assert!(project.read("../comment.md").contains("only partly checked"), "{answer}");
        pair(&project).exits(1).never_says("checked");
    }
}

#[test]
fn without_ptrace_a_base_that_opens_an_edited_file_of_the_working_tree_is_refused() {
    for keys in ["command = 'sh ~/indirect.sh'", "build = 'sh ~/indirect.sh > said'\ncommand = 'cat said'"] {
        let project = slowed(keys);
        fs::write(project.outside("indirect.sh"), format!(". '{}'", project.path("src/prog.sh").display())).unwrap();
        assert_refused(pair_untraced(&project), &format!("the base read {}", project.path("src/prog.sh").display()));
    }
}

/// With stand-ins for `docker` and `ssh` that read nothing of the project, as the real clients do not.
fn delegating(keys: &str) -> Project {
    let project = slowed(keys);
    project.write("wrapper", "#!/bin/sh\ndocker run image\n");
    shell(&project, "chmod +x wrapper; git add wrapper; git commit -qm Wrap");
    shell(&project, "for it in docker ssh; do printf '#!/bin/sh\necho x 1 s' > ~/bin/$it; chmod +x ~/bin/$it; done");
    project
}

#[test]
fn the_same_work_in_a_container_or_on_another_machine_is_refused_unless_it_is_shared() {
    for (keys, through) in [
        ("build = 'cat src/prog.c'\ncommand = 'docker run image'", "docker"),
        ("command = './wrapper'", "docker"),
        ("command = 'ssh box ./bench'", "ssh"),
    ] {
        let project = delegating(keys);
        assert_refused(pair(&project), &format!("the same work done through {through}"));
        project.write("bench-gate.toml", case("c", &format!("{keys}\nshared = '{through}'")));
        pair(&project).exits(0).says("only by what this change adds to `shared`");
        project.git(&["commit", "-qm", "Share it", "bench-gate.toml"]);
        pair(&project).exits(0).never_says("own code");
    }
}

#[test]
fn a_container_that_is_given_each_sides_files_is_named_as_unchecked() {
    for command in ["docker run -v \"$PWD:/src\" image", "docker run -v .:/src image", "ssh box sh < src/prog.sh"] {
        pair(&delegating(&format!("command = '{command}'"))).exits(0).says("where it was not checked");
    }
    pair_untraced(&delegating("command = 'docker run image'")).exits(0).says("work is done through docker");
}

#[test]
fn a_server_that_was_already_running_is_refused_or_named() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    let ask = format!("bash -c \": < /dev/tcp/127.0.0.1/{}\"; echo x 1 s", address.port());
    assert_refused(pair(&slowed(format!("command = '{ask}'"))), &format!("the same work done through {address}"));
    let project = slowed(format!("command = 'cat bench/run.py >&2; {ask}'"));
    pair(&project).exits(0).says(&format!("work is done through {address}"));
}

#[test]
fn a_case_that_reads_nothing_of_the_repository_is_named() {
    let project = slowed("command = 'cat ~/made-earlier'");
    shell(&project, "sh src/prog.sh > ~/made-earlier");
    pair(&project).exits(0).says("In c, neither side read a file of this repository");
}

#[test]
fn bisect_refuses_a_program_that_both_commits_share() {
    let project = slowed("build = 'install src/prog.sh ~/bin/prog'\ncommand = 'prog'");
    project.commit("Slow down");
    let ran = with_path(&project, project.command("bisect HEAD~1 HEAD"));
    assert_refused(ran, "bin/prog, which holds what only one of them built");
}

/// Returns its `site-packages`.
fn make_venv(project: &Project) -> String {
    shell(project, "python3 -m venv --without-pip .venv");
    let version = fs::read_dir(project.path(".venv/lib")).unwrap().next().unwrap().unwrap().path();
    version.strip_prefix(&project.root).unwrap().join("site-packages").to_string_lossy().into_owned()
}

fn install_editable(project: &Project, with_hook: bool) {
    let (site, source) = (make_venv(project), project.path("src"));
    if with_hook {
        let finder = format!(
            "import sys, importlib.util as util\nMAPPING = {{'lib': '{}'}}\nclass Finder:\n  def find_spec(name, *rest):\n    \
             return util.spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None\n\
             sys.meta_path.append(Finder)\n",
            source.join("lib").display()
        );
        project.write(&format!("{site}/__editable___lib_finder.py"), finder);
        project.write(&format!("{site}/__editable__.lib.pth"), "import __editable___lib_finder\n");
    } else {
        symlink(&source, project.outside("sources")).unwrap();
        project.write(&format!("{site}/lib.pth"), project.outside("sources").to_str().unwrap());
    }
    // With its bytecode cached, the source is never opened.
    shell(project, ".venv/bin/python bench/run.py; ls src/lib/__pycache__/*.pyc");
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_imports_each_sides_own_package() {
    for (with_hook, run) in
        [(false, pair as fn(&Project) -> Ran), (true, pair), (false, pair_untraced), (true, pair_untraced)]
    {
        let project = slowed("command = 'python bench/run.py'");
        install_editable(&project, with_hook);
        assert_twice_as_slow(run(&project));
    }
}

#[test]
#[ignore = "needs Python"]
fn bisect_sees_through_an_editable_install() {
    let project = slowed("command = 'python bench/run.py'");
    install_editable(&project, false);
    let culprit = project.commit("Slow down");
    project.commit("Do nothing");
    with_path(&project, project.command("bisect HEAD~2 HEAD")).exits(1).says(&culprit[..7]);
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_that_cannot_be_redirected_is_refused() {
    let project = slowed("command = 'python -E bench/run.py'");
    install_editable(&project, false);
    assert_refused(pair(&project), "src/lib/__init__.py, which is not its own version").says("--target .site");
}

#[test]
#[ignore = "needs Python"]
fn one_installed_copy_of_a_package_is_refused() {
    for build in ["", "build = 'cp -r src/lib .venv/lib/*/site-packages'"] {
        let project = slowed(format!("{build}\ncommand = 'python bench/run.py'\nlink = ['.venv']"));
        let site = make_venv(&project);
        shell(&project, &format!("cp -r src/lib {site}"));
        let module = Path::new(&site).join("lib/__init__.py");
        assert_refused(pair(&project), &format!("both use {}", module.display())).says("--target .site");
    }
}
