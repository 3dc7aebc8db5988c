//! Go ends a name with `-2` at two CPUs and with nothing at one, so `keys` at two reads the same as
//! `keys-2` at one.

use std::collections::HashMap;

/// For each line of one package's run, what keeps it apart from such a namesake. Mostly nothing.
pub fn marks(names: &[&str]) -> Vec<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    // `-count` repeats each line at once.
    let repeats = names.chunk_by(|a, b| a == b).map(<[_]>::len).min().unwrap_or(1);
    let has_one_cpu = names.iter().any(|name| split(name).is_none());
    let (mut seen, mut marks) = (HashMap::new(), Vec::new());
    for name in names {
        let earlier = *seen.entry(name).and_modify(|earlier| *earlier += 1).or_insert(0);
        // Only `keys-2-2` shows that there is a `keys-2`.
        let shared = split(name).filter(|(_, cpus)| counts.contains_key(format!("{name}-{cpus}").as_str()));
        marks.push(match shared {
            // `-cpu 1,2`, which ran both.
            Some((stem, _)) if counts.get(stem).is_some_and(|lines| 2 * lines == counts[name]) => {
                format!("#{}", earlier / repeats % 2 + 1)
            }
            // Another run may have been at one CPU.
            Some((_, cpus)) if !has_one_cpu => format!("{cpus} CPUs"),
            _ => String::new(),
        });
    }
    marks
}

fn split(name: &str) -> Option<(&str, u32)> {
    let (stem, cpus) = name.rsplit_once('-')?;
    Some((stem, cpus.parse().ok().filter(|cpus| *cpus > 1)?))
}
