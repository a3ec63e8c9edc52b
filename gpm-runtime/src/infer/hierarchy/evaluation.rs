//! The values of one instance of a factor, as its declaration writes them.

use gpm_core::ir::{FactorId, Family};

use crate::Error;
use crate::evidence::Case;
use crate::infer::query::{Place, Query};
use crate::model::links::{Link, LinkForm, Reads};
use crate::model::{Instance, Prepared, Writer};

/// What a factor's code reads as plain Rust.
pub fn reads(query: &Query<'_>, factor: FactorId) -> Reads {
    let declared = query.model.source.reads.iter().find(|(other, _)| *other == factor);
    declared.map_or(Reads { positions: &[], index: false }, |&(_, reads)| reads)
}

/// Runs a factor's code for one instance after another, unless the last one's values still hold.
pub struct Evaluator<'a> {
    query: &'a Query<'a>,
    factor: FactorId,
    reads: Reads,
    writer: Writer<'a>,
    is_linking: bool,
    /// All that the present values depend on: the copy of the slot, the elements that are read, and any running indices.
    inputs: Vec<usize>,
    next_inputs: Vec<usize>,
    /// Where the present copy starts among the model's values.
    origin: usize,
    /// The present values, if they are computed and have been asked for in this form.
    prepared: Option<Prepared>,
}

impl<'a> Evaluator<'a> {
    /// One that reads every variable which the code mentions.
    pub fn new(query: &'a Query<'a>, factor: FactorId) -> Self {
        Self {
            query,
            factor,
            reads: reads(query, factor),
            writer: Writer::new(query.model, Vec::new(), 0),
            is_linking: false,
            inputs: Vec::new(),
            next_inputs: Vec::new(),
            origin: 0,
            prepared: None,
        }
    }

    /// One that gives [`Link`]s where it can.
    pub fn linking(query: &'a Query<'a>, factor: FactorId) -> Self {
        let plain = Self::new(query, factor);
        Self { writer: plain.writer.linking(), is_linking: true, ..plain }
    }

    fn is_computed(&self) -> bool {
        self.query.model.slot_of(self.factor).has_computed()
    }

    fn copy_len(&self) -> usize {
        let slot = self.query.model.slot_of(self.factor);
        slot.layout.range.len() / slot.copies
    }

    /// Makes the next instance run the code again, if that reads a random variable, whose value may have changed.
    pub fn forget(&mut self) {
        let scope = self.query.scope(self.factor);
        let is_random = |&position: &usize| !self.query.model.ir().variables[scope[position]].given;
        if !self.is_linking || self.reads.positions.iter().any(is_random) {
            self.inputs.clear();
        }
    }

    /// Moves to an instance, whose mentions have their values in `case`. Says whether its values may differ from the last one's.
    pub fn go_to(&mut self, case: &Case, Place { at, elements }: &Place) -> Result<bool, Error> {
        let query = self.query;
        let copy = query.copy(self.factor, at, elements)?;
        self.next_inputs.clear();
        self.next_inputs.push(copy);
        if self.is_linking {
            self.next_inputs.extend(self.reads.positions.iter().map(|&position| elements[position]));
        } else if self.is_computed() {
            self.next_inputs.extend(elements);
        }
        if self.reads.index {
            self.next_inputs.extend(at);
        }
        if self.next_inputs == self.inputs {
            return Ok(false);
        }
        std::mem::swap(&mut self.inputs, &mut self.next_inputs);
        self.origin = query.model.slot_of(self.factor).layout.range.start + copy * self.copy_len();
        self.prepared = None;
        if !self.is_computed() {
            return Ok(true);
        }

        let (model, values) = (query.model, query.distribution.values());
        self.writer.reset(&values[self.origin..][..self.copy_len()], self.origin);
        let factor = self.factor;
        let instance = Instance { model, values, case, origin: 0, factor, at, elements, has_read_index: false.into() };
        model.compute(&instance, &mut self.writer);
        if self.writer.has_failed() {
            let fresh = if self.is_linking { Self::linking(query, factor) } else { Self::new(query, factor) };
            let failed = std::mem::replace(self, fresh).writer;
            return Err(self.blame(elements, &failed.finish().expect_err("it has failed")));
        }
        Ok(true)
    }

