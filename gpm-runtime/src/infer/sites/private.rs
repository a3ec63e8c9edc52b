//! Which hidden variables are *private*: each of their elements touches at most one site, directly or through other private
//! variables. The component of a pixel's mixture is private to the pixel's label.
//!
//! They are taken out of the field by bucket elimination (Dechter, 1999), planned once for all elements of a variable. Its
//! *bucket* multiplies all that mentions an element, and sums or maximises over that element. This leaves a *message* over the
//! other variables, the *separator*. The last message of each group is over one site, or over nothing.

use gpm_core::ir::{FactorId, Index, VariableId};

use crate::infer::query::{Query, Task};

/// The most entries of a bucket that has several variables in its separator.
const MOST_ENTRIES: f64 = 4096.0;

/// A hidden variable and its indices, such as `y[r + 1, c]`.
#[derive(Debug, Clone, PartialEq)]
pub struct Access {
    pub variable: VariableId,
    pub indices: Vec<Index>,
}

/// What a bucket multiplies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Multiplicand {
    Factor(FactorId),
    /// That of the earlier bucket with this number.
    Message(usize),
}

#[derive(Debug)]
pub struct BucketInput {
    pub multiplicand: Multiplicand,
    /// For each hidden variable of its scope, the axis of the bucket's table.
    pub axes: Vec<usize>,
}

#[derive(Debug)]
pub struct Bucket {
    pub variable: VariableId,
    pub is_maximised: bool,
    /// Each with indices that follow from those of the bucket's own element.
    pub separator: Vec<Access>,
    /// Of the axes of its table: the separator's, and last the variable's own.
    pub cards: Vec<usize>,
    pub inputs: Vec<BucketInput>,
    /// The bucket that takes its message, unless that goes to the field.
    pub parent: Option<usize>,
}

/// A factor or a message, with its hidden variables.
struct HiddenScope {
    multiplicand: Multiplicand,
    accesses: Vec<Access>,
}

impl Access {
    /// Its indices in terms of the axes of `anchor`, if they follow from that one's.
    fn relative_to(&self, anchor: &Self, query: &Query<'_>) -> Option<Self> {
        let anchor_has = |axis, index| {
            let mut indices = query.axes(anchor.variable).iter().zip(&anchor.indices);
            indices.any(|pair| pair == (&axis, &index))
        };
        let relative = |(&axis, &index)| match index {
            _ if anchor_has(axis, index) => Some(Index::Offset(axis, 0)),
            Index::End(set, _) => {
                let pairs = query.model.ir().edge_sets[set].pairs;
                anchor_has(pairs, Index::Offset(pairs, 0)).then_some(index)
            }
            _ => None,
        };
        let indices = query.axes(self.variable).iter().zip(&self.indices).map(relative).collect::<Option<_>>()?;
        Some(Self { variable: self.variable, indices })
    }
}

impl Bucket {
    /// `None` if some scope joins an element of the variable to anything but what its own indices pick.
    fn of(variable: VariableId, scopes: &[&HiddenScope], query: &Query<'_>, task: &Task<'_, '_>) -> Option<Self> {
        const OWN_AXIS: usize = usize::MAX;
        let mut separator = Vec::new();
        let mut inputs = Vec::new();
        for scope in scopes {
            let anchor = scope.accesses.iter().find(|access| access.variable == variable)?;
            let mut axes = Vec::new();
            for access in &scope.accesses {
                if access == anchor {
                    axes.push(OWN_AXIS);
                    continue;
                }
                let relative = access.relative_to(anchor, query).filter(|_| access.variable != variable)?;
                let axis = separator.iter().position(|earlier| *earlier == relative).unwrap_or(separator.len());
                if axis == separator.len() {
                    separator.push(relative);
                }
                axes.push(axis);
            }
            inputs.push(BucketInput { multiplicand: scope.multiplicand, axes });
        }
        for axis in inputs.iter_mut().flat_map(|input| &mut input.axes).filter(|axis| **axis == OWN_AXIS) {
            *axis = separator.len();
        }
        let variables = separator.iter().map(|access| access.variable).chain([variable]);
        let cards = variables.map(|variable| query.card(variable)).collect();
        let bucket = Self { variable, is_maximised: task.maximises(variable), separator, cards, inputs, parent: None };

        // A maximum cannot be taken inside a sum.
        let waits_for_a_sum =
            bucket.is_maximised && bucket.separator.iter().any(|access| !task.maximises(access.variable));
        let is_too_wide = bucket.separator.len() > 1 && bucket.entries() > MOST_ENTRIES;
        (!waits_for_a_sum && !is_too_wide).then_some(bucket)
    }

    fn entries(&self) -> f64 {
        self.cards.iter().map(|&card| card as f64).product()
    }

    /// What its tables take, with its messages and the posteriors of its separator.
    pub fn bytes(&self, query: &Query<'_>) -> f64 {
        let separator_entries = self.entries() / query.card(self.variable) as f64;
        8.0 * query.elements(self.variable) as f64 * (self.entries() + 2.0 * separator_entries)
    }
}

