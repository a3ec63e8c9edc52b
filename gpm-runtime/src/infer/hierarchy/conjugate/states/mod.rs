//! The joint factor of all hidden states: an exact query on tables of expected logarithms.
//!
//! All tables lie in one list, and their expected counts in another of the same layout.
//!
//! | Module | Takes |
//! |---|---|
//! | `apart` | Variables whose elements share no table |
//! | `joined` | The others, by the junction tree |
//! | `forest` | The same, faster, if they are joined in pairs and without a cycle |
//! | `mean_field` | The same, if the elements are to be independent |

mod apart;
mod forest;
mod joined;
mod mean_field;

use std::ops::Range;

use apart::Apart;
use gpm_core::ir::VariableId;
use joined::Joined;
use rand::Rng;

use super::pieces::Piece;
use crate::Error;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::Query;

/// What a block will be asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Sum,
    Maximise,
    MeanField,
}

/// Instances that each have a table over some hidden elements.
struct Tabled {
    /// For each of those, its variable and its element in each instance.
    members: Vec<(VariableId, Vec<u32>)>,
    /// For each instance, where its table starts in the list.
    addresses: Vec<u32>,
    entries: usize,
}

/// The numbers of all tables, and room to work in.
#[derive(Debug, Clone, Default)]
pub struct Tables {
    pub lns: Vec<f64>,
    pub counts: Vec<f64>,
    room: apart::Room,
}

pub struct StateBlock {
    /// For each piece, where its tables lie. The evidence's likelihoods follow.
    pub ranges: Vec<Range<usize>>,
    ln_likelihoods: Vec<f64>,
    apart: Vec<Apart>,
    joined: Option<Joined>,
    /// Those with a live hidden element.
    pub variables: Vec<VariableId>,
}

impl Tabled {
    fn of(piece: &Piece<'_>, start: usize) -> Self {
        let (switches, entries) = (&piece.components.switches, piece.components.switches.entries);
        let operands = switches.positions.iter().map(|&position| &piece.cohort.operands[position]);
        let address = |instance: usize| (start + piece.table_of(instance) * entries) as u32;
        Self {
            members: operands.map(|operand| (operand.variable, operand.elements.clone())).collect(),
            addresses: (0..piece.cohort.count).map(address).collect(),
            entries,
        }
    }

    fn has(&self, variable: VariableId) -> bool {
        self.members.iter().any(|(member, _)| *member == variable)
    }
}

impl Piece<'_> {
    /// The number of an instance's table over its switches.
    pub fn table_of(&self, instance: usize) -> usize {
        if self.is_pooled() { instance } else { self.components.groups[instance] as usize }
    }

    /// The numbers of all those tables.
    fn table_numbers(&self) -> usize {
        match (self.is_switched(), self.is_pooled()) {
            (false, _) => 0,
            (true, true) => self.cohort.count.saturating_mul(self.components.switches.entries),
            (true, false) => self.components.len(),
        }
    }
}

