//! The built-in families by name.

use gpm_core::ir::Family;
use gpm_core::wording::near_miss;
use syn::Path;

use super::fields::family_literals;
use crate::syntax::{Factor, SHARED_FAMILY_NAMES};

/// Only the Rust compiler can count a clique's features, and nothing in the macro depends on their number.
const FAMILIES: [(&str, Family); 20] = [
    ("Table", Family::Table),
    ("NoisyOr", Family::NoisyOr),
    ("NoisyMax", Family::NoisyMax),
    ("NoisyMin", Family::NoisyMin),
    ("LogLinear", Family::LogLinear { features: 1 }),
    ("Potts", Family::Potts),
    ("TruncatedLinear", Family::TruncatedLinear),
    ("Normal", Family::Normal),
    ("DiagonalNormal", Family::DiagonalNormal),
    ("StudentT", Family::StudentT),
    ("Poisson", Family::Poisson),
    ("Softmax", Family::Softmax),
    ("Quadratic", Family::Quadratic),
    ("Beta", Family::Beta),
    ("Dirichlet", Family::Dirichlet),
    ("Gamma", Family::Gamma),
    ("Wishart", Family::Wishart),
    ("Logistic", Family::Logistic),
    ("Probit", Family::Probit),
    ("Flat", Family::Flat),
];

pub fn names() -> [&'static str; FAMILIES.len()] {
    FAMILIES.map(|(name, _)| name)
}

/// The built-in family that a path means. Some names are the user's own if they come by a path that is not gpm's.
pub fn built_in(path: &Path) -> Option<Family> {
    let last = &path.segments.last()?.ident;
    let &(name, family) = FAMILIES.iter().find(|(name, _)| last == name)?;
    let is_from_gpm = path.segments.iter().any(|segment| segment.ident == "gpm" || segment.ident == "gpm_runtime");
    let is_own = SHARED_FAMILY_NAMES.contains(&name) && path.segments.len() > 1 && !is_from_gpm;
    (!is_own).then_some(family)
}

/// Whether a name is so near a built-in one that it is taken for a slip. Users' own families may be near the shared names.
pub fn is_slip(name: &str) -> bool {
    let reserved = names().into_iter().filter(|name| !SHARED_FAMILY_NAMES.contains(name));
    near_miss(name, reserved).is_some_and(|meant| meant.len().abs_diff(name.len()) <= 1)
}

/// The first family that a statement names, after `~`, after `=` or in a literal.
pub fn first_written(statement: &Factor) -> Option<Family> {
    let path = statement.families().next().map(|family| family.path.clone());
    let path = path.or_else(|| family_literals(statement).into_iter().next().map(|literal| literal.path))?;
    Some(built_in(&path).unwrap_or(Family::Custom))
}

/// The field that holds what is written under this name.
pub fn stored_field(family: Family, written: &str) -> &str {
    let is_normal = matches!(family, Family::Normal | Family::DiagonalNormal);
    if is_normal && written == "precision" { "cov" } else { written }
}
