//! What we send, and what we read of the answers, against GitHub's own description of its API.

use std::collections::BTreeSet;
use std::{env, fs};

use serde_json::Value;

use super::{HEAD, SAME, SLOW, Scene, workflow_run};
use crate::support::fake_github::{REPOSITORY, Seen, pull};
use crate::support::finish;

struct Description(Value);

impl Description {
    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        node["$ref"].as_str().map_or(node, |reference| self.resolve(self.0.pointer(&reference[1..]).unwrap()))
    }

    fn operation(&self, method: &str, path: &str) -> &Value {
        let fits = |template: &str| {
            let (expected, given) = (template.split('/'), path.split('/'));
            let stands_for = |(expected, given): (&str, &str)| match expected {
                "{owner}" | "{repo}" => true,
                _ => expected == given || expected.starts_with('{') && given.parse::<u64>().is_ok(),
            };
            expected.clone().count() == given.clone().count() && expected.zip(given).all(stands_for)
        };
        let mut paths = self.0["paths"].as_object().unwrap().iter().filter(|(template, _)| fits(template));
        paths.find_map(|(_, item)| item.get(method.to_lowercase())).unwrap_or_else(|| panic!("no {method} {path}"))
    }

    /// Each field of `value` is described, with its type.
    fn describes(&self, schema: &Value, value: &Value) {
        let schema = self.resolve(schema);
        let kind = match value {
            Value::Null => return assert_eq!(schema["nullable"], true, "{schema}"),
            Value::Object(fields) => {
                return fields.iter().for_each(|(name, field)| self.describes(&schema["properties"][name], field));
            }
            Value::Array(_) => "array",
            Value::String(_) => "string",
            Value::Number(_) => "integer",
            Value::Bool(_) => "boolean",
        };
        assert_eq!(schema["type"], kind, "{value}");
        assert!(schema["enum"].as_array().is_none_or(|allowed| allowed.contains(value)), "{value}");
    }

    /// Returns the operation's name.
    fn allows(&self, request: &Seen) -> &str {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let operation = self.operation(&request.method, path);
        for (name, text) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let mut parameters = operation["parameters"].as_array().unwrap().iter().map(|found| self.resolve(found));
            let parameter = parameters.find(|found| found["in"] == "query" && found["name"] == name).expect(name);
            self.describes(&parameter["schema"], &text.parse::<u64>().map_or(text.into(), Value::from));
        }
        match operation.pointer("/requestBody/content/application~1json/schema") {
            None => assert_eq!(request.body, ""),
            Some(schema) => {
                let body: Value = serde_json::from_str(&request.body).unwrap();
                assert_eq!(request.header("content-type"), Some("application/json"));
                assert!(
                    schema["required"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .all(|name| body.get(name.as_str().unwrap()).is_some())
                );
                self.describes(schema, &body);
            }
        }
        operation["operationId"].as_str().unwrap()
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description in GITHUB_OPENAPI"]
fn requests_and_the_fakes_pull_requests_conform() {
    let api = Description(serde_json::from_slice(&fs::read(env::var("GITHUB_OPENAPI").unwrap()).unwrap()).unwrap());
    let scene = Scene::new();
    (0..101).for_each(|_| scene.github.add_comment(7, None, "a second page"));
    scene.report(SAME, "").exits(0);
    scene.report(SLOW, "").exits(1);
    finish(&mut scene.in_workflow(&workflow_run(REPOSITORY, HEAD), 3.0, HEAD, "")).exits(1);

    let used: BTreeSet<&str> = scene.github.requests().iter().map(|request| api.allows(request)).collect();
    let comments = ["issues/create-comment", "issues/delete-comment", "issues/list-comments", "issues/update-comment"];
    assert_eq!(Vec::from_iter(used), [&comments[..], &["pulls/get", "pulls/list", "users/get-authenticated"]].concat());
    api.operation("GET", "/repos/acme/engine/actions/runs/1/approvals");
    api.describes(&api.0["components"]["schemas"]["pull-request"], &pull(7, REPOSITORY, HEAD));
}
