//! One layer: attention over a key-value cache, then one of three quantised experts.

use std::hint::black_box;

use bench_gate::probe::{Counter, Probe, Timer};

use crate::math::{Matrix, Quantised, Random, add, argmax, dot, normalised, softmax};

pub const WIDTH: usize = 32;
const HEAD_WIDTH: usize = 8;
const HIDDEN_WIDTH: usize = 64;
/// The bits a weight of each expert.
const PRECISIONS: [u32; 3] = [4, 3, 2];

pub struct LayerProbes {
    attention: Timer,
    /// The router's time, which all precisions share.
    routing: Timer,
    experts: [Timer; 3],
    ready: Counter,
    late: Counter,
}

impl LayerProbes {
    pub fn new(probe: &Probe, forward: &Timer, layer: usize) -> Self {
        let ffn = forward.part("ffn").label("layer", layer);
        Self {
            attention: forward.part("attention").label("layer", layer),
            experts: PRECISIONS.map(|bits| ffn.label("precision", bits)),
            routing: ffn,
            ready: probe.counter("ready").label("layer", layer),
            late: probe.counter("late").label("layer", layer),
        }
    }
}

pub struct Layer {
    pub attention_passes: usize,
    /// Query, key, value and output.
    projections: [Matrix; 4],
    keys: Vec<Vec<f32>>,
    values: Vec<Vec<f32>>,
    router: Matrix,
    /// Each expert's way up to the hidden width and down again.
    experts: [[Quantised; 2]; 3],
    /// The one expert that is kept unpacked, on the guess that the next token wants it too.
    prefetched: (usize, [Matrix; 2]),
}

impl Layer {
    pub fn load(random: &mut Random) -> Self {
        let experts = PRECISIONS.map(|bits| {
            let shapes = [(HIDDEN_WIDTH, WIDTH), (WIDTH, HIDDEN_WIDTH)];
            shapes.map(|(rows, columns)| Matrix::random(rows, columns, random).quantise(bits))
        });
        Self {
            attention_passes: 1,
            projections: std::array::from_fn(|_| Matrix::random(WIDTH, WIDTH, random)),
            keys: Vec::new(),
            values: Vec::new(),
            router: Matrix::random(PRECISIONS.len(), WIDTH, random),
            prefetched: (0, experts[0].each_ref().map(Quantised::unpack)),
            experts,
        }
    }

    pub fn forward(&mut self, state: &mut [f32], probes: &LayerProbes, tokens: u64) {
        self.attention(state, probes, tokens);
        self.ffn(state, probes, tokens);
    }

    fn attention(&mut self, state: &mut [f32], probes: &LayerProbes, tokens: u64) {
        let _attention = probes.attention.start(tokens);
        let input = normalised(state);
        self.keys.push(self.projections[1].times(&input));
        self.values.push(self.projections[2].times(&input));
        for _ in 1..self.attention_passes {
            black_box(self.attend(black_box(&input)));
        }
        add(state, &self.attend(&input), 1.0);
    }

    fn attend(&self, input: &[f32]) -> Vec<f32> {
        let query = self.projections[0].times(input);
        let mut mixed = vec![0.0; WIDTH];
        for head in (0..WIDTH).step_by(HEAD_WIDTH).map(|start| start..start + HEAD_WIDTH) {
            let score = |key: &Vec<f32>| dot(&query[head.clone()], &key[head.clone()]) / (HEAD_WIDTH as f32).sqrt();
            for (weight, value) in softmax(self.keys.iter().map(score).collect()).into_iter().zip(&self.values) {
                add(&mut mixed[head.clone()], &value[head.clone()], weight);
            }
        }
        self.projections[3].times(&mixed)
    }

    fn ffn(&mut self, state: &mut [f32], probes: &LayerProbes, tokens: u64) {
        let routing = probes.routing.start(tokens);
        let input = normalised(state);
        let chosen = argmax(&self.router.times(&input));
        drop(routing);

        let _expert = probes.experts[chosen].start(0);
        if self.prefetched.0 == chosen {
            probes.ready.add(1);
        } else {
            probes.late.add(1);
            self.prefetched = (chosen, self.experts[chosen].each_ref().map(Quantised::unpack));
        }
        let [up, down] = &self.prefetched.1;
        let hidden: Vec<f32> = up.times(&input).into_iter().map(|x| x / (1.0 + (-x).exp())).collect();
        add(state, &down.times(&hidden), 1.0);
    }
}
