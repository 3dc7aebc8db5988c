//! Kernels in .cu files, with arguments guessed from their parameters.

use std::sync::LazyLock;

use regex::Regex;

use super::tree::{Tree, stem};
use super::{Finding, pattern};
use crate::scaffold::shell_word;

const ELEMENTS: [(&str, &[&str]); 12] = [
    ("f64", &["double"]),
    ("f32", &["float"]),
    ("f16", &["half", "__half"]),
    ("bf16", &["nv_bfloat16", "__nv_bfloat16"]),
    ("i8", &["char", "signed char", "int8_t"]),
    ("i16", &["short", "int16_t"]),
    ("i32", &["int", "int32_t"]),
    ("i64", &["long", "long long", "int64_t"]),
    ("u8", &["unsigned char", "uint8_t"]),
    ("u16", &["unsigned short", "uint16_t"]),
    ("u32", &["unsigned", "unsigned int", "uint", "uint32_t"]),
    ("u64", &["size_t", "unsigned long", "unsigned long long", "uint64_t"]),
];

struct Parameter {
    /// `None` for a type that the manifest cannot describe.
    element: Option<&'static str>,
    pointer: bool,
    constant: bool,
}

pub fn detect(tree: &Tree) -> Vec<Finding> {
    let comment = pattern(r"(?s)/\*.*?\*/|//[^\n]*");
    let main = pattern(r"\bint\s+main\s*\(");
    let host_code = pattern(r"<<<|#\s*include\s*<(std|torch|ATen|c10|iostream|vector|string|cstd)");
    let bounds = r"(?:__launch_bounds__\s*\([^)]*\)\s*)?";
    let template = r"(template\s*<[^;{}]*?>\s*)?(?:static\s+)?";
    let kernel = pattern(&format!(r"{template}__global__\s+{bounds}void\s+{bounds}(\w+)\s*\(([^)]*)\)\s*\{{"));
    let mut findings = Vec::new();
    for file in tree.paths().filter(|path| path.ends_with(".cu")) {
        let source = comment.replace_all(&tree.read(file), " ").into_owned();
        if main.is_match(&source) {
            findings.push(program(file));
            continue;
        }
        let in_file = host_code.is_match(&source).then_some("NVRTC cannot compile the host code in its file");
        let (mut scopes, mut read) = (Vec::new(), 0);
        for found in kernel.captures_iter(&source) {
            let start = found.get_match().start();
            follow_scopes(&source[read..start], &mut scopes);
            read = start;
            let path: Vec<&str> = scopes.iter().flatten().copied().chain([&found[2]]).collect();
            let finding = kernel_case(file, &path.join("::"), &found[3]);
            let generic = found.get(1).map(|_| "`entry` must name an instance of the template");
            findings.push(Finding { obstacle: in_file.or(generic).or(finding.obstacle), ..finding });
        }
    }
    findings
}

/// Keeps `scopes` at the braces that are open, each with its name if it is a namespace.
fn follow_scopes<'a>(code: &'a str, scopes: &mut Vec<Option<&'a str>>) {
    static BRACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnamespace\s+([\w:]+)\s*\{|[{}]"));
    for brace in BRACE.captures_iter(code) {
        if &brace[0] == "}" {
            scopes.pop();
        } else {
            scopes.push(brace.get(1).map(|name| name.as_str()));
        }
    }
}

fn program(file: &str) -> Finding {
    let program = shell_word(&format!(".bench-gate/cuda/{}", file.replace(['/', '.'], "_")));
    let finding = Finding::new(stem(file), format!("A CUDA program, {file}"))
        .text("build", &format!("mkdir -p .bench-gate/cuda && nvcc -O3 {} -o {program}", shell_word(file)))
        .text("command", &program);
    Finding { needs_gpu: true, ..finding }
}

fn kernel_case(file: &str, entry: &str, parameters: &str) -> Finding {
    let written = parameters.split(',').map(str::trim).filter(|text| !matches!(*text, "" | "void"));
    let parameters: Vec<Parameter> = written.map(Parameter::parse).collect();
    // Every integer is taken for a dimension, so that a buffer is large enough for any use of them.
    let (n, len) = match parameters.iter().filter(|parameter| parameter.is_size()).count() {
        0 | 1 => (1 << 20, "n"),
        2 => (1024, "n * n"),
        _ => (256, "n * n * n"),
    };
    let finding = Finding::new(&entry.replace("::", "."), format!("A CUDA kernel, {file}"))
        .line(&format!("matrix = {{ n = [{n}] }} # the sizes, the grid and the block are guesses: check them"))
        .line("[case.kernel]")
        .text("source", file)
        .text("entry", entry)
        .line("grid = [\"(n + 255) / 256\"]\nblock = [256]\nargs = [");
    let finding =
        parameters.iter().fold(finding, |finding, parameter| finding.line(&parameter.argument(len))).line("]");
    let unknown = parameters.iter().any(|parameter| parameter.element.is_none());
    Finding { needs_gpu: true, obstacle: unknown.then_some("an argument's type must be filled in"), ..finding }
}

impl Parameter {
    fn parse(text: &str) -> Self {
        let is_qualifier = |word: &&str| matches!(*word, "" | "const" | "volatile" | "__restrict__" | "__restrict");
        let mut words: Vec<&str> = text.split(|c: char| c == '*' || c.is_whitespace()).collect();
        words.retain(|word| !is_qualifier(word));
        words.pop();
        let indirections = text.matches(['*', '[']).count();
        let known = ELEMENTS.iter().find(|(_, names)| indirections <= 1 && names.contains(&words.join(" ").as_str()));
        let pointee = text.split('*').next().unwrap_or_default();
        let constant = pointee.split_whitespace().any(|word| word == "const");
        Self { element: known.map(|(element, _)| *element), pointer: indirections > 0, constant }
    }

    fn is_size(&self) -> bool {
        !self.pointer && matches!(self.element, Some("i32" | "u32" | "i64" | "u64"))
    }

    fn argument(&self, len: &str) -> String {
        let element = self.element.unwrap_or("?");
        let fill = if element.contains('f') { "normal" } else { "uniform" };
        let output = if self.constant { "" } else { ", output = true" };
        if self.pointer {
            format!("  {{ buffer = \"{element}\", len = \"{len}\", fill = \"{fill}\"{output} }},")
        } else {
            format!("  {{ scalar = \"{element}\", value = {} }},", if self.is_size() { "\"n\"" } else { "1" })
        }
    }
}
