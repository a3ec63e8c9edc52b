//! States that are bins of the real line, and so take numbers.
//!
//! The cuts c₁ < … < cₖ make the bins (-∞, c₁), [c₁, c₂), …, [cₖ, ∞). They are stored nowhere but in the names of the states,
//! `below_c₁`, `from_c₁_to_c₂`, …, `from_cₖ`, which every format of networks and tables can carry.

use std::cell::OnceCell;
use std::sync::Arc;

use gpm_core::ir::{StateName, Variable, VariableId};

use super::{Column, GAP};
use crate::Error;
use crate::plain::Schema;

/// The name of the only bin, where there is no cut.
const WHOLE_LINE: &str = "any_number";

/// The numbers from `start` up to, but without, `end`.
#[derive(Debug, Clone, Copy)]
pub struct Bin {
    pub start: f64,
    pub end: f64,
}

impl Bin {
    /// The bin that has this name, if it is the name of one.
    pub fn parse(name: &str) -> Option<Self> {
        if name == WHOLE_LINE {
            return Some(Self { start: f64::NEG_INFINITY, end: f64::INFINITY });
        }
        let cut = |text: &str| text.parse().ok().filter(|cut: &f64| cut.is_finite());
        if let Some(end) = name.strip_prefix("below_") {
            return Some(Self { start: f64::NEG_INFINITY, end: cut(end)? });
        }
        let ends = name.strip_prefix("from_")?;
        match ends.split_once("_to_") {
            Some((start, end)) => Some(Self { start: cut(start)?, end: cut(end)? }),
            None => Some(Self { start: cut(ends)?, end: f64::INFINITY }),
        }
    }

    fn name(self) -> String {
        match (self.start.is_finite(), self.end.is_finite()) {
            (false, false) => WHOLE_LINE.to_owned(),
            (false, true) => format!("below_{}", digits(self.end)),
            (true, true) => format!("from_{}_to_{}", digits(self.start), digits(self.end)),
            (true, false) => format!("from_{}", digits(self.start)),
        }
    }
}

/// The fewest digits that read back as this number.
fn digits(number: f64) -> String {
    if number == 0.0 {
        "0".to_owned()
    } else if (1e-5..1e16).contains(&number.abs()) {
        format!("{number}")
    } else {
        format!("{number:e}")
    }
}

/// Bins that cover the whole line and do not overlap.
#[derive(Debug, Clone)]
pub struct Tiling {
    /// In rising order.
    cuts: Vec<f64>,
    /// The state of each bin, from the lowest up.
    states: Vec<u32>,
}

impl Tiling {
    /// The cuts must be finite, and rise.
    pub fn at(cuts: Vec<f64>) -> Self {
        Self { states: (0..=cuts.len() as u32).collect(), cuts }
    }

    /// Of a variable whose states are such bins, in any order.
    pub fn of(variable: &Variable) -> Option<Self> {
        let parse = |name| match name {
            StateName::Text(name) => Bin::parse(name),
            StateName::Number(_) => None,
        };
        let bins: Vec<Bin> = variable.states().iter().map(parse).collect::<Option<_>>()?;
        let mut states: Vec<u32> = (0..bins.len() as u32).collect();
        states.sort_by(|&a, &b| bins[a as usize].start.total_cmp(&bins[b as usize].start));

        let mut cuts = Vec::new();
        let mut covered_to = f64::NEG_INFINITY;
        for &state in &states {
            let Bin { start, end } = bins[state as usize];
            if start != covered_to || end <= start {
                return None;
            }
            cuts.push(end);
            covered_to = end;
        }
        (cuts.pop() == Some(f64::INFINITY)).then_some(Self { cuts, states })
    }

    /// The names of the bins, from the lowest up.
    pub fn names(&self) -> Vec<String> {
        let ends = [&[f64::NEG_INFINITY], &self.cuts[..], &[f64::INFINITY]].concat();
        ends.windows(2).map(|pair| Bin { start: pair[0], end: pair[1] }.name()).collect()
    }

    /// The state that holds a number. NaN is a [`GAP`].
    pub fn state_of(&self, number: f64) -> u32 {
        if number.is_nan() { GAP } else { self.states[self.cuts.partition_point(|&cut| cut <= number)] }
    }

    /// The same for a number that is spelt as in Rust. Any other text has no state.
    fn state_of_text(&self, text: &str) -> Option<u32> {
        let number = text.trim().parse().ok().filter(|number: &f64| !number.is_nan())?;
        Some(self.state_of(number))
    }

    /// The bins of a variable's number, or of the numbers along its one plate.
    pub fn column(&self, variable: &Variable, numbers: &[f64], is_set: bool) -> Result<Arc<Column>, Error> {
        let name = &variable.name;
        let shape = match (variable.axes.len(), numbers.len()) {
            (0, 1) => Vec::new(),
            (0, count) => return Err(Error::shape(format!("`{name}` takes one number, not {count}"))),
            (1, count) => vec![count],
            _ => return Err(Error::shape(format!("`{name}` is in several plates; give its numbers as JSON"))),
        };
        let states = numbers.iter().map(|&number| self.state_of(number)).collect();
        Ok(Column { shape, states, is_set: vec![true; usize::from(is_set)], ..Column::default() }.sealed())
    }
}

/// Finds a variable's states by their names or, if they are bins, by the numbers in them.
pub struct StateFinder<'a> {
    pub variable: &'a Variable,
    /// It is worked out only once a name has not been found.
    tiling: OnceCell<Option<Tiling>>,
}

impl<'a> StateFinder<'a> {
    pub fn new(variable: &'a Variable) -> Self {
        Self { variable, tiling: OnceCell::new() }
    }

    pub fn tiling(&self) -> Option<&Tiling> {
        self.tiling.get_or_init(|| Tiling::of(self.variable)).as_ref()
    }

    pub fn find(&self, text: &str) -> Result<u32, Error> {
        let named = self.variable.states().find(text).map(|state| state as u32);
        let state = named.or_else(|| self.tiling()?.state_of_text(text));
        state.ok_or_else(|| Error::unknown_state(self.variable, text))
    }
}

impl Schema {
    /// The state of this name, or the bin of this number, of a variable outside plates.
    pub(crate) fn find_state_or_bin(&self, variable: VariableId, text: &str) -> Result<usize, Error> {
        match self.find_state(variable, text) {
            Err(Error::UnknownState { .. }) => {
                StateFinder::new(&self.model.variables[variable]).find(text).map(|state| state as usize)
            }
            found => found,
        }
    }

    /// The cuts between the bins of the variable of this name.
    pub(crate) fn cuts(&self, name: &str) -> Result<Vec<f64>, Error> {
        match Tiling::of(&self.model.variables[self.find(name)?]) {
            Some(tiling) => Ok(tiling.cuts),
            None => Err(Error::wrong_variable(format!(
                "`{name}` has no cuts, since its values are not bins that cover all numbers, as those of \
                 `Dataset::binned` do"
            ))),
        }
    }
}
