//! The registry of model shapes: the built-in ones, and those that a manifest adds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::json_file;
use super::source::At;
use super::value::Value;
use super::variables::Fields;
use crate::input::glob::Glob;
use crate::input::toml_file::{self, did_you_mean};

pub const CONTEXT_LENGTH: &str = "max_position_embeddings";
const KV_HEADS: &str = "num_key_value_heads";

/// Other names in config.json for the fields that most models call by the first.
const SYNONYMS: [(&str, &[&str]); 9] = [
    ("hidden_size", &["n_embd", "n_embed", "d_model"]),
    ("intermediate_size", &["ffn_hidden_size", "ffn_dim", "n_inner"]),
    ("num_hidden_layers", &["n_layer", "n_layers", "num_layers"]),
    ("num_attention_heads", &["n_head", "n_heads", "num_heads"]),
    (CONTEXT_LENGTH, &["n_positions", "seq_length", "max_seq_len", "max_sequence_length", "n_ctx"]),
    ("vocab_size", &["padded_vocab_size"]),
    ("head_dim", &["kv_channels"]),
    ("torch_dtype", &["dtype"]),
    // Without grouped queries, every head has its own keys and values.
    (
        KV_HEADS,
        &["num_kv_heads", "n_head_kv", "n_kv_heads", "kv_n_heads", "multi_query_group_num", "num_attention_heads"],
    ),
];

#[derive(Clone)]
pub struct Registry(BTreeMap<String, Arc<Fields>>);

impl Registry {
    pub fn built_in() -> Result<Self> {
        let models: BTreeMap<String, Fields> = toml_file::parse(Path::new("models.toml"), include_str!("models.toml"))?;
        Ok(Self(models.into_iter().map(|(name, fields)| (name, Arc::new(fields))).collect()))
    }

    /// A `[model.NAME]` table. Its `base` is one of `built_in`, so that order does not matter.
    pub fn add(&mut self, name: &str, written: &Fields, built_in: &Self, root: &Path) -> Result<()> {
        ensure!(!name.is_empty() && !name.contains(['*', ',']), "a model's name cannot be empty or hold `*` or `,`");
        let mut own = written.clone();
        let mut fields = match (own.remove("config"), own.remove("base")) {
            (Some(_), Some(_)) => bail!("give `config` or `base`, not both"),
            (Some(path), None) => from_config(root, &path.to_string()).context(At::Key("config"))?,
            (None, Some(base)) => Fields::clone(built_in.get(&base.to_string()).context(At::Key("base"))?),
            (None, None) => Fields::new(),
        };
        fields.extend(own);
        ensure!(!fields.is_empty(), "it has no fields; list them, or give `config = \"path/config.json\"`");
        complete(&mut fields);
        self.0.insert(name.to_owned(), Arc::new(fields));
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Fields>> {
        self.0.get(name).with_context(|| self.unknown(name))
    }

    /// The models that `globs` name, each once, in their order.
    pub fn matching(&self, globs: impl IntoIterator<Item = String>) -> Result<Vec<&str>> {
        let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
        for written in globs {
            let glob = Glob::new(&written);
            let found: Vec<&str> = self.0.keys().map(String::as_str).filter(|name| glob.matches(name)).collect();
            ensure!(!found.is_empty(), self.unknown(&written));
            names.extend(found.into_iter().filter(|name| seen.insert(*name)));
        }
        Ok(names)
    }

    fn unknown(&self, name: &str) -> String {
        let known: Vec<&str> = self.0.keys().map(String::as_str).collect();
        let hint = did_you_mean(name, known.iter().copied());
        format!("no model is called `{name}` (there are {}, and [model.NAME] adds one){hint}", known.join(", "))
    }
}

/// The numbers, strings and flags of a Hugging Face config.json. A multimodal model keeps its
/// language model's under `text_config`, and MPT and DBRX their heads under `attn_config`.
fn from_config(root: &Path, path: &str) -> Result<Fields> {
    let path = if root.join(path).is_dir() { &format!("{path}/config.json") } else { path };
    let config: Map<String, Json> = json_file::read(root, path)?;
    let text_config = config.get("text_config").and_then(Json::as_object).into_iter().flatten();
    let scalar = |(name, value): (&String, &Json)| Some((name.clone(), Value::deserialize(value).ok()?));
    let attention = config.get("attn_config").and_then(Json::as_object).into_iter().flatten();
    Ok(attention.chain(&config).chain(text_config).filter_map(scalar).collect())
}

/// Fills in what Hugging Face's own classes default.
fn complete(fields: &mut Fields) {
    let flag = |name: &str| fields.get(name).and_then(Value::whole).map(|flag| flag != 0);
    // Falcon ignores `multi_query` in its new decoder, and `num_kv_heads` in its old one.
    let has_one_kv_head = flag("multi_query") == Some(true) && flag("new_decoder_architecture") != Some(true);
    // ChatGLM saves its number of groups even when it has none.
    let unused = (flag("multi_query_attention") == Some(false)).then_some("multi_query_group_num");
    if has_one_kv_head {
        fields.entry(KV_HEADS.to_owned()).or_insert(Value::Integer(1));
    }
    for (field, synonyms) in SYNONYMS {
        let mut synonyms = synonyms.iter().filter(|synonym| Some(**synonym) != unused);
        if let Some(value) = synonyms.find_map(|synonym| fields.get(*synonym)).cloned() {
            fields.entry(field.to_owned()).or_insert(value);
        }
    }
    // A size saved as `4096.0` would reach a command that way. Other fields may need their point.
    for (_, value) in fields.iter_mut().filter(|(field, _)| is_size(field)) {
        *value = value.whole().map_or_else(|| value.clone(), Value::Integer);
    }
    let whole = |field: &str| fields.get(field)?.whole();
    let head_dim = || whole("hidden_size")?.checked_div(whole("num_attention_heads")?);
    // In latent attention that quotient is not the size of any head.
    if let Some(size) = head_dim().filter(|_| !fields.contains_key("kv_lora_rank")) {
        fields.entry("head_dim".to_owned()).or_insert(Value::Integer(size));
    }
}

fn is_size(field: &str) -> bool {
    field == CONTEXT_LENGTH
        || ["num_", "n_"].iter().any(|start| field.starts_with(start))
        || ["_size", "_dim", "_rank"].iter().any(|end| field.ends_with(end))
}
