//! The head's CMakeLists.txt, if all that it adds is how new benchmarks are built. Any other edit may be a flag or a
//! source of the code under test.

use std::path::Path;

use super::{Edit, Files};
use crate::input::pattern;

pub fn declare(list: &Edit, carried: &[&Edit]) -> Files {
    let new = Vec::from_iter(carried.iter().filter(|it| it.is_new()).map(|it| &*it.path));
    let is_safe = list.path.ends_with("CMakeLists.txt") && only_adds(list.base(), list.head(), &new);
    Files::from_iter(is_safe.then(|| (list.path.clone(), list.bytes.clone())))
}

fn only_adds(before: &str, after: &str, new: &[&Path]) -> bool {
    let is_file = |word: &String| new.iter().any(|file| Path::new(word).file_name() == file.file_name());
    let is_stem = |word: &String| new.iter().any(|file| file.file_stem().is_some_and(|stem| stem == &**word));
    let (before, mut after) = (commands(before), commands(after));
    let is_unknown = |word: &String| before.iter().flatten().all(|known| known != word);
    // A project's own macro for the purpose has the word in its name.
    let declares = |words: &&Vec<String>| match &*words[0] {
        "add_executable" => words.iter().any(is_file),
        name => name.contains("bench") && words.iter().any(|word| is_file(word) || is_stem(word)),
    };
    let targets = after.iter().filter(declares).filter_map(|words| words.get(1).cloned());
    let targets: Vec<String> = targets.filter(is_unknown).collect();
    after.retain(|words| {
        let subject = words.iter().skip(1).find(|word| !["NAME", "TARGET"].contains(&word.as_str()));
        subject.is_none_or(|subject| !targets.contains(subject))
    });
    after.iter_mut().for_each(|words| words.retain(|word| !(is_file(word) && is_unknown(word))));
    after == before
}

/// Each one's name in lower case, and then its words.
fn commands(text: &str) -> Vec<Vec<String>> {
    let (mut commands, mut depth) = (Vec::<Vec<String>>::new(), 0_usize);
    for word in pattern(r#"(?s)#[^\n]*|"(?:[^"\\]|\\.)*"|[()]|[^\s()"]+"#).find_iter(text).map(|it| it.as_str()) {
        match (word, commands.last_mut()) {
            // A bracket comment takes the lines after it out of the file.
            _ if word.starts_with('#') && !word.contains(['[', ']']) => {}
            ("(", _) => depth += 1,
            (")", _) => depth = depth.saturating_sub(1),
            (_, Some(words)) if depth > 0 => words.push(word.trim_matches('"').into()),
            _ => commands.push(vec![word.to_lowercase()]),
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_benchmark_may_be_declared_and_nothing_else_changed() {
        let before = "add_library(sort sort.cc)\nadd_executable(old bench/old.cc)\n";
        let is_carried = |after: &str| only_adds(before, after, &[Path::new("bench/sort_bench.cc")]);
        let adding = |lines: &str| is_carried(&format!("{before}{lines}"));
        assert!(is_carried(&before.replace("old.cc", "old.cc \"bench/sort_bench.cc\"")));
        assert!(adding("# New\nADD_EXECUTABLE(new bench/sort_bench.cc)\ntarget_link_libraries(new sort)"));
        assert!(adding("add_benchmark(sort_bench)\nadd_test(NAME sort_bench COMMAND sort_bench)"));
        assert!(!adding("add_executable(new bench/sort_bench.cc)\ntarget_compile_options(sort PRIVATE -O0)"));
        assert!(!is_carried(&before.replace("sort.cc", "slow_sort.cc")));
    }
}
