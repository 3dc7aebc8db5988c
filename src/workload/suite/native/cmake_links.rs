//! The commands with which CMake linked a program, and the same with its code in other places.
//!
//! A linker script places each object file's code. Reordering the objects on the command line would miss those in
//! archives, and would change the order of static constructors and the choice among weak symbols.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::SuiteBuilder;
use super::program::read;
use super::relink::set_output;
use crate::process::Job;

/// Caches and branch predictors go by the address within a page. The linker rounds up to what the code asks for.
const LONGEST_GAP: u32 = 4096;
/// The linker tries every pattern on every section. The other objects move as one.
const MOST_OBJECTS: usize = 256;

#[derive(Clone)]
pub struct Link {
    pub job: Job,
    /// The name of a program's file, or the one by which a library is looked for.
    pub loaded_as: String,
    /// The file names of the project's objects, whether it links them directly or from an archive.
    objects: Vec<String>,
}

/// What CMake's file API says of a build.
#[derive(Default)]
pub struct BuildTree {
    pub folder: PathBuf,
    /// Its path, where it is the generator.
    pub ninja: Option<String>,
    pub targets: Vec<Value>,
}

impl BuildTree {
    /// Those of its shared libraries, and then its own. `None` for a generator other than Make's and Ninja.
    pub fn links(&self, builder: &mut SuiteBuilder, program: &str) -> Option<Vec<Link>> {
        let target = self.targets.iter().find(|target| target["name"] == program)?;
        let libraries = self.needed_by(target).filter(|library| library["type"] == "SHARED_LIBRARY");
        libraries.chain([target]).map(|target| self.link(builder, target)).collect()
    }

    /// CMake lists the indirect ones too.
    fn needed_by<'a>(&'a self, target: &'a Value) -> impl Iterator<Item = &'a Value> {
        let ids = target["dependencies"].as_array().into_iter().flatten().map(|dependency| &dependency["id"]);
        ids.filter_map(|id| self.targets.iter().find(|other| other["id"] == *id))
    }

    fn link(&self, builder: &mut SuiteBuilder, target: &Value) -> Option<Link> {
        let (name, artifact) = (target["name"].as_str()?, target["artifacts"][0]["path"].as_str()?);
        // A library's is a symbolic link to the file with the version in its name.
        let file = self.folder.join(artifact).canonicalize().ok()?;
        let file_name = file.file_name()?.to_str()?;
        let (cwd, commands) = match &self.ninja {
            Some(ninja) => {
                let output = Path::new(artifact).with_file_name(file_name);
                let question = [ninja, "-C", self.folder.to_str()?, "-t", "commands", "-s", output.to_str()?];
                (self.folder.clone(), builder.build("`ninja`", question.map(String::from).into()).ok()?)
            }
            None => {
                let cwd = self.folder.join(target["paths"]["build"].as_str()?);
                let commands = read(&cwd.join(format!("CMakeFiles/{name}.dir/link.txt")));
                (cwd, commands)
            }
        };
        let lines: Vec<Vec<String>> = commands.lines().filter_map(shlex::split).collect();
        let makes_it = |words: &&[String]| words.windows(2).any(|two| two[0] == "-o" && two[1].ends_with(file_name));
        let words = lines.iter().flat_map(|line| line.split(|word| word == "&&")).find(makes_it)?;
        let soname = words.iter().find_map(|word| word.strip_prefix("-Wl,-soname,"));
        // The copy lies in another folder.
        let origin = file.parent()?.to_str()?;
        let anchored = words.iter().map(|word| word.replace("${ORIGIN}", origin).replace("$ORIGIN", origin));
        let job = Job { cwd: cwd.into(), ..builder.build_job(anchored.collect()) };

        let parts =
            self.needed_by(target).filter(|it| it["type"] == "STATIC_LIBRARY" || it["type"] == "OBJECT_LIBRARY");
        let sources = parts.chain([target]).filter_map(|it| it["sources"].as_array()).flatten();
        let compiled = sources.filter(|source| source["compileGroupIndex"].is_number());
        let objects: BTreeSet<String> =
            compiled.filter_map(|source| Some(format!("{}.o", source["path"].as_str()?.rsplit('/').next()?))).collect();
        Some(Link { job, loaded_as: soname.unwrap_or(file_name).into(), objects: Vec::from_iter(objects) })
    }
}

impl Link {
    /// Links into `folder`, and has the result look for libraries there first.
    pub fn shuffled(&self, folder: &Path) -> Option<Job> {
        let (mut job, script) = (self.job.clone(), folder.join(format!("{}.ld", self.loaded_as)));
        fs::write(&script, self.script()).ok()?;
        set_output(&mut job, &folder.join(&self.loaded_as))?;
        let first_option = job.args.iter().position(|word| word.starts_with('-'))?;
        job.args.insert(first_option, format!("-Wl,-rpath,{}", folder.display()));
        job.args.extend([format!("-Wl,-T,{}", script.display()), "-Wl,--strip-debug".into()]);
        // The build's own would then name files that are soon gone.
        if job.args.iter().any(|word| word.contains("--dependency-file")) {
            job.args.push(format!("-Wl,--dependency-file={}", folder.join("dependencies").display()));
        }
        Some(job)
    }

    /// Templates and inline functions have sections of their own, and so move apart from an object's other code.
    fn script(&self) -> String {
        let pattern =
            |name: &String| name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "?");
        let objects = fastrand::choose_multiple(&self.objects, MOST_OBJECTS).into_iter().map(pattern);
        let mut pieces: Vec<String> =
            objects.flat_map(|name| [".text", ".text.*"].map(|sections| format!("*{name}*({sections})"))).collect();
        fastrand::shuffle(&mut pieces);
        pieces.push("*(.text .text.*)".into());
        let placed: String = pieces.iter().map(|it| format!(". += {}; {it}\n", fastrand::u32(..LONGEST_GAP))).collect();
        format!("SECTIONS {{ .text.shuffled : {{\n{placed}}} }} INSERT AFTER .init;\n")
    }
}
