//! A small model's universal plan, traced into single sums of products.

use std::collections::BTreeMap;

use gpm_core::ground::Ground;
use gpm_core::ir::Model;
use gpm_core::layout::Layout;
use gpm_core::plan::{Outline, Plan, Task};
use gpm_core::program::WEIGHTS;

/// Above this many multiplications in the forward pass, rustc takes too long for what is gained.
const MOST_WORK: usize = 4500;

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    One,
    /// An entry of the model's tables.
    Table(usize),
    /// The evidence's weight for a state.
    Weight(usize),
    /// A position in [`Circuit::sums`].
    Sum(usize),
}

pub struct Circuit {
    /// The terms of each sum, which use only earlier sums.
    pub sums: Vec<Vec<[Value; 2]>>,
    pub total: Value,
    /// Of the total, by each weight.
    pub derivatives: Vec<Value>,
    pub table_entries: usize,
    pub smallest_safe_total: f64,
}

fn small_plan(model: &Model) -> Option<(Ground, Plan)> {
    if !model.sizes.is_empty() || model.variables.len() > MOST_WORK / 4 {
        return None;
    }
    let ground = Some(Ground::of(model, &Layout::of(model))).filter(|ground| ground.table_entries() <= MOST_WORK)?;
    let outline = Outline::search(&ground, Task::universal(&ground), 4.0 * MOST_WORK as f64).ok()?;
    let plan = (outline.work() <= MOST_WORK as f64).then(|| outline.compile(&ground, u64::MAX).ok())??;
    plan.smallest_safe_total.is_finite().then_some((ground, plan))
}

impl Circuit {
    /// `None` unless the model, which must be valid, is small and the macro can see all its sizes.
    pub fn of(model: &Model) -> Option<Self> {
        let (ground, Plan { program, loads, smallest_safe_total, .. }) = small_plan(model)?;
        let states = ground.total_states();
        let mut memory = vec![Value::One; program.memory];
        (0..states).for_each(|state| memory[WEIGHTS + state] = Value::Weight(state));
        for load in &loads {
            let mut entries = Vec::new();
            load.for_each_source(ground.pieces[load.piece].range.start, &mut |source| {
                entries.push(Value::Table(source))
            });
            memory[load.at.clone()].copy_from_slice(&entries);
        }

        let (mut sums, mut total) = (Vec::new(), Value::One);
        for (position, op) in program.ops.iter().enumerate() {
            let mut outputs = BTreeMap::<usize, Vec<[Value; 2]>>::new();
            program.for_each_product(op, |z, x, y| outputs.entry(z).or_default().push([memory[x], memory[y]]));
            for (z, terms) in outputs {
                memory[z] = match terms[..] {
                    [[Value::One, only] | [only, Value::One]] => only,
                    _ => {
                        sums.push(terms);
                        Value::Sum(sums.len() - 1)
                    }
                };
            }
            if position + 1 == program.forward {
                total = memory[program.root.start as usize];
            }
        }
        let derivatives = memory[WEIGHTS + states..][..states].to_vec();
        Some(Self { sums, total, derivatives, table_entries: ground.table_entries(), smallest_safe_total })
    }
}
