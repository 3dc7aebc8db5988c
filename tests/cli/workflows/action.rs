//! action.yml's own steps.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::runner::Finished;
use super::site::Site;
use crate::support::{Project, finish, results};

/// Uses the action with these inputs, and then prints its outputs and calls the installed binary.
fn use_action(site: &Site, with: Value) -> Finished {
    use_action_in(site, with, json!({}))
}

fn use_action_in(site: &Site, with: Value, env: Value) -> Finished {
    site.project.commit("Prepare");
    site.project.git(&["push", "-q", "origin", "main"]);
    let outputs = json!({"SHOWN": "${{ steps.gate.outputs.verdict }}/${{ steps.gate.outputs.exit-code }}"});
    let steps = json!([
        {"uses": "actions/checkout@v7"},
        {"id": "gate", "uses": "./.github/actions/bench-gate", "with": with, "env": env},
        {"if": "!cancelled()", "env": outputs, "run": "echo \"outputs $SHOWN\"; bench-gate --version"},
    ]);
    site.schedule().execute(&json!({"on": {"schedule": []}, "jobs": {"gate": {"steps": steps}}}).to_string())
}

#[test]
fn arguments_are_split_but_never_evaluated_and_the_verdict_is_an_output() {
    let site = Site::new("");
    site.project.write("$(echo x) *.json", results("box", 0, &[("step", 1.0)]).to_string());
    site.project.write("slow.json", results("box", 1, &[("step", 2.0)]).to_string());
    let args = "report slow.json\n--baseline '$(echo x) *.json'";
    use_action(&site, json!({"args": args})).job("gate", "failure").says("outputs regression/1");
    use_action(&site, json!({"args": "check"})).job("gate", "success").says("outputs pass/0");
    use_action(&site, json!({"args": "check; echo ran"})).job("gate", "failure").says("outputs error/2");
}

#[test]
fn a_source_that_cannot_be_pinned_is_refused() {
    let site = Site::new("");
    use_action(&site, json!({"source": "file:///none/tool.tar.gz"})).job("gate", "failure").says("with its checksum");
    use_action(&site, json!({"source": "no/such/folder"})).job("gate", "failure").says("neither a URL nor a folder");
}

#[test]
#[ignore = "needs curl and tar"]
fn an_archive_is_checked_installed_and_then_taken_from_the_cache() {
    let site = Site::new("");
    let (tool, archive) = (site.project.outside("bench-gate"), site.project.outside("tool.tar.gz"));
    fs::write(&tool, "#!/bin/sh\necho from the archive\n").unwrap();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    let pack = "cd .. && tar -czf tool.tar.gz bench-gate && sha256sum tool.tar.gz";
    let sum = finish(site.project.program("sh").args(["-c", pack])).exits(0).stdout;
    let source = |sum: &str| json!({"source": format!("file://{}#{}", archive.display(), &sum[..64])});

    use_action(&site, source(&"0".repeat(64))).job("gate", "failure").says("SHA-256");
    use_action(&site, source(&sum)).job("gate", "success").says("from the archive");
    fs::remove_file(&archive).unwrap();
    use_action(&site, source(&sum)).job("gate", "success").says("from the archive");
}

#[test]
#[ignore = "needs time to compile a stand-in three times"]
fn a_git_source_and_a_folder_are_built_once_for_each_version() {
    let (site, tool) = (Site::new(""), Project::new());
    let release = |version: &str| {
        tool.write("Cargo.toml", "[package]\nname = 'bench-gate'\nversion = '0.1.0'\nedition = '2021'\n");
        tool.write("src/main.rs", format!("fn main() {{ println!(\"built as {version}\") }}"));
        tool.commit(version);
    };
    release("one");
    tool.git(&["tag", "-a", "-m", "One", "v1"]);
    let url = tool.publish();
    release("two");
    tool.git(&["push", "-q", "--tags", "origin", "main"]);

    let install = |source: &str| use_action(&site, json!({"source": source}));
    install(&format!("{url}#v1")).says("Compiling").says("built as one");
    install(&url).says("Compiling").says("built as two");
    assert!(!install(&format!("{url}#main")).says("built as two").log.contains("Compiling"));
    install(&format!("{url}#v9")).job("gate", "failure").says("Cannot find");
    release("three");
    install(tool.root.to_str().unwrap()).says("built as three");
}

/// A repository that does not compile, whose commit `v1.0.0` has a release. Returns its URL, and the release's folder.
fn released(tool: &Project) -> (String, std::path::PathBuf) {
    tool.write("Cargo.toml", "[package]\nrust-version = \"1.999\"\n");
    tool.commit("Release");
    tool.git(&["tag", "-a", "-m", "One", "v1.0.0"]);
    let url = tool.publish();
    tool.git(&["push", "-q", "--tags"]);
    let folder = tool.outside("remote/releases/download/v1.0.0");
    let pack = "mkdir -p \"$0\" && cd \"$0\" && printf '#!/bin/sh\\necho from the release\\n' >bench-gate && chmod +x bench-gate \
                && tar -czf bench-gate-v1.0.0-$(uname -m)-unknown-linux-gnu.tar.gz bench-gate && sha256sum *.gz >SHA256SUMS";
    finish(tool.program("sh").args(["-c", pack]).arg(&folder)).exits(0);
    (url, folder)
}

#[test]
#[ignore = "needs curl and tar"]
fn a_git_source_is_not_built_where_it_has_a_release() {
    let tool = Project::new();
    let (url, folder) = released(&tool);
    for source in [url.clone(), format!("{url}#v1.0.0")] {
        use_action(&Site::new(""), json!({"source": source})).job("gate", "success").says("from the release");
    }
    let sums = fs::read_to_string(folder.join("SHA256SUMS")).unwrap();
    fs::write(folder.join("SHA256SUMS"), "0".repeat(64) + &sums[64..]).unwrap();
    use_action(&Site::new(""), json!({"source": url})).job("gate", "failure").says("SHA-256");
}

#[test]
#[ignore = "needs curl and tar"]
fn without_a_release_or_a_recent_rust_a_toolchain_is_fetched() {
    let (site, tool) = (Site::new(""), Project::new());
    let (url, folder) = released(&tool);
    fs::remove_dir_all(folder).unwrap();
    let mirror = tool.outside("mirror");
    let installer = mirror.join(format!("dist/{}-unknown-linux-gnu/rustup-init", std::env::consts::ARCH));
    fs::create_dir_all(installer.parent().unwrap()).unwrap();
    let cargo = "#!/bin/sh\\necho fetched cargo \"$1\" token \"[$SOURCE_TOKEN]\"\\n";
    let script = format!(
        "#!/bin/sh\necho rustup \"$@\"\nmkdir -p cargo/bin\nprintf '{cargo}' >cargo/bin/cargo\nchmod +x cargo/bin/*\n"
    );
    fs::write(installer, script).unwrap();
    let with = json!({"source": url, "source-token": "private"});
    let ran = use_action_in(&site, with, json!({"RUSTUP_UPDATE_ROOT": format!("file://{}", mirror.display())}));
    ran.says("--default-toolchain 1.999").says("fetched cargo install token []");
}
