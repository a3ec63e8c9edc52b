//! Which approximate methods can serve a model, whatever its evidence.
//!
//! A random variable counts as hidden if some factor has it other than as its child.

use gpm_core::ir::{self, Factor, FactorId, Family, Index, Kind, Role, VariableId};
use gpm_core::layout::statement;
use gpm_core::plates::access_text;

use super::model::{Contents, Method, Methods, Refusal};
use super::sorting::{Dependence, Dependences};
use super::statement::Statement;

/// Of a valid model. `statements` has one for each factor, but for the starts of arrows.
pub fn that_serve(statements: &[Statement], contents: &Contents) -> Methods {
    let ir = &contents.ir;
    let mut is_hidden = vec![false; ir.variables.len()];
    let mut priors = vec![Vec::new(); ir.variables.len()];
    for (id, factor) in ir.factors.iter().enumerate() {
        let others = factor.arrow().map_or(&factor.scope[..], |(_, parents)| parents);
        others.iter().for_each(|&variable| is_hidden[variable] = !ir.variables[variable].given);
        factor.child().inspect(|&child| priors[child].push(id));
    }
    let judge = Judge { ir, contents, statements, is_hidden, priors, independent: Dependences::default() };

    let factors = || 0..ir.factors.len();
    let variational = factors().try_for_each(|factor| judge.check_conjugate(factor));
    let ep =
        judge.check_only_reals_are_hidden().and_then(|()| factors().try_for_each(|factor| judge.check_affine(factor)));
    let others = match (&variational, &ep) {
        (Ok(()), _) => "`Variational` or `Gibbs`",
        (_, Ok(())) => "`Ep` or `Gibbs`",
        _ => "`Gibbs`",
    };
    let refusals = [(Method::Variational, variational), (Method::Ep, ep)]
        .into_iter()
        .filter_map(|(method, checked)| Some(Refusal { method, advice: format!("{}; use {others}", checked.err()?) }));

    let is_of_hierarchies =
        |family: Family| family.is_prior() || matches!(family, Family::Logistic | Family::Probit | Family::Flat);
    let is_hierarchy = !ir.lookups.is_empty()
        || ir.slots.iter().any(|slot| is_of_hierarchies(slot.family))
        || statements.iter().any(|statement| !statement.dependences.all.is_empty());
    Methods { refusals: refusals.collect(), is_hierarchy }
}

struct Judge<'a> {
    ir: &'a ir::Model,
    contents: &'a Contents,
    statements: &'a [Statement],
    is_hidden: Vec<bool>,
    /// For each variable, the factors whose child it is.
    priors: Vec<Vec<FactorId>>,
    /// Those of a start.
    independent: Dependences,
}

