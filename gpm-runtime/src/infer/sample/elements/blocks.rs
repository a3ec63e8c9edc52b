//! Gibbs sampling in blocks, each of which the exact engine draws given all the others.
//!
//! The blocks are as large as that engine allows: all hidden states, and all hidden reals. Where the states are out of
//! reach together, each variable is a block, or else each colour of a colouring of its elements. Between the two,
//! the states that switch the reals are drawn again with those integrated out, if that is cheap.

use std::sync::Arc;

use gpm_core::ir::VariableId;
use rand::RngExt;

use super::collapsed;
use super::switching::Switching;
use crate::Error;
use crate::evidence::{Case, Column, GAP, IGNORED};
use crate::infer::exact::unrolled::Listing;
use crate::infer::query::{Element, Query};
use crate::infer::sample::gibbs::Gibbs;
use crate::infer::sample::scouts::StartStates;
use crate::model::Prepared;
use crate::support::parallel;
use crate::support::parallel::Random;

/// The block of an element that is in all of them: a leaf, which is summed out while the others are drawn.
const EVERY: usize = usize::MAX;
/// The likelihood of a state that a start does not want. It outweighs any prior, but cannot make a state impossible.
const UNWANTED: f64 = 1e-50;

#[derive(Debug, Clone)]
pub struct Scheme {
    /// For each variable: the block of each element, or of all. Those of discrete variables come first.
    blocks: Arc<Vec<Vec<usize>>>,
    count: usize,
    /// If it is there, the last block is that of the reals.
    switching: Option<Arc<Switching>>,
}

/// The evidence, with each gap filled from `state` unless it `is_open`.
pub fn reopened(query: &Query<'_>, state: &Case, is_open: impl Fn(Element) -> bool) -> Case {
    let column = |(variable, seen): (usize, &&Column)| {
        let width = query.width(variable);
        let elements = 0..query.elements(variable);
        let needs_filling = query.has_gaps(variable) && !elements.clone().all(|element| is_open((variable, element)));
        let filled = match &state.columns[variable] {
            Some(filled) if needs_filling => filled,
            _ => return query.case.columns[variable].clone(),
        };
        let is_set = elements.clone().map(|element| query.is_set((variable, element)));
        let is_set = if seen.is_set.is_empty() { Vec::new() } else { is_set.collect() };
        let mut column = Column { weights: seen.weights.clone(), is_set, ..Column::clone(filled) };
        for element in elements.filter(|&element| is_open((variable, element))) {
            match column.states.get_mut(element) {
                Some(state) => *state = query.state(variable, element).map_or(GAP, |state| state as u32),
                None => column.reals[element * width..][..width].copy_from_slice(query.reals(variable, element)),
            }
        }
        Some(column.sealed())
    };
    Case { columns: query.columns.iter().enumerate().map(column).collect(), ..query.blank() }
}

/// Greedy colouring: each element of these variables takes the first colour that no earlier one in a common factor has.
fn colours(query: &Query<'_>, variables: &[VariableId]) -> Result<Vec<Vec<usize>>, Error> {
    let listing = Listing::new(query, |_| true, |_| true)?;
    let elements = |variable: usize| if variables.contains(&variable) { query.elements(variable) } else { 0 };
    let mut neighbours: Vec<_> =
        (0..query.columns.len()).map(|variable| vec![Vec::new(); elements(variable)]).collect();
    for instance in listing.instances(query) {
        let scope: Vec<_> =
            instance.scope(query).filter(|&element| variables.contains(&element.0) && query.has_gap(element)).collect();
        for &(variable, element) in &scope {
            neighbours[variable][element].extend(scope.iter().filter(|&&other| other < (variable, element)));
        }
    }
    let mut colours: Vec<Vec<usize>> = vec![Vec::new(); neighbours.len()];
    for (variable, of_elements) in neighbours.iter().enumerate() {
        for earlier in of_elements {
            let mut taken: Vec<_> = earlier.iter().map(|&(other, element): &Element| colours[other][element]).collect();
            taken.sort_unstable();
            taken.dedup();
            let first_free = (0..taken.len()).find(|&colour| taken[colour] != colour).unwrap_or(taken.len());
            colours[variable].push(first_free);
        }
    }
    Ok(colours)
}

