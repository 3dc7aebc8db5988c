//! No credential reaches a file, a comment or the log, and masking harms nothing else.

use crate::manifest::with_manifest;
use crate::support::{Project, finish};

/// Everything that is stored or shown of a case that runs `script` and fails.
fn published(script: &str, own_env: &str, variables: &[(&str, &str)]) -> String {
    let case = "[[case]]\nformat = 'lines'\n";
    let project = with_manifest(&format!(
        "{case}name = 'ok'\ncommand = 'echo x 1 s'\n{case}name = 'a'\ncommand = 'sh a.sh'\nenv = {{ {own_env} }}"
    ));
    project.write("a.sh", format!("{script}\nexit 1"));
    let ran = finish(project.command("run --out r.json").envs(variables.iter().copied())).exits(3);
    // The job that reports has other variables.
    let reported = project.gate("report r.json --baseline r.json --markdown c.md").exits(3);
    project.read_json("r.json");
    [ran.output(), reported.output(), project.read("r.json"), project.read("c.md")].concat()
}

#[test]
fn a_case_gets_its_secrets_and_what_it_prints_of_them_is_masked() {
    let variables = [
        ("HF_TOKEN", "hf_LEAK11111111"),
        ("AWS_SECRET_ACCESS_KEY", "LEAK/2222+2222222222"),
        ("PGPASSWORD", "LEAK"),
        ("OPENAI_KEY", "sk-LEAK333333333333333333"),
        ("DEPLOY_PRIVATE_KEY", "-----BEGIN KEY-----\nfirstlineLEAK4\nsecondlineLEAK5\n-----END KEY-----\n"),
        ("DATABASE_URL", "postgres://app:pw%40LEAK6@localhost/db"),
    ];
    for (name, value) in variables {
        let shown = published(&format!("echo \"has ${{{name}:?}}.\" | grep -v END >&2"), "", &[(name, value)]);
        assert!(shown.contains("has ") && shown.contains("***") && !shown.contains("LEAK"), "{name}: {shown}");
    }
    let shown = published("echo \"has $MY_TOKEN.\" >&2", "MY_TOKEN = 'own-LEAK-7'", &[]);
    assert!(shown.contains("has ***.") && !shown.contains("LEAK"), "{shown}");
}

