//! The joint states in order of their scores, after one pass of max-product (Nilsson, 1998, "An efficient algorithm for
//! finding the M most probable configurations in probabilistic expert systems").
//!
//! Tracing the pass backwards is a series of *choices*, one for each variable. Each takes the best state given the earlier
//! ones, and its *gap* is what the next best would lose, with all later choices made anew. So every joint state but the best
//! comes from exactly one other, by one step down at a choice that is no earlier than that other's own last step:
//!
//! ```text
//! loss(successor at q) = loss(state) + gap(q)
//! ```
//!
//! The queue holds only each listed state's cheapest successor that is still to come. A step changes the later choices only as
//! far as their inputs change, and a listed state is kept as its differences from the best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Input, Leaf, Leaves, MAX, Memory, Program};
use crate::math::{larger, smaller};

/// The gap of a choice that has no further possible state.
const NO_GAP: f64 = f64::INFINITY;

/// A node that maximises over a variable.
#[derive(Debug)]
struct Choice {
    variable: usize,
    card: usize,
    /// Where each input starts in [`KBest::ln`], and its step for each state of the variable.
    starts: [usize; 2],
    strides: [usize; 2],
    /// The earlier variables that it depends on, in [`KBest::axes`].
    axes: Range<usize>,
    /// The choices that its message comes from, as a linked list.
    first_child: Option<u32>,
    next_sibling: Option<u32>,
}

/// A variable that a choice depends on, and its step in each input.
#[derive(Debug, Clone, Copy)]
struct Dependence {
    variable: usize,
    strides: [usize; 2],
}

/// How one choice stands.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Standing {
    /// Where its row starts in both inputs.
    row: [usize; 2],
    state: usize,
    gap: f64,
}

#[derive(Debug, Clone, Copy)]
struct Difference {
    choice: usize,
    standing: Standing,
}

/// A joint state that has been given out.
#[derive(Debug)]
struct Listed {
    /// How far its ln score is below the best.
    loss: f64,
    /// The choice of its last step. Earlier ones are fixed in its successors.
    last_step: usize,
    /// In [`KBest::differences`].
    differences: Range<usize>,
}

/// A joint state that is still to come. Losses are not negative, so their bits order as they do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Successor {
    loss_bits: u64,
    of: u32,
    choice: u32,
}

/// Lists the joint states of the variables that a program maximises over.
#[derive(Debug, Default)]
pub struct KBest {
    /// The leaves, and then the messages.
    ln: Vec<f64>,
    /// In the order of the trace.
    choices: Vec<Choice>,
    axes: Vec<Dependence>,
    ln_best: f64,
    /// How each choice stands in the best state.
    best: Vec<Standing>,
    /// The joint state at hand: each variable's state, and each choice's row and gap.
    states: Vec<usize>,
    rows: Vec<[usize; 2]>,
    gaps: Vec<f64>,
    listed: Vec<Listed>,
    differences: Vec<Difference>,
    queue: BinaryHeap<Reverse<Successor>>,
    /// The choices to make again.
    pending: Vec<usize>,
}

impl KBest {
    /// Runs the forward pass, and finds the best state. `None` if every state is impossible.
    pub fn new(program: &Program, leaves: Leaves, variables: usize) -> Option<Self> {
        let mut memory = Memory::default();
        let ln_scale = program.forward(&|leaf| Leaf::of(&leaves.ln[leaves.places[leaf].clone()]), &mut memory);
        if ln_scale == f64::NEG_INFINITY {
            return None;
        }
        let mut list =
            Self { ln_best: ln_scale + program.root(&memory)[0], states: vec![0; variables], ..Self::default() };
        list.lay_out_choices(program, &leaves);
        list.ln = leaves.ln;
        list.ln.extend_from_slice(&memory.ln);
        list.rows = vec![[0; 2]; list.choices.len()];
        list.gaps = vec![NO_GAP; list.choices.len()];
        list.best.reserve(list.choices.len());
        for choice in 0..list.choices.len() {
            let standing = list.choose(choice, list.row_of(choice));
            list.put(choice, standing);
            list.best.push(standing);
        }
        Some(list)
    }

