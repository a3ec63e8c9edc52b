//! From the structure that a file holds to a model, without the declaration that it came from.

use std::collections::{HashMap, HashSet};

use gpm_core::definition::{Draft, Scope};
use gpm_core::ir::{self, AxisId, Extent, Family, Index, Kind, Role, States};

use super::{Described, FamilyName, OtherKind, SavedFactor, SavedParameters, SavedVariable, StateList};
use crate::Error;

impl StateList {
    fn kind(&self) -> Kind {
        match *self {
            Self::Numbered(count) => Kind::Discrete(States::Numbered(Extent::Fixed(count))),
            Self::Named(ref names) => Kind::Discrete(States::Named(names.clone())),
            Self::Other(OtherKind::Real) => Kind::Real,
            Self::Other(OtherKind::Count) => Kind::Count,
            Self::Other(OtherKind::Vector(length)) => Kind::Vector(Extent::Fixed(length)),
            Self::Other(OtherKind::Matrix(side)) => Kind::Matrix(Extent::Fixed(side)),
            Self::Other(OtherKind::Sparse(length)) => Kind::Sparse(Extent::Fixed(length)),
        }
    }
}

impl FamilyName {
    fn family(&self) -> Family {
        match self {
            Self::Table => Family::Table,
            Self::Energy => Family::Energy,
            Self::NoisyOr => Family::NoisyOr,
            Self::NoisyMax => Family::NoisyMax,
            Self::NoisyMin => Family::NoisyMin,
            Self::LogLinear { features } => Family::LogLinear { features: features.get() },
            Self::Potts => Family::Potts,
            Self::TruncatedLinear => Family::TruncatedLinear,
            Self::LogLinearOverInputs => Family::Linear { inputs: 0 },
            Self::Normal => Family::Normal,
            Self::DiagonalNormal => Family::DiagonalNormal,
            Self::StudentT => Family::StudentT,
            Self::Poisson => Family::Poisson,
            Self::Softmax => Family::Softmax,
            Self::Quadratic => Family::Quadratic,
            Self::Beta => Family::Beta,
            Self::Dirichlet => Family::Dirichlet,
            Self::Gamma => Family::Gamma,
            Self::Wishart => Family::Wishart,
            Self::Logistic => Family::Logistic,
            Self::Probit => Family::Probit,
            Self::Flat => Family::Flat,
            Self::Custom(_) => Family::Custom,
        }
    }
}

impl SavedVariable {
    /// Its plates, and how many of its first elements are given.
    fn plates(&self) -> (&[String], usize) {
        match &self.within[..] {
            [plate, count] => {
                count.parse::<u32>().map_or((&self.within, 0), |count| (std::slice::from_ref(plate), count as usize))
            }
            plates => (plates, 0),
        }
    }
}

impl SavedFactor {
    fn fits(&self, family: &FamilyName, written: &Scope, draft: &Draft) -> bool {
        let Self { conditional, selectors, .. } = *self;
        let scope = &written.variables;
        let fits_family = match family {
            FamilyName::Table => true,
            FamilyName::Energy | FamilyName::LogLinear { .. } | FamilyName::Quadratic => !conditional,
            FamilyName::Potts | FamilyName::TruncatedLinear => {
                !conditional && scope.len().checked_sub(2) == Some(selectors)
            }
            FamilyName::LogLinearOverInputs => {
                !conditional && scope.iter().any(|&variable| !draft.variables()[variable].is_discrete())
            }
            _ => conditional,
        };
        let has_child = scope.len() >= selectors.saturating_add(usize::from(conditional));
        // With no code to read them, selectors are either indices or givens that choose among sets of values.
        let may_select = |position: usize| match written.has_lookups() {
            true => draft.is_index(written, position),
            false => draft.variables()[scope[position]].given,
        };
        fits_family && has_child && written.selectors.is_empty() && (0..selectors).all(may_select)
    }
}

impl Described {
    /// The model as it was written, without the starts of its arrows. Its own rules are still to be checked.
    pub fn to_model(&self) -> Result<ir::Model, String> {
        self.resolve().map_err(|error| error.to_string())
    }

    pub fn has_plates(&self) -> bool {
        !self.plates.is_empty()
    }

    fn needs_declaration(&self, why: impl std::fmt::Display) -> Error {
        Error::unsupported(format!("{why}, so only `{}::load` can read it", self.name))
    }

    /// With the plates and the variables.
    fn draft(&self) -> Result<Draft, Error> {
        let mut draft = Draft::default();
        for (name, bound, wraps) in &self.plates {
            let outer = self.ragged.iter().find(|(ragged, _)| ragged == name);
            match (self.edges.iter().find(|(set, ..)| set == name), outer) {
                (Some((_, [first, second], plate)), _) => draft.add_edges(name, [first, second], plate)?,
                (None, Some((_, outer))) if bound.is_none() => _ = draft.add_ragged_plate(name, outer)?,
                (None, _) => _ = draft.add_plate(name, *bound)?,
            }
            if *wraps {
                draft.wrap(name)?;
            }
        }
        for variable in &self.variables {
            let declared = match variable.plates().0 {
                [] => variable.name.clone(),
                plates => format!("{}[{}]", variable.name, plates.join(", ")),
            };
            draft.add_kind(&declared, variable.states.kind(), variable.given)?;
        }
        Ok(draft)
    }

