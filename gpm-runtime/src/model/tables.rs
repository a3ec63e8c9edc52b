//! A model's tables, scaled so that no entry exceeds 1.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use gpm_core::ground::Piece;
use gpm_core::plan::Circuit;

use super::SizedModel;

/// The product of two numbers that are at least this does not underflow.
pub const SMALLEST_SAFE: f64 = 1e-145;

#[derive(Debug)]
pub struct Tables {
    /// Unlike that of any other tables, so that a workspace knows whose it holds.
    pub id: u64,
    /// All pieces, each divided by its scale.
    pub linear: Vec<f64>,
    /// ln of each piece's scale: its largest weight, or 1 in a conditional.
    pub ln_scales: Vec<f64>,
    /// Their sum. Every plan has all the cliques, so engines leave it out, and it cancels exactly in a probability.
    pub ln_scale: f64,
    /// Whether every positive entry is at least [`SMALLEST_SAFE`].
    pub are_safe: bool,
    /// The circuit for marginals that exploits their zeros, if that pays.
    pub sparse_circuit: OnceLock<Option<Arc<Circuit>>>,
    /// An entry that costs more than this counts as forbidden.
    ceiling: f64,
    logarithms: OnceLock<Vec<f64>>,
}

fn holds_logarithms(model: &SizedModel, piece: &Piece) -> bool {
    let ir = model.ir();
    ir.family_of(&ir.factors[piece.factor]).with(|family| family.tabulates_logarithms())
}

impl Tables {
    pub fn new(model: &SizedModel, values: &[f64]) -> Self {
        let mut linear = model.ground().tabulate(model.ir(), model.layout(), values);
        let mut are_safe = true;
        let scale = |piece: &Piece| {
            let table = &mut linear[piece.range.clone()];
            let is_logarithm = holds_logarithms(model, piece);
            let (zero, one) = if is_logarithm { (f64::NEG_INFINITY, 0.0) } else { (0.0, 1.0) };
            let largest = if piece.child.is_some() { one } else { table.iter().copied().fold(zero, f64::max) };
            let scale = if largest == zero { one } else { largest };
            for entry in table {
                let scaled = if is_logarithm { libm::exp(*entry - scale) } else { *entry / scale };
                are_safe &= *entry == zero || scaled >= SMALLEST_SAFE;
                *entry = scaled;
            }
            if is_logarithm { scale } else { scale.ln() }
        };
        let ln_scales: Vec<f64> = model.ground().pieces.iter().map(scale).collect();
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: COUNT.fetch_add(1, Ordering::Relaxed),
            linear,
            ln_scale: ln_scales.iter().sum(),
            ln_scales,
            are_safe,
            sparse_circuit: OnceLock::new(),
            ceiling: f64::INFINITY,
            logarithms: OnceLock::new(),
        }
    }

    /// The `ceiling` must be so high that `linear` has underflowed above it.
    pub fn with_ceiling(model: &SizedModel, values: &[f64], ceiling: f64) -> Self {
        Self { ceiling, ..Self::new(model, values) }
    }

    /// ln of what `linear` holds, made from the values since `linear` may have underflowed.
    pub fn logarithms(&self, model: &SizedModel, values: &[f64]) -> &[f64] {
        self.logarithms.get_or_init(|| {
            let mut tables = model.ground().tabulate(model.ir(), model.layout(), values);
            for (piece, ln_scale) in model.ground().pieces.iter().zip(&self.ln_scales) {
                let is_logarithm = holds_logarithms(model, piece);
                for entry in &mut tables[piece.range.clone()] {
                    *entry = if is_logarithm { *entry } else { entry.ln() } - ln_scale;
                    if -*entry > self.ceiling {
                        *entry = f64::NEG_INFINITY;
                    }
                }
            }
            tables
        })
    }
}
