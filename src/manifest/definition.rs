//! The digest that tells whether a case still measures what its baseline did.
//!
//! It is stored in history, so an unchanged case must keep it for ever. It is taken after
//! placeholders and expressions are resolved, over sorted keys and without unset ones, so neither
//! rewording a manifest nor a new optional setting moves it. Settings that cannot change a
//! result, such as `timeout`, stay out.

use serde_json::{Value as Json, json};

use super::case::{Case, CommandCase, Workload};

/// The places in a definition that decide what is built and run, and what people call them.
const PARTS: [(&str, &str); 28] = [
    ("/build", "build"),
    ("/setup", "setup"),
    ("/env", "env"),
    ("/cwd", "cwd"),
    ("/warmup", "warmup"),
    ("/samples", "samples"),
    ("/command", "command"),
    ("/format", "format"),
    ("/suite", "suite"),
    ("/gpu_trace", "choice of launches"),
    ("/compile_only", "kernel sources or options"),
    ("/python/file", "op"),
    ("/python/function", "op"),
    ("/python/model", "model"),
    ("/python/cache", "cache"),
    ("/python/cuda_graph", "use of a CUDA graph"),
    ("/python/gpu_trace", "choice of launches"),
    ("/python/compile_only", "choice between timing and compiling"),
    ("/python/arch", "architectures"),
    ("/service", "service"),
    ("/size", "files"),
    ("/output", "output"),
    ("/derive", "derived metrics"),
    ("/kernel/args", "kernel arguments"),
    ("/kernel/launch/code", "kernel source or options"),
    ("/kernel/launch/geometry", "launch geometry"),
    ("/kernel/cache", "cache"),
    ("/kernel/seed", "seed"),
];

pub fn differences(one: &Case, other: &Case) -> Vec<&'static str> {
    let (one, other) = (canonical(one), canonical(other));
    PARTS.iter().filter(|(place, _)| one.pointer(place) != other.pointer(place)).map(|&(_, name)| name).collect()
}

pub fn canonical(case: &Case) -> Json {
    let mut definition = json!({
        "build": case.build,
        "setup": case.setup,
        // As pairs, since a variable that is set to nothing is still set.
        "env": case.env.iter().collect::<Vec<_>>(),
        "cwd": case.cwd,
        "warmup": case.warmup,
        "samples": case.samples,
        "budget": case.budget.map(|budget| budget.as_secs_f64()),
    });
    match &case.workload {
        Workload::Command(command) => add_command(&mut definition, command),
        Workload::Service(service) => {
            service.command().into_iter().for_each(|client| add_command(&mut definition, client));
            definition["load"] = json!(service.load());
            definition["service"] = json!(service.server);
        }
        Workload::Op(op) => definition["python"] = json!(op),
        Workload::Suite(suite) => {
            definition["command"] = json!(suite.command);
            definition["suite"] = json!(suite.harness);
        }
        Workload::Trace(command, trace) => {
            (definition["command"], definition["gpu_trace"]) = (json!(command), json!(trace))
        }
        Workload::CompileOnly(files) => definition["compile_only"] = json!(files),
        Workload::Size(files) => definition["size"] = json!(files),
        Workload::Kernel(kernel) => definition["kernel"] = json!(kernel),
    }
    drop_unset(&mut definition);
    definition.sort_all_objects();
    definition
}

fn add_command(definition: &mut Json, command: &CommandCase) {
    definition["command"] = json!(command.command);
    definition["format"] = json!(command.format);
    definition["derive"] = json!(command.derive);
    definition["output"] = json!(command.output);
}

fn drop_unset(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_unset),
        Json::Object(fields) => fields.retain(|_, field| {
            drop_unset(field);
            match field {
                Json::Null | Json::Bool(false) => false,
                Json::String(text) => !text.is_empty(),
                Json::Array(items) => !items.is_empty(),
                Json::Object(fields) => !fields.is_empty(),
                _ => true,
            }
        }),
        _ => {}
    }
}
