//! Making an influence diagram in code.

use std::sync::Arc;

use gpm_core::ir::Role;

use super::{NetworkBuilder, named};
use crate::Error;
use crate::network::agenda::Agenda;

impl NetworkBuilder {
    /// A decision with these actions. It [`sees`](Self::sees) nothing until it is told to.
    pub fn decision(&mut self, name: &str, actions: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.attempt(|this| this.draft.add_decision(name, named(actions)))
    }

    /// All that is known when a decision is made. It remembers nothing else, unless you call
    /// [`with_recall`](crate::Network::with_recall).
    #[doc(alias = "information_arc")]
    pub fn sees(&mut self, decision: &str, variables: &[&str]) -> &mut Self {
        self.attempt(|this| {
            let scope = this.scope(variables, Some(decision))?;
            this.draft.add_information(scope)
        })
    }

    /// A utility for each joint state. All utilities add up.
    pub fn utility(&mut self, name: &str, variables: &[&str], values: impl AsRef<[f64]>) -> &mut Self {
        self.attempt(|this| {
            let scope = this.draft.scope(Role::Utility, variables.iter().copied(), &[])?;
            if scope.has_lookups() {
                return Err(Error::unsupported(format!(
                    "only `model!` can give the utility `{name}` a variable as an index"
                )));
            }
            this.draft.add_utility(name, scope, values.as_ref().to_vec())
        })
    }

    /// The decisions and the utilities, if there are any. The rest of the model must be valid.
    pub(super) fn agenda(&self) -> Result<Option<Arc<Agenda>>, Error> {
        if !self.draft.has_decisions() {
            return Ok(None);
        }
        let decisions = self.draft.finish_decisions(&self.draft.model("network"));
        let decisions = decisions.map_err(|(_, message)| Error::bad_structure(message))?;
        Ok(Some(Arc::new(Agenda::define(decisions)?)))
    }
}