/// The buckets of the private variables, in the order of their elimination. They take at most `most_bytes`.
pub fn plan(
    query: &Query<'_>,
    task: &Task<'_, '_>,
    factors: &[FactorId],
    is_hidden: &[bool],
    most_bytes: f64,
) -> Vec<Bucket> {
    let hidden = is_hidden.iter().filter(|&&is_hidden| is_hidden).count();
    if hidden < 2 {
        return Vec::new();
    }
    let buckets = eliminate_greedily(query, task, factors, is_hidden, most_bytes);
    // A field keeps some sites. Where nothing else is left, they are the last variable of each group.
    let fewest_sites = usize::from(buckets.len() == hidden);
    keep_private(buckets, fewest_sites)
}

/// Eliminates every variable that has a bucket, those with the smallest first.
fn eliminate_greedily(
    query: &Query<'_>,
    task: &Task<'_, '_>,
    factors: &[FactorId],
    is_hidden: &[bool],
    most_bytes: f64,
) -> Vec<Bucket> {
    let mut graph = ScopeGraph { scopes: Vec::new(), mentions: vec![Vec::new(); is_hidden.len()] };
    for &factor in factors {
        let repeat = &query.model.ir().factors[factor].repeat;
        let hidden = query.scope(factor).iter().enumerate().filter(|&(_, &variable)| is_hidden[variable]);
        let accesses = hidden.map(|(at, &variable)| Access { variable, indices: repeat.access(at).to_vec() });
        graph.add(HiddenScope { multiplicand: Multiplicand::Factor(factor), accesses: accesses.collect() });
    }
    let candidate = |graph: &ScopeGraph, variable: VariableId| {
        is_hidden[variable].then(|| Bucket::of(variable, &graph.scopes_of(variable), query, task)).flatten()
    };
    let mut candidates: Vec<_> = (0..is_hidden.len()).map(|variable| candidate(&graph, variable)).collect();
    let mut buckets = Vec::<Bucket>::new();
    let mut spare_bytes = most_bytes;
    loop {
        let affordable = candidates.iter().flatten().filter(|bucket| bucket.bytes(query) <= spare_bytes);
        let smallest = affordable.min_by_key(|bucket| (bucket.separator.len(), bucket.entries() as u64));
        let Some(bucket) = smallest.map(|bucket| bucket.variable).and_then(|variable| candidates[variable].take())
        else {
            return buckets;
        };
        spare_bytes -= bucket.bytes(query);
        for input in &bucket.inputs {
            if let Multiplicand::Message(child) = input.multiplicand {
                buckets[child].parent = Some(buckets.len());
            }
        }
        graph.remove(bucket.variable);
        graph.add(HiddenScope {
            multiplicand: Multiplicand::Message(buckets.len()),
            accesses: bucket.separator.clone(),
        });
        for neighbour in &bucket.separator {
            candidates[neighbour.variable] = candidate(&graph, neighbour.variable);
        }
        buckets.push(bucket);
    }
}

/// Drops the buckets whose messages would reach the field over more than one site, or over fewer than `fewest_sites`.
fn keep_private(mut buckets: Vec<Bucket>, fewest_sites: usize) -> Vec<Bucket> {
    let mut is_kept = vec![false; buckets.len()];
    for (number, bucket) in buckets.iter_mut().enumerate().rev() {
        bucket.parent = bucket.parent.filter(|&parent| is_kept[parent]);
        is_kept[number] = bucket.parent.is_some() || (fewest_sites..=1).contains(&bucket.separator.len());
    }
    let renumbered = |number: usize| is_kept[..number].iter().filter(|&&is_kept| is_kept).count();
    let mut kept = Vec::new();
    for (mut bucket, _) in buckets.into_iter().zip(&is_kept).filter(|&(_, &is_kept)| is_kept) {
        bucket.parent = bucket.parent.map(renumbered);
        for input in &mut bucket.inputs {
            if let Multiplicand::Message(child) = &mut input.multiplicand {
                *child = renumbered(*child);
            }
        }
        kept.push(bucket);
    }
    kept
}

/// The factors and messages that no bucket has taken yet.
struct ScopeGraph {
    scopes: Vec<Option<HiddenScope>>,
    /// For each variable, the scopes that have had it.
    mentions: Vec<Vec<usize>>,
}

impl ScopeGraph {
    fn add(&mut self, scope: HiddenScope) {
        for access in &scope.accesses {
            self.mentions[access.variable].push(self.scopes.len());
            self.mentions[access.variable].dedup();
        }
        self.scopes.push(Some(scope));
    }

    fn scopes_of(&self, variable: VariableId) -> Vec<&HiddenScope> {
        self.mentions[variable].iter().filter_map(|&scope| self.scopes[scope].as_ref()).collect()
    }

    fn remove(&mut self, variable: VariableId) {
        for &scope in &self.mentions[variable] {
            self.scopes[scope] = None;
        }
    }
}
