//! The model in which every decision follows its policy, so that the other queries can be asked of it.

use std::sync::Arc;

use gpm_core::definition::UniqueNames;
use gpm_core::ir::{self, Extent, Factor, Family, Index, Repeat, Role, Slot, Variable};

use super::Strategy;
use super::diagram::DecisionRule;
use super::grounding::Knowledge;
use super::grounding::numbering::NodeNumbering;
use super::meter::Meter;
use super::potential::{NodeId, Potential};
use crate::Error;
use crate::answers::Marginals;
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::model::{ParameterSet, SizedModel};
use crate::network::{Model, Network};
use crate::plain::SchemaRef;

impl Strategy {
    /// The same model with each decision as a random variable that follows its policy. It takes the model's evidence. The
    /// policies stay as they are, whatever that says, and the plates keep the lengths that the strategy was made for.
    ///
    /// # Errors
    /// If the policies are too large for a model's tables.
    #[doc(alias = "follow")]
    pub fn network(&self) -> Result<Network, Error> {
        self.followed.get_or_init(|| self.follow()).clone()
    }

    /// The conditional of each decision, open or set.
    fn conditionals(&self) -> Result<Vec<Potential>, Error> {
        let diagram = &self.grounded.diagram;
        let numbering = &self.grounded.numbering;
        let meter = &mut Meter::new(&diagram.cards, numbering.network.distribution().budget);
        let mut conditionals = Vec::new();
        for sight in &self.grounded.sights {
            if let Knowledge::State(action) = self.grounded.knowledge[sight.decision] {
                conditionals.push(DecisionRule::always(action).conditional(sight.decision, meter));
            }
        }
        conditionals
            .extend(diagram.decisions.iter().zip(&self.rules).map(|(&node, rule)| rule.conditional(node, meter)));
        conditionals.into_iter().collect::<Result<_, _>>().map_err(|why| numbering.explain(&diagram.cards, why))
    }

    fn follow(&self) -> Result<Network, Error> {
        let numbering = &self.grounded.numbering;
        let network = &numbering.network;
        let model = network.model();
        let mut factors = model.ir().factors.to_vec();
        let mut slots = model.ir().slots.to_vec();
        let mut names = UniqueNames::avoiding(slots.iter().map(|slot| &*slot.name));
        // The values of params come after those of all the slots.
        let (tables, params) = network.values().split_at(model.slots.last().map_or(0, |slot| slot.layout.range.end));
        let mut values = tables.to_vec();
        for table in self.conditionals()? {
            let (variable, indices) = numbering.asked(table.scope[table.scope.len() - 1]);
            let name =
                indices.iter().fold(model.ir().name_of(variable).to_owned(), |name, index| format!("{name}_{index}"));
            factors.push(statement(numbering, &table.scope, slots.len()));
            slots.push(Slot::tied(names.claim(&name).into(), Family::Table));
            values.extend(table.values);
        }
        values.extend(params);

        let as_random = |variable: &Variable| Variable {
            given: variable.given && !variable.is_decision,
            is_decision: false,
            ..variable.clone()
        };
        let variables = model.ir().variables.iter().map(as_random).collect();
        // The policies are for these lengths alone.
        let mut axes = model.ir().axes.to_vec();
        for axis in (0..axes.len()).filter(|&axis| !model.ir().numbers_pairs(axis)) {
            axes[axis].bound = Some(Extent::Fixed(numbering.lengths[axis]));
        }
        let axes = axes.into();
        let ir = ir::Model { variables, axes, factors: factors.into(), slots: slots.into(), ..model.ir().clone() };
        let followed = Arc::new(SizedModel::new(SchemaRef::of(ir), &model.sizes, model.source.clone())?);
        let parameters = ParameterSet::trusted(&followed, values);
        let distribution = Distribution::new(followed, parameters).with_budget(network.distribution().budget);
        Ok(network.with_distribution(distribution).with_agenda(None))
    }
}

/// The conditional of the last of these nodes, each named by constant indices.
fn statement(numbering: &NodeNumbering, scope: &[NodeId], slot: usize) -> Factor {
    let (variables, indices): (Vec<_>, Vec<_>) = scope.iter().map(|&node| numbering.asked(node)).unzip();
    let factor = Factor::single(Role::Conditional, variables.into(), 0, slot);
    if numbering.network.model().ir().axes.is_empty() {
        return factor;
    }
    let accesses = indices.into_iter().map(|indices| indices.into_iter().map(Index::At).collect()).collect();
    Factor { repeat: Repeat { accesses, ..Repeat::ONCE }, ..factor }
}

/// See `marginals` of a declared model's strategy.
pub fn marginals_following<M: Model>(strategy: &Strategy, seen: &M::Evidence) -> Result<M::Marginals, Error> {
    let network = strategy.network()?;
    let mut marginals = Marginals::blank(network.schema());
    let mut engine = Lease::default();
    let answered = network.distribution().marginals(&mut engine, M::findings(seen), &mut marginals);
    engine.give_back(network.distribution());
    answered.map(|()| M::wrap(marginals))
}
