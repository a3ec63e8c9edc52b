//! What follows from a declared model's plan of one step, once the compiler has laid it out.

use gpm_core::step::Net;

use crate::infer::stepwise::is_worthwhile;
use crate::step::is_on_stack;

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
