//! A factor that is a number for each component, or an entry of a hidden row: ln factor = constant + ln row[state].

use gpm_core::ir::Family;

use super::expectations::{Expectations, Layout};
use super::pieces::check_prior;
use crate::Error;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::components::Components;
use crate::infer::hierarchy::evaluation::Evaluator;
use crate::infer::hierarchy::point::probability_in;
use crate::infer::hierarchy::switches::Setting;
use crate::infer::query::{FactorView, Query, Run, Scratch, degenerate};
use crate::model::Prepared;

/// Each list has an entry for each component.
#[derive(Debug, Default)]
pub struct TableLaw {
    pub constants: Vec<f64>,
    /// Where its row's entry is among the [mean logarithms](Expectations::mean_lns). It is empty if no row is hidden.
    pub addresses: Vec<u32>,
}

/// Reads the components of one cohort.
struct Reader<'a> {
    query: &'a Query<'a>,
    cohort: &'a Cohort,
    layout: &'a Layout,
    evaluator: Evaluator<'a>,
    is_switched: bool,
    row: Vec<f64>,
}

impl Reader<'_> {
    /// The constant and the address.
    fn read(&mut self, setting: &Setting) -> Result<(f64, usize), Error> {
        let query = self.query;
        self.evaluator.go_to(query.case, &setting.place)?;
        let chosen = setting.chosen(query);
        let state = setting.states[setting.states.len() - 1];
        if query.model.slot_of(setting.factor).layout.family == Family::Table
            && let Some(position) = self.evaluator.scaler_of(chosen - state..chosen - state + 1)
        {
            let row @ (variable, element) = setting.element(query, position);
            if !query.has_gaps(variable) || !query.has_gap_in_row(row) {
                let card = query.card(setting.last(query).0);
                return Ok((probability_in(query.reals(variable, element), state, card).ln(), Layout::ZERO));
            }
            check_prior(query, self.cohort, row, &[Family::Beta, Family::Dirichlet])?;
            return Ok((0.0, self.layout.address_in_row(row, state)));
        }
        let ln = match self.evaluator.prepared(&setting.place)? {
            (Prepared::Tables { ln, .. }, first) => ln[first + chosen],
            (Prepared::Densities(densities), first) => {
                setting.read_row(query, &mut self.row);
                let ln = densities[first + chosen].ln_density(&self.row);
                if self.is_switched && ln > f64::NEG_INFINITY && densities[first + chosen].is_degenerate(&self.row) {
                    return Err(degenerate(query, setting.factor));
                }
                ln
            }
        };
        Ok((ln, Layout::ZERO))
    }
}

impl Query<'_> {
    /// A row is known or missing as a whole, so its first coordinate tells.
    fn has_gap_in_row(&self, (variable, element): (usize, usize)) -> bool {
        self.reals(variable, element)[0].is_nan()
    }
}

impl TableLaw {
    pub fn of(query: &Query<'_>, cohort: &Cohort, components: &Components, layout: &Layout) -> Result<Self, Error> {
        let slot = query.model.slot_of(cohort.factor);
        if slot.layout.family == Family::Flat {
            return Ok(Self { constants: vec![0.0; components.len()], addresses: Vec::new() });
        } else if slot.sets.is_none() && slot.is_clique() && slot.varies() {
            return Self::of_varying_clique(query, cohort, components);
        }
        let evaluator = match slot.sets {
            Some(_) => Evaluator::new(query, cohort.factor),
            None => Evaluator::linking(query, cohort.factor),
        };
        let is_switched = components.switches.entries > 1;
        let mut reader = Reader { query, cohort, layout, evaluator, is_switched, row: Vec::new() };
        let mut law = Self::default();
        components.for_each(query, cohort, |setting| {
            let (constant, address) = reader.read(setting)?;
            law.constants.push(constant);
            law.addresses.push(address as u32);
            Ok(())
        })?;
        if law.addresses.iter().all(|&address| address as usize == Layout::ZERO) {
            law.addresses = Vec::new();
        }
        Ok(law)
    }

    fn of_varying_clique(query: &Query<'_>, cohort: &Cohort, components: &Components) -> Result<Self, Error> {
        let view = FactorView::whole(query, cohort.factor);
        let mut table = vec![0.0; view.entries];
        let mut scratch = Scratch::default();
        let mut law = Self::default();
        components.for_each(query, cohort, |setting| {
            if setting.entry == 0 {
                let run = Run { at: &setting.place.at, elements: &setting.place.elements, skip: 0, count: 1 };
                view.ln_tables(query, run, &mut table, &mut scratch)?;
            }
            law.constants.push(table[setting.chosen(query)]);
            Ok(())
        })?;
        Ok(law)
    }

    /// Writes E ln factor for each component.
    pub fn expected_lns(&self, expectations: &Expectations, lns: &mut [f64]) {
        lns.copy_from_slice(&self.constants);
        for (ln, &address) in lns.iter_mut().zip(&self.addresses) {
            *ln += expectations.mean_lns[address as usize];
        }
    }
}
