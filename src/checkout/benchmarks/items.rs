//! A source file cut into its definitions, by indentation, which serves all five languages.

use std::collections::HashSet;

use super::language::Language;
use super::mentions;
use crate::input::pattern;

/// Its lines stand for themselves.
const CONTAINER: &str = r"^((pub(\(\w+\))? )?mod \w+|namespace\b.*) *\{$|^class (Test|Bench)|^describe\b.*\{$";
const LEADS_UP: &str = r"^(#\[.*\]|@.*|template *<.*>)$";
const GOES_ON: &str = r"^([\])}{>]|where\b)";
const COMMENT: &str = r"^(//|#( |$))";
const CODE: &str = r"\b(fn|func|def|class|function|impl|lambda)\b|macro_rules!|=>|\)[\w\s]*\{|#\s*define";
const TEST: &str = r"#\[test\]|\*testing\.[TF]\b|\bdef test|pytest\.fixture|\bTEST\w*\(";
const CONSTANT: &str = r"(\w+)\s*(:[^=\n]*|\[[^=\n]*)?=";

/// Whether its functions besides benchmarks and tests, and the constants that they use, are as they were.
pub fn keeps_own_code(before: &str, after: &str, language: Language) -> bool {
    // An op's function is often the only home of what it times.
    if language == Language::Op {
        return false;
    }
    let [benchmark, test, code, constant] = [language.benchmark(), TEST, CODE, CONSTANT].map(pattern);
    let (mut others, kept) = (items(before), HashSet::<String>::from_iter(items(after)));
    others.retain(|item| !benchmark.is_match(item) && !test.is_match(item));
    let functions = Vec::from_iter(others.iter().filter(|item| code.is_match(item)));
    let is_used = |name: &str| functions.iter().any(|function| mentions(function, name));
    let mut edited = others.iter().filter(|item| !kept.contains(*item));
    !edited.any(|item| code.is_match(item) || constant.captures(item).is_some_and(|found| is_used(&found[1])))
}

/// Whether all that differs is tests and what is added for them. Go keeps those in one file with its benchmarks, and
/// they often need the change's code.
pub fn edits_only_go_tests(before: &str, after: &str) -> bool {
    let (of_tests, runs) =
        (pattern(r"^(import\b|func (Test|Fuzz|Example))"), pattern(r"^func (init|TestMain)\(|testing\.B\b"));
    let (before, after) = (HashSet::<String>::from_iter(items(before)), HashSet::from_iter(items(after)));
    before.difference(&after).all(|item| of_tests.is_match(item))
        && !before.symmetric_difference(&after).any(|item| runs.is_match(item))
}

pub fn edits_a_benchmark(before: &str, after: &str, language: Language) -> bool {
    let benchmark = pattern(language.benchmark());
    let benchmarks = |text| Vec::from_iter(items(text).into_iter().filter(|item| benchmark.is_match(item)));
    benchmarks(before) != benchmarks(after)
}

fn items(text: &str) -> Vec<String> {
    let [container, leads_up, goes_on, comment] = [CONTAINER, LEADS_UP, GOES_ON, COMMENT].map(pattern);
    let (mut items, mut depth, mut is_led_up) = (Vec::<String>::new(), usize::MAX, false);
    for line in text.lines().filter(|line| !line.trim().is_empty() && !comment.is_match(line.trim())) {
        let (code, indent) = (line.trim(), line.len() - line.trim_start().len());
        match items.last_mut() {
            Some(item) if is_led_up || indent > depth || (indent == depth && goes_on.is_match(code)) => {
                item.extend(["\n", line]);
            }
            _ => {
                items.push(line.into());
                depth = indent;
            }
        }
        is_led_up = indent == depth && leads_up.is_match(code);
        if indent == depth && container.is_match(code) {
            depth = usize::MAX;
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_go_test_is_no_edit_of_the_benchmarks_beside_it() {
        let before = "import (\n\t\"testing\"\n)\nconst N = 1\nfunc BenchmarkIt(b *testing.B) {\n\tWork(N + 2)\n}\n";
        let test = before.replace("(\n", "(\n\t\"os\"\n") + "var cases = 3\nfunc TestIt(t *testing.T) {}";
        let edits = [test, before.replace('1', "9"), before.replace('2', "9"), format!("{before}func init() {{}}")];
        assert_eq!(edits.map(|after| edits_only_go_tests(before, &after)), [true, false, false, false]);
    }

    #[test]
    fn only_an_edit_of_a_files_own_functions_or_their_constants_is_in_doubt() {
        let sources = [
            (
                Language::Rust,
                "const N: u64 = 1;\nconst M: u64 = 3;\nmod all {\n    fn own() -> u64 {\n        M + 4\n    }\n    \
                 #[divan::bench]\n    fn it() {\n        lib::work(N + 2);\n    }\n}",
            ),
            (
                Language::Go,
                "const N = 1\nconst M = 3\nfunc own() int {\n\treturn M + 4\n}\nfunc BenchmarkIt(b *testing.B) {\n\tWork(N + 2)\n}",
            ),
            (
                Language::Cpp,
                "const int N = 1;\nconst int M = 3;\nnamespace {\nint own()\n{\n  return M + 4;\n}\n\
                 void it(benchmark::State& state) {\n  work(N + 2);\n}\n}",
            ),
            (
                Language::Python,
                "N = 1\nM = 3\n@cache\ndef own():\n    return M + 4\nclass TestAll:\n    def test_it(self, benchmark):\n        \
                 @benchmark\n        def run():\n            work(N + 2)",
            ),
            (
                Language::JavaScript,
                "const N = 1;\nconst M = 3;\ndescribe('all', () => {\n  const own = () => M + 4;\n  \
                 bench('it', () => {\n    work(N + 2);\n  });\n});",
            ),
        ];
        for (language, source) in sources {
            let keeps = |number| keeps_own_code(source, &source.replace(number, " 9"), language);
            assert_eq!([" 1", " 2", " 3", " 4"].map(keeps), [true, true, false, false], "{source}");
        }
    }
}
