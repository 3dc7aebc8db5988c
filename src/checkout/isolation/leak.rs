//! The ways in which one side comes to run the other's code, and the way out of each.

use std::path::{Path, PathBuf};

use super::contents::has_extension;
use super::python;
use crate::sample::Side;

const OWN_PACKAGE: &str = "give each side its own copy of the package: \
    `build = \"python3 -m pip install --no-deps --upgrade --target .site .\"` and `env = { PYTHONPATH = \".site\" }`";

#[derive(Debug, PartialEq)]
pub enum Leak {
    /// A side read a file of another tree, and its own differs.
    OtherVersion { side: Side, file: PathBuf, within: PathBuf },
    /// The builds have one place for their product.
    SharedOutput { file: PathBuf },
    /// Made from the repository before the run.
    Prebuilt { file: PathBuf },
    /// Both have the same work done by a program such as `docker`, or by a server that was already running.
    Elsewhere { through: PathBuf },
}

impl Leak {
    pub fn describe(&self, working_tree: &Path) -> String {
        let (Self::OtherVersion { file, .. }
        | Self::SharedOutput { file }
        | Self::Prebuilt { file }
        | Self::Elsewhere { through: file }) = self;
        let shown = file.strip_prefix(working_tree).unwrap_or(file).to_string_lossy();
        let name = file.file_name().unwrap_or_default().display();
        let (fault, remedy) = match self {
            Self::OtherVersion { side, within, .. } => (
                format!(
                    "the {} read {}, which is not its own version of that file",
                    if *side == Side::Base { "base" } else { "head" },
                    file.display()
                ),
                format!(
                    "reach it by a path from the repository's root, `{}`, with no link or variable that leads elsewhere",
                    within.display()
                ),
            ),
            Self::SharedOutput { .. } => (
                format!("both use {shown}, which holds what only one of them built"),
                format!(
                    "have `build` write inside the repository and outside any `link`, as to `build/{name}`, and use it from there"
                ),
            ),
            Self::Prebuilt { .. } => (
                format!("both use {shown}, which seems to have been made from this repository before the run"),
                format!(
                    "make it in the case's `build`, as in `build = \"make\"`, inside the repository and outside any `link`, as to `build/{name}`"
                ),
            ),
            Self::Elsewhere { .. } => (
                format!("both have the same work done through {shown}, and give it none of their own files"),
                "hand it each side's files, as by `-v \"$PWD:/src\"` or an image built in `command`, or have [case.service] start the server".into(),
            ),
        };
        let is_module = python::site_of(file).is_some()
            || has_extension(file, &["py"])
            || name.to_string().contains(".cpython-")
            || name.to_string().contains(".abi3.");
        let remedy = if is_module { OWN_PACKAGE } else { &remedy };
        let shared = toml::Value::from(vec![&*shown]);
        format!(
            "the two sides did not each run their own code: {fault}; {remedy}. If it is no part of what you measure, add `shared = {shared}` to the case"
        )
    }
}