/// Gives each element a likelihood that favours its wanted state.
fn favour(column: &mut Column, card: usize, wanted: &[u32]) {
    column.weights.resize(wanted.len() * card, 1.0);
    for (weights, &wanted) in column.weights.chunks_exact_mut(card).zip(wanted) {
        for (_, weight) in (0..).zip(weights).filter(|(state, weight)| *state != wanted && **weight > 0.0) {
            *weight = (*weight * UNWANTED).max(f64::MIN_POSITIVE);
        }
    }
}

/// How the elements of a group of variables are put into blocks.
#[derive(Clone, Copy)]
enum Grouping {
    Together,
    ByColour,
}

impl Scheme {
    pub fn new(query: &Query<'_>, settings: Gibbs) -> Result<Self, Error> {
        let is_drawn = |&variable: &VariableId| {
            query.has_gaps(variable) && !(settings.blocks && query.model.variables[variable].is_leaf)
        };
        let (states, reals): (Vec<_>, Vec<_>) =
            (0..query.columns.len()).filter(is_drawn).partition(|&variable| query.is_discrete(variable));
        let switching = if settings.blocks { Switching::of(query)?.map(Arc::new) } else { None };
        let of_groups = |groups: &[(&[VariableId], Grouping)]| -> Result<Self, Error> {
            let mut blocks = vec![vec![EVERY]; query.columns.len()];
            let mut count = 0;
            for &(variables, grouping) in groups.iter().filter(|(variables, _)| !variables.is_empty()) {
                let colours = match grouping {
                    Grouping::Together => vec![vec![0]; blocks.len()],
                    Grouping::ByColour => colours(query, variables)?,
                };
                for &variable in variables {
                    blocks[variable] = colours[variable].iter().map(|colour| count + colour).collect();
                }
                count += 1 + colours.iter().flatten().max().unwrap_or(&0);
            }
            Ok(Self { blocks: Arc::new(blocks), count: count.max(1), switching: switching.clone() })
        };
        if !settings.blocks {
            return of_groups(&[(&states, Grouping::ByColour), (&reals, Grouping::ByColour)]);
        }
        // The largest blocks that a trial sweep can draw: all states, each variable's, or else each colour's.
        for is_split in [false, true] {
            let state_groups = states.chunks(if is_split { 1 } else { usize::MAX });
            let groups: Vec<_> = state_groups.chain([&reals[..]]).map(|group| (group, Grouping::Together)).collect();
            let scheme = of_groups(&groups)?;
            let random = &mut parallel::stream(settings.seed, 0);
            let trial = scheme.first(query, None, random).and_then(|mut state| scheme.sweep(query, &mut state, random));
            if matches!(trial, Err(Error::Intractable { .. })) && !states.is_empty() {
                continue;
            }
            if is_split {
                scheme.check_zeros(query)?;
            }
            return trial.map(|()| scheme);
        }
        let scheme = of_groups(&[(&states, Grouping::ByColour), (&reals, Grouping::Together)])?;
        scheme.check_zeros(query)?;
        Ok(scheme)
    }

    fn block(&self, (variable, element): Element) -> usize {
        self.blocks[variable].get(element).copied().unwrap_or(self.blocks[variable][0])
    }

    /// Refuses a table whose zeros lie between blocks: they could trap every chain alike.
    fn check_zeros(&self, query: &Query<'_>) -> Result<(), Error> {
        for instance in Listing::new(query, |_| true, |_| true)?.instances(query) {
            let hidden = instance.scope(query).filter(|&element| query.has_gap(element));
            let mut blocks = hidden.map(|element| self.block(element)).filter(|&block| block != EVERY);
            let first = blocks.next();
            let (held, start, _) = query.held(instance.factor, instance.at, instance.elements)?;
            if let Prepared::Tables { ln, .. } = &*held
                && blocks.any(|block| Some(block) != first)
                && ln.iter().skip(start).take(query.model.slot_of(instance.factor).entries).any(|ln| ln.is_infinite())
            {
                return Err(Error::unreliable(format!(
                    "the zeros of `{}` tie together too many states to draw at once, so a chain might not reach them all; give \
                     those entries a small weight",
                    query.model.statement(instance.factor)
                )));
            }
        }
        Ok(())
    }

    /// A possible state. Zeros between blocks can lead a start into a dead end, which drawing all states at once avoids.
    pub fn first(&self, query: &Query<'_>, wanted: Option<&StartStates>, random: &mut Random) -> Result<Case, Error> {
        let outcome = self.draw_in_turn(query, wanted, random);
        if self.is_exact() || !matches!(outcome, Err(Error::ImpossibleEvidence { .. })) {
            return outcome;
        }
        let merged = |blocks: &Vec<usize>| vec![if *blocks == [EVERY] { EVERY } else { 0 }];
        let together = Self { blocks: Arc::new(self.blocks.iter().map(merged).collect()), ..self.clone() };
        together.draw_in_turn(query, wanted, random).map_err(|error| match error {
            Error::Intractable { .. } => Error::unreliable(
                "no chain found a possible state to start from, since zeros tie too many states together; give those \
                 entries a small weight",
            ),
            error => error,
        })
    }

