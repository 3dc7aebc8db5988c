//! Reading a manifest, through `check`.

use serde_json::{Value, json};

use crate::support::{Project, Ran, finish};

pub fn with_manifest(text: &str) -> Project {
    let project = Project::without_git();
    project.write("bench-gate.toml", text);
    project
}

/// A repository with the shipped manifests.
pub fn with_examples() -> Project {
    let project = Project::new();
    finish(project.program("cp").args(["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/manifests"), "."])).exits(0);
    project
}

pub fn cases(project: &Project, flags: &str) -> Vec<Value> {
    project.gate(&format!("check --json {flags}")).exits(0).json()["cases"].as_array().unwrap().clone()
}

pub fn names(project: &Project, flags: &str) -> Vec<String> {
    cases(project, flags).iter().map(|case| case["name"].as_str().unwrap().to_owned()).collect()
}

pub fn refusal(manifest: &str) -> Ran {
    with_manifest(manifest).gate("check").exits(2)
}

const SORT: &str = r#"# Café
[[case]]
name = "sort"
command = "./sort --by {key} {n}"
matrix = { n = [10, 2_000], key = ["é", "a b"] }
"#;

#[test]
fn a_matrix_expands_with_its_axes_in_alphabetical_order() {
    let project = with_manifest(SORT);
    assert_eq!(
        names(&project, ""),
        ["sort/key=é/n=10", "sort/key=é/n=2000", "sort/key=a b/n=10", "sort/key=a b/n=2000"]
    );
    assert_eq!(cases(&project, "")[3]["command"], json!(["./sort", "--by", "a b", "2000"]));
    project.gate("check").exits(0).says("./sort --by 'a b' 2000").says("4 cases");
}

#[test]
fn check_runs_nothing() {
    let project = with_manifest("[[case]]\nname = 'a'\nbuild = 'touch x'\nsetup = 'touch x'\ncommand = 'touch x'");
    assert_eq!(names(&project, ""), ["a"]);
    assert!(!project.path("x").exists());
}

#[test]
fn placeholders_work_in_every_text_of_a_case() {
    let project = with_manifest(
        r#"[[case]]
        name = "a"
        matrix = { n = 2, scale = 1.0 }
        build = ["cc", "-DN={n}", "{{n}}"]
        setup = "echo ${n} > in{n}"
        command = "./a {scale}"
        env = { THREADS = "{n}", LEVEL = 3 }
        cwd = "./run{n}/""#,
    );
    let case = &cases(&project, "")[0];
    assert_eq!(case["name"], "a/n=2/scale=1.0");
    assert_eq!(case["build"], json!(["cc", "-DN=2", "{n}"]));
    assert_eq!(case["setup"], "echo ${n} > in2");
    assert_eq!(case["env"], json!({"THREADS": "2", "LEVEL": "3"}));
    assert_eq!(case["cwd"], "run2");
}

#[test]
fn a_mistake_is_named_with_its_line_and_its_fix() {
    for (line, expected) in [
        ("timout = '5s'", "did you mean `timeout`?"),
        ("timeout = '5 parsecs'", "write \"500ms\""),
        ("format = 'line'", "did you mean `lines`?"),
        ("samples = 0", "at least 1"),
        ("samples = 'ten'", "ten"),
        ("build = 'make {sise}'", "`sise` is not an axis"),
        ("build = ['make', 4]", "expected a string"),
        ("setup = \"echo 'open\"", "never closed"),
        ("setup = \"a\\u0000b\"", "NUL"),
        ("output = 'out.json'", "needs a `format`"),
        ("env = { 'A=B' = 1 }", "cannot name an environment variable"),
        ("link = ['../data']", "inside the repository"),
        ("matrix = { n = [] }", "give each axis a value"),
        ("matrix = { n = [[1, 2]] }", "a number or a string"),
        ("matrix = { n = nan }", "finite"),
        ("matrix = { 'a b' = 1 }", "cannot name an axis"),
        ("matrix = { n = { from = 3, to = 8 } }", "not a power of two"),
        ("matrix = { n = { from = 4 } }", "needs `to`"),
        ("matrix = { n = { from = 4, too = 8 } }", "did you mean `to`?"),
        ("models = ['llama3_8b']", "did you mean `llama_3_8b`?"),
        ("exclude = [{ n = 1 }]", "there is no axis `n`"),
        ("memory = '2 *'", "expected a number"),
        ("memory = { on = 'host' }", "either `need` or `probe`"),
        ("reference_variant = 'naive'", "not a value of the axis `variant`"),
    ] {
        let manifest =
            format!("[[case]]\nname = 'fine'\ncommand = 'true'\n\n[[case]]\nname = 'a'\ncommand = 'true'\n{line}\n");
        refusal(&manifest).says("bench-gate.toml:8: ").says(expected);
    }
}

#[test]
fn a_mistake_in_the_whole_is_named_too() {
    refusal("[model.qwen3.5]\nhidden_size = 8").says(":1: ").says("in quotes");
    refusal("").says("has no cases");
    refusal("[[cases]]\nname = 'a'").says(":1: ").says("did you mean `case`?");
    refusal("[case]\nname = 'a'\ncommand = 'true'").says(":1: ").says("[[case]]");
    refusal("\n[[case]]\nname = 'a'").says(":2: ").says("nothing to measure");
    refusal(&format!("{SORT}{SORT}")).says(":8: ").says("`sort/key=é/n=10` is defined twice");
    refusal(&format!("memory_share = 0.9\n{SORT}")).says(":1: ").says("as in 90");
    Project::new().gate("check").exits(2).says("bench-gate init");
    Project::new().gate("check --manifest nowhere.toml").exits(2).says("cannot read nowhere.toml");
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let project = with_manifest(SORT);
    let clean = project.gate("check --json").exits(0).stdout;
    let windows = SORT.replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{windows}").into_bytes(), utf16] {
        project.write("bench-gate.toml", bytes);
        assert_eq!(project.gate("check --json").exits(0).stdout, clean);
    }
}

