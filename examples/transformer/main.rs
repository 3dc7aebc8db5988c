//! A small transformer on the CPU, with random weights, timed through `bench_gate::probe`.
//!
//!     bench-gate run --manifest manifests/inference.toml
//!
//! To see a slowdown attributed, set `SLOW_LAYER=5`, which has that layer compute its attention
//! `SLOW_FACTOR` times over (10 by default).

mod layer;
mod math;
mod model;

use std::env::{self, VarError};
use std::error::Error;

use bench_gate::probe::Probe;
use model::{Model, Stage};

const PROMPT: &[u8] = b"No vacuous green";
const NEW_TOKENS: usize = 32;

fn main() -> Result<(), Box<dyn Error>> {
    let probe = Probe::from_env();
    let (load, prefill, decode) = (probe.phase("load"), Stage::new(&probe, "prefill"), Stage::new(&probe, "decode"));
    let (slow_layer, slow_factor) = (setting("SLOW_LAYER")?, setting("SLOW_FACTOR")?.unwrap_or(10));
    // With no device to wait for, the emptiest round trip is the cost of timing itself.
    probe.round_trip(1000, || ());

    for repetition in 0..=setting("REPETITIONS")?.unwrap_or(25) {
        let loading = load.start(0);
        let mut model = Model::load();
        drop(loading);
        if let Some(layer) = slow_layer {
            model.layers.get_mut(layer).ok_or("SLOW_LAYER is past the last layer")?.attention_passes = slow_factor;
        }

        let mut tokens = vec![model.next_token(PROMPT, &prefill)];
        for last in 0..NEW_TOKENS {
            tokens.push(model.next_token(&tokens[last..], &decode));
        }

        if repetition == 0 {
            println!("generated {tokens:?}");
            probe.reset();
        } else {
            probe.flush()?;
        }
    }
    Ok(())
}

fn setting(name: &str) -> Result<Option<usize>, String> {
    match env::var(name).map(|text| text.parse()) {
        Ok(Ok(number)) => Ok(Some(number)),
        Err(VarError::NotPresent) => Ok(None),
        _ => Err(format!("{name} must be a whole number")),
    }
}
