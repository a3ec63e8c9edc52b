//! From what the user knows, and what the columns allow, to limits on arrows.

use std::collections::HashSet;
use std::fmt;

use gpm_core::graph::Graph;
use gpm_core::wording::Count;

use super::limits::ArrowLimits;
use super::problem::NamedTable;
use super::score::Parents;
use super::table::{SearchColumn, SearchTable};
use crate::Error;

/// A column with fewer states is never taken for an identifier.
const FEWEST_IDENTIFIERS: usize = 10;

/// Why a search drew no arrow to or from a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unsearched {
    /// It has only gaps.
    Empty,
    /// It has only one value.
    Constant,
    /// It has ten states or more, and more than one for every two rows that have a value.
    Identifier,
}

impl fmt::Display for Unsearched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "has no value",
            Self::Constant => "has only one value",
            Self::Identifier => "has a state for nearly every row, as an identifier or a real has",
        })
    }
}

impl Unsearched {
    pub(super) fn of(column: &SearchColumn<'_>, table: &SearchTable<'_>) -> Option<Self> {
        let rows = || (0..table.rows).filter(|&row| !column.is_gap(row));
        match column {
            SearchColumn::Measure(measure) if measure.range > 0.0 => None,
            SearchColumn::Measure(_) => Some(if rows().next().is_none() { Self::Empty } else { Self::Constant }),
            SearchColumn::Category(category) => match category.seen {
                0 => Some(Self::Empty),
                1 => Some(Self::Constant),
                2..FEWEST_IDENTIFIERS => None,
                seen => {
                    // In a table of counts the weights are the rows. In a survey they are not, and each row has its own state.
                    let weight: f64 = rows().map(|row| table.weights.get(row)).sum();
                    (2.0 * seen as f64 > weight || 10 * seen > 9 * rows().count()).then_some(Self::Identifier)
                }
            },
        }
    }
}

/// An arrow is a parent and a child.
#[derive(Debug, Clone, Default)]
pub struct NamedConstraints {
    pub required: Vec<[String; 2]>,
    pub forbidden: Vec<[String; 2]>,
    pub tiers: Vec<Vec<String>>,
    pub most_parents: Option<usize>,
    /// A parent of all the other columns.
    pub class: Option<String>,
}

pub struct ResolvedConstraints {
    /// What the user or the order of time lays down.
    pub known: ArrowLimits,
    /// With what the columns cannot do as well.
    pub limits: ArrowLimits,
    pub class: Option<usize>,
}

impl NamedConstraints {
    fn tier_of_each(&self, table: &NamedTable<'_>) -> Result<Vec<Option<usize>>, Error> {
        let mut tiers = vec![None; table.names.len()];
        for (tier, names) in self.tiers.iter().enumerate() {
            for name in names {
                if tiers[table.find(name)?].replace(tier).is_some_and(|earlier| earlier != tier) {
                    return Err(Error::repeated(format!("`{name}` is in two tiers")));
                }
            }
        }
        Ok(tiers)
    }

    /// `is_earlier` marks the variables that come before the present slice. They have no parents.
    pub fn resolve(&self, table: &NamedTable<'_>, is_earlier: &[bool]) -> Result<ResolvedConstraints, Error> {
        let names = &table.names;
        let is_real = |variable: usize| table.table.is_real(variable);
        let arrow = |[parent, child]: &[String; 2]| Ok((table.find(parent)?, table.find(child)?));
        let forbidden: HashSet<_> = self.forbidden.iter().map(arrow).collect::<Result<_, Error>>()?;
        let tiers = self.tier_of_each(table)?;
        let is_backward =
            |parent: usize, child: usize| tiers[parent].zip(tiers[child]).is_some_and(|(from, to)| from > to);

        let mut arrows: Vec<_> = self.required.iter().map(arrow).collect::<Result<_, Error>>()?;
        let class = self.class.as_ref().map(|name| table.find(name)).transpose()?;
        if let Some(class) = class {
            let is_feature = |&other: &usize| other != class && table.unsearched[other].is_none() && !is_earlier[other];
            arrows.extend((0..names.len()).filter(is_feature).map(|feature| (class, feature)));
        }
        let mut required = vec![Vec::new(); names.len()];
        for (parent, child) in arrows {
            let obstacle = if forbidden.contains(&(parent, child)) {
                "it is also forbidden"
            } else if is_backward(parent, child) {
                "it points to an earlier tier"
            } else if is_earlier[child] {
                "only a variable of the present slice has parents"
            } else if is_real(parent) && !is_real(child) {
                "a search gives a category no real parent; bin the real first or, if its numbers are labels, read it as categories"
            } else if [parent, child].iter().any(|&end| table.unsearched[end] == Some(Unsearched::Empty)) {
                "one of those columns has no value"
            } else {
                required[child].push(parent);
                continue;
            };
            let (parent, child) = (names[parent], names[child]);
            return Err(Error::setting(format!("the arrow `{parent} -> {child}` is required, but {obstacle}")));
        }
        for parents in &mut required {
            parents.sort_unstable();
            parents.dedup();
        }
        let most_parents = self.most_parents.unwrap_or(usize::MAX);
        check_required(&required, most_parents, names)?;

        // Such a pair could be joined neither way, and the user would take it for independent.
        let is_searched = |&variable: &usize| table.unsearched[variable].is_none() && tiers[variable].is_some();
        let (reals, categories) = table.table.by_kind((0..names.len()).filter(is_searched));
        for (&real, &category) in reals.iter().flat_map(|real| categories.iter().map(move |category| (real, category)))
        {
            if is_backward(category, real) && !forbidden.contains(&(real, category)) {
                let (real, category) = (names[real], names[category]);
                return Err(Error::setting(format!(
                    "the number `{real}` is in an earlier tier than the category `{category}`, but a search gives a category no \
                     real parent; bin `{real}`, or forbid that arrow"
                )));
            }
        }

        let mut known = ArrowLimits::new(required, most_parents);
        forbidden.into_iter().for_each(|(parent, child)| known.forbid(parent, child));
        if !self.tiers.is_empty() || is_earlier.contains(&true) {
            known.forbid_all(|parent, child| is_backward(parent, child) || is_earlier[child]);
        }
        let mut limits = known.clone();
        let is_searched: Vec<_> = table.unsearched.iter().map(Option::is_none).collect();
        let reals: Vec<_> = (0..names.len()).map(is_real).collect();
        limits.forbid_all(|parent, child| {
            !is_searched[parent] || !is_searched[child] || (reals[parent] && !reals[child]) || Some(child) == class
        });
        Ok(ResolvedConstraints { known, limits, class })
    }
}

fn check_required(required: &Parents, most_parents: usize, names: &[&str]) -> Result<(), Error> {
    let mut graph = Graph::new(vec![false; names.len()]);
    for (child, parents) in required.iter().enumerate() {
        if parents.len() > most_parents {
            return Err(Error::setting(format!(
                "`{}` must have {}, but `max_parents` is {most_parents}",
                names[child],
                Count(parents.len(), "parent")
            )));
        }
        parents.iter().for_each(|&parent| graph.add_arrow(parent, child));
    }
    let Some(cycle) = graph.find_cycle() else { return Ok(()) };
    let cycle: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&variable| names[variable]).collect();
    Err(Error::setting(format!("the required arrows make a cycle: {}", cycle.join(" -> "))))
}
