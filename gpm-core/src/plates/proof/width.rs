//! The treewidth of a model with plates, over all lengths.
//!
//! A chain is its start and then one slice over and over, joined at interfaces. With those made cliques, no length is
//! wider than the start and one slice. The chain then leaves a clique on its outer neighbours, and the next plate follows.

use super::Refutation;
use super::cases::Profile;
use super::setting::place_text;
use crate::graph::{Graph, Treewidth};
use crate::ir::{AxisId, Extent, Index, Model, VariableId};
use crate::plates::elements::{Numbering, work};
use crate::plates::picks::Picks;
use crate::plates::{Unrolling, index_on};

/// Elements and links of an unrolling that is measured.
const MOST_WORK: usize = 20_000;
/// Positions in a chain's start.
const MOST_POSITIONS: usize = 128;

type Member = (VariableId, Vec<Index>);
type Scope = Vec<Member>;

/// Bounds on the greatest treewidth at any length, with any pairs. The upper one is `usize::MAX` if none is found.
pub fn treewidth(model: &Model) -> Treewidth {
    let at_least = lower_bounds(model).map(|(width, _)| width).max().unwrap_or(0);
    Treewidth { at_least, at_most: upper_bound(model).unwrap_or(usize::MAX) }
}

pub fn prove(model: &Model, claimed: usize) -> Result<(), Refutation> {
    let bound = upper_bound(model);
    if bound.is_some_and(|bound| bound <= claimed) {
        return Ok(());
    }
    let mut refutation = match (lower_bounds(model).find(|&(width, _)| width > claimed), bound) {
        (Some((width, lengths)), _) => {
            let place = place_text(model, &lengths, std::iter::empty());
            let message = format!("this does not hold: the treewidth is at least {width} {place}");
            Refutation::new(message, "remove the assertion: no bound is known for every length")
        }
        (None, Some(bound)) => Refutation::undecided(format!("the treewidth is only known to be at most {bound}")),
        (None, None) => {
            Refutation::undecided("the plates do not come apart into chains, so the treewidth may grow with them")
        }
    };
    if let Some(bound) = bound {
        refutation.help = format!("assert `treewidth <= {bound}`, or remove a link");
    }
    Err(refutation)
}

fn fixed_length(model: &Model, axis: AxisId) -> Option<usize> {
    if let Some(Extent::Fixed(length)) = model.axes[axis].bound { Some(length) } else { None }
}

/// The graph at these lengths, in which an edge set has the pair (0, 1) or none.
fn graph_at(model: &Model, mut lengths: Vec<usize>, picks: Picks) -> Option<Graph> {
    let pairs: Vec<&[[usize; 2]]> =
        model.edge_sets.iter().map(|set| &[[0, 1]][..usize::from(lengths[set.axis] > 1)]).collect();
    model.edge_sets.iter().zip(&pairs).for_each(|(set, pairs)| lengths[set.pairs] = pairs.len());
    let is_small = lengths.iter().copied().fold(work(model, &lengths), usize::max) <= MOST_WORK;
    is_small.then(|| Numbering::new(Unrolling::new(model, lengths, pairs)).graph(picks, |_| true))
}

/// At ever greater lengths.
fn lower_bounds(model: &Model) -> impl Iterator<Item = (usize, Vec<usize>)> {
    [1_usize, 2, 3, 4, 6, 8, 12, 16, 32, 64].into_iter().map_while(|slices| {
        let length = |axis: AxisId| {
            let profile = Profile::of(model, axis, &[], false).unwrap_or_default();
            let length = slices * profile.span.max(1) + profile.constants;
            match fixed_length(model, axis) {
                Some(bound) if model.axes[axis].wraps => bound,
                bound => bound.map_or(length, |bound| length.min(bound)),
            }
        };
        let lengths: Vec<_> = (0..model.axes.len()).map(length).collect();
        let shown =
            lengths.iter().enumerate().map(|(axis, &length)| fixed_length(model, axis).unwrap_or(length)).collect();
        Some((graph_at(model, lengths, Picks::Stated)?.least_treewidth(), shown))
    })
}

