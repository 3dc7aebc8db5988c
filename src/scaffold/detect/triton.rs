//! Triton kernels: a file of ops that launch them, with inputs guessed from the parameters' names, and a case that
//! gates the registers and spills of those that work.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use minijinja::{Value, context};

use super::tree::{Tree, ancestors, inside, join, stem};
use super::{Finding, list, pattern, run_step, setup_python};
use crate::manifest;
use crate::render::quantity::count;
use crate::run::Trial;
use crate::scaffold::render;
use crate::workload::{self, Runner};

const FILE: &str = "bench/triton_ops.py";
const OWN_PYTHON: &str = ".venv/bin/python";
const MOST_OPS: usize = 100;
/// By a parameter's name and annotation, the first that fits.
const GUESSES: [(&str, &str); 9] = [
    (r"Optional|\bNone\b", "None"),
    (r"^eps", "1e-6"),
    (r"^(dim|axis)\b", "-1"),
    (r": *bool|^(is_|has_|use_|causal)", "False"),
    (r": *float|^(p|alpha|temperature|\w*scale)$", "0.5"),
    (r": *int|^(n|num)_|_size$", "128"),
    (r"^(target|label|indices|\w*ids\b)", "indices(TOKENS)"),
    (r"^(?i:w|weight|gamma|beta|bias)\b|^B\b", "values(HIDDEN)"),
    (r"^(cos|sin)\b", "values(1, TOKENS, HEAD_SIZE)"),
];

/// An autograd function, or a plain one that launches a kernel.
struct Op {
    name: String,
    /// Where its top package lies.
    root: String,
    module: String,
    item: String,
    is_class: bool,
    arguments: String,
}

