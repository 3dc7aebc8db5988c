//! Where a project's Python comes from, and how a side of a paired run and a CI runner each get it.

use std::env;
use std::path::Path;

use super::project::{Listed, Project};
use crate::scaffold::detect::tree::{Tree, ancestors, join};
use crate::scaffold::detect::{run_step, setup_python};
use crate::scaffold::shell_word;

const UV_ENVIRONMENT: &str = ".bench-gate/venv";
/// Poetry prefers an activated environment, and the base's install would point it at the base.
const POETRY: &str = "env -u VIRTUAL_ENV -u CONDA_PREFIX poetry";

#[derive(Default)]
pub struct Environment {
    /// The words that start its Python.
    pub python: String,
    /// Makes a side's own environment.
    pub sync: Option<String>,
    /// Installs a project into a `--target`, unless `sync` builds it.
    pub install: Option<String>,
    pub variables: Vec<(&'static str, String)>,
    pub link: Option<String>,
    pub tools: String,
    pub dependencies: Option<String>,
}

/// The closest folder above `file` that uv or Poetry looks after.
pub fn managed_folder<'a>(tree: &Tree, file: &'a str) -> Option<&'a str> {
    let above = || ancestors(file).skip(1);
    // A workspace's members share the lock file of its root. A library may keep that out of git.
    let is_locked = |folder: &&str| ["uv.lock", "poetry.lock"].iter().any(|lock| tree.is_on_disk(&join(folder, lock)));
    above().find(is_locked).or_else(|| above().find(|folder| Project::at(tree, folder).has("tool.poetry")))
}

/// Each side gets an environment of its own, as its commit's lock file says.
pub fn managed(tree: &Tree, folder: &str, projects: &[Project]) -> Environment {
    let root = Project::at(tree, folder);
    if tree.is_on_disk(&join(folder, "uv.lock")) { uv(tree, &root, projects) } else { poetry(&root) }
}

fn uv(tree: &Tree, root: &Project, projects: &[Project]) -> Environment {
    let mut sync = String::from("uv sync --quiet");
    if tree.has(&join(root.folder, "uv.lock")) {
        sync += " --frozen";
    }
    if root.has("tool.uv.workspace") {
        sync += " --all-packages";
    }
    if projects.iter().any(Project::needs_building) {
        sync += " --no-install-workspace";
    }
    match [root].into_iter().chain(projects).find_map(Project::listing) {
        Some(Listed::Always) => {}
        Some(Listed::Group(group)) => sync += &format!(" --group {}", shell_word(&group)),
        Some(Listed::Extra(extra)) => sync += &format!(" --extra {}", shell_word(&extra)),
        None => sync += &format!(" && uv pip install --quiet --python {UV_ENVIRONMENT} pytest-benchmark"),
    }
    Environment {
        python: "uv run --no-sync python".into(),
        sync: Some(sync),
        install: Some(uv_install(UV_ENVIRONMENT)),
        variables: vec![("UV_PROJECT_ENVIRONMENT", UV_ENVIRONMENT.into())],
        tools: format!("{}\n- run: pipx install uv", setup_python()),
        ..Environment::default()
    }
}

fn poetry(root: &Project) -> Environment {
    let wanted = match root.listing() {
        Some(Listed::Always) => String::new(),
        Some(Listed::Group(group)) => format!(" --with {}", shell_word(&group)),
        Some(Listed::Extra(extra)) => format!(" --extras {}", shell_word(&extra)),
        None => format!(" && {POETRY} run python -m pip install --quiet pytest-benchmark"),
    };
    Environment {
        python: format!("{POETRY} run python"),
        sync: Some(format!("{POETRY} install --no-interaction{wanted}")),
        variables: vec![("POETRY_VIRTUALENVS_CREATE", "true".into())],
        tools: format!("{}\n- run: pipx install poetry", setup_python()),
        ..Environment::default()
    }
}

/// One that the user made serves both sides: the one in the project's folder, unless another is activated.
pub fn shared(tree: &Tree, projects: &[Project]) -> Environment {
    let folders = [""].into_iter().chain(projects.iter().map(|project| project.folder));
    let candidates = folders.flat_map(|folder| [".venv", "venv", "env"].map(|name| join(folder, name)));
    let activated = env::var_os("VIRTUAL_ENV").and_then(|folder| Path::new(&folder).canonicalize().ok());
    let is_in_use = |venv: &String| activated.is_none() || tree.root().join(venv).canonicalize().ok() == activated;
    let venv = candidates.filter(is_in_use).find(|venv| tree.is_on_disk(&join(venv, "pyvenv.cfg")));
    let python = venv.as_ref().map_or("python3".into(), |venv| shell_word(&join(venv, "bin/python")));
    let in_use = venv.as_ref().map(|venv| tree.root().join(venv)).or(activated);
    // uv's environments have no pip.
    let lacks_pip = in_use.is_some_and(|folder| !folder.join("bin/pip").exists());
    let install = if lacks_pip { uv_install(&python) } else { format!("{python} -m pip install --quiet --no-deps") };
    let mut tools = setup_python();
    if lacks_pip && projects.iter().any(Project::needs_building) {
        tools += "\n- run: pipx install uv";
    }
    let pip = format!("{python} -m pip install {}", requirements(tree, projects));
    let dependencies = venv.as_ref().map(|venv| run_step(&format!("python3 -m venv {} && {pip}", shell_word(venv))));
    if dependencies.is_none() {
        tools += &format!("\n{}", run_step(&pip));
    }
    Environment { python, install: Some(install), link: venv, tools, dependencies, ..Environment::default() }
}

/// Without `--reinstall`, uv reuses a build until pyproject.toml changes.
fn uv_install(python: &str) -> String {
    format!("uv pip install --quiet --no-deps --reinstall --python {python}")
}

/// The projects are installed for their dependencies alone. `PYTHONPATH` comes before these copies.
fn requirements(tree: &Tree, projects: &[Project]) -> String {
    let mut words = vec!["pytest-benchmark".to_owned()];
    let is_wanted = |path: &&str| {
        let is_list = path.ends_with(".txt") && path.contains("requirements");
        matches!(*path, "requirements.txt" | "requirements-dev.txt")
            || is_list && tree.read(path).contains("pytest-benchmark")
    };
    words.extend(tree.paths().filter(is_wanted).flat_map(|path| ["-r".into(), path.into()]));
    for project in projects {
        let path = format!("./{}", project.folder);
        match project.listing() {
            Some(Listed::Extra(extra)) => words.push(format!("{path}[{extra}]")),
            Some(Listed::Group(group)) => {
                words.extend([path, "--group".into(), format!("{}:{group}", join(project.folder, "pyproject.toml"))]);
            }
            _ => words.push(path),
        }
    }
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}