fn upper_bound(model: &Model) -> Option<usize> {
    let fixed: Option<Vec<_>> = (0..model.axes.len()).map(|axis| fixed_length(model, axis)).collect();
    let unrolled =
        fixed.filter(|_| model.edge_sets.is_empty()).and_then(|lengths| graph_at(model, lengths, Picks::Any));
    unrolled.map(|graph| graph.treewidth().at_most).into_iter().chain(chain_by_chain(model)).min()
}

fn chain_by_chain(model: &Model) -> Option<usize> {
    let (mut scopes, mut width) = (scopes(model)?, 0);
    while scopes.iter().flatten().any(|(_, access)| !access.is_empty()) {
        let variables = scopes.iter().flatten().map(|&(variable, _)| variable);
        let mut starts = variables.flat_map(|first| model.variables[first].axes.iter().map(move |&axis| (first, axis)));
        let chain = starts.find_map(|(first, axis)| Chain::around(model, &scopes, first, axis))?;
        width = width.max(chain.width()?);
        scopes.retain(|scope| !chain.scopes.contains(scope));
        scopes.extend(Some(chain.outer).filter(|outer| outer.len() > 1));
    }
    Some(width.max(width_of(&scopes)))
}

/// The random elements of each factor that joins any. `None` if they depend on an index that is a variable, or on pairs that
/// need not make a forest.
fn scopes(model: &Model) -> Option<Vec<Scope>> {
    let mut scopes = Vec::new();
    for factor in &model.factors {
        let members = factor.scope.iter().enumerate().filter(|&(_, &variable)| !model.variables[variable].given);
        if members.clone().count() < 2 {
            continue;
        }
        let index = |&index: &Index| match index {
            Index::End(set, end) => {
                Some(Index::Offset(model.edge_sets[set].axis, -isize::from(end != child_end(model, set)?)))
            }
            Index::Offset(axis, _) if model.numbers_pairs(axis) => None,
            Index::Lookup(_) => None,
            index => Some(index),
        };
        // A statement over pairs and over their positions at once would join any two of those.
        let runs_along = |axis: AxisId| factor.repeat.axes.contains(&axis);
        let is_mixed = model.edge_sets.iter().any(|set| runs_along(set.axis) && runs_along(set.pairs));
        if is_mixed {
            return None;
        }
        let members = members.map(|(at, &variable)| {
            Some((variable, factor.repeat.access(at).iter().map(index).collect::<Option<_>>()?))
        });
        scopes.push(members.collect::<Option<_>>()?);
    }
    Some(scopes)
}

/// The child's end, if an arrow within one variable makes the pairs a forest and nothing else joins their positions. A
/// forest is then as wide as a chain, with several slices at one interface.
fn child_end(model: &Model, set: usize) -> Option<usize> {
    let axis = model.edge_sets[set].axis;
    let is_alone = model.edge_sets.iter().filter(|other| other.axis == axis).count() == 1;
    Profile::of(model, axis, &[], false).ok().filter(|profile| is_alone && profile.is_symmetric())?;
    model.factors.iter().find_map(|factor| {
        let (child, parents) = factor.arrow()?;
        let [Index::End(own_set, end)] = *factor.repeat.access(parents.len()) else { return None };
        let is_other_end = |at: usize| parents[at] == child && *factor.repeat.access(at) == [Index::End(set, 1 - end)];
        (own_set == set && (0..parents.len()).any(is_other_end)).then_some(end)
    })
}

fn width_of(scopes: &[Scope]) -> usize {
    let mut members: Vec<&Member> = Vec::new();
    let mut number = |member| {
        members.iter().position(|known| *known == member).unwrap_or_else(|| {
            members.push(member);
            members.len() - 1
        })
    };
    let cliques: Vec<Vec<_>> = scopes.iter().map(|scope| scope.iter().map(&mut number).collect()).collect();
    let mut graph = Graph::new(vec![false; members.len()]);
    for mut clique in cliques {
        clique.sort_unstable();
        clique.dedup();
        graph.add_clique(clique);
    }
    graph.treewidth().at_most
}

/// Variables that are connected along one axis, at one position of each of their other axes.
struct Chain<'a> {
    model: &'a Model,
    axis: AxisId,
    scopes: Vec<Scope>,
    /// The members that are not on the axis.
    outer: Scope,
}

