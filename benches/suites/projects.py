"""The real suites, and the edits that each is tried with.

Where a harness times many calls together, the slower function does its work again on one call in twenty, or
as often as makes its benchmark 5% slower in a long run. The repeat is counted as a call, hence 21.
pytest-benchmark and vitest time calls one by one, so there every call does a little more. For asv, a function
spins on for a twentieth of the CPU time that it took.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import registries


@dataclass(frozen=True)
class Project:
    name: str
    harness: str
    registry: Callable[[str, str, Path], Path]
    package: str
    version: str
    # How its authors run the same benchmarks.
    plain: list[str]
    # The slowdown is `extra`, put after `anchor` in `source`. It is sized against the benchmark `slowed`.
    source: str
    anchor: str
    extra: str
    slowed: str
    # What `extra` needs at the end of the file.
    appended: str = ""
    # What a developer does in a fresh clone, and the folder that this leaves.
    setup: list[list[str]] = field(default_factory=list)
    ignored: str = ""
    # For `--filter`, where the whole suite would take too long for so many trials.
    filters: list[str] = field(default_factory=list)

    def edited(self, original: str, change: str, size: int = 0) -> str:
        if change == "unused":
            return with_unused_function(original, Path(self.source).suffix, range(1 + 2 * size))
        if change == "comment":
            return f"{'#' if self.source.endswith('.py') else '//'} Only this comment is new.\n\n{original}"
        if original.count(self.anchor) != 1:
            sys.exit(f"{self.source} of {self.name} does not hold {self.anchor!r} exactly once")
        return original.replace(self.anchor, self.anchor + self.extra) + self.appended


def with_unused_function(text: str, language: str, steps: range) -> str:
    """No benchmark calls it, but the linker keeps it, so it moves other code."""
    if language == ".go":
        body = "".join(f"\tunused = unused*{31 + step} + {step}\n" for step in steps)
        function = f"var unused int\n\n//go:noinline\nfunc Unused() {{\n{body}}}\n\nfunc init() {{ Unused() }}\n\n"
        return text.replace("// Parse decodes", f"{function}// Parse decodes", 1)
    if language == ".rs":
        body = "".join(f"    core::hint::black_box({step});\n" for step in steps)
        return f"{text}\nfn unused() {{\n{body}}}\n\n#[used]\nstatic KEPT: fn() = unused;\n"
    if language == ".cc":
        body = "".join(f"  *kept = {step};\n" for step in steps)
        return f"void Unused(volatile int* kept);\nvoid Unused(volatile int* kept) {{\n{body}}}\n{text}"
    numbers = list(steps)
    if language == ".py":
        return f"{text}\n\ndef unused():\n    return {numbers}\n"
    return f"{text}\nexport function unused() {{\n  return {numbers}\n}}\n"


def again_in_rust(call: str, every: int) -> str:
    return f"""
        use core::sync::atomic::{{AtomicU32, Ordering::Relaxed}};
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let calls = CALLS.load(Relaxed);
        CALLS.store(if calls == {every} {{ 0 }} else {{ calls + 1 }}, Relaxed);
        if calls == {every} {{
            let _ = core::hint::black_box({call});
        }}
"""


SPINS_ON = """

def {0}(*arguments, work={0}, **options):
    from time import thread_time

    began = thread_time()
    result = work(*arguments, **options)
    end = began + 1.05 * (thread_time() - began)
    while thread_time() < end:
        pass
    return result
