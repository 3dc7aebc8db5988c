//! The guides, followed as a reader would: each file saved, and each command run.

use std::process::Command;
use std::{env, fs};

use crate::support::fake_gpu::FakeGpu;
use crate::support::{Project, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `prepare` adds what the guide says that its reader has.
fn follow(guide: &str, project: &Project, prepare: impl Fn(&mut Command, &str)) {
    let text = fs::read_to_string(format!("{ROOT}/docs/guides/{guide}.md")).unwrap();
    let mut runs = 0;
    for (language, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let first = block.lines().next().unwrap();
        if let Some(file) = first.strip_prefix("# ").or(first.strip_prefix("// ")) {
            project.write(file, block);
        }
        for line in block.lines().filter(|_| language == "sh") {
            let mut command = project.program("sh");
            prepare(command.args(["-ec", line]).env("CLONE", ROOT), line);
            let ran = finish(&mut command);
            // Any verdict will do, since one that is demanded would make this a timed test.
            let allowed: &[i32] = if line.contains("# exits 1") { &[0, 1, 3] } else { &[0] };
            assert!(allowed.contains(&ran.code.unwrap()), "{line}\n{}", ran.output());
            println!("$ {line}\n{}", ran.stdout);
            if line.starts_with("sed ") {
                assert!(!project.git(&["diff"]).is_empty(), "{line} changed nothing");
            }
            if line.starts_with("bench-gate run") {
                let results = project.read_json(".bench-gate/results.json");
                let metrics = results["metrics"].as_array().unwrap();
                let is_paired = metrics.iter().any(|metric| metric["paired"].is_object());
                assert!(!metrics.is_empty() && results["broken"][0].is_null(), "{line}\n{}", ran.output());
                assert!(is_paired || !line.contains("--against"), "{line}\n{}", ran.output());
                runs += 1;
            }
        }
    }
    assert!(runs > 0);
}

#[test]
#[ignore = "downloads from PyPI"]
fn library() {
    follow("library", &Project::without_git(), |command, line| {
        if line.contains("/pip ") {
            command.envs(env::vars_os());
        }
    });
}

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn kernel() {
    let project = Project::new();
    let gpu = FakeGpu::new(&project);
    follow("cuda", &project, |command, _| {
        gpu.attach(command);
    });
}

#[test]
#[ignore = "needs PyTorch and Triton"]
fn op() {
    follow("ops", &Project::new(), |_, _| {});
}

#[test]
#[ignore = "needs llama.cpp"]
fn server() {
    let project = Project::new();
    let model = project.outside("tiny.gguf");
    finish(project.program("python3").arg(format!("{ROOT}/manifests/llama-server/model.py")).arg(&model)).exits(0);
    follow("server", &project, |command, _| {
        command.env("MODEL", &model);
    });
}