    /// The arrows into decisions that these lists of variables stand for.
    pub fn arrows(&self, texts: &[Vec<String>]) -> Result<Vec<ir::Factor>, Error> {
        let mut draft = self.draft()?;
        let arrow = |texts: &Vec<String>| match draft.scope(Role::Conditional, texts.iter().map(String::as_str), &[])? {
            _ if texts.is_empty() => Err(Error::bad_structure("an arrow into a decision names no variable")),
            scope if scope.has_lookups() => {
                Err(Error::bad_structure("an arrow into a decision has a variable as an index"))
            }
            scope => Ok(scope.into_factor(0)),
        };
        texts.iter().map(arrow).collect()
    }

    /// The factors before the starts. A start has the same child, with the same indices, as its arrow.
    fn written_factors(&self) -> &[SavedFactor] {
        if !self.has_plates() {
            return &self.factors;
        }
        let mut children = HashSet::new();
        let first_start =
            self.factors.iter().position(|factor| factor.conditional && !children.insert(factor.variables.last()));
        &self.factors[..first_start.unwrap_or(self.factors.len())]
    }

    fn untied_axes(&self, parameters: &SavedParameters, draft: &Draft) -> Result<Vec<AxisId>, Error> {
        let axis = |name: &String| match draft.find_axis(name)? {
            axis if self.plates[axis].1.is_some() => Ok(axis),
            _ => {
                Err(Error::bad_structure(format!("`{}` is untied along `{name}`, which has no bound", parameters.name)))
            }
        };
        parameters.untied.iter().map(axis).collect()
    }

    fn resolve_factor(&self, factor: &SavedFactor, slot: usize, draft: &mut Draft) -> Result<ir::Factor, Error> {
        let parameters = &self.parameters[slot];
        let role = if factor.conditional { Role::Conditional } else { Role::Potential };
        let untied = self.untied_axes(parameters, draft)?;
        let scope = draft.scope(role, factor.variables.iter().map(String::as_str), &untied);
        // A file may leave its edge sets out, and their ends then index nothing.
        let scope = scope.map_err(|why| if self.has_plates() { self.needs_declaration(why) } else { why })?;
        if !untied.is_empty() && scope.repeat.accesses.iter().flatten().any(|index| matches!(index, Index::End(..))) {
            let why = format!("the file cannot say which end of a pair unties `{}`", parameters.name);
            return Err(self.needs_declaration(why));
        }
        if !factor.fits(&parameters.family, &scope, draft) {
            return Err(Error::bad_structure(format!(
                "a factor of `{}` does not fit its family, or its selectors are not givens or indices",
                parameters.name
            )));
        }
        Ok(ir::Factor { selectors: factor.selectors, ..scope.into_factor(slot) })
    }

    fn resolve(&self) -> Result<ir::Model, Error> {
        let needs_code =
            |slot: &SavedParameters| !slot.computed.is_empty() || matches!(slot.family, FamilyName::Custom(_));
        if self.parameters.iter().any(needs_code) {
            return Err(self.needs_declaration(format_args!("`{}` has code of its own", self.name)));
        }
        let mut draft = self.draft()?;
        let slot_ids: HashMap<_, _> = self.parameters.iter().map(|parameters| &parameters.name).zip(0..).collect();
        let factor = |factor: &SavedFactor| {
            let unlisted = || {
                Error::bad_name(format!("a factor uses the parameters `{}`, which are not listed", factor.parameters))
            };
            self.resolve_factor(factor, *slot_ids.get(&factor.parameters).ok_or_else(unlisted)?, &mut draft)
        };
        let factors: Vec<_> = self.written_factors().iter().map(factor).collect::<Result<_, _>>()?;

        // Each start has parameters of its own, and those come last.
        let starts = self.factors.len() - factors.len();
        let written = &self.parameters[..self.parameters.len().saturating_sub(starts)];
        let mut is_used = vec![false; self.parameters.len()];
        factors.iter().for_each(|factor| is_used[factor.slot] = true);
        if let Some(odd) = (0..is_used.len()).find(|&slot| is_used[slot] != (slot < written.len())) {
            let name = &self.parameters[odd].name;
            return Err(Error::bad_name(format!("the parameters `{name}` are listed twice, or no factor uses them")));
        }
        let slot = |parameters: &SavedParameters| {
            let untied = self.untied_axes(parameters, &draft)?.into();
            Ok(ir::Slot { untied, ..ir::Slot::tied(parameters.name.clone().into(), parameters.family.family()) })
        };
        let model = draft.model_with(&self.name, factors, written.iter().map(slot).collect::<Result<_, Error>>()?);

        let mut variables = model.variables.to_vec();
        for (variable, described) in variables.iter_mut().zip(&self.variables) {
            variable.is_reordered = described.reordered && variable.states().index_of_true().is_some();
            variable.given_first = described.plates().1;
        }
        let sizes = self.sizes.iter().map(|(name, _)| name.clone().into()).collect();
        Ok(ir::Model { variables: variables.into(), sizes, ..model })
    }
}
