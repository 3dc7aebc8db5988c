//! The base's Cargo.toml, with what declares the carried benchmarks. Nothing else of the head's enters it.

use std::path::Path;

use toml::{Table, Value};

use super::uses::resolve;
use super::{Edit, Files, mentions, read_text};
use crate::sample::Both;

pub const LOCK: &str = "Cargo.lock";
const DEV_DEPENDENCIES: &str = "dev-dependencies";

/// `None` where there is nothing to declare.
pub fn declare(manifest: &Edit, carried: &[&Edit], roots: Both<&Path>) -> Option<Files> {
    let (before, head): (Table, Table) = (manifest.base().parse().ok()?, manifest.head().parse().ok()?);
    let (mut merged, folder) = (before.clone(), manifest.path.parent()?);
    let is_carried = |target: &Value| {
        let text = |key| target.get(key).and_then(Value::as_str);
        let usual = text("name").map(|name| vec![format!("benches/{name}.rs"), format!("benches/{name}/main.rs")]);
        let paths = text("path").map(|path| vec![path.to_owned()]).or(usual).unwrap_or_default();
        paths.iter().any(|path| carried.iter().any(|it| it.path == resolve(folder, path)))
    };
    let mut targets = Vec::from_iter(list(&before, "bench").filter(|it| !is_carried(it)).cloned());
    targets.extend(list(&head, "bench").filter(|it| is_carried(it)).cloned());
    if !targets.iter().eq(list(&before, "bench")) {
        merged.insert("bench".into(), targets.into());
    }
    let is_used = |name: &str| {
        carried.iter().any(|it| it.path.starts_with(folder) && mentions(it.head(), &name.replace('-', "_")))
    };
    let is_known = |name| {
        ["dependencies", DEV_DEPENDENCIES].iter().any(|key| before.get(*key).is_some_and(|it| it.get(name).is_some()))
    };
    let wanted = head.get(DEV_DEPENDENCIES).and_then(Value::as_table).into_iter().flatten();
    let mut files = Files::new();
    for (name, dependency) in wanted.filter(|(name, _)| is_used(name) && !is_known(name.as_str())) {
        let table = merged.entry(DEV_DEPENDENCIES).or_insert(Table::new().into()).as_table_mut()?;
        table.insert(name.clone(), dependency.clone());
    }
    if merged.get(DEV_DEPENDENCIES) != before.get(DEV_DEPENDENCIES) {
        let lock = folder.ancestors().map(|folder| folder.join(LOCK)).find(|lock| roots.base.join(lock).is_file());
        files.extend(lock.and_then(|lock| Some((lock.clone(), Some(with_new_packages(&lock, roots)?.into())))));
    }
    let text = if merged == head { manifest.head().to_owned() } else { merged.to_string() };
    files.insert(manifest.path.clone(), Some(text.into()));
    (merged != before).then_some(files)
}

/// The base's lock file, from which Cargo then takes the head's versions of the packages that are new to it.
fn with_new_packages(lock: &Path, roots: Both<&Path>) -> Option<String> {
    let mut base: Table = read_text(&roots.base.join(lock)).parse().ok()?;
    let head: Table = read_text(&roots.head.join(lock)).parse().unwrap_or_default();
    let is_new =
        |it: &&Value| it.get("source").is_some() && list(&base, "package").all(|own| own.get("name") != it.get("name"));
    let new = Vec::from_iter(list(&head, "package").filter(is_new).cloned());
    base.get_mut("package")?.as_array_mut()?.extend(new);
    Some(base.to_string())
}

/// A package whose version in the lock file is another `after`. A new dev-dependency can force that, and the base would
/// then share a slow upgrade.
pub fn upgraded(before: &str, after: &str) -> Option<String> {
    let (before, after): (Table, Table) = (before.parse().ok()?, after.parse().ok()?);
    let is_upgraded = |old: &&Value| {
        let namesakes = Vec::from_iter(list(&after, "package").filter(|new| new.get("name") == old.get("name")));
        !namesakes.is_empty() && namesakes.iter().all(|new| new.get("version") != old.get("version"))
    };
    Some(list(&before, "package").find(is_upgraded)?.get("name")?.as_str()?.into())
}

fn list<'t>(table: &'t Table, key: &str) -> impl Iterator<Item = &'t Value> + use<'t> {
    table.get(key).and_then(Value::as_array).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_version_beside_the_first_is_no_upgrade() {
        let lock = |versions: &[&str]| {
            String::from_iter(versions.iter().map(|it| format!("[[package]]\nname = 'hash'\nversion = '{it}'\n")))
        };
        let after = |versions| upgraded(&lock(&["1.0.0"]), &lock(versions));
        assert_eq!([after(&["1.0.0", "2.0.0"]), after(&[]), after(&["1.1.0"])], [None, None, Some("hash".into())]);
    }
}