    fn lay_out_choices(&mut self, program: &Program, leaves: &Leaves) {
        let mut choice_of = vec![0; self.states.len()];
        self.choices.reserve(self.states.len());
        self.axes.reserve(program.scopes.len());
        for node in program.nodes.iter().rev() {
            let Some((variable, MAX)) = node.eliminates else { continue };
            let (pattern, _) = &program.patterns[node.pattern];
            let scope = &program.scopes[node.scope..][..pattern.axes.len()];
            let first_axis = self.axes.len();
            let dependences = scope.iter().zip(&pattern.axes);
            self.axes.extend(dependences.map(|(&variable, axis)| Dependence { variable, strides: axis.strides }));

            // A message goes to the first of its variables to be eliminated, which is the last to be chosen.
            let this = self.choices.len();
            let parent = scope.iter().map(|&variable| choice_of[variable]).max();
            let next_sibling = parent.and_then(|parent: usize| self.choices[parent].first_child.replace(this as u32));
            let start_of = |input: &Input| match input {
                Input::Leaf(leaf) => leaves.places[*leaf].start,
                Input::Memory(range) => leaves.ln.len() + range.start,
            };
            choice_of[variable] = this;
            self.choices.push(Choice {
                variable,
                card: pattern.eliminated.card,
                starts: node.inputs.each_ref().map(start_of),
                strides: pattern.eliminated.strides,
                axes: first_axis..self.axes.len(),
                first_child: None,
                next_sibling,
            });
        }
    }

    /// The ln score of the best state.
    pub fn ln_best(&self) -> f64 {
        self.ln_best
    }

    /// The state of each variable, in the joint state that [`Self::advance`] came to last.
    pub fn states(&self) -> &[usize] {
        &self.states
    }