impl StateBlock {
    pub fn new(hierarchy: &Hierarchy<'_>, pieces: &[Piece<'_>], treatment: Treatment) -> Result<Self, Error> {
        let query = hierarchy.query;
        let mut live = vec![Vec::new(); query.columns.len()];
        for &(variable, element) in hierarchy.live.iter().filter(|element| query.is_discrete(element.0)) {
            live[variable].push(element as u32);
        }
        live.iter_mut().for_each(|elements| elements.sort_unstable());
        let variables: Vec<_> = (0..live.len()).filter(|&variable| !live[variable].is_empty()).collect();
        check_room(query, pieces, &variables)?;

        let (mut ranges, mut tabled, mut end) = (Vec::new(), Vec::new(), 0);
        for piece in pieces {
            tabled.extend(piece.is_switched().then(|| Tabled::of(piece, end)));
            ranges.push(end..end + piece.table_numbers());
            end += piece.table_numbers();
        }
        let mut ln_likelihoods = Vec::new();
        for &variable in variables.iter().filter(|&&variable| !query.columns[variable].weights.is_empty()) {
            let mut addresses = Vec::new();
            for &element in &live[variable] {
                addresses.push((end + ln_likelihoods.len()) as u32);
                let weights = query.weights((variable, element as usize)).expect("it has a gap and a likelihood");
                ln_likelihoods.extend(weights.iter().map(|weight| weight.ln()));
            }
            tabled.push(Tabled {
                members: vec![(variable, live[variable].clone())],
                addresses,
                entries: query.card(variable),
            });
        }

        let is_joined = |&variable: &VariableId| tabled.iter().any(|each| each.members.len() > 1 && each.has(variable));
        let (joined, apart): (Vec<_>, Vec<_>) = variables.iter().copied().partition(is_joined);
        let apart = apart.into_iter().map(|variable| Apart::new(query, variable, &live[variable], &tabled)).collect();
        let joined =
            (!joined.is_empty()).then(|| Joined::new(query, &joined, &live, &tabled, treatment)).transpose()?;
        Ok(Self { ranges, ln_likelihoods, apart, joined, variables })
    }

    /// Whether a joint draw costs little more than reading the tables.
    pub fn is_cheap_to_draw(&self) -> bool {
        self.joined.as_ref().is_none_or(Joined::is_cheap_to_draw)
    }

    /// With only the likelihoods filled in.
    pub fn tables(&self) -> Tables {
        let mut lns = vec![0.0; self.ranges.last().map_or(0, |last| last.end)];
        lns.extend(&self.ln_likelihoods);
        Tables { counts: vec![0.0; lns.len()], lns, room: apart::Room::default() }
    }

    /// A uniform row for each element of each variable that has a live one.
    pub fn uniform_marginals(&self, query: &Query<'_>) -> Vec<Vec<f64>> {
        let mut marginals = vec![Vec::new(); query.columns.len()];
        for &variable in &self.variables {
            let card = query.card(variable);
            marginals[variable] = vec![1.0 / card as f64; query.elements(variable) * card];
        }
        marginals
    }

    /// The variables whose marginals an update starts from, and so must be kept between updates.
    pub fn remembers(&self, variable: VariableId) -> bool {
        self.joined.as_ref().is_some_and(|joined| joined.is_mean_field() && joined.variables.contains(&variable))
    }

    /// Fills in the counts, and the `marginals` of each variable that has room there. Gives E Σ ln tables + the entropy, which
    /// for an exact query is its ln total.
    pub fn expect(&self, tables: &mut Tables, marginals: &mut [Vec<f64>]) -> f64 {
        tables.counts.fill(0.0);
        let mut ln_total = 0.0;
        for apart in &self.apart {
            ln_total += apart.expect(tables, &mut marginals[apart.variable]);
        }
        ln_total + self.joined.as_ref().map_or(0.0, |joined| joined.expect(tables, marginals))
    }

    /// Writes a draw of the live states or, without a generator, their best. Gives the ln total, or the best ln score.
    pub fn choose(&self, tables: &Tables, point: &mut Point, mut random: Option<&mut (dyn Rng + '_)>) -> f64 {
        let mut ln_total = 0.0;
        for apart in &self.apart {
            ln_total += apart.choose(&tables.lns, &mut point.column_mut(apart.variable).states, random.as_deref_mut());
        }
        ln_total + self.joined.as_ref().map_or(0.0, |joined| joined.choose(&tables.lns, point, random))
    }
}

fn check_room(query: &Query<'_>, pieces: &[Piece<'_>], variables: &[VariableId]) -> Result<(), Error> {
    /// Each table is also held as counts, as plain numbers and as their sums.
    const COPIES: f64 = 4.0;
    let of_tables: f64 = pieces.iter().map(|piece| piece.table_numbers() as f64).sum();
    let of_marginals: f64 = variables.iter().map(|&at| query.elements(at) as f64 * query.card(at) as f64).sum();
    let bytes = 8.0 * (COPIES * of_tables + of_marginals);
    if bytes > query.distribution.budget as f64 { Err(query.over_budget(bytes)) } else { Ok(()) }
}
