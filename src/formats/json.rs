//! Lenient access to the values in a harness's JSON.

use serde_json::Value;

/// A document's records: the elements of an array, or the document itself, as in JSON Lines.
pub fn records(document: &Value) -> &[Value] {
    document.as_array().map_or(std::slice::from_ref(document), Vec::as_slice)
}

/// The elements of an array, and none of anything else.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object, and none of anything else.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A finite number, even in quotes.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

pub fn samples(values: &Value, factor: f64) -> Vec<f64> {
    elements(values).iter().filter_map(number).map(|sample| sample * factor).collect()
}

/// A value as it stands in a name: without quotes, and `4` for `4.0`.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// `/KEY=VALUE` for each member, in alphabetical order like a case's axes.
pub fn axes(parameters: &Value) -> String {
    let mut pairs: Vec<_> = members(parameters).collect();
    pairs.sort_by_key(|(key, _)| *key);
    pairs.into_iter().map(|(key, value)| format!("/{key}={}", plain(value))).collect()
}