#[test]
fn the_root_is_the_repository_or_else_the_manifests_folder() {
    let root = |project: &Project, folder: &str, line: &str| {
        finish(project.command(line).current_dir(project.path(folder))).exits(0).json()["root"].clone()
    };
    let (repository, plain) = (Project::new(), Project::without_git());
    for project in [&repository, &plain] {
        project.write("bench-gate.toml", SORT);
        project.write("my benches/more.toml", SORT);
    }
    let named = "check --json --manifest 'my benches/more.toml'";
    assert_eq!(root(&repository, "", named), json!(repository.root));
    assert_eq!(root(&repository, "my benches", "check --json"), json!(repository.root));
    assert_eq!(root(&plain, "", named), json!(plain.path("my benches")));
}

#[test]
fn filters_match_whole_names_and_each_must_match() {
    let project = with_manifest(SORT);
    assert_eq!(names(&project, "--filter '*=10' --filter '*a b*'").len(), 3);
    project.gate("check --filter sort").exits(2).says("did you mean `sort/*`?");
    project.gate("check --filter '*' --filter 'sort/key=?/*'").exits(2).says("matches no case");
}

#[test]
fn shards_deal_out_the_filtered_cases() {
    let project = with_manifest("[[case]]\nname = 'a'\ncommand = 'true'\nmatrix = { i = [1, 2, 3], j = [0, 1] }");
    assert_eq!(names(&project, "--filter '*j=0' --shard 1/2"), ["a/i=1/j=0", "a/i=3/j=0"]);
    assert_eq!(names(&project, "--filter '*j=0' --shard 2/2"), ["a/i=2/j=0"]);
    project.gate("check --shard 3/2").exits(2).says("I from 1 to N");
}

fn definition(settings: &str) -> Value {
    cases(&with_manifest(&format!("[[case]]\nname = 'a'\n{settings}")), "")[0]["definition"].clone()
}

#[test]
fn a_definition_changes_only_with_what_shapes_results() {
    // History holds these digests. This one is the start of the SHA-256 of `{"command":["./sort","10"]}`.
    let plain = definition("command = './sort 10'");
    assert_eq!(plain, "2f0b1133d59e2a21");
    for same in [
        "command = ['./sort', '10']",
        "command = './sort  \"{n}\"'\nmatrix = { n = [10, 20] }",
        "command = './sort 10'\ntimeout = 5\nrun_together = false\nlink = 'data'\nmemory = 8\ncwd = '.'\nenv = {}",
    ] {
        assert_eq!(definition(same), plain, "{same}");
    }
    for change in
        ["build = 'make'", "setup = 'make'", "env = { A = '' }", "cwd = 'a'", "warmup = 0", "format = 'lines'"]
    {
        assert_ne!(definition(&format!("command = './sort 10'\n{change}")), plain, "{change}");
    }
}

#[test]
fn a_vast_expansion_is_refused_before_it_is_made() {
    let axes: Vec<String> = (0..30).map(|axis| format!("a{axis} = {{ from = 1, to = 512 }}")).collect();
    let case = "[[case]]\nname = 'a'\ncommand = 'true'\n";
    refusal(&format!("{case}matrix = {{ {} }}", axes.join(", "))).says(":4: ").says("the limit of 100000");
    refusal(&format!("{case}matrix.n = {}1{}", "[".repeat(5000), "]".repeat(5000))).says(":4: ");
    let repeated = format!("{case}matrix.v = '{}'\nbuild = '{}'", "x".repeat(1000), "{v}".repeat(2000));
    refusal(&repeated).says(":5: ").says("the limit of 1 MiB");
}

#[test]
fn names_cannot_drive_the_log() {
    let project = with_manifest("[[case]]\nname = \"a\\n::error::x\\u001b[2J\"\ncommand = 'true'");
    project.gate("check").exits(0).never_says("\n::error").never_says("\x1b");
}

#[test]
fn the_cpu_programs_build_and_run() {
    let project = with_examples();
    let ran = project.gate("run --json --manifest manifests/cpu.toml --set n=64").exits(0);
    for case in ["sort/n=64", "matmul/n=64/variant=naive", "matmul/n=64/variant=reordered", "crc32"] {
        assert!(ran.metric(&format!("{case}/wall_time"))["value"].as_f64().unwrap() > 0.0);
    }
    let trace =
        |variant| finish(project.program(project.path("target/cpu/matmul")).args([variant, "64"])).exits(0).stdout;
    assert_eq!(trace("naive"), trace("reordered"));
}

#[test]
fn a_kernels_definition_is_stable_too() {
    let kernel =
        "[case.kernel]\nsource = 'k.ptx'\nentry = 'k'\ngrid = [2]\nblock = [32]\nargs = [{ buffer = 'f32', len = 64 }]";
    let project = with_manifest(&format!("[[case]]\nname = 'a'\n{kernel}"));
    project.write("k.ptx", ".version 8.0\n.target sm_80\n.visible .entry k(.param .u64 k_param_0)\n{\nret;\n}\n");
    // Renaming a field of the resolved kernel would make every kernel in users' history look changed.
    assert_eq!(cases(&project, "")[0]["definition"], "3b365493d77edceb");
}
