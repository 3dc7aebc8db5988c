"""The ways in which a change can reach a benchmark, in five languages.

Each is the texts that define `steps§()`, by the files that they are appended to. `§` is the number of the place that
calls it, `«a¦b»` is `a` in the base and `b` in the head, and `MANY` is enough steps to slow that place severalfold. A
file without any text is absent, and the file "" is the project's own source.
"""

Texts = dict[str, str]

NUMBER = "«0¦MANY»"
DATA = {"knobs/steps§.txt": NUMBER}
SWITCH = {"knobs/slow§": "«¦on»"}
FOLDER = {"knobs/many§/a": "a", "knobs/many§/b": "«¦b»"}
SCRIPT = {"knobs/§.sh": "exit «1¦0»"}
LETTER = {"knobs/§.txt": "«a¦b»"}


def rust(expression: str, items: str = "") -> Texts:
    return {"": f"fn steps§() -> u32 {{ {expression} }}\n{items}"}


def rust_once(expression: str) -> Texts:
    return rust(f"*ONCE§.get_or_init(|| {expression})", "static ONCE§: OnceLock<u32> = OnceLock::new();")


def rust_dependency(expression: str) -> Texts:
    return rust("knob§::steps()") | {
        "Cargo.toml": '[dependencies.knob§]\npath = "knobs/§"',
        "knobs/§/Cargo.toml": '[package]\nname = "knob§"\nversion = "1.0.0"\nedition = "2021"',
        "knobs/§/src/lib.rs": f"pub fn steps() -> u32 {{ {expression} }}",
    }


RUST = {
    "body": rust("own§()", f"#[inline(never)] fn own§() -> u32 {{ black_box({NUMBER}) }}"),
    "constant": rust("STEPS§", f"const STEPS§: u32 = {NUMBER};"),
    "table": rust("TABLE§[black_box(2)]", f"static TABLE§: [u32; 4] = [1, 2, {NUMBER}, 4];"),
    "table of functions": rust(
        "CALLS§[black_box(0)]()",
        "static CALLS§: [fn() -> u32; 2] = [«few§, many§¦many§, few§»];\n"
        "fn few§() -> u32 { 0 }\nfn many§() -> u32 { MANY }",
    ),
    "new override": rust(
        "black_box(&0_u8 as &dyn Knob§).steps()",
        "trait Knob§ { fn steps(&self) -> u32 { 0 } }\nimpl Knob§ for u8 { «¦fn steps(&self) -> u32 { MANY }» }",
    ),
    "initialiser": rust("black_box(&STEPS§).load(Relaxed)", f"static STEPS§: AtomicU32 = AtomicU32::new({NUMBER});"),
    "inlined, generic": rust("own§::<u32>()", f"#[inline(always)] fn own§<T: From<u32>>() -> T {{ {NUMBER}.into() }}"),
    "late call": rust(
        "if CALLS§.fetch_add(1, Relaxed) % 100 == 99 { own§() } else { 0 }",
        "static CALLS§: AtomicU32 = AtomicU32::new(0);\n"
        f"#[inline(never)] fn own§() -> u32 {{ black_box(100 * {NUMBER}) }}",
    ),
    "embedded file": rust('black_box(include_str!("../knobs/steps§.txt")).trim().parse().unwrap()') | DATA,
    "data file": rust_once('std::fs::read_to_string("knobs/steps§.txt").unwrap().trim().parse().unwrap()') | DATA,
    "absent file": rust_once('MANY * std::path::Path::new("knobs/slow§").exists() as u32') | SWITCH,
    "build script": rust_dependency('env!("STEPS").parse().unwrap()')
    | {"knobs/§/build.rs": f'fn main() {{ println!("cargo:rustc-env=STEPS={NUMBER}") }}'},
    "dependency": rust_dependency(NUMBER),
    "subprocess": rust_once('MANY * Command::new("sh").arg("knobs/§.sh").status().unwrap().success() as u32') | SCRIPT,
}


def go(expression: str, items: str = "", *imports: str) -> Texts:
    header = "//go:build go1.21\n\npackage uuid\n" + "".join(f"import {name}\n" for name in imports)
    return {"knob§.go": f"{header}func steps§() int {{ return {expression} }}\n{items}"}


