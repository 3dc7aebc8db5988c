//! Where a project's Python comes from, and how a side of a paired run and a CI runner each get it.

use std::env;
use std::path::Path;

use super::lists::{Kind, List};
use super::project::Project;
use crate::scaffold::detect::tree::{Tree, ancestors, inside, join};
use crate::scaffold::detect::{Tool, run_step, setup_python};
use crate::scaffold::shell_word;

const OWN_ENVIRONMENT: &str = ".bench-gate/venv";
/// Emptied before each build, so that nothing deleted from the sources is still imported.
const OWN_COPY: &str = ".bench-gate/python";
/// Poetry prefers an activated environment, and the base's install would point it at the base.
const POETRY: &str = "env -u VIRTUAL_ENV -u CONDA_PREFIX poetry";
pub const PYTHON: Tool = Tool { program: "python3", install: "install Python" };
const UV_TOOL: Tool = Tool { program: "uv", install: "run `pipx install uv`" };
const POETRY_TOOL: Tool = Tool { program: "poetry", install: "run `pipx install poetry`" };

#[derive(Clone, PartialEq)]
pub enum Source {
    /// Each side gets an environment as its commit's lock file says.
    Uv,
    Poetry,
    /// One that the user made serves both sides. This is its folder, if that is in the repository.
    Shared(Option<String>),
    /// pip makes one for each side.
    Pip,
}

/// What is to be installed.
pub struct Wanted<'a> {
    pub tree: &'a Tree,
    /// That the case runs in.
    pub folder: &'a str,
    pub projects: &'a [Project<'a>],
    pub lists: &'a [List],
    /// Those that no list has, as words of a shell.
    pub packages: Vec<String>,
}

#[derive(Default)]
pub struct Environment {
    /// The words that start its Python.
    pub python: String,
    pub build: Vec<String>,
    /// Where the build puts a copy of the project, unless Python looks there anyway.
    pub copy: Option<String>,
    /// Whether the project is imported from its sources.
    pub uses_sources: bool,
    pub variables: Vec<(&'static str, String)>,
    pub link: Option<String>,
    pub tools: String,
    pub dependencies: Option<String>,
    pub needs: Vec<Tool>,
}

/// The closest folder above `file` that uv or Poetry looks after.
pub fn managed_folder<'a>(tree: &Tree, file: &'a str) -> Option<&'a str> {
    let above = || ancestors(file).skip(1);
    // A workspace's members share the lock file of its root. A library may keep that out of git.
    let is_locked = |folder: &&str| ["uv.lock", "poetry.lock"].iter().any(|lock| tree.is_on_disk(&join(folder, lock)));
    above().find(is_locked).or_else(|| above().find(|folder| Project::at(tree, folder).has("tool.poetry")))
}

impl Source {
    pub fn managed(tree: &Tree, folder: &str) -> Self {
        if tree.is_on_disk(&join(folder, "uv.lock")) { Self::Uv } else { Self::Poetry }
    }

    /// The one in the project's folder, unless another is activated.
    pub fn shared(tree: &Tree, projects: &[Project]) -> Self {
        let folders = [""].into_iter().chain(projects.iter().map(|project| project.folder));
        let candidates = folders.flat_map(|folder| [".venv", "venv", "env"].map(|name| join(folder, name)));
        let is_in_use =
            |venv: &String| activated().is_none() || tree.root().join(venv).canonicalize().ok() == activated();
        Self::Shared(candidates.filter(is_in_use).find(|venv| tree.is_on_disk(&join(venv, "pyvenv.cfg"))))
    }

    pub fn environment(&self, wanted: &Wanted) -> Environment {
        match self {
            Self::Uv => wanted.uv(),
            Self::Poetry => wanted.poetry(),
            Self::Shared(venv) => wanted.shared(venv.as_deref()),
            Self::Pip => wanted.pip(),
        }
    }
}

fn activated() -> Option<std::path::PathBuf> {
    env::var_os("VIRTUAL_ENV").and_then(|folder| Path::new(&folder).canonicalize().ok())
}

