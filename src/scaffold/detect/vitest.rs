//! vitest's benchmark files, one case a package.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::tree::{Tree, ancestors, inside, join};
use super::{Finding, pattern, run_step, uses};
use crate::scaffold::shell_word;

const PROGRAM: &str = "node_modules/.bin/vitest";
/// A lock file, its manager, and what installs from it and leaves it unchanged.
const MANAGERS: [(&str, &str, &str); 3] = [
    ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
    ("yarn.lock", "yarn", "install --frozen-lockfile"),
    ("package-lock.json", "npm", "install --no-save --no-audit --no-fund"),
];

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let is_named_so = pattern(r"\.(bench|benchmark)\.[cm]?[jt]sx?$");
    let is_script = pattern(r"\.[cm]?[jt]sx?$");
    let imports_bench = pattern(r#"import\s*\{[^}]*\bbench\b[^}]*\}\s*from\s*["']vitest["']"#);
    let calls_bench = pattern(r"\bbench(\.\w+)*\(");
    let mut by_package: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for file in tree.paths().filter(|path| is_script.is_match(path)) {
        let Some(folder) = tree.folder_with("package.json", file) else { continue };
        let source = tree.read(file);
        // With `globals`, nothing is imported.
        let uses_global =
            || !source.contains("tinybench") && !source.contains("mitata") && declaring(tree, folder).is_some();
        if imports_bench.is_match(&source)
            || is_named_so.is_match(file) && calls_bench.is_match(&source) && uses_global()
        {
            by_package.entry(folder).or_default().push(source);
        }
    }
    by_package.into_iter().map(|(folder, sources)| finding(tree, folder, &sources.concat())).collect()
}

fn finding(tree: &Tree, folder: &str, sources: &str) -> Finding {
    let workspace = ancestors(folder).find(|above| is_workspace(tree, above));
    let root = workspace.unwrap_or(declaring(tree, folder).unwrap_or(folder));
    let (_, manager, install) =
        MANAGERS.into_iter().find(|(lock, ..)| tree.has(&join(root, lock))).unwrap_or(MANAGERS[2]);
    let up = |to: &str| "../".repeat(Path::new(inside(to, folder).unwrap_or_default()).components().count());
    let installed = ancestors(folder).find(|above| tree.is_on_disk(&join(above, PROGRAM)));
    let holder = installed.or(declaring(tree, folder).filter(|_| manager == "pnpm")).unwrap_or(root);
    let in_folder = |path: &str, command: String| match path {
        "" => command,
        _ => format!("(cd {} && {command})", shell_word(path)),
    };
    let mut build = Vec::new();
    // A workspace's node_modules lead back to its own packages, so the base cannot borrow them.
    build.extend(workspace.map(|root| in_folder(&up(root), format!("{manager} {install}"))));
    build.extend(imports_build(tree, folder, sources).then(|| format!("{manager} run build")));
    let origin = format!("vitest benchmarks, {}", join(folder, "package.json"));
    let mut finding = Finding::of_folder(folder, "vitest", origin).build(&build);
    finding = finding.suite("vitest", &format!("{}{PROGRAM} bench", up(holder)));
    if workspace.is_none() {
        finding = finding.link(&[join(holder, "node_modules")]);
        finding.dependencies = Some(run_step(&in_folder(root, format!("{manager} {install}"))));
    }
    let mut tools =
        format!("{}\n  with:\n    node-version: lts/*\n    package-manager-cache: false", uses("setup-node@v6"));
    if manager != "npm" {
        tools += "\n- run: npm install --global --force corepack && corepack enable # zizmor: ignore[adhoc-packages] it is what reads the lock file";
    }
    Finding { tools: Some(tools), ..finding }
}

fn package(tree: &Tree, folder: &str) -> Value {
    serde_json::from_str(&tree.read(&join(folder, "package.json"))).unwrap_or_default()
}

/// The closest package that depends on vitest.
fn declaring<'a>(tree: &Tree, folder: &'a str) -> Option<&'a str> {
    let depends =
        |package: Value| ["devDependencies", "dependencies"].iter().any(|key| package[key]["vitest"].is_string());
    ancestors(folder).find(|above| depends(package(tree, above)))
}

/// pnpm keeps plain settings in its workspace file too.
fn is_workspace(tree: &Tree, folder: &str) -> bool {
    let lists_packages =
        tree.read(&join(folder, "pnpm-workspace.yaml")).lines().any(|line| line.starts_with("packages:"));
    lists_packages || !package(tree, folder)["workspaces"].is_null()
}

/// Whether the benchmarks import what the package's `build` script makes, and not its sources.
fn imports_build(tree: &Tree, folder: &str, sources: &str) -> bool {
    let package = package(tree, folder);
    let is_output = |path: &str| {
        let in_output = path.starts_with('.') && path.split('/').any(|name| matches!(name, "dist" | "build"));
        in_output || package["name"] == path
    };
    let imports = pattern(r#"\bfrom\s*["']([^"']+)["']"#);
    package["scripts"]["build"].is_string() && imports.captures_iter(sources).any(|found| is_output(&found[1]))
}