    /// Whether an instance's values would be valid, but for numbers that have overflowed or underflowed.
    pub fn has_overflowed(&self, case: &Case, Place { at, elements }: &Place) -> bool {
        /// A number of this size, or its inverse, is valid wherever any large or small one is.
        const LARGE: f64 = 1e9;
        let Self { query, factor, .. } = *self;
        let Ok(copy) = query.copy(factor, at, elements) else { return false };
        let (model, values) = (query.model, query.distribution.values());
        let origin = model.slot_of(factor).layout.range.start + copy * self.copy_len();
        let mut writer =
            Writer::new(model, values[origin..][..self.copy_len()].to_vec(), origin).accepting_any_number();
        let instance = Instance { model, values, case, origin: 0, factor, at, elements, has_read_index: false.into() };
        model.compute(&instance, &mut writer);
        let Ok(mut values) = writer.finish() else { return false };
        for value in &mut values {
            *value = if value.abs() < 1e-300 { 1e-300 } else { value.clamp(-LARGE, LARGE) };
        }
        // So may a `dof` that has been rounded to its bound.
        if model.slot_of(factor).layout.family == Family::Wishart {
            values.iter_mut().for_each(|value| *value = value.next_up());
        }
        let omissions = query.distribution.parameters.omissions;
        Prepared::checked(model, model.ir().factors[factor].slot, &mut values, omissions).is_ok()
    }

    fn blame(&self, elements: &[usize], error: &Error) -> Error {
        let last = elements.len() - 1;
        let name = self.query.name((self.query.scope(self.factor)[last], elements[last]));
        Error::bad_values(format!("for `{name}`, {error}"))
    }

    /// Those of the present copy of the slot. What is computed has not been checked.
    pub fn values(&self) -> &[f64] {
        match self.is_computed() {
            true => &self.writer.values,
            false => &self.query.distribution.values()[self.origin..][..self.copy_len()],
        }
    }

    /// The links of some of those values.
    pub fn links_in(&self, values: std::ops::Range<usize>) -> impl Iterator<Item = &Link> {
        self.writer.links().iter().filter(move |link| values.contains(&link.start))
    }

    /// The position of the variable that scales some of those values, if one does.
    pub fn scaler_of(&self, values: std::ops::Range<usize>) -> Option<usize> {
        self.links_in(values).find_map(|link| match link.form {
            LinkForm::Scaled(position) => Some(position),
            LinkForm::Affine(_) => None,
        })
    }

    /// Checks the present values. What scales a `Poisson`'s hidden rate is no rate itself, and may be beyond any count.
    pub fn check(&mut self, place: &Place) -> Result<(), Error> {
        let is_exposure = self.query.model.slot_of(self.factor).layout.family == Family::Poisson
            && !self.writer.links().is_empty()
            && self.values().iter().all(|value| (0.0..f64::INFINITY).contains(value));
        if is_exposure { Ok(()) } else { self.prepared(place).map(drop) }
    }

    /// The present values, checked and ready for use, and the first entry or set that is of their copy.
    pub fn prepared(&mut self, place: &Place) -> Result<(&Prepared, usize), Error> {
        let query = self.query;
        if !self.is_computed() {
            return Ok((query.shared(self.factor), self.inputs[0] * query.model.slot_of(self.factor).entries));
        }
        if self.prepared.is_none() {
            let slot = query.model.ir().factors[self.factor].slot;
            let omissions = query.distribution.parameters.omissions;
            let checked = Prepared::checked(query.model, slot, &mut self.writer.values, omissions);
            self.prepared = Some(checked.map_err(|error| self.blame(&place.elements, &error))?);
        }
        Ok((self.prepared.as_ref().expect("it has just been made"), 0))
    }
}
