//! Just enough linear algebra.

/// A linear congruential generator, so that every run has the same weights.
pub struct Random(pub u64);

impl Random {
    /// From -1 to 1.
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 40) as f32 / (1 << 23) as f32 - 1.0
    }
}

pub struct Matrix {
    columns: usize,
    weights: Vec<f32>,
}

pub struct Quantised {
    columns: usize,
    levels: Vec<i8>,
    step: f32,
}

impl Matrix {
    pub fn random(rows: usize, columns: usize, random: &mut Random) -> Self {
        let scale = (3.0 / columns as f32).sqrt();
        Self { columns, weights: (0..rows * columns).map(|_| random.next() * scale).collect() }
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.weights[index * self.columns..][..self.columns]
    }

    pub fn times(&self, vector: &[f32]) -> Vec<f32> {
        self.weights.chunks(self.columns).map(|row| dot(row, vector)).collect()
    }

    pub fn quantise(&self, bits: u32) -> Quantised {
        let largest = self.weights.iter().fold(0.0, |largest: f32, weight| largest.max(weight.abs()));
        let step = largest / ((1 << (bits - 1)) - 1) as f32;
        let levels = self.weights.iter().map(|weight| (weight / step).round() as i8).collect();
        Quantised { columns: self.columns, levels, step }
    }
}

impl Quantised {
    pub fn unpack(&self) -> Matrix {
        Matrix {
            columns: self.columns,
            weights: self.levels.iter().map(|&level| f32::from(level) * self.step).collect(),
        }
    }
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn add(sum: &mut [f32], vector: &[f32], weight: f32) {
    sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += weight * x);
}

/// RMSNorm, without a gain.
pub fn normalised(vector: &[f32]) -> Vec<f32> {
    let scale = (dot(vector, vector) / vector.len() as f32 + 1e-6).sqrt();
    vector.iter().map(|x| x / scale).collect()
}

pub fn softmax(mut scores: Vec<f32>) -> Vec<f32> {
    let largest = scores[argmax(&scores)];
    scores.iter_mut().for_each(|score| *score = (*score - largest).exp());
    let sum: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
    scores
}

pub fn argmax(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}