"""
VENV = [sys.executable, "-m", "venv", ".venv"]
# asv keeps a file about the machine in the home folder.
ASV = ["sh", "-c", 'HOME="$PWD/.venv" exec .venv/bin/asv "$@"', "asv"]


def with_asv(package: str, installed: list[str], config: str, chosen: str, function: str, slowed: str) -> Project:
    (name, version), (source, function) = package.split("=="), function.split(":")
    # asv itself refuses a file that names no kind of environment.
    with_kind = f"""sed '0,/{{/s//{{"environment_type": "existing",/' {config}/asv.conf.json > {config}/plain.json"""
    own_config, install = f"--config={config}/plain.json", [".venv/bin/pip", "install", "asv==0.6.6", *installed]
    return Project(
        name=name,
        harness="asv",
        registry=registries.sdist,
        package=name,
        version=version,
        setup=[VENV, install, ["sh", "-c", with_kind], [*ASV, "machine", "--yes", own_config]],
        ignored="/.venv\n__pycache__\n*.egg-info\n.asv\nresults\nplain.json",
        plain=[*ASV, "run", "--python=same", own_config, f"--bench={chosen}"],
        filters=[f"*{chosen.replace('.*', '*')}*"],
        source=source,
        anchor=f"\ndef {function}(",
        extra="",
        appended=SPINS_ON.format(function),
        slowed=slowed,
    )


PROJECTS = [
    Project(
        name="semver",
        harness="criterion",
        registry=registries.crate,
        package="semver",
        version="1.0.28",
        setup=[["cargo", "bench", "--no-run", "--bench", "parse"]],
        ignored="/target",
        plain=["cargo", "bench", "--bench", "parse"],
        source="src/parse.rs",
        anchor="impl FromStr for VersionReq {\n    type Err = Error;\n\n"
        "    fn from_str(text: &str) -> Result<Self, Self::Err> {",
        extra=again_in_rust("Self::from_str(core::hint::black_box(text))", every=12),
        slowed="parse VersionReq",
    ),
    Project(
        name="bytesize",
        harness="divan",
        registry=registries.crate,
        package="bytesize",
        version="2.0.1",
        setup=[["cargo", "bench", "--no-run", "--bench", "display"]],
        ignored="/target",
        plain=["cargo", "bench", "--bench", "display"],
        source="src/lib.rs",
        anchor="            fmt::Display::fmt(&display, f)\n        } else {",
        extra=again_in_rust('alloc::format!("|{:-^10}|", core::hint::black_box(self))', every=20),
        slowed="display_bytesize_custom",
    ),
    Project(
        name="uuid",
        harness="go",
        registry=registries.debian_go,
        package="golang-github-google-uuid-dev",
        version="1.3.0-1",
        plain=["go", "test", "-run", "^$", "-bench", ".", "-benchmem"],
        source="uuid.go",
        anchor="func (uuid UUID) URN() string {\n",
        extra="\tif calls++; calls == 21 {\n\t\tcalls = 0\n\t\tkept = len(uuid.URN())\n\t}\n",
        appended="\nvar calls, kept int\n",
        slowed="BenchmarkUUID_URN",
    ),
    Project(
        name="base58",
        harness="pytest-benchmark",
        registry=registries.sdist,
        package="base58",
        version="2.1.1",
        setup=[
            VENV,
            [".venv/bin/pip", "install", "pytest==8.4.2", "pytest-benchmark==5.1.0", "PyHamcrest==2.1.0"],
        ],
        ignored="/.venv\n__pycache__\n.benchmarks",
        plain=[".venv/bin/python", "-m", "pytest", "--benchmark-only", "test_base58.py"],
        source="base58/__init__.py",
        anchor='    Encode a string using Base58\n    """\n',
        extra="    scrub_input(v)\n    scrub_input(v)\n",
        slowed="test_encode_random[8]",
    ),
    Project(
        name="snappy",
        harness="gbench",
        registry=registries.debian_source,
        package="snappy",
        version="1.1.9-3",
        filters=["*/BM_UIOVec/*", "*/BM_*Medley"],
        plain=[".bench-gate/gbench/snappy_benchmark", "--benchmark_filter=BM_UIOVec|Medley"],
        source="snappy.cc",
        anchor="size_t iov_cnt) {\n  ByteArraySource reader(compressed, compressed_length);\n",
        extra="  static int calls = 0;\n"
        "  if (++calls % 21 == 0) RawUncompressToIOVec(compressed, compressed_length, iov, iov_cnt);\n",
        slowed="BM_UIOVec/0",
    ),
    Project(
        name="lex-json",
        harness="vitest",
        registry=registries.npm,
        package="@atproto/lex-json",
        version="0.0.16",
        setup=[
            # They extend files of a monorepo that the package does not ship.
            ["rm", "tsconfig.json", "tsconfig.build.json", "tsconfig.tests.json"],
            ["npm", "install", "--ignore-scripts", "--save-dev", "--save-exact", "vitest@4.0.18"],
        ],
        ignored="/node_modules",
        filters=["*/lex-json.bench.ts*"],
        plain=["node_modules/.bin/vitest", "bench", "--run", "lex-json.bench.ts"],
        source="src/lex-json.ts",
        anchor="  options: LexParseOptions = { strict: false },\n): T {\n",
        extra="  let sum = 0\n"
        "  for (let at = 0; at < input.length; at += 6) sum += input.charCodeAt(at)\n"
        "  if (sum === 1) throw new TypeError('Invalid input')\n",
        slowed="small object > current",
    ),
    with_asv(
        "lmfit==1.3.4",
        ["emcee", "--editable=."],
        "asv_benchmarking",
        "MinimizeSuite",
        "lmfit/minimizer.py:minimize",
        "time_minimize_withnan",
    ),
    with_asv(
        "flox==9.11",
        ["--editable=.[all]"],
        "asv_bench",
        "Perfect.*time_",
        "flox/core.py:groupby_reduce",
        "PerfectMonthly.time_graph_construct",
    ),
    with_asv(
        "pywavelets==1.9.0",
        ["Cython", "meson-python", "ninja", "."],
        "benchmarks",
        "Dwt2TimeSuite",
        "pywt/_multidim.py:dwt2",
        "time_dwt2(256, 'db4')",
    ),
]
