//! What follows from a declared model's plan of one step, once the compiler has laid it out.

use gpm_core::ir::VariableId;
use gpm_core::step::{Net, Span};

use crate::infer::stepwise::is_worthwhile;
use crate::plain::Schema;
use crate::step::{is_on_stack, is_unrolled};

/// The plan, or none if it is too large.
pub const fn accepted(net: &'static Net) -> &'static Net {
    if is_worthwhile(net, net.has_plate) { net } else { Net::NONE }
}

/// The numbers that [`with_stack`](crate::step::Compiled::with_stack) lends.
pub const fn stack_len(net: &Net) -> usize {
    if is_on_stack(net) {
        if net.has_plate { net.lengths.work } else { net.lengths.past + net.lengths.work }
    } else {
        0
    }
}

/// The numbers that [`with_frame`](crate::step::Compiled::with_frame) lends.
pub const fn frame_len(net: &Net) -> usize {
    if is_unrolled(net) { net.lengths.frame } else { 0 }
}

/// A variable's entries in a list with one for each state.
pub const fn states_of(schema: &Schema, variable: VariableId) -> Span {
    let offsets = schema.offsets.as_slice();
    Span { start: offsets[variable], len: offsets[variable + 1] - offsets[variable] }
}
