//! What holds for a manifest and the files that it names, whatever is done to them.

use std::collections::HashSet;
use std::fs;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Selection, json_file, load};
use crate::input::damage::{mutations_of, runner};

const MANIFEST: &str = r#"[model.tiny]
hidden_size = 64
[[case]]
name = "norm"
command = "./norm {tokens} '{hidden_size}' | cat"
models = ["tiny"]
matrix = { tokens = [1, 16] }
format = "lines"
timeout = "1m 30s"
memory = "tokens * 2 MiB"
derive = { rate = "ready / (ready + late)" }
"#;

#[test]
fn a_damaged_manifest_gives_distinct_cases_or_an_error_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.toml");
    let loaded = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        load(&Selection { manifest: Some(path.clone()), ..Selection::default() })
    };
    assert_eq!(loaded(MANIFEST.as_bytes()).unwrap().cases.len(), 2);
    let check = |bytes: Vec<u8>| {
        match loaded(&bytes) {
            Ok(manifest) => {
                let names: HashSet<_> = manifest.cases.iter().map(|case| &case.name).collect();
                prop_assert!(!names.is_empty() && names.len() == manifest.cases.len());
            }
            Err(error) => prop_assert!(error.to_string().contains("damaged.toml:"), "{}", error),
        }
        Ok(())
    };
    runner().run(&mutations_of(MANIFEST), check).unwrap();
}

#[test]
fn python_s_bare_words_become_null_only_outside_strings() {
    let folder = tempfile::tempdir().unwrap();
    let check = |(text, word): (String, String)| {
        fs::write(folder.path().join("config.json"), format!("[{0}, {word}, {0}]", json!(text))).unwrap();
        prop_assert_eq!(json_file::read::<Value>(folder.path(), "config.json").unwrap(), json!([text, null, text]));
        Ok(())
    };
    runner().run(&(r#"(NaN|-Infinity|["\\é\n]){0,6}"#, "NaN|-?Infinity"), check).unwrap();
}
