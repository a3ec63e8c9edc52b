//! The distinct cases of a cohort.
//!
//! Instances are in one *group* if they have the same values and the same hidden reals, whatever their hidden states turn out
//! to be. A *component* is a group at one [entry](super::switches). In a topic model, the tokens of one word are a group, and that
//! word under one topic is a component.

use foldhash::HashMap;

use super::cohort::{Cohort, Standing};
use super::evaluation::reads;
use super::switches::{Setting, Switches};
use crate::Error;
use crate::infer::query::Query;

#[derive(Debug, Clone)]
pub struct Components {
    pub switches: Switches,
    /// For each instance, its group.
    pub groups: Vec<u32>,
    /// For each group, its first instance.
    pub leaders: Vec<u32>,
}

/// What instances must share at one position, to be in one group.
#[derive(Debug, Clone, Copy)]
enum Shared {
    Element,
    State,
    Number,
}

impl Components {
    /// With `pools_child`, the instances of a group may differ in their known child. Each component will take `bytes`. The
    /// cohort must not be [nested](Cohort::is_nested).
    pub fn of(query: &Query<'_>, cohort: &Cohort, pools_child: bool, bytes: f64) -> Result<Self, Error> {
        let (groups, leaders) = group(query, cohort, pools_child);
        let switches = Switches::at(query, cohort, cohort.switches(query), bytes * leaders.len() as f64)?;
        Ok(Self { switches, groups, leaders })
    }

    pub fn len(&self) -> usize {
        self.leaders.len() * self.switches.entries
    }

    /// Visits each in turn, the entries changing fastest.
    pub fn for_each(
        &self,
        query: &Query<'_>,
        cohort: &Cohort,
        mut visit: impl FnMut(&Setting) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut setting = Setting::default();
        let mut leaders = self.leaders.iter().map(|&leader| leader as usize);
        leaders.try_for_each(|leader| self.switches.for_each_entry(query, cohort, leader, &mut setting, &mut visit))
    }
}

/// The group of each instance, and the first instance of each group.
fn group(query: &Query<'_>, cohort: &Cohort, pools_child: bool) -> (Vec<u32>, Vec<u32>) {
    let Some(shared) = what_is_shared(query, cohort, pools_child) else {
        let each: Vec<_> = (0..cohort.count as u32).collect();
        return (each.clone(), each);
    };
    let mut numbers = HashMap::<Vec<u64>, u32>::default();
    let (mut groups, mut leaders) = (Vec::with_capacity(cohort.count), Vec::new());
    let (mut key, mut last_key) = (Vec::new(), Vec::new());
    for instance in 0..cohort.count {
        key.clear();
        key.extend(shared.iter().map(|&(position, shared)| {
            let operand = &cohort.operands[position];
            let element = operand.elements[instance] as usize;
            match shared {
                Shared::Element => element as u64,
                Shared::State => query.columns[operand.variable].states[element].into(),
                Shared::Number => query.columns[operand.variable].reals[element].to_bits(),
            }
        }));
        let group = match groups.last() {
            Some(&group) if key == last_key => group,
            _ => numbers.get(&key).copied().unwrap_or(leaders.len() as u32),
        };
        if group as usize == leaders.len() {
            leaders.push(instance as u32);
            numbers.insert(key.clone(), group);
        }
        groups.push(group);
        std::mem::swap(&mut key, &mut last_key);
    }
    (groups, leaders)
}

/// The positions that tell groups apart. `None` if each instance is a group of its own.
fn what_is_shared(query: &Query<'_>, cohort: &Cohort, pools_child: bool) -> Option<Vec<(usize, Shared)>> {
    let factor = &query.model.ir().factors[cohort.factor];
    let reads = reads(query, cohort.factor);
    if reads.index || !factor.repeat.ties.is_empty() {
        return None;
    }
    let own_selectors = query.model.slot_of(cohort.factor).selectors;
    let shifts = || cohort.operands.iter().flat_map(|operand| &operand.shifts);
    let mut all = Vec::new();
    for (position, operand) in cohort.operands.iter().enumerate() {
        let form = &query.model.variables[operand.variable];
        let is_last = position + 1 == cohort.operands.len();
        // A known index has already had its effect on the elements that it picks.
        let is_only_an_index = form.card > 0
            && (own_selectors..factor.selectors).contains(&position)
            && !reads.positions.contains(&position)
            && shifts().all(|shift| shift.position != position);
        let shared = match operand.standing {
            _ if is_only_an_index => continue,
            _ if !operand.shifts.is_empty() => Shared::Element,
            Standing::Hidden | Standing::SameAs(_) if form.card > 0 => continue,
            Standing::Known if is_last && pools_child => continue,
            Standing::Known if form.card > 0 => Shared::State,
            Standing::Known if form.width == 1 && form.indices == 0 => Shared::Number,
            _ => Shared::Element,
        };
        let is_new_each_time = matches!(shared, Shared::Element) && operand.elements.is_sorted_by(|a, b| a < b);
        if is_new_each_time {
            return None;
        }
        all.push((position, shared));
    }
    Some(all)
}