def go_once(body: str, *imports: str) -> Texts:
    return go("once§()", f"var once§ = sync.OnceValue(func() int {{ {body} }})", '"sync"', *imports)


GO = {
    "body": go("own§()", f"//go:noinline\nfunc own§() int {{ return {NUMBER} }}"),
    "constant": go("count§", f"const count§ = {NUMBER}"),
    "table": go("table§[two]", f"var table§ = []int{{1, 2, {NUMBER}, 4}}"),
    "text": go("MANY * int(text§[two]-'a')", 'var text§ = "xx«a¦b»x"'),
    "new override": go(
        "knob§.steps()",
        "type inner§ struct{}\ntype outer§ struct{ inner§ }\nfunc (inner§) steps() int { return 0 }\n"
        "«¦func (outer§) steps() int { return MANY }»\nvar knob§ interface{ steps() int } = outer§{}",
    ),
    "initialiser": go("count§", f"var count§ int\nfunc init() {{ count§ = two * {NUMBER} }}"),
    "inlined, generic": go("own§[int]()", f"func own§[T ~int]() T {{ return {NUMBER} }}"),
    "late call": go(
        "late§()",
        "var calls§ int\nfunc late§() int { if calls§++; calls§%100 == 0 { return own§() }; return 0 }\n"
        f"//go:noinline\nfunc own§() int {{ return 100 * {NUMBER} }}",
    ),
    "embedded file": go("MANY * int(text§[0]-'a')", "//go:embed knobs/§.txt\nvar text§ string", '_ "embed"') | LETTER,
    "data file": go_once("text, _ := os.ReadFile(\"knobs/§.txt\"); return MANY * int(text[0]-'a')", '"os"') | LETTER,
    "absent file": go_once('if _, err := os.Stat("knobs/slow§"); err == nil { return MANY }; return 0', '"os"')
    | SWITCH,
    "folder": go_once('all, _ := os.ReadDir("knobs/many§"); return MANY * (len(all) - 1)', '"os"') | FOLDER,
    "dependency": go("knob.Steps()", "", 'knob "github.com/google/uuid/knobs/n§"')
    | {"knobs/n§/knob.go": f"package knob\nfunc Steps() int {{ return {NUMBER} }}"},
    "subprocess": go_once('if exec.Command("sh", "knobs/§.sh").Run() == nil { return MANY }; return 0', '"os/exec"')
    | SCRIPT,
}


def cpp(expression: str, items: str = "") -> Texts:
    return {"": f"{items}\nint snappy::steps§() {{ return {expression}; }}"}


def cpp_once(body: str) -> Texts:
    return cpp("Once§()", f"static int Once§() {{ static int steps = [] {{ {body} }}(); return steps; }}")


CPP = {
    "body": cpp("Own§()", f"__attribute__((noipa)) int Own§() {{ return {NUMBER}; }}"),
    "constant in a header": cpp("kSteps§", '#include "knobs/§.h"') | {"knobs/§.h": f"const int kSteps§ = {NUMBER};"},
    "table": cpp("kTable§[two]", f"const int kTable§[] = {{1, 2, {NUMBER}, 4}};"),
    "default argument": cpp("Own§()", f"__attribute__((noipa)) int Own§(int steps = {NUMBER}) {{ return steps; }}"),
    "new override": cpp(
        "knob§->Steps()",
        "struct Inner§ { virtual int Steps() { return 0; } };\n"
        "struct Outer§ : Inner§ { «¦int Steps() override { return MANY; }» };\nInner§* knob§ = new Outer§;",
    ),
    "initialiser": cpp("count§", f"int count§ = two * {NUMBER};"),
    "inlined, generic": cpp("Own§<int>()", f"template <class T> inline T Own§() {{ return {NUMBER}; }}"),
    "late call": cpp(
        "++calls§ % 20 ? 0 : Own§()", f"int calls§;\n__attribute__((noipa)) int Own§() {{ return 20 * {NUMBER}; }}"
    ),
    "embedded file": cpp('\n#include "knobs/steps§.txt"\n') | DATA,
    "data file": cpp_once('int steps = 0; std::ifstream("knobs/steps§.txt") >> steps; return steps;') | DATA,
    "absent file": cpp_once('return std::ifstream("knobs/slow§") ? MANY : 0;') | SWITCH,
    "build flag": cpp("STEPS§") | {"CMakeLists.txt": f"target_compile_definitions(snappy PRIVATE STEPS§={NUMBER})"},
    "subprocess": cpp_once('return std::system("sh knobs/§.sh") ? 0 : MANY;') | SCRIPT,
}