pub fn detect(tree: &Tree, has_trial: bool) -> Result<Option<Finding>> {
    let (importable, aside) = (pattern(r"^([\w.-]+/)*[A-Za-z]\w*\.py$"), pattern(r"(^|/)(_|test|bench)"));
    let files = tree.paths().filter(|path| importable.is_match(path) && !aside.is_match(path));
    let mut ops: Vec<Op> = files.flat_map(|path| ops_of(tree, path)).take(MOST_OPS).collect();
    let mut taken = BTreeSet::from(["torch", "values", "indices"].map(String::from));
    for op in &mut ops {
        let mut names = [op.name.clone()].into_iter().chain((2..).map(|number| format!("{}_{number}", op.name)));
        op.name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    let described = |op: &Op| {
        let method = if op.is_class { ".apply" } else { "" };
        context! { name => &*op.name, module => &*op.module, item => &*op.item, arguments => &*op.arguments, method }
    };
    let text = render(
        include_str!("../templates/triton_ops.py.in"),
        &context! { ops => Value::from_iter(ops.iter().map(described)) },
    );
    let has_triton = |python: &&str| tree.ask("", &[&program(tree, python), "-c", "import torch, triton"]).is_ok();
    let python = ["python3", OWN_PYTHON].into_iter().filter(|_| has_trial && !ops.is_empty()).find(has_triton);
    let (mut omissions, mut working) = (Vec::new(), Vec::new());
    if let Some(python) = python {
        let trial = try_all(tree, &ops, python, &text)?;
        let name = |benchmark: &str| benchmark.strip_prefix("op=").unwrap_or(&ops[0].name).to_owned();
        omissions.extend(trial.left_out.iter().map(|part| format!("{}: {}", name(&part.name), part.reason())));
        omissions.extend(trial.failure.iter().map(|failure| format!("all of them: {}", failure.summary())));
        working.extend(trial.benchmarks.iter().filter(|_| trial.failure.is_none()).map(|it| name(it)));
    }
    let obstacle = working.is_empty().then_some(match python {
        Some(_) => "none works with the inputs that are guessed in bench/triton_ops.py",
        None => "the inputs in bench/triton_ops.py are guesses, and trying them takes `pip install torch triton`",
    });
    ops.retain(|op| working.is_empty() || working.contains(&op.name));
    let install = |python: &str| format!("{python} -m pip install torch triton");
    let is_own = python == Some(OWN_PYTHON);
    Ok((!ops.is_empty()).then(|| Finding {
        obstacle,
        omissions,
        files: vec![(FILE.into(), text)],
        tools: Some(if is_own {
            setup_python()
        } else {
            format!("{}\n{}", setup_python(), run_step(&install("python3")))
        }),
        dependencies: is_own.then(|| run_step(&format!("python3 -m venv .venv && {}", install(OWN_PYTHON)))),
        ..finding(&ops, python.unwrap_or("python3"), FILE)
    }))
}

fn program(tree: &Tree, python: &str) -> String {
    if python == OWN_PYTHON { tree.root().join(python).to_string_lossy().into() } else { python.into() }
}

fn finding(ops: &[Op], python: &str, file: &str) -> Finding {
    let origin = format!("Registers and spills of the Triton kernels of {}, with no GPU", count(ops.len(), "op"));
    let roots = BTreeSet::from_iter(ops.iter().map(|op| if op.root.is_empty() { "." } else { &op.root }));
    let finding = Finding::new("triton", origin)
        .line(&list("matrix.op", &Vec::from_iter(ops.iter().map(|op| op.name.clone()))))
        .env(&[("PYTHONPATH", Vec::from_iter(roots).join(":"))])
        .line(&format!("[case.python]\nop = {}", crate::scaffold::quoted(&format!("{file}:{{op}}"))));
    let finding = if python == OWN_PYTHON { finding.text("interpreter", python) } else { finding };
    finding
        .line("compile_only = true # without this they are timed, which takes a GPU")
        .line("arch = [\"sm_90\"] # add others, such as \"sm_80\" or \"gfx942\"")
}

fn try_all(tree: &Tree, ops: &[Op], python: &str, text: &str) -> Result<Trial> {
    let mut runner = Runner::new()?;
    let file = runner.scratch().join("triton_ops.py");
    fs::write(&file, text).context("cannot write to the temporary folder; check TMPDIR")?;
    let manifest = manifest::load_text(finding(ops, python, &file.to_string_lossy()).toml(), tree.root())?;
    let group = manifest::Case::group(&Vec::from_iter(&manifest.cases));
    Ok(Trial::of(&mut runner, &group, &workload::Tree::at(tree.root()), |_| true))
}

fn ops_of(tree: &Tree, path: &str) -> Vec<Op> {
    let source = tree.read(path);
    if !source.contains("triton.jit") {
        return Vec::new();
    }
    let source = pattern(r"#.*").replace_all(&source, "");
    let parameters = r"\((?<parameters>(?:[^()]|\([^()]*\))*)\)";
    let class = pattern(&format!(r"(?s)^class (?<item>\w+)\([\w.]*Function\):.*?def forward{parameters}"));
    let launcher = pattern(&format!(r"(?s)^def (?<item>[A-Za-z]\w*){parameters}.*\w\[[^\n]*\]\("));
    let starts =
        Vec::from_iter(pattern(r"(?m)^(class|def) ").find_iter(&source).map(|it| it.start()).chain([source.len()]));
    let items = || starts.windows(2).map(|ends| &source[ends[0]..ends[1]]);
    let classes: Vec<_> = items().filter_map(|item| class.captures(item)).collect();
    let is_class = !classes.is_empty();
    let found = if is_class { classes } else { items().filter_map(|item| launcher.captures(item)).collect() };

    // A package may have folders without that file inside it.
    let top =
        ancestors(path).skip(1).filter(|folder| !folder.is_empty() && tree.has(&join(folder, "__init__.py"))).last();
    let root = ancestors(top.unwrap_or(path)).nth(1).unwrap_or_default();
    let module = inside(root, path).unwrap_or(path).trim_end_matches(".py").replace('/', ".");
    let op = |it: &regex::Captures| Op {
        name: if is_class { stem(path) } else { &it["item"] }.into(),
        root: root.into(),
        module: module.clone(),
        item: it["item"].into(),
        is_class,
        arguments: arguments(&it["item"], &it["parameters"]),
    };
    let is_importable = pattern(r"^\w+(\.\w+)*$").is_match(&module);
    found.iter().filter(|_| is_importable).map(op).collect()
}

/// For the parameters without a default.
fn arguments(function: &str, parameters: &str) -> String {
    let parameter = pattern(r"(?:[^,\[(]|\[(?:[^\[\]]|\[[^\]]*\])*\]|\([^)]*\))+");
    let all = parameter
        .find_iter(parameters)
        .map(|it| it.as_str().trim())
        .filter(|it| !it.is_empty() && !it.starts_with("ctx"));
    let is_product = pattern(r"(?i)matmul|gemm").is_match(function);
    let (has_keys, is_of_attention) =
        (pattern(r"(?i)\b(k|key)\b").is_match(parameters), pattern(r"^(?i:q|k|v|query|key|value)\b"));
    let guess =
        |(at, parameter): (usize, &str)| match GUESSES.iter().find(|(fits, _)| pattern(fits).is_match(parameter)) {
            _ if is_product && at == 1 => "values(HIDDEN, TOKENS)",
            None if has_keys && is_of_attention.is_match(parameter) => "values(1, HEADS, TOKENS, HEAD_SIZE)",
            guess => guess.map_or("values(TOKENS, HIDDEN)", |(_, guess)| guess),
        };
    Vec::from_iter(all.take_while(|it| !it.contains(['=', '*'])).enumerate().map(guess)).join(", ")
}