    /// The memory that grows with the states that have been listed.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.differences[..]) + self.listed.len() * (size_of::<Listed>() + 2 * size_of::<Successor>())
    }

    /// Moves to the next joint state, and gives how far its ln score is below the best. `None` once all are listed.
    pub fn advance(&mut self) -> Option<f64> {
        if self.listed.is_empty() {
            self.list(Listed { loss: 0.0, last_step: 0, differences: 0..0 });
            return Some(0.0);
        }
        let Reverse(successor) = self.queue.pop()?;
        let origin = successor.of as usize;
        let choice = successor.choice as usize;
        self.return_to(origin);
        self.queue_successor(origin, Some(choice));

        let start = self.differences.len();
        self.step_down(choice);
        // What the step has not overwritten still differs from the best.
        for position in self.listed[origin].differences.clone() {
            let difference = self.differences[position];
            if self.standing(difference.choice) == difference.standing {
                self.differences.push(difference);
            }
        }
        let loss = f64::from_bits(successor.loss_bits);
        self.list(Listed { loss, last_step: choice, differences: start..self.differences.len() });
        Some(loss)
    }

    fn list(&mut self, listed: Listed) {
        self.listed.push(listed);
        self.queue_successor(self.listed.len() - 1, None);
    }

    /// Makes a listed state the one at hand, in place of the last.
    fn return_to(&mut self, origin: usize) {
        for position in self.listed[self.listed.len() - 1].differences.clone() {
            let choice = self.differences[position].choice;
            self.put(choice, self.best[choice]);
        }
        for position in self.listed[origin].differences.clone() {
            let Difference { choice, standing } = self.differences[position];
            self.put(choice, standing);
        }
    }

    /// Queues the cheapest successor of the state at hand, or the cheapest after the one at a choice. Ties go by choice.
    fn queue_successor(&mut self, origin: usize, after: Option<usize>) {
        let Listed { loss, last_step, .. } = self.listed[origin];
        let (first_tied, least_bits) = after.map_or((last_step, 0), |taken| (taken + 1, self.gaps[taken].to_bits()));
        let mut cheapest = (NO_GAP.to_bits(), 0);
        for (choice, gap) in self.gaps.iter().enumerate().skip(last_step) {
            let is_to_come = gap.to_bits() >= least_bits + u64::from(choice < first_tied);
            let bits = if is_to_come { gap.to_bits() } else { u64::MAX };
            cheapest = if bits < cheapest.0 { (bits, choice) } else { cheapest };
        }
        let (gap, choice) = (f64::from_bits(cheapest.0), cheapest.1 as u32);
        if gap < NO_GAP {
            self.queue.push(Reverse(Successor { loss_bits: (loss + gap).to_bits(), of: origin as u32, choice }));
        }
    }

    /// Gives a choice its next best state, and makes the later ones again wherever their rows move.
    fn step_down(&mut self, choice: usize) {
        let Standing { row, state, .. } = self.standing(choice);
        let (state, ln_score) = self.next_below(choice, row, state);
        let (_, ln_next) = self.next_below(choice, row, state);
        self.change(choice, Standing { row, state, gap: gap_between(ln_score, ln_next) });
        while let Some(later) = self.pending.pop() {
            let row = self.row_of(later);
            if row != self.rows[later] {
                self.change(later, self.choose(later, row));
            }
        }
    }

    #[inline]
    fn change(&mut self, choice: usize, standing: Standing) {
        self.put(choice, standing);
        self.differences.push(Difference { choice, standing });
        let mut child = self.choices[choice].first_child;
        while let Some(next) = child {
            self.pending.push(next as usize);
            child = self.choices[next as usize].next_sibling;
        }
    }

    #[inline]
    fn standing(&self, choice: usize) -> Standing {
        Standing { row: self.rows[choice], state: self.states[self.choices[choice].variable], gap: self.gaps[choice] }
    }

    #[inline]
    fn put(&mut self, choice: usize, Standing { row, state, gap }: Standing) {
        self.rows[choice] = row;
        self.states[self.choices[choice].variable] = state;
        self.gaps[choice] = gap;
    }

    /// Where a choice's row starts in both inputs, given the earlier choices.
    #[inline]
    fn row_of(&self, choice: usize) -> [usize; 2] {
        let Choice { starts: [mut x, mut y], ref axes, .. } = self.choices[choice];
        for Dependence { variable, strides } in &self.axes[axes.clone()] {
            x += self.states[*variable] * strides[0];
            y += self.states[*variable] * strides[1];
        }
        [x, y]
    }

    /// The best ln score that each state of a choice leaves within reach, up to a constant.
    #[inline]
    fn scores(&self, choice: usize, [x, y]: [usize; 2]) -> impl Iterator<Item = f64> + Clone {
        let Choice { card, strides, .. } = self.choices[choice];
        (0..card).map(move |state| self.ln[x + state * strides[0]] + self.ln[y + state * strides[1]])
    }

    /// The first of the best states in a row.
    #[inline]
    fn choose(&self, choice: usize, row: [usize; 2]) -> Standing {
        let (mut best_state, mut ln_best, mut ln_second) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (state, ln_score) in self.scores(choice, row).enumerate() {
            best_state = if ln_score > ln_best { state } else { best_state };
            ln_second = larger(ln_second, smaller(ln_best, ln_score));
            ln_best = larger(ln_best, ln_score);
        }
        Standing { row, state: best_state, gap: gap_between(ln_best, ln_second) }
    }

    /// The state that comes after one in a row, by falling score and then by number, and its score.
    #[inline]
    fn next_below(&self, choice: usize, row: [usize; 2], above: usize) -> (usize, f64) {
        let strides = self.choices[choice].strides;
        let ln_above = self.ln[row[0] + above * strides[0]] + self.ln[row[1] + above * strides[1]];
        let mut next = (above, f64::NEG_INFINITY);
        for (state, ln_score) in self.scores(choice, row).enumerate() {
            let is_below = (ln_score < ln_above) | ((ln_score == ln_above) & (state > above));
            next = if is_below & (ln_score > next.1) { (state, ln_score) } else { next };
        }
        next
    }
}

/// Adding zero takes the sign off -0, whose bits would come last.
#[inline]
fn gap_between(ln_score: f64, ln_next: f64) -> f64 {
    if ln_next > f64::NEG_INFINITY { (ln_score - ln_next) + 0.0 } else { NO_GAP }
}
