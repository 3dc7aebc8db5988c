use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{argv, checks, hidden_failure};

/// The exit code and stdout, which are the same where `/bin/sh` is bash.
#[track_caller]
fn run(script: &str) -> (i32, String) {
    let (program, args) = argv(script);
    let [own, bash] =
        [Command::new(program).args(&args).output(), Command::new("bash").arg("--posix").args(&args).output()].map(
            |output| {
                let output = output.unwrap();
                let is_hidden = hidden_failure(&String::from_utf8_lossy(&output.stderr)).is_some();
                (output.status.code().unwrap().max(is_hidden.into()), String::from_utf8(output.stdout).unwrap())
            },
        );
    assert_eq!(own, bash, "{script}");
    own
}

#[test]
fn a_failure_anywhere_ends_the_script_with_its_status() {
    for (script, code) in [
        ("(exit 3)\necho after", 3),
        ("(exit 3) && echo b\necho after", 3),
        ("true && (exit 3) && true; echo after", 3),
        ("for n in 1 2; do (exit 3) && echo b; done; echo after", 3),
        ("sh -c 'kill -SEGV $$' | tail -n 1\necho after", 139),
        ("sh -c 'echo a; sleep 0.1; kill -ABRT $$' | head -n 1", 134),
        ("echo a | (exit 4) | cat", 4),
        ("false | cat", 1),
        ("(exit 3) | (exit 4)", 4),
        ("{ false; echo a; } | cat", 1),
        ("no-such-program-here | cat", 127),
        ("false | cat && echo after", 1),
        ("false | cat || exit 5", 5),
        ("v=$( (exit 3) | cat)\necho after", 3),
        ("(cd / && (exit 3) | cat)\necho after", 3),
        ("f() {\n (exit 3) | cat\n}\nf\necho after", 3),
        ("case a in b|a) (exit 3) | cat;; esac; echo after", 3),
        ("cat <<'E' | (exit 3) | cat # it's\na | ) '\nE\necho after", 3),
        ("for n in 1 2\ndo echo $n; exit 3\ndone |\n  cat", 3),
        ("if true; then (exit 3) \\\n | cat; fi; echo after", 3),
        ("{ while (echo a); do :; done; echo 'Traceback: ValueError' >&2; exit 1; } | head -n 1", 1),
    ] {
        let (status, printed) = run(script);
        assert!(status == code && !printed.contains("after"), "{script}: {status}, {printed}");
    }
}

#[test]
fn a_writer_whose_reader_has_left_has_not_failed() {
    let ignoring = |end: &str| format!("{{ trap '' PIPE; while echo y 2>/dev/null; do :; done; {end}; }} | head -n 1");
    for script in [
        "yes | head -n 1".into(),
        "yes | cat | head -n 1".into(),
        ignoring("echo 'Traceback: BrokenPipeError' >&2; exit 1"),
        ignoring("echo 'panicked: failed printing to stdout: Broken pipe' >&2; exit 101"),
        ignoring("exit 120"),
    ] {
        assert_eq!(run(&script), (0, "y\n".into()), "{script}");
    }
}

#[test]
fn a_script_that_is_right_prints_what_it_did() {
    for script in [
        "[ -f /absent ] && echo no\necho a",
        "for n in 1 2; do false && break; done; false && A=1; echo a",
        "if false | true; then echo a; fi; while false | false; do :; done; ! false | false; echo b",
        "false | wc -l || true; { false || true; } | wc -l; n=$(false | wc -l) || true; echo $n",
        "echo $(false | wc -l) \"$(echo 'a)' | cat)\" `echo b | cat` $((1 | (2))) ${A:-'a|b'} \\| é | cat",
        "set +e; false | wc -l; false; echo a",
        "cat <<-E | cat; cat <<F\n\ta | b\n\tE\nc && d\nF\necho e",
        "echo a >|/dev/null 2>&1 | cat; echo a#b | cat # c | d",
        "case b in (a) ;; b | c) echo a | cat\nesac | cat",
        "f() ( echo \"$@\" | cat ); f a b | while read -r a b; do echo $b && echo $a; done",
        "true | cat & wait $!; cd / && A=1 && pwd; pwd",
    ] {
        assert!(checks::insert(script).is_some(), "{script}");
        let plain = Command::new("/bin/sh").args(["-c", script]).output().unwrap();
        assert_eq!(run(script), (0, String::from_utf8(plain.stdout).unwrap()), "{script}");
    }
}

#[test]
fn a_script_of_one_list_without_a_pipe_is_left_as_it_is() {
    for script in ["cd a && ./b >c", "A=1 ./b $C"] {
        assert_eq!(argv(script).1[1], script);
    }
    assert_eq!(checks::insert(&"$(\"".repeat(100_000)), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn checks_never_turn_a_script_into_a_syntax_error(
        script in r#"(a|é| | \| | && |;|\n|\$\(|\(|\)|\{ |; \}|"|'|`|\\|#|<<E|\nE\n|>f|if a; then |; fi|! ){0,10}"#
    ) {
        let parses = |text: &str| Command::new("/bin/sh").args(["-nc", text]).output().unwrap().status.success();
        if let Some(checked) = checks::insert(&script).filter(|checked| *checked != script) {
            prop_assert!(parses(&checked) || !parses(&script), "{checked}");
        }
    }
}
