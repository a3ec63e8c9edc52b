//! A draw of each block, given a value for every element of the others. Those are expectations with no variance.

use rand::Rng;

use super::expectations::Expectations;
use super::normal_block::NormalFactor;
use super::prior_block::Hearing;
use super::states::{Tables, Treatment};
use super::ties::Ties;
use super::{ConjugateModel, Piece};
use crate::Error;
use crate::infer::gaussian::beyond_range;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::Element;

/// What one chain keeps between draws from one model, so as not to allocate it again.
#[derive(Default)]
pub struct Room {
    expectations: Option<Expectations>,
    tables: Tables,
    normal: NormalFactor,
}

const LOADED: &str = "the reals are loaded first";

impl Room {
    /// Takes the model's live reals from a point.
    pub fn load_reals(&mut self, model: &ConjugateModel<'_>, point: &Point) {
        let query = model.query();
        let expectations = self.expectations.get_or_insert_with(|| {
            self.tables = model.states.tables();
            Expectations::new(query, model.layout.clone(), model.pieces.iter().map(Piece::fixed_counts).collect())
        });
        let priors = model.priors.iter().flat_map(|block| block.live().map(|element| (block.variable, element)));
        for element in priors.chain(model.normals.elements.iter().copied()) {
            expectations.fix_as_at(query, element, point);
        }
    }

    /// Counts the instances that the states of a point put in each component.
    pub fn load_states(&mut self, model: &ConjugateModel<'_>, point: &Point) {
        self.tables.counts.fill(0.0);
        for (piece, range) in model.pieces.iter().zip(&model.states.ranges).filter(|(piece, _)| piece.is_switched()) {
            let switches = &piece.components.switches;
            for instance in 0..piece.cohort.count {
                let mut entry = piece.table_of(instance);
                for (&position, &card) in switches.positions.iter().zip(&switches.cards) {
                    let operand = &piece.cohort.operands[position];
                    entry = entry * card + point.state((operand.variable, operand.elements[instance] as usize));
                }
                self.tables.counts[range.start + entry] += 1.0;
            }
        }
        model.absorb_counts(&self.tables, self.expectations.as_mut().expect(LOADED));
    }
}

impl<'a> ConjugateModel<'a> {
    /// One in which no normal is integrated out of its scaler's update.
    pub fn for_draws(hierarchy: &'a Hierarchy<'a>) -> Result<Self, Error> {
        Ok(Self { ties: Ties::default(), ..Self::new(hierarchy, Treatment::Sum)? })
    }

    fn check_draw(&self, at: Element, value: &[f64]) -> Result<(), Error> {
        if value.iter().all(|real| real.is_finite()) { Ok(()) } else { Err(beyond_range(self.query(), at, "draw")) }
    }

    fn store(&self, at @ (variable, element): Element, value: &[f64], point: &mut Point) -> Result<(), Error> {
        self.check_draw(at, value)?;
        point.column_mut(variable).reals[element * value.len()..][..value.len()].copy_from_slice(value);
        Ok(())
    }

    pub fn draw_normals(&self, room: &mut Room, point: &mut Point, random: &mut dyn Rng) -> Result<(), Error> {
        if self.normals.elements.is_empty() {
            return Ok(());
        }
        let query = self.query();
        let expectations = room.expectations.as_mut().expect(LOADED);
        self.normals.solve(query, &self.pieces, expectations, &mut room.normal)?;
        self.normals.draw(query, &room.normal, expectations, random);
        self.normals.elements.iter().try_for_each(|&at| self.store(at, expectations.mean(query, at), point))
    }

    pub fn draw_priors(&self, room: &mut Room, point: &mut Point, random: &mut dyn Rng) -> Result<(), Error> {
        let query = self.query();
        let expectations = room.expectations.as_mut().expect(LOADED);
        for block in &self.priors {
            for elements in &block.colours {
                let naturals = block.gather(self, expectations, Hearing::All);
                for &element in elements {
                    let at = (block.variable, element);
                    point.draw_prior(query, at, block.family, &block.fields(query, &naturals, element)?, random);
                    self.check_draw(at, point.reals(query, at))?;
                    expectations.fix_as_at(query, at, point);
                }
            }
        }
        Ok(())
    }

    /// Says whether any states are possible. If none are, the point stays as it is.
    pub fn draw_states(&self, room: &mut Room, point: &mut Point, random: &mut dyn Rng) -> bool {
        self.fill_tables(room.expectations.as_ref().expect(LOADED), &mut room.tables);
        let before: Vec<_> = self.states.variables.iter().map(|&at| point.column(at).states.clone()).collect();
        let is_possible = self.states.choose(&room.tables, point, Some(random)).is_finite();
        if !is_possible {
            self.states.variables.iter().zip(before).for_each(|(&at, states)| point.column_mut(at).states = states);
        }
        is_possible
    }
}