impl Wanted<'_> {
    fn path(&self, path: &str) -> String {
        format!("./{}", inside(self.folder, path).unwrap_or(path))
    }

    fn needs_building(&self) -> bool {
        self.projects.iter().any(|project| project.is_compiled(self.tree) || project.writes_a_module())
    }

    /// Its groups and extras, after these options.
    fn options(&self, group: &str, extra: &str) -> String {
        let option = |list: &List| match list.kind {
            Kind::File => String::new(),
            Kind::Group => format!(" {group} {}", shell_word(&list.name)),
            Kind::Extra => format!(" {extra} {}", shell_word(&list.name)),
        };
        self.lists.iter().map(option).collect()
    }

    /// For pip: the packages and the files, which no lock file covers.
    fn unlocked(&self) -> Vec<String> {
        let files = self.lists.iter().filter(|list| list.kind == Kind::File);
        let files = files.map(|list| format!("-r {}", shell_word(&self.path(&list.name))));
        self.packages.iter().cloned().chain(files).collect()
    }

    /// All that pip is to install, each project after `option`.
    fn requirements(&self, option: &str) -> String {
        let mut words = self.unlocked();
        for list in self.lists.iter().filter(|list| list.kind == Kind::Group) {
            let group = format!("{}:{}", self.path(&join(&list.folder, "pyproject.toml")), list.name);
            words.push(format!("--group {}", shell_word(&group)));
        }
        for project in self.projects {
            let extras = self.lists.iter().filter(|list| list.kind == Kind::Extra && list.folder == project.folder);
            let extras = extras.map(|list| &*list.name).collect::<Vec<_>>().join(",");
            let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
            words.push(format!("{option}{}", shell_word(&(self.path(project.folder) + &extras))));
        }
        words.join(" ")
    }

    fn uv(&self) -> Environment {
        let root = Project::at(self.tree, self.folder);
        let flags = [
            (self.tree.has(&join(self.folder, "uv.lock")), " --frozen"),
            (root.has("tool.uv.workspace"), " --all-packages"),
            (self.needs_building(), " --no-install-workspace"),
        ];
        let flags: String = flags.into_iter().filter_map(|(applies, flag)| applies.then_some(flag)).collect();
        let mut environment = Environment {
            python: "uv run --no-sync python".into(),
            build: vec![format!("uv sync --quiet{flags}{}", self.options("--group", "--extra"))],
            variables: vec![("UV_PROJECT_ENVIRONMENT", OWN_ENVIRONMENT.into())],
            tools: format!("{}\n- run: pipx install uv", setup_python()),
            needs: vec![UV_TOOL],
            ..Environment::default()
        };
        let more = Some(self.unlocked().join(" ")).filter(|words| !words.is_empty());
        environment
            .build
            .extend(more.map(|words| format!("uv pip install --quiet --python {OWN_ENVIRONMENT} {words}")));
        self.with_copy(environment, &uv_install(OWN_ENVIRONMENT))
    }

    fn poetry(&self) -> Environment {
        let install = format!("{POETRY} install --no-interaction{}", self.options("--with", "--extras"));
        let more = Some(self.unlocked().join(" ")).filter(|words| !words.is_empty());
        let more = more.map(|words| format!("{POETRY} run python -m pip install --quiet {words}"));
        Environment {
            python: format!("{POETRY} run python"),
            build: [install].into_iter().chain(more).collect(),
            uses_sources: true,
            variables: vec![("POETRY_VIRTUALENVS_CREATE", "true".into())],
            tools: format!("{}\n- run: pipx install poetry", setup_python()),
            needs: vec![POETRY_TOOL],
            ..Environment::default()
        }
    }

    /// In CI the projects are installed for their dependencies alone. `PYTHONPATH` comes before these copies.
    fn shared(&self, venv: Option<&str>) -> Environment {
        let python = venv.map_or("python3".into(), |venv| shell_word(&join(venv, "bin/python")));
        // uv's environments have no pip.
        let in_use = venv.map(|venv| self.tree.root().join(venv)).or_else(activated);
        let needs_uv = in_use.is_some_and(|folder| !folder.join("bin/pip").exists()) && self.needs_building();
        let install = if needs_uv { uv_install(&python) } else { format!("{python} -m pip install --quiet --no-deps") };
        let pip = format!("{python} -m pip install {}", self.requirements(""));
        let dependencies = venv.map(|venv| run_step(&format!("python3 -m venv {} && {pip}", shell_word(venv))));
        let steps = [
            Some(setup_python()),
            needs_uv.then(|| "- run: pipx install uv".into()),
            venv.is_none().then(|| run_step(&pip)),
        ];
        let (tools, needs) =
            (Vec::from_iter(steps.into_iter().flatten()).join("\n"), Vec::from_iter(needs_uv.then_some(UV_TOOL)));
        let environment =
            Environment { python, link: venv.map(String::from), tools, dependencies, needs, ..Environment::default() };
        self.with_copy(environment, &install)
    }

    /// It is made anew each time. A kept one would hold older and removed packages, which the other side's lacks.
    fn pip(&self) -> Environment {
        let python = format!("{OWN_ENVIRONMENT}/bin/python");
        let is_compiled = self.projects.iter().any(|project| project.is_compiled(self.tree));
        let has_groups = self.lists.iter().any(|list| list.kind == Kind::Group);
        let upgrade = has_groups.then(|| format!("{python} -m pip install --quiet 'pip>=25.1'"));
        let install = format!(
            "{python} -m pip install --quiet {}",
            self.requirements(if is_compiled { "" } else { "--editable " })
        );
        let install = if is_compiled { built_afresh(&install) } else { install };
        let build = [format!("python3 -m venv --clear {OWN_ENVIRONMENT}")]
            .into_iter()
            .chain(upgrade)
            .chain([install])
            .collect();
        Environment {
            python,
            build,
            uses_sources: !is_compiled,
            tools: setup_python(),
            needs: vec![PYTHON],
            ..Environment::default()
        }
    }

    /// A project that must be built is installed into a folder of each side's own.
    fn with_copy(&self, mut environment: Environment, install: &str) -> Environment {
        environment.uses_sources = !self.needs_building();
        if self.needs_building() {
            let paths: Vec<String> = self.projects.iter().map(|it| shell_word(&self.path(it.folder))).collect();
            environment.build.push(built_afresh(&format!("{install} --target {OWN_COPY}/site {}", paths.join(" "))));
            environment.copy = Some(format!("{OWN_COPY}/site"));
        }
        environment
    }
}

/// Without `--reinstall`, uv reuses a build until pyproject.toml changes.
fn uv_install(python: &str) -> String {
    format!("uv pip install --quiet --no-deps --reinstall --python {python}")
}

/// setuptools would otherwise build in the project's `build` folder, and install all that it ever left there.
fn built_afresh(install: &str) -> String {
    format!(
        "rm -rf {OWN_COPY} && mkdir -p {OWN_COPY} && echo '*' > {OWN_COPY}/.gitignore \
         && printf '[build]\\nbuild_base = %s\\n' \"$PWD/{OWN_COPY}/build\" > {OWN_COPY}/setuptools.cfg \
         && DIST_EXTRA_CONFIG=\"$PWD/{OWN_COPY}/setuptools.cfg\" {install}"
    )
}
