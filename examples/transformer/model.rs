//! A decoder over bytes, and the timers of one phase.

use bench_gate::probe::{Probe, Timer};

use crate::layer::{Layer, LayerProbes, WIDTH};
use crate::math::{Matrix, Random, argmax, normalised};

const LAYERS: usize = 8;
const VOCABULARY: usize = 256;

pub struct Model {
    embedding: Matrix,
    pub layers: Vec<Layer>,
    output: Matrix,
}

/// The handles of prefill or of decode, made once so that the hot path only records.
pub struct Stage {
    whole: Timer,
    forward: Timer,
    output: Timer,
    layers: Vec<LayerProbes>,
}

impl Stage {
    pub fn new(probe: &Probe, name: &str) -> Self {
        let whole = probe.phase(name);
        let (forward, output) = (whole.part("forward"), whole.part("output"));
        let layers = (0..LAYERS).map(|layer| LayerProbes::new(probe, &forward, layer)).collect();
        Self { whole, forward, output, layers }
    }
}

impl Model {
    pub fn load() -> Self {
        let random = &mut Random(1);
        Self {
            embedding: Matrix::random(VOCABULARY, WIDTH, random),
            layers: (0..LAYERS).map(|_| Layer::load(random)).collect(),
            output: Matrix::random(VOCABULARY, WIDTH, random),
        }
    }

    /// Reads `tokens` after those that it has seen, and picks the likeliest to follow.
    pub fn next_token(&mut self, tokens: &[u8], stage: &Stage) -> u8 {
        let _whole = stage.whole.start(tokens.len() as u64);
        let mut state = Vec::new();
        for &token in tokens {
            let _forward = stage.forward.start(1);
            state = normalised(self.embedding.row(token.into()));
            for (index, (layer, probes)) in self.layers.iter_mut().zip(&stage.layers).enumerate() {
                // Items add up across layers, so only the first counts the token.
                layer.forward(&mut state, probes, u64::from(index == 0));
            }
        }
        let _output = stage.output.start(1);
        argmax(&self.output.times(&normalised(&state))) as u8
    }
}