    /// Draws each block of states as if the later blocks were not there, and then the reals.
    fn draw_in_turn(
        &self,
        query: &Query<'_>,
        wanted: Option<&StartStates>,
        random: &mut Random,
    ) -> Result<Case, Error> {
        let is_pending = |element: Element| query.has_gap(element) && self.block(element) != EVERY;
        let mut state = Case { columns: query.case.columns.clone(), ..query.blank() };
        let is_drawn = |&variable: &VariableId| query.has_gaps(variable) && self.blocks[variable] != [EVERY];
        let drawn = (0..query.columns.len()).filter(is_drawn);
        let discrete: Vec<_> = drawn.clone().filter(|&variable| query.is_discrete(variable)).collect();
        let state_blocks =
            discrete.iter().flat_map(|&variable| &self.blocks[variable]).max().map_or(0, |last| last + 1);
        for block in 0..state_blocks {
            let mut case = reopened(query, &state, |element| self.block(element) >= block);
            for variable in drawn.clone() {
                let is_discrete = query.is_discrete(variable);
                let elements = query.elements(variable);
                let known = case.columns[variable].take().unwrap_or_default();
                let mut column = Column {
                    shape: query.column_shape(variable),
                    rows: query.plates.offsets_of(variable),
                    ..Column::clone(&known)
                };
                column.states.resize(if is_discrete { elements } else { 0 }, GAP);
                column.reals.resize(if is_discrete { 0 } else { elements * query.width(variable) }, f64::NAN);
                for (element, state) in column.states.iter_mut().enumerate() {
                    if is_pending((variable, element)) && self.block((variable, element)) > block {
                        *state = IGNORED;
                    }
                }
                if is_discrete && let Some(wanted) = wanted {
                    favour(&mut column, query.card(variable), &wanted[variable]);
                }
                let mut column = column.sealed();
                Arc::make_mut(&mut column).summary.has_ignored |= !is_discrete;
                case.columns[variable] = Some(column);
            }
            state = query.with(&case)?.sample(random)?;
            for &variable in &discrete {
                let mut column = Column::clone(state.columns[variable].as_ref().expect("a draw has every column"));
                for state in column.states.iter_mut().filter(|state| **state == GAP) {
                    *state = random.random_range(0..query.card(variable) as u32);
                }
                state.columns[variable] = Some(column.sealed());
            }
        }
        query.with(&reopened(query, &state, |element| !discrete.contains(&element.0)))?.sample(random)
    }

    /// One block is an exact draw.
    pub fn is_exact(&self) -> bool {
        self.count == 1
    }

    pub fn sweep(&self, query: &Query<'_>, state: &mut Case, random: &mut Random) -> Result<(), Error> {
        let is_in = |block: usize, element: Element| [block, EVERY].contains(&self.block(element));
        let Some(switching) = &self.switching else {
            return (0..self.count).try_for_each(|block| redraw(query, state, |element| is_in(block, element), random));
        };
        let is_real = |element: Element| !query.is_discrete(element.0);
        let is_switch = |element: Element| switching.site(element).is_some_and(|site| !site.pieces.is_empty());
        for block in 0..self.count - 1 {
            if !switching.is_singular {
                redraw(query, state, |element| is_in(block, element), random)?;
            } else if switching.switches.len() < switching.sites.len() {
                // Under a variance of zero the reals would fix the switches, so only the other states are drawn.
                let is_open = |element| is_real(element) || (is_in(block, element) && !is_switch(element));
                redraw(query, state, is_open, random)?;
            }
        }
        collapsed::sweep(switching, query, state, random)?;
        // That left out the reals, and the states with nothing known below them.
        redraw(query, state, |element| is_real(element) || switching.site(element).is_none(), random)
    }
}

/// Draws the elements that are open, given the others.
fn redraw(
    query: &Query<'_>,
    state: &mut Case,
    is_open: impl Fn(Element) -> bool,
    random: &mut Random,
) -> Result<(), Error> {
    *state = query.with(&reopened(query, state, is_open))?.sample(random)?;
    Ok(())
}
