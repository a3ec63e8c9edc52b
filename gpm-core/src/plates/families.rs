//! Which families fit the types of a factor's variables.

use super::type_text;
use crate::ir::{Factor, Family, Kind, Model, Role, States, VariableId};

/// The family of a factor over these variables if none is written. A conditional's child is last.
pub fn default_family(model: &Model, role: Role, variables: &[VariableId]) -> Family {
    let is_discrete = |&variable: &VariableId| model.variables[variable].is_discrete();
    match (role, variables.last().map(|&child| &model.variables[child].kind)) {
        _ if variables.iter().all(is_discrete) => Family::Table,
        (Role::Utility, _) => Family::Linear { inputs: 0 },
        (Role::Potential, _) if variables.iter().any(is_discrete) => Family::Linear { inputs: 0 },
        (Role::Potential, _) => Family::Quadratic,
        (_, Some(Kind::Discrete(_))) => Family::Softmax,
        (_, Some(Kind::Count)) => Family::Poisson,
        (_, Some(Kind::Matrix(_))) => Family::Wishart,
        _ => Family::Normal,
    }
}

/// Why a family does not fit.
#[derive(Debug, Clone)]
pub struct Misfit {
    /// The position of the variable to blame, if one is.
    pub position: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// A way out.
    pub help: String,
}

/// Checks a family, which is called `name`, against a factor's variables.
pub fn check_family(
    model: &Model,
    role: Role,
    variables: &[VariableId],
    family: Family,
    name: &str,
) -> Result<(), Misfit> {
    let (last, default) = (variables.len().saturating_sub(1), default_family(model, role, variables));
    let help = match (default, role) {
        (Family::Linear { .. }, _) if default != family => "the default for these types is `LogLinear`".to_owned(),
        _ if default != family => format!("the default for these types is `{default:?}`"),
        (_, Role::Potential | Role::Utility) => {
            "make the real variables `given`, or write an arrow from the discrete ones to each".to_owned()
        }
        _ => "give the child only discrete parents, and mention a given in a field if it needs one".to_owned(),
    };
    let require = |positions: std::ops::Range<usize>, what: &str, holds: fn(&Kind) -> bool| {
        let Some(position) = positions.into_iter().find(|&at| !holds(&model.variables[variables[at]].kind)) else {
            return Ok(());
        };
        let (variable, kind) = (model.name_of(variables[position]), type_text(model, variables[position]));
        let message = format!("a `{name}` {what}, and `{variable}` is `{kind}`");
        Err(Misfit { position: Some(position), message, help: help.clone() })
    };
    let refuse = |what: &str, help: &str| {
        Err(Misfit { position: None, message: format!("`{name}` {what}"), help: help.to_owned() })
    };
    let is_discrete = |kind: &Kind| matches!(kind, Kind::Discrete(_));
    let is_real = |kind: &Kind| matches!(kind, Kind::Real | Kind::Vector(_));
    let is_number = |kind: &Kind| matches!(kind, Kind::Real | Kind::Count);
    let discrete_parents = || require(0..last, "has discrete parents", is_discrete);
    let (all, child) = (0..variables.len(), last..variables.len());
    let variable = |position: usize| &model.variables[variables[position]];
    let blame = |position: usize, why: &str, help: &str| {
        let message = format!("`{}` {why}", variable(position).name);
        Err(Misfit { position: Some(position), message, help: help.to_owned() })
    };
    let sparse = all.clone().find(|&at| matches!(variable(at).kind, Kind::Sparse(_)));
    match (family, role) {
        (_, Role::Conditional) if family.has_weights() || matches!(family, Family::Energy | Family::Quadratic) => {
            refuse("is a clique, not a conditional", "write `clique(a, b)`")
        }
        (Family::Linear { .. }, _) if default != family => refuse("has no features", "write `LogLinear(|a, b| [..])`"),
        (Family::Linear { .. }, _) => {
            match all.into_iter().find(|&at| !variable(at).is_discrete() && !variable(at).given) {
                Some(position) => {
                    blame(position, "is not discrete, so in a clique with discrete variables it must be given", &help)
                }
                None => Ok(()),
            }
        }
        _ if let Some(position) = sparse => blame(
            position,
            "is `Sparse`, which only a `LogLinear` clique takes",
            "write `clique(y, x)`, with a discrete `y`",
        ),
        _ if let Some(position) = (0..last).find(|&at| matches!(variable(at).kind, Kind::Matrix(_))) => {
            blame(position, "is a matrix, which no arrow or clique takes", "mention it in a field, such as `precision`")
        }
        (Family::Potts | Family::TruncatedLinear, _) if variables.len() != 2 => {
            refuse("joins two variables", "write `clique(a, b)`; a field may mention any givens")
        }
        (Family::Potts | Family::TruncatedLinear, _) => require(all, "joins discrete variables", is_discrete),
        (Family::Quadratic, _) => require(all, "joins real variables", is_real),
        (Family::Table | Family::Energy | Family::LogLinear { .. }, _)
        | (Family::NoisyOr | Family::NoisyMax | Family::NoisyMin, Role::Conditional) => {
            require(all, "joins discrete variables", is_discrete)
        }
        (_, Role::Utility) => refuse("is a conditional, not a utility", "write the utility's values after `=`"),
        (_, Role::Potential) => refuse("is a conditional, not a clique", "write `effect <- cause, cause`"),
        (Family::Normal | Family::DiagonalNormal | Family::StudentT, _) => require(child, "has a real child", is_real),
        (Family::Softmax, _) if default == Family::Table => refuse("needs a real parent", &help),
        (Family::Softmax, _) => require(child, "has a discrete child", is_discrete),
        (Family::Logistic | Family::Probit, _) => {
            require(child, "has a `bool` child", |kind| *kind == Kind::Discrete(States::BOOL))
        }
        (Family::Beta | Family::Gamma, _) => {
            require(child, "has an `f64` child", |kind| *kind == Kind::Real).and(discrete_parents())
        }
        (Family::Dirichlet, _) => {
            require(child, "has a vector child", |kind| matches!(kind, Kind::Vector(_))).and(discrete_parents())
        }
        (Family::Wishart, _) => {
            require(child, "has a matrix child", |kind| matches!(kind, Kind::Matrix(_))).and(discrete_parents())
        }
        (Family::Flat, _) if last > 0 => refuse("has no parents", "remove the arrow"),
        (Family::Flat, _) => require(child, "has a real child", is_real),
        (Family::Poisson, _) => require(child, "has a `u32` child", |kind| *kind == Kind::Count),
        (Family::Custom, _) => require(child, "has an `f64` or `u32` child", is_number).and(discrete_parents()),
    }
}

/// Whether a conditional has a parent that is not discrete. A given that only its values mention is no parent.
pub fn has_real_parents(model: &Model, factor: &Factor) -> bool {
    let parents = factor.arrow().map_or(&[][..], |(_, parents)| &parents[factor.selectors..]);
    parents.iter().any(|&parent| !model.variables[parent].is_discrete())
}