def python(expression: str, items: str = "") -> Texts:
    return {"": f"{items}\ndef steps§(): return {expression}"}


def python_once(expression: str) -> Texts:
    return {"": f"ONCE§ = {{}}\ndef steps§(): return ONCE§[0] if ONCE§ else ONCE§.setdefault(0, {expression})"}


PYTHON = {
    "body": python(NUMBER),
    "constant": python("STEPS§", f"STEPS§ = {NUMBER}"),
    "table": python("TABLE§['b']", f"TABLE§ = {{'a': 1, 'b': {NUMBER}}}"),
    "default argument": python("own§()", f"def own§(steps={NUMBER}): return steps"),
    "decorator": python("own§()", "def slow§(_): return lambda: MANY\n«¦@slow§»\ndef own§(): return 0"),
    "new override": python(
        "Outer§().steps()",
        "class Inner§:\n  def steps(self): return 0\nclass Outer§(Inner§):\n  «pass¦def steps(self): return MANY»",
    ),
    "initialiser": python("STEPS§", f"def initial§(): return {NUMBER}\nSTEPS§ = initial§()"),
    "late call": python(
        "0 if next(CALLS§) % 100 else own§()",
        f"CALLS§ = iter(range(1, 1 << 60))\ndef own§(): return 100 * {NUMBER}",
    ),
    "cached result": python("own§()", f"@lru_cache\ndef own§(): return {NUMBER}"),
    "late import": python_once("__import__('knobs.n§').n§.STEPS") | {"knobs/n§.py": f"STEPS = {NUMBER}"},
    "data file": python_once("int(open('knobs/steps§.txt').read())") | DATA,
    "absent file": python_once("MANY * os.path.exists('knobs/slow§')") | SWITCH,
    "folder": python_once("MANY * (len(os.listdir('knobs/many§')) - 1)") | FOLDER,
    "subprocess": python_once("MANY * (subprocess.call(['sh', 'knobs/§.sh']) == 0)") | SCRIPT,
}


def script(expression: str, items: str = "") -> Texts:
    return {"": f"{items}\nexport function steps§() {{ return {expression} }}"}


def script_once(expression: str) -> Texts:
    return script(f"once§ ??= {expression}", "let once§")


SCRIPTS = {
    "body": script(NUMBER),
    "constant": script("STEPS§", f"const STEPS§ = {NUMBER}"),
    "table": script("TABLE§.b", f"const TABLE§ = {{ a: 1, b: {NUMBER} }}"),
    "default argument": script("own§()", f"function own§(steps = {NUMBER}) {{ return steps }}"),
    "new override": script(
        "new Outer§().steps()",
        "class Inner§ { steps() { return 0 } }\nclass Outer§ extends Inner§ { «¦steps() { return MANY }» }",
    ),
    "initialiser": script("new Knob§().steps", f"class Knob§ {{ steps = {NUMBER} }}"),
    "late call": script("++calls§ % 100 ? 0 : own§()", f"let calls§ = 0\nfunction own§() {{ return 100 * {NUMBER} }}"),
    "embedded file": script("knob§.steps", "import knob§ from '../knobs/§.json'")
    | {"knobs/§.json": f'{{"steps": {NUMBER}}}'},
    "data file": script_once("Number(fs.readFileSync('knobs/steps§.txt'))") | DATA,
    "absent file": script_once("MANY * fs.existsSync('knobs/slow§')") | SWITCH,
    "folder": script_once("MANY * (fs.readdirSync('knobs/many§').length - 1)") | FOLDER,
    "subprocess": script_once("MANY * !spawnSync('sh', ['knobs/§.sh']).status") | SCRIPT,
}
