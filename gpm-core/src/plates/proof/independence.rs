//! `independent` and `!independent`, for every length.
//!
//! Merging elements never closes a path. So if the sets are separated once each gap is merged into a few cells, they are
//! separated however long the gaps are. The other way round, a path that is open in the shortest plate stays open.

use std::collections::HashMap;

use super::cases::{Case, Detail, for_each_choice};
use super::merging::{DETAILS, Merged};
use super::setting::{Sample, Setting, Wiring};
use super::{Refutation, list};
use crate::graph::Graph;

pub fn prove(setting: &Setting<'_>, holds: bool) -> Result<(), Refutation> {
    if holds { always_separated(setting) } else { never_separated(setting) }
}

/// The two sides without their givens, and what is conditioned on. `None` where the claim says nothing.
fn sets(setting: &Setting<'_>, sample: &Sample<'_>) -> Option<[Vec<usize>; 3]> {
    let mut sets = sample.find_sets(setting)?;
    sets.iter_mut().for_each(|set| set.retain(|&element| !sample.graph.is_given(element)));
    Some(sets).filter(|[a, b, _]| !a.is_empty() && !b.is_empty())
}

/// The subject of a message, and its condition.
fn wording(setting: &Setting<'_>) -> (String, String) {
    let [a, b, given] = [0, 1, 2].map(|set| list(setting.model, setting.written[set]));
    (format!("`{a}` and `{b}`"), if given.is_empty() { given } else { format!(" given `{given}`") })
}

fn always_separated(setting: &Setting<'_>) -> Result<(), Refutation> {
    // Pairs and indices lead anywhere, so with them finer detail seldom helps.
    for &detail in &DETAILS[..if setting.is_wired_by_data() { 2 } else { DETAILS.len() }] {
        let cases: Vec<_> = setting.profiles.iter().map(|profile| profile.widest(detail)).collect();
        let mut is_proved = true;
        for_each_choice(&cases, |cases| {
            if setting.with_sample(cases, Wiring::All, |sample| is_open_when_merged(setting, sample, cases, detail))? {
                is_proved = false;
                if let Some(path) = open_path(setting, cases)? {
                    return Err(dependent(setting, cases, path));
                }
            }
            Ok(())
        })?;
        if is_proved {
            return Ok(());
        }
    }
    Err(match setting.is_wired_by_data() {
        true => setting.depends_on_wiring(),
        false => Refutation::undecided("no short plate has an open path, but a longer one may"),
    })
}

fn is_open_when_merged(setting: &Setting<'_>, sample: &Sample<'_>, cases: &[Case], detail: Detail) -> bool {
    let Some(sets) = sets(setting, sample) else { return false };
    let Merged { graph, first_alike } = Merged::of(setting, sample, cases, detail);
    let [a, b, given] = sets.map(|set| set.into_iter().map(|element| first_alike[element]).collect::<Vec<_>>());
    graph.open_path(&a, &b, &given).is_some()
}

fn open_path(setting: &Setting<'_>, cases: &[Case]) -> Result<Option<String>, Refutation> {
    setting.with_sample(cases, Wiring::Fewest, |sample| {
        let [a, b, given] = sets(setting, sample)?;
        let path = sample.graph.open_path(&a, &b, &given)?;
        let shown = path.variables.iter().chain(path.colliders.iter().map(|(_, opener)| opener));
        let names: HashMap<_, _> = shown.map(|&element| (element, sample.numbering.name(element))).collect();
        Some(path.describe(|element| &names[&element]))
    })
}

fn dependent(setting: &Setting<'_>, cases: &[Case], path: String) -> Refutation {
    let (cases, path) = setting.shortest(cases, path, |cases| open_path(setting, cases).ok()?);
    let (subject, condition) = wording(setting);
    let help = "condition on a variable that blocks this path, remove one of its edges, or assert `!independent`";
    Refutation::new(format!("{subject} may be dependent{condition}: {}, along {path}", setting.place(&cases)), help)
}

fn never_separated(setting: &Setting<'_>) -> Result<(), Refutation> {
    let cases: Vec<_> = setting.profiles.iter().map(|profile| profile.narrowest()).collect();
    let mut is_proved = setting.profiles.iter().all(|profile| profile.is_covered());
    for_each_choice(&cases, |cases| {
        let stays_open = setting.with_sample(cases, Wiring::Certain, |sample| {
            sets(setting, sample)
                .is_none_or(|[a, b, given]| stretchable(setting, sample, cases).open_path(&a, &b, &given).is_some())
        })?;
        if stays_open {
            return Ok(());
        }
        is_proved = false;
        let is_separated = setting.with_sample(cases, Wiring::Fewest, |sample| {
            sets(setting, sample).is_some_and(|[a, b, given]| sample.graph.open_path(&a, &b, &given).is_none())
        })?;
        if !is_separated {
            return Ok(());
        }
        let (subject, condition) = wording(setting);
        let place = setting.place(cases);
        let message = format!("{subject} are independent{condition} {place}: every path between them is blocked");
        Err(Refutation::new(message, "add an edge, or remove the assertion"))
    })?;
    let of_lengths = || Refutation::undecided("short plates have an open path, but a longer one may not");
    is_proved.then_some(()).ok_or_else(|| setting.depends_on_indices_or_rows().unwrap_or_else(of_lengths))
}

/// The links that a path can still use once positions are put in: those that do not cross that place, and single steps
/// along one variable, which can be repeated.
fn stretchable(setting: &Setting<'_>, sample: &Sample<'_>, cases: &[Case]) -> Graph {
    let numbering = &sample.numbering;
    let survives = |a: usize, b: usize| {
        let distance =
            || numbering.positions(a).zip(numbering.positions(b)).map(|(a, b)| a.1.abs_diff(b.1)).sum::<usize>();
        !sample.crosses_stretch(setting, cases, a, b)
            || numbering.variable_of(a) == numbering.variable_of(b) && distance() == 1
    };
    let mut graph = sample.without_links();
    sample.graph.arrows().filter(|&(a, b)| survives(a, b)).for_each(|(parent, child)| graph.add_arrow(parent, child));
    for clique in sample.graph.cliques() {
        let pairs = clique.iter().enumerate().flat_map(|(at, &a)| clique[..at].iter().map(move |&b| (a, b)));
        pairs.filter(|&(a, b)| survives(a, b)).for_each(|(a, b)| graph.add_clique(vec![a, b]));
    }
    graph
}