impl Judge<'_> {
    fn family(&self, factor: FactorId) -> Family {
        self.ir.family_of(&self.ir.factors[factor])
    }

    fn dependences(&self, factor: FactorId) -> &Dependences {
        self.statements.get(factor).map_or(&self.independent, |statement| &statement.dependences)
    }

    /// The random parents that have columns in its `weights`.
    fn real_parents(&self, factor: FactorId) -> impl Iterator<Item = VariableId> {
        let Factor { scope, selectors, role, .. } = &self.ir.factors[factor];
        let parents = &scope[*selectors..scope.len() - usize::from(*role == Role::Conditional)];
        parents.iter().copied().filter(|&parent| self.is_hidden[parent] && !self.ir.variables[parent].is_discrete())
    }

    /// A factor in backticks, as `y[i] = Normal { .. }`.
    fn text(&self, id: FactorId) -> String {
        let factor = &self.ir.factors[id];
        let custom = self.contents.slots[factor.slot].custom.as_ref().and_then(|(path, _)| path.segments.last());
        let family = custom.map_or_else(|| format!("{:?}", self.family(id)), |last| last.ident.to_string());
        let Some(child) = factor.child() else { return format!("`{}`", statement(self.ir, factor)) };
        let child = access_text(self.ir, child, factor.repeat.access(factor.scope.len() - 1));
        match self.family(id) {
            Family::Table => format!("`{child} = ..`"),
            Family::Flat => format!("`{child} = Flat`"),
            _ => format!("`{child} = {family} {{ .. }}`"),
        }
    }

    /// Fails unless each of a variable's own statements has one of these families.
    fn check_pair(&self, factor: FactorId, variable: VariableId, families: &[Family]) -> Result<(), String> {
        let priors = &self.priors[variable];
        let other = match priors.iter().find(|&&prior| !families.contains(&self.family(prior))) {
            Some(&prior) => self.text(prior),
            None if priors.is_empty() => format!("`{}`", self.ir.name_of(variable)),
            None => return Ok(()),
        };
        Err(format!("{} is not conjugate to {other}", self.text(factor)))
    }

    /// Whether `Variational` can take a factor.
    fn check_conjugate(&self, id: FactorId) -> Result<(), String> {
        self.check_indices(id)?;
        let family = self.family(id);
        for &(variable, dependence) in &self.dependences(id).all {
            let families: &[Family] = match dependence {
                // These are real parents, which come next.
                Dependence::Affine if family != Family::Custom => continue,
                Dependence::Row => &[Family::Beta, Family::Dirichlet],
                Dependence::Precision => &[Family::Gamma, Family::Wishart],
                Dependence::Rate => &[Family::Gamma],
                Dependence::Affine | Dependence::Opaque => &[],
            };
            self.check_pair(id, variable, families)?;
        }
        let is_normal = matches!(family, Family::Normal | Family::DiagonalNormal);
        let families: &[Family] = if is_normal { &[Family::Normal, Family::DiagonalNormal, Family::Flat] } else { &[] };
        // Whatever has a hidden real as a parent or a mention thus answers for the family of that real.
        self.real_parents(id).try_for_each(|parent| self.check_pair(id, parent, families))
    }

    fn check_indices(&self, id: FactorId) -> Result<(), String> {
        let factor = &self.ir.factors[id];
        for (position, &variable) in factor.scope.iter().enumerate() {
            let access = factor.repeat.access(position);
            let is_hidden_index =
                |index: &Index| matches!(*index, Index::Lookup(id) if self.is_hidden[self.ir.lookups[id].variable]);
            if self.is_hidden[variable]
                && self.ir.variables[variable].is_discrete()
                && access.iter().any(is_hidden_index)
            {
                let element = access_text(self.ir, variable, access);
                return Err(format!("in {}, `{element}` is a random state with a random index", self.text(id)));
            }
        }
        Ok(())
    }

    /// `Ep` keeps a normal for each hidden element.
    fn check_only_reals_are_hidden(&self) -> Result<(), String> {
        for variable in (0..self.is_hidden.len()).filter(|&variable| self.is_hidden[variable]) {
            let name = self.ir.name_of(variable);
            if matches!(self.ir.variables[variable].kind, Kind::Discrete(_) | Kind::Count) {
                return Err(format!("other variables depend on `{name}`, which is discrete and not given"));
            }
            if let Some(&prior) = self.priors[variable].iter().find(|&&prior| self.family(prior).is_prior()) {
                return Err(format!("other variables depend on {}, which is no normal", self.text(prior)));
            }
        }
        Ok(())
    }

    /// Whether `Ep` can take a factor: it must be a normal, or read hidden reals only through one affine number.
    fn check_affine(&self, id: FactorId) -> Result<(), String> {
        let factor = &self.ir.factors[id];
        let dependences = self.dependences(id);
        if let Some(&(variable, _)) = dependences.all.iter().find(|(_, dependence)| *dependence != Dependence::Affine) {
            let name = self.ir.name_of(variable);
            return Err(format!("{} depends on `{name}` other than by an affine mean or score", self.text(id)));
        }
        let has_scalar_child = factor.child().is_some_and(|child| self.ir.variables[child].kind == Kind::Real);
        let is_served = match self.family(id) {
            Family::Normal | Family::DiagonalNormal | Family::Logistic | Family::Probit | Family::Poisson => true,
            Family::StudentT if has_scalar_child => true,
            Family::Custom => dependences.affine_fields <= 1,
            _ => self.real_parents(id).next().is_none(),
        };
        if is_served { Ok(()) } else { Err(format!("{} is no function of one affine number", self.text(id))) }
    }
}
