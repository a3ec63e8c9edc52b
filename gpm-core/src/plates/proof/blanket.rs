//! `blanket(x) == {...}`, for every length. A blanket reaches no further than one factor, so the widest cases show all.

use super::cases::{Case, Detail, for_each_choice};
use super::setting::{Sample, Setting, Wiring};
use super::{Elements, Refutation, list};
use crate::ir::Index;

const DETAIL: Detail = Detail { margin: 1, periods: 1 };

pub fn prove(setting: &Setting<'_>) -> Result<(), Refutation> {
    let typical: Vec<_> = setting.profiles.iter().map(|profile| profile.typical(DETAIL)).collect();
    check(setting, &typical, true)?;
    let cases: Vec<_> = setting.profiles.iter().map(|profile| profile.widest(DETAIL)).collect();
    for_each_choice(&cases, |cases| check(setting, cases, false))
}

/// The elements that share a factor with the claim's, unless that is given or does not exist.
fn neighbours(setting: &Setting<'_>, sample: &Sample<'_>) -> Option<Vec<usize>> {
    let of =
        sample.find(&setting.sets[0][0]).next().filter(|&of| !sample.graph.is_given(of) && !sample.is_too_short)?;
    Some(sample.graph.moral_neighbours(of))
}

/// Nothing may be missing from the claim. In the typical case, nothing may be extra either.
fn check(setting: &Setting<'_>, cases: &[Case], is_typical: bool) -> Result<(), Refutation> {
    let (model, claimed) = (setting.model, &setting.sets[1]);
    let with_all_links = match setting.is_wired_by_data() {
        true => setting.with_sample(cases, Wiring::All, |sample| neighbours(setting, sample))?,
        false => None,
    };
    setting.with_sample(cases, Wiring::Unpicked, |sample| {
        let Some(neighbours) = neighbours(setting, sample) else { return Ok(()) };
        let is_random = |element: &usize| !sample.graph.is_given(*element);
        let blanket: Vec<_> = neighbours.iter().copied().filter(is_random).collect();
        if with_all_links.is_some_and(|most| !most.into_iter().filter(is_random).eq(blanket.iter().copied())) {
            return Err(setting.depends_on_wiring());
        }
        let is_claimed = |element: &usize| claimed.iter().any(|elements| sample.find(elements).contains(element));
        let missing: Vec<_> = blanket.iter().copied().filter(|element| !is_claimed(element)).collect();
        let is_extra = |elements: &Elements| is_typical && is_extra(setting, sample, cases, elements, &neighbours);
        let extra = claimed.iter().zip(setting.written[1]).filter(|(elements, _)| is_extra(elements));
        let extra: Vec<_> = extra.map(|(_, written)| written.clone()).collect();
        if missing.is_empty() && extra.is_empty() {
            return Ok(());
        }
        let missing = as_written(setting, sample, cases, &missing);
        let changes = [("add", missing), ("remove", extra)].into_iter().filter(|(_, set)| !set.is_empty());
        let changes: Vec<_> = changes.map(|(verb, set)| format!("{verb} `{}`", list(model, &set))).collect();
        let place = if is_typical { String::new() } else { format!(" {}", setting.place(cases)) };
        let [of, blanket] =
            [setting.written[0], &as_written(setting, sample, cases, &blanket)].map(|set| list(model, set));
        Err(Refutation::new(format!("the Markov blanket of `{of}` is {{{blanket}}}{place}"), changes.join(" and ")))
    })?
}

/// A whole array may lack the elements at the ends of a plate.
fn is_extra(
    setting: &Setting<'_>,
    sample: &Sample<'_>,
    cases: &[Case],
    elements: &Elements,
    neighbours: &[usize],
) -> bool {
    let is_neighbour = |element: usize| neighbours.binary_search(&element).is_ok();
    let is_inner = |element: usize| {
        sample.numbering.positions(element).all(|(axis, at)| {
            let profile = &setting.profiles[axis];
            at >= profile.constants + profile.span && at + profile.span < cases[axis].length
        })
    };
    let (found, of) = (sample.find(elements), sample.find(&setting.sets[0][0]));
    !found.is_empty() && !found.clone().any(is_neighbour)
        || found.into_iter().any(|element| is_inner(element) && !is_neighbour(element) && !of.contains(&element))
}

/// Elements by their offsets from the claim's own or by constants, and by their array where neither will do.
fn as_written(setting: &Setting<'_>, sample: &Sample<'_>, cases: &[Case], elements: &[usize]) -> Vec<Elements> {
    let of = setting.sets[0][0].indices();
    let index = |(axis, position): (usize, usize)| {
        let (profile, length) = (&setting.profiles[axis], cases[axis].length as isize);
        let offset = of.iter().find_map(|index| {
            let Index::Offset(running, written) = *index else { return None };
            let offset = position as isize - cases[axis].at.filter(|_| running == axis)? as isize;
            let turns: &[isize] = if setting.model.axes[axis].wraps { &[0, -1, 1] } else { &[0] };
            turns.iter().map(|turn| offset + turn * length).find(|offset| offset.abs_diff(written) <= profile.span)
        });
        let is_constant = position < profile.constants + profile.span && profile.constants > 0;
        offset.map(|offset| Index::Offset(axis, offset)).or(is_constant.then_some(Index::At(position)))
    };
    let each = elements.iter().map(|&element| Elements {
        variable: sample.numbering.variable_of(element),
        access: sample.numbering.positions(element).map(index).collect(),
    });
    let mut written = Vec::new();
    for array in each.collect::<Vec<_>>().chunk_by(|a, b| a.variable == b.variable) {
        let whole = array.iter().find(|elements| elements.access.is_none());
        written.extend_from_slice(whole.map_or(array, std::slice::from_ref));
    }
    written
}
