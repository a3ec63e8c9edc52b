//! The circuit of a model that is small enough to be written out as code.

use gpm_core::ground::Ground;
use gpm_core::ir::Model;
use gpm_core::layout::Layout;
use gpm_core::plan::{Circuit, Goal, Outline, Task};

/// Above this many multiplications in the forward pass, rustc takes too long for what is gained.
const MOST_WORK: usize = 4500;

/// `None` unless the model, which must be valid, is small and the macro can see all its sizes.
pub fn small_circuit(model: &Model) -> Option<(Ground, Circuit)> {
    let has_density = model.slots.iter().any(|slot| !slot.family.is_tabular());
    if has_density || !model.sizes.is_empty() || model.variables.len() > MOST_WORK / 4 {
        return None;
    }
    let ground = Some(Ground::of(model, &Layout::of(model))).filter(|ground| ground.table_entries() <= MOST_WORK)?;
    let outline = Outline::search(&ground, Task::universal(&ground), 4.0 * MOST_WORK as f64).ok()?;
    let circuit = (outline.work() <= MOST_WORK as f64).then(|| Circuit::of(&outline, &ground, Goal::Marginals))??;
    Some((ground, circuit))
}
