//! The part of a twin network that a question needs, as an ordinary model with evidence.

use std::sync::Arc;

use gpm_core::ir::{Factor as IrFactor, Family, Model, Role, Slot, Variable, VariableId};

use super::nodes::{Making, Mechanism, TwinId, for_each_state};
use super::noise::{Doubt, chance_situations};
use super::twin::Twin;
use crate::Error;
use crate::answers::{Factor, Marginals, MeanAndCov};
use crate::evidence::{Case, Evidence};
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::infer::exact::questions::Asked;
use crate::infer::query::Element;
use crate::model::{Omissions, ParameterSet, SizedModel, Source};
use crate::plain::SchemaRef;

pub struct FlatTwin {
    distribution: Distribution,
    seen: Evidence,
    /// What the evidence has besides, as a logarithm.
    pub ln_merged: f64,
    /// For each node that is needed, its variable.
    variables: Vec<Option<VariableId>>,
}

/// The caller names the findings.
pub fn impossible() -> Error {
    Error::impossible(Vec::new().into())
}

impl Twin<'_> {
    /// Marks what is asked about, what is seen, the cliques, and all their ancestors.
    fn needed(&self, asked: &[TwinId]) -> Vec<bool> {
        let nodes = &self.nodes.all;
        let is_seen = |&node: &TwinId| nodes[node].finding.is_some() && !matches!(nodes[node].making, Making::Constant);
        let in_cliques = self.cliques.iter().flat_map(|clique| &clique.parents);
        let mut pending: Vec<_> = (0..nodes.len()).filter(is_seen).chain(in_cliques.chain(asked).copied()).collect();
        let mut is_needed = vec![false; nodes.len()];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_needed[node], true) {
                pending.extend(nodes[node].mechanism().into_iter().flat_map(|mechanism| &mechanism.parents));
            }
        }
        is_needed
    }

    /// `y` in the actual world, and `y in off` in another.
    pub fn name_in(&self, world: usize, element: Element) -> String {
        let name = self.actual().name(element);
        if world == 0 { name } else { format!("{name} in {}", self.scenarios[world].name) }
    }

    /// A model that answers for these nodes, unless the answer depends on what the model leaves open.
    pub fn flatten(&mut self, asked: &[TwinId]) -> Result<FlatTwin, Error> {
        if self.ln_merged == f64::NEG_INFINITY {
            return Err(impossible());
        }
        let is_needed = self.needed(asked);
        let mut doubts = Vec::new();
        for mut copies in std::mem::take(&mut self.nodes.copies) {
            copies.retain(|&copy| is_needed[copy]);
            if copies.len() > 1 {
                doubts.extend(self.share_noise(&copies)?);
            }
        }
        let flat = self.model_of(&self.needed(asked))?;
        for doubt in &doubts {
            match self.may_arise(doubt, &flat) {
                Ok(true) => return Err(self.refusal(doubt.node)),
                // Then it is impossible however the chances go together, and the question itself will say so.
                Err(Error::ImpossibleEvidence { .. }) => break,
                checked => drop(checked?),
            }
        }
        Ok(flat)
    }

    /// Different situations are independent in the flat model, so it allows all that any other coupling would.
    fn may_arise(&self, Doubt { tables, .. }: &Doubt, flat: &FlatTwin) -> Result<bool, Error> {
        let mut parents = [&tables[0].parents[..], &tables[1].parents].concat();
        parents.sort_unstable();
        parents.dedup();
        let joint = flat.joint(&parents)?;
        let situations = tables.each_ref().map(chance_situations);
        let mut probabilities = joint.values().iter();
        let mut may_arise = false;
        for_each_state(&self.nodes.cards(&parents), |states| {
            let [a, b] =
                [0, 1].map(|copy| situations[copy][self.nodes.block_at(&tables[copy].parents, &parents, states)]);
            may_arise |= probabilities.next().is_some_and(|&p| p > 0.0) && a.is_some() && b.is_some() && a != b;
        });
        Ok(may_arise)
    }

    fn model_of(&self, is_needed: &[bool]) -> Result<FlatTwin, Error> {
        let original = self.actual().distribution;
        let needed: Vec<_> = (0..is_needed.len()).filter(|&node| is_needed[node]).collect();
        let mut numbers = vec![None; is_needed.len()];
        needed.iter().enumerate().for_each(|(variable, &node)| numbers[node] = Some(variable));

        let (mut factors, mut slots, mut values, mut custom) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut add_factor = |role, mechanism: &Mechanism, child: Option<TwinId>| {
            let rule = original.model.source.custom.iter().find(|(slot, _)| *slot == mechanism.slot);
            custom.extend(rule.map(|&(_, rule)| (slots.len(), rule)));
            let scope = mechanism.parents.iter().chain(&child).filter_map(|&node| numbers[node]);
            factors.push(IrFactor::single(role, scope.collect(), 0, slots.len()));
            slots.push(Slot::tied(format!("factor_{}", slots.len()).into(), mechanism.family));
            values.extend(&mechanism.values);
        };
        self.cliques.iter().for_each(|clique| add_factor(Role::Potential, clique, None));
        let mut variables = Vec::new();
        let mut columns = Vec::new();
        for &id in &needed {
            let node = &self.nodes.all[id];
            let is_given = matches!(node.making, Making::Constant);
            variables.push(Variable::single(
                self.name_in(node.world, node.element).into(),
                node.kind.clone(),
                is_given,
            ));
            columns.push(node.finding.clone().map(|finding| finding.sealed()));
            match &node.making {
                Making::Equation(mechanism) => add_factor(Role::Conditional, mechanism, Some(id)),
                // At the edge of a plate, no clique may have it.
                Making::Background if node.card() > 0 => {
                    let uniform = Mechanism::new(Family::Table, usize::MAX, vec![id], vec![1.0; node.card()], 0);
                    add_factor(Role::Potential, &uniform, None);
                }
                _ => {}
            }
        }

        let model = Model::flat(original.model.ir().name.clone(), variables.into(), factors.into(), slots.into());
        let model =
            Arc::new(SizedModel::new(SchemaRef::of(model), &[], Source { custom: custom.into(), ..Source::NONE })?);
        let parameters = ParameterSet::checked(&model, values, Omissions::default())?;
        let seen = Evidence::of_case(model.schema.clone(), &Case { columns, ..Case::default() });
        Ok(FlatTwin {
            distribution: Distribution::new(model, parameters).with_budget(original.budget),
            seen,
            ln_merged: self.ln_merged,
            variables: numbers,
        })
    }
}

impl FlatTwin {
    pub fn variable(&self, node: TwinId) -> VariableId {
        self.variables[node].expect("it was asked for")
    }

    fn asked(&self, nodes: &[TwinId]) -> Vec<Asked> {
        nodes.iter().map(|&node| (self.variable(node), Vec::new())).collect()
    }

    pub fn ln_evidence(&self) -> Result<f64, Error> {
        Ok(self.distribution.ln_evidence(&mut Lease::default(), self.seen.findings())? + self.ln_merged)
    }

    pub fn marginals(&self) -> Result<Marginals, Error> {
        let mut marginals = Marginals::blank(self.distribution.schema());
        self.distribution.marginals(&mut Lease::default(), self.seen.findings(), &mut marginals).map(|()| marginals)
    }

    pub fn joint(&self, nodes: &[TwinId]) -> Result<Factor, Error> {
        self.distribution.joint(&mut Lease::default(), self.seen.findings(), &self.asked(nodes))
    }

    pub fn joint_moments(&self, nodes: &[TwinId]) -> Result<MeanAndCov, Error> {
        self.distribution.joint_moments(self.seen.findings(), &self.asked(nodes))
    }
}
