//! Which approximate methods take a query, so that an error names only those.

use gpm_core::ir::{FactorId, VariableId};
use gpm_core::limits::LARGEST_MEMORY_BUDGET;

use crate::Error;
use crate::infer::conditioned::Conditioned;
use crate::infer::exact::scan::is_forward;
use crate::infer::exact::unrolled::BYTES_PER_ELEMENT;
use crate::infer::gaussian::{is_gaussian, uncovered};
use crate::infer::query::{Accumulator, Query, Roles, Task};
use crate::infer::sample::gibbs::Gibbs;
use crate::infer::sample::sampler::Sampler;
use crate::kernels::pairwise::Footprint;
use crate::model::Prepared;

impl Query<'_> {
    fn roles(&self) -> Roles {
        Roles::of(self, &Task::Expect(&mut Accumulator::pending(self)))
    }

    /// The first factor that is not Gaussian and has a hidden real, with that real.
    fn first_uncovered(&self) -> Option<(FactorId, VariableId)> {
        let Roles { is_latent, .. } = self.roles();
        let mut others = (0..self.model.factors.len()).filter(|&factor| !is_gaussian(self, factor));
        others.find_map(|factor| Some((factor, *self.scope(factor).iter().find(|&&variable| is_latent[variable])?)))
    }

    /// Refuses a hidden real in a factor that is not Gaussian.
    pub fn check_covered(&self) -> Result<(), Error> {
        let Some((factor, variable)) = self.first_uncovered() else { return Ok(()) };
        let element = (0..self.elements(variable)).find(|&element| self.has_gap((variable, element)));
        Err(uncovered(self, factor, (variable, element.unwrap_or(0))))
    }

    /// Whether the exact engines cannot integrate out its hidden reals, so that a state's score has a value for each.
    pub fn is_scored_at_points(&self) -> bool {
        self.hidden_mention().is_some() || self.first_uncovered().is_some()
    }

    /// Whether `Gibbs` has room for it, and cannot be trapped by its zeros.
    pub fn suits_gibbs(&self) -> bool {
        let Roles { is_hidden, .. } = self.roles();
        let may_trap = |id: FactorId| {
            let Prepared::Tables { ln, .. } = self.shared(id) else { return false };
            let scope = &self.model.ir().factors[id].scope;
            let hidden: Vec<_> = scope.iter().filter(|&&variable| is_hidden[variable]).collect();
            // A chain is drawn whole.
            let is_one_block = is_forward(self) && hidden.iter().all(|&variable| variable == hidden[0]);
            hidden.len() > 1 && !is_one_block && ln.contains(&f64::NEG_INFINITY)
        };
        let elements: f64 = (0..self.columns.len()).map(|variable| self.elements(variable) as f64).sum();
        let engines_serve = || self.model.check_tables_fit().is_ok() && !(0..self.model.factors.len()).any(may_trap);
        elements * BYTES_PER_ELEMENT <= self.distribution.budget.min(LARGEST_MEMORY_BUDGET) as f64
            && Gibbs::default().check_room(&Conditioned::Columns(self)).is_ok()
            && (self.is_scored_at_points() || engines_serve())
    }

    /// Whether `LoopyBp` gives its marginals.
    pub fn suits_sum_product(&self) -> bool {
        let Ok(sites) = self.marginal_sites() else { return false };
        sites.check_room(self, Footprint::of_beliefs(sites.labels_per_site())).is_ok()
    }

    /// Whether `Trws` and `LoopyBp` give a state.
    pub fn suits_max_product(&self) -> bool {
        self.maximised_sites()
            .is_ok_and(|sites| sites.check_room(self, Footprint::of_messages(sites.labels_per_site())).is_ok())
    }

    pub fn suits_expansion(&self) -> bool {
        self.maximised_sites()
            .is_ok_and(|sites| sites.check_room(self, Footprint::CUT).is_ok() && sites.is_metric(self))
    }

    /// Adds what else would serve to the reason why this is no field.
    pub fn instead_of_a_field(&self, unfit: &Error) -> Error {
        match self.check_covered() {
            Err(uncovered) => uncovered,
            Ok(()) if self.suits_gibbs() => Error::unsupported(format!("{unfit}; use `Gibbs`")),
            Ok(()) => unfit.clone(),
        }
    }
}