#[test]
fn credentials_are_known_by_their_place_and_in_any_spelling() {
    let script = r#"cat >&2 <<'E'
https://ci:LEAK@localhost/a https://LEAK@localhost/b ssh://git@localhost/c
https://localhost/d?size=1&X-Amz-Signature=LEAK0123456789&access_token=LEAK01234
Authorization: Bearer LEAK0123456789
+ export API_KEY=LEAK0123456789
{"p": "LEAK\"1\\2 x"} LEAK%221%5C2%20x
E"#;
    let shown = published(script, "", &[("A_PASSWORD", r#"LEAK"1\2 x"#)]);
    assert!(!shown.contains("LEAK") && shown.contains("ssh://git@localhost/c") && shown.contains("size=1"), "{shown}");
}

#[test]
fn a_secret_that_a_limit_cuts_in_two_is_not_shown() {
    let token = format!("t0{}", "LEAK".repeat(30));
    let scripts = [
        "printf '%s%4050s' $A_TOKEN end >&2",
        "printf 'https://a:%s@localhost%4050s' LEAKLEAKLEAKLEAKLEAKLEAKLEAKLEAKLEAKLEAKLEAK end >&2",
        "echo x 1 $A_TOKEN; exit",
    ];
    for script in scripts {
        let shown = published(script, "", &[("A_TOKEN", &token)]);
        assert!(!shown.contains("LEAK"), "{script}: {shown}");
    }
}

#[test]
fn harmless_values_leave_names_numbers_and_json_alone() {
    let project = with_manifest("[[case]]\nname = 'postgres'\ncommand = 'cat metrics'\nformat = 'lines'");
    project.write("metrics", "false/2048/llama_3_8b 123456789\n/tmp/agent.12345678 2048\n");
    let variables = [
        ("TOKENIZERS_PARALLELISM", "false"),
        ("MAX_TOKENS", "2048"),
        ("SSH_AUTH_SOCK", "/tmp/agent.12345678"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("PIN_SECRET", "123456789"),
        ("MODEL_KEY", "llama_3_8b"),
        ("GOOGLE_CREDENTIALS", "{\n\"schema\": 1,\n\"metrics\": [\n"),
    ];
    let ran = finish(project.command("run --json").envs(variables)).exits(0);
    assert_eq!(ran.metric("postgres/false/2048/llama_3_8b")["value"], 123456789.0);
    let stored = project.read_json(".bench-gate/results.json");
    assert_eq!(stored["metrics"][1]["name"], "postgres//tmp/agent.12345678");
    let shown = published("echo said false 2048 /tmp/agent.12345678 >&2", "", &variables);
    assert!(shown.contains("said false 2048 /tmp/agent.12345678"), "{shown}");
}

#[test]
fn history_holds_no_credential_and_masked_names_stay_apart() {
    let project = Project::without_git();
    project.write("old.csv", "date,name,value\n2026-01-05,get https://a:LEAK@h,1\n2026-01-05,get https://b:LEAK@h,9\n");
    project.gate("history import old.csv --unit s --device box --history h").exits(0).never_says("LEAK");
    let exported = project.gate("expectations --history h").exits(0).says("get https://***@h").json();
    assert_eq!(exported["metrics"].as_array().unwrap().len(), 2);
    finish(project.program("grep").args(["-r", "LEAK", "h"])).exits(1);
}

#[test]
fn pieces_of_a_secret_are_masked_however_it_was_cut() {
    let variables =
        [("A_TOKEN", "tk_9fZq2LxW7vKp4RmB8sYd3HnJ6cTg"), ("A_PASSPHRASE", "purple-walrus-juggles-mañana-lanterns")];
    for (said, shown) in [
        ("assert 'tk_9fZq2LxW7...8sYd3HnJ6cTg' == 1", "assert '***...***' == 1"),
        ("'tk_9f[22 chars]6cTg' != 1", "'***[22 chars]***' != 1"),
        ("got tk_9fZq2… and …J6cTg", "got ***… and …***"),
        ("starts tk_9fZq2Lx, has 7vKp4RmB8s, ends Yd3HnJ6cTg", "starts ***, has ***, ends ***"),
        ("- tk_9fZq2LxW7vKp4RmB8sYd3_nJ6cTg", "- ***_***"),
        ("wraps tk_9fZq2LxW7vKp4RmB8sYd3H | nJ6cTg", "wraps *** | ***"),
        ("assert 'purple-wal...na-lanterns' == 1", "assert '***...***' == 1"),
        ("got purple-walrus-juggles-maña", "got ***"),
    ] {
        let all = published(&format!("echo \"<{said}>\" >&2"), "", &variables);
        assert!(all.contains(&format!("<{shown}>")) && !all.contains(said), "{said}: {all}");
    }
}

#[test]
fn words_and_hashes_that_a_secret_happens_to_hold_are_kept() {
    let said = "Password authentication failed for Postgres... see https://hooks.example.com/services in production";
    let variables = [
        ("DB_PASSWORD", "MyPostgresPassword-x7Kq92mZ"),
        ("A_SECRET", "production_authentication_7vKp4RmB8sYd3HnJ"),
        ("CHAT_WEBHOOK", "https://hooks.example.com/services/T0Zq2LxW7/B8sYd3HnJ/6cTg9fZq2LxW7vKp4RmB8sYd"),
    ];
    let shown = published(&format!("echo '{said}' >&2"), "", &variables);
    assert!(shown.contains(said), "{shown}");

    let project = crate::paired::printing("x 1 s\n");
    let commit = project.git(&["rev-parse", "HEAD"]);
    finish(project.command("run").env("BUILD_KEY", format!("linux-{commit}"))).exits(0);
    assert_eq!(project.read_json(".bench-gate/results.json")["commit"], commit);
}
