//! The one field of a factor that is affine in its hidden reals: a score, the ln of a rate, a location, or any field of a user's
//! family.

use gpm_core::ir::Family;

use super::cohort::{Cohort, Standing};
use super::evaluation::{Evaluator, reads};
use super::switches::Setting;
use crate::Error;
use crate::family::Density;
use crate::infer::query::Query;
use crate::model::links::{LinkForm, Term};

/// Of one instance: a constant plus some terms.
#[derive(Debug, Default)]
pub struct AffineField {
    /// The fields of the set, with the terms of known parents added in. A `Poisson` has the ln of its rate.
    pub set: Vec<f64>,
    /// Its place in the set.
    pub index: usize,
    /// Those of hidden coordinates. One may come twice.
    pub terms: Vec<Term>,
}

/// An evaluator that keeps the dependence of a cohort on its hidden reals, and has multiplied in any scaler that is known.
pub fn affine_evaluator<'a>(query: &'a Query<'a>, cohort: &Cohort) -> Result<Evaluator<'a>, Error> {
    let row = &query.model.factors[cohort.factor].row;
    let is_custom = query.model.slot_of(cohort.factor).layout.family == Family::Custom;
    let is_affine = |position: &usize| match is_custom {
        true => !reads(query, cohort.factor).positions.contains(position),
        false => row.contains(position),
    };
    if let Some(position) = cohort.hidden_reals(query).into_iter().find(|position| !is_affine(position)) {
        let name = query.model.ir().name_of(cohort.operands[position].variable);
        let statement = query.model.statement(cohort.factor);
        return Err(Error::unsupported(format!(
            "in `{statement}`, the hidden `{name}` is not in an affine mean or score"
        )));
    }
    let may_scale = |(position, &variable): (usize, &usize)| {
        !row.contains(&position) && !query.is_discrete(variable) && !query.model.ir().variables[variable].given
    };
    Ok(match is_custom || !query.scope(cohort.factor).iter().enumerate().any(may_scale) {
        true => Evaluator::linking(query, cohort.factor),
        false => Evaluator::new(query, cohort.factor),
    })
}

/// The density of a user's family with these fields, if they are valid.
pub fn custom_density(query: &Query<'_>, cohort: &Cohort, set: &[f64]) -> Option<Box<dyn Density>> {
    let sets = query.model.slot_of(cohort.factor).sets.as_ref()?;
    set.iter().all(|number| number.is_finite()).then(|| sets.rule.prepare(sets.dimensions, set).ok())?
}

impl AffineField {
    /// Reads the instance that the evaluator is at. Its child must be one number.
    pub fn read(
        &mut self,
        query: &Query<'_>,
        cohort: &Cohort,
        evaluator: &mut Evaluator<'_>,
        setting: &Setting,
    ) -> Result<(), Error> {
        let family = query.model.slot_of(cohort.factor).layout.family;
        let set = setting.set(query);
        if family != Family::Custom {
            evaluator.check(&setting.place)?;
        }
        evaluator.values()[set.clone()].clone_into(&mut self.set);
        self.index = 0;
        self.terms.clear();
        if family == Family::Custom {
            for link in evaluator.links_in(set.clone()) {
                let LinkForm::Affine(terms) = &link.form else { continue };
                let earlier = self.terms.len();
                terms.iter().for_each(|&term| self.add(query, cohort, setting, link.start - set.start, term));
                if earlier > 0 && self.terms.len() > earlier {
                    let statement = query.model.statement(cohort.factor);
                    return Err(Error::unsupported(format!(
                        "`{statement}` has hidden variables in more than one field"
                    )));
                }
            }
            return Ok(());
        }

        if family == Family::Poisson {
            self.set[0] = self.set[0].ln();
        }
        let (_, parents) = query.model.factors[cohort.factor].row.split_last().expect("a row has its child");
        let mut column = 1;
        for &position in parents {
            for coordinate in 0..query.width(cohort.operands[position].variable) {
                self.add(query, cohort, setting, 0, Term { position, coordinate, coefficient: self.set[column] });
                column += 1;
            }
        }
        Ok(())
    }

    fn add(&mut self, query: &Query<'_>, cohort: &Cohort, setting: &Setting, index: usize, term: Term) {
        let (variable, element) = setting.element(query, term.position);
        if cohort.operands[term.position].standing == Standing::Known {
            self.set[index] += term.coefficient * query.reals(variable, element)[term.coordinate];
        } else {
            self.index = index;
            self.terms.push(term);
        }
    }

    /// The field where every hidden coordinate is 0.
    pub fn constant(&self) -> f64 {
        self.set[self.index]
    }
}