impl<'a> Chain<'a> {
    /// `None` if the variables connected to `first` are also linked along another axis.
    fn around(model: &'a Model, all: &[Scope], first: VariableId, axis: AxisId) -> Option<Self> {
        let (mut inner, mut scopes, mut outer) = (vec![first], Vec::new(), Vec::new());
        let (axes, mut done) = (&model.variables[first].axes, 0);
        while let Some(&variable) = inner.get(done) {
            done += 1;
            for scope in all.iter().filter(|scope| scope.iter().any(|member| member.0 == variable)) {
                if !scopes.contains(scope) {
                    scopes.push(scope.clone());
                }
                for member @ (other, access) in scope {
                    let other_axes = &model.variables[*other].axes;
                    let mut indices = other_axes.iter().zip(access);
                    if !other_axes.contains(&axis) {
                        if !indices.all(|(along, index)| axes.contains(along) || matches!(index, Index::At(_))) {
                            return None;
                        }
                        if !outer.contains(member) {
                            outer.push(member.clone());
                        }
                        continue;
                    }
                    let is_alongside = |(&along, index): (&AxisId, &Index)| {
                        along == axis || axes.contains(&along) && *index == Index::Offset(along, 0)
                    };
                    (other_axes.len() == axes.len() && indices.all(is_alongside)).then_some(())?;
                    inner.extend((!inner.contains(other)).then_some(*other));
                }
            }
        }
        Some(Self { model, axis, scopes, outer })
    }

    fn index(&self, (variable, access): &Member) -> Option<Index> {
        index_on(self.axis, &self.model.variables[*variable], access)
    }

    fn offset(&self, member: &Member) -> Option<isize> {
        if let Some(Index::Offset(_, offset)) = self.index(member) { Some(offset) } else { None }
    }

    /// For each running member, how far it is behind the scope's foremost one.
    fn lags<'s>(&'s self, scope: &'s Scope) -> impl Iterator<Item = (&'s Member, Option<usize>)> {
        let foremost = scope.iter().filter_map(|member| self.offset(member)).max().unwrap_or(0);
        scope.iter().map(move |member| (member, self.offset(member).map(|offset| offset.abs_diff(foremost))))
    }

    /// The instance of a scope whose foremost member is at `front`, without its members beyond `last`.
    fn instance(&self, scope: &Scope, front: usize, last: usize) -> Scope {
        let member = |(member, lag): (&Member, Option<usize>)| match (lag, self.index(member)) {
            (Some(lag), _) => front.checked_sub(lag).filter(|&at| at <= last).map(|at| (member.0, vec![Index::At(at)])),
            (None, Some(constant)) => Some((member.0, vec![constant])),
            (None, None) => Some(member.clone()),
        };
        self.lags(scope).filter_map(member).collect()
    }

    fn width(&self) -> Option<usize> {
        let span_of = |scope: &Scope| self.lags(scope).filter_map(|(_, lag)| lag).max();
        let span = self.scopes.iter().filter_map(span_of).max().unwrap_or(0);
        let constants = self.scopes.iter().flatten().filter_map(|member| match self.index(member) {
            Some(Index::At(at)) => Some(at),
            _ => None,
        });
        let cut = Some(constants.max().unwrap_or(0).saturating_add(span).saturating_add(1))
            .filter(|&cut| cut <= MOST_POSITIONS)?;

        let mut cliques = vec![self.outer.clone()];
        for scope in &self.scopes {
            cliques.extend((0..=cut + 1).map(|front| self.instance(scope, front, front)));
        }
        for last in [cut, cut + 1] {
            let running = self.scopes.iter().filter(|scope| span_of(scope).is_some());
            let later = running
                .flat_map(|scope| (1..=span.max(1)).flat_map(move |ahead| self.instance(scope, last + ahead, last)));
            cliques.push(later.collect());
        }
        // A ring is a chain once the elements that its end links to are taken out, and each adds at most one.
        let mut seam = Vec::new();
        for scope in &self.scopes {
            let span = span_of(scope).unwrap_or(0);
            let leads = self.lags(scope).filter_map(|(member, lag)| Some((member.0, span - lag?)));
            seam.extend(leads.flat_map(|(variable, lead)| (0..lead).map(move |at| (variable, at))));
        }
        seam.sort_unstable();
        seam.dedup();
        Some(width_of(&cliques) + if self.model.axes[self.axis].wraps { seam.len() } else { 0 })
    }
}
