//! `identifiable` and `!identifiable`, for every length.
//!
//! Merging elements of one role never removes a hedge. So if there is none once each gap is merged into a few cells, there
//! is none however long the gaps are. The other way round, a hedge in the shortest plate stays one in every longer plate.

use super::cases::{Case, for_each_choice};
use super::merging::{DETAILS, Merged};
use super::setting::{Sample, Setting, Wiring};
use super::{Refutation, list};
use crate::causal::{CausalDiagram, CausalQuestion, Verdict};
use crate::graph::Graph;

/// The claim in one case.
struct Posed {
    question: CausalQuestion,
    hidden: Vec<usize>,
}

/// The setting's sets are the causes, the outcomes, the conditions and the hidden variables.
pub fn prove(setting: &Setting<'_>, holds: bool) -> Result<(), Refutation> {
    if holds { always_identifiable(setting) } else { never_identifiable(setting) }
}

/// `None` where the claim says nothing. `renumber` gives the element that stands for each.
fn pose(setting: &Setting<'_>, sample: &Sample<'_>, renumber: &dyn Fn(usize) -> usize) -> Option<Posed> {
    let [causes, outcomes, conditions, hidden] = sample.find_sets(setting)?.map(|set| {
        let mut set: Vec<_> = set.into_iter().map(renumber).collect();
        set.sort_unstable();
        set.dedup();
        set
    });
    Some(Posed { question: CausalQuestion { causes, outcomes, conditions }, hidden })
}

fn subject(setting: &Setting<'_>) -> String {
    let [causes, outcomes] = [0, 1].map(|set| list(setting.model, setting.written[set]));
    format!("the effect of `{causes}` on `{outcomes}`")
}

/// Why the effect is not identifiable in a case, or `None` if it is or the claim says nothing.
fn counterexample(setting: &Setting<'_>, cases: &[Case]) -> Result<Option<Refutation>, Refutation> {
    setting.with_sample(cases, Wiring::Fewest, |sample| {
        let Some(Posed { question, hidden }) = pose(setting, sample, &|element| element) else { return Ok(None) };
        // No data has indices that close a cycle.
        if sample.graph.find_cycle().is_some() {
            return Ok(None);
        }
        let name = |element| sample.numbering.name(element);
        let diagram = diagram_of(&sample.graph, &question, &hidden, &name)?;
        match diagram.verdict(&question) {
            Verdict::Identifiable => Ok(None),
            Verdict::Undecided(element) => Err(Refutation::hidden_in_clique(&name(element))),
            Verdict::Confounded(witness) => {
                let (place, reason) = (setting.place(cases), witness.reason(&diagram, &name));
                let message = format!("{} is not identifiable {place}: {reason}", subject(setting));
                Ok(Some(Refutation::new(message, witness.advice(&diagram, &name))))
            }
        }
    })?
}

fn diagram_of(
    graph: &Graph,
    question: &CausalQuestion,
    hidden: &[usize],
    name: &dyn Fn(usize) -> String,
) -> Result<CausalDiagram, Refutation> {
    let diagram = CausalDiagram::new(graph, hidden);
    match question.causes.iter().find(|&&cause| diagram.is_joined(cause)) {
        Some(&cause) => Err(Refutation::cause_in_clique(&name(cause))),
        None => Ok(diagram),
    }
}

fn always_identifiable(setting: &Setting<'_>) -> Result<(), Refutation> {
    for &detail in &DETAILS[..if setting.is_wired_by_data() { 2 } else { DETAILS.len() }] {
        let cases: Vec<_> = setting.profiles.iter().map(|profile| profile.widest(detail)).collect();
        let mut is_proved = true;
        for_each_choice(&cases, |cases| {
            let has_no_hedge = setting.with_sample(cases, Wiring::All, |sample| {
                let Merged { graph, first_alike } = Merged::of(setting, sample, cases, detail);
                let Some(Posed { mut question, hidden }) = pose(setting, sample, &|element| first_alike[element])
                else {
                    return Ok(true);
                };
                // The effect on the outcomes and the conditions together gives the conditional one.
                question.outcomes.append(&mut question.conditions);
                let diagram = diagram_of(&graph, &question, &hidden, &|element| sample.numbering.name(element))?;
                Ok(diagram.is_identifiable(&question))
            })??;
            if has_no_hedge {
                return Ok(());
            }
            is_proved = false;
            match counterexample(setting, cases)? {
                Some(refutation) => {
                    Err(setting.shortest(cases, refutation, |cases| counterexample(setting, cases).ok()?).1)
                }
                None => Ok(()),
            }
        })?;
        if is_proved {
            return Ok(());
        }
    }
    Err(match setting.is_wired_by_data() {
        true => setting.depends_on_wiring(),
        false => Refutation::undecided("no short plate has a hedge, but a longer one may"),
    })
}

fn never_identifiable(setting: &Setting<'_>) -> Result<(), Refutation> {
    if let Some(undecided) = setting.depends_on_indices_or_rows() {
        return Err(undecided);
    }
    let cases: Vec<_> = setting.profiles.iter().map(|profile| profile.narrowest()).collect();
    let mut is_proved = setting.profiles.iter().all(|profile| profile.is_covered());
    for_each_choice(&cases, |cases| {
        let is_posed = setting.with_sample(cases, Wiring::Fewest, |sample| sample.find_sets::<4>(setting).is_some())?;
        if is_posed && counterexample(setting, cases)?.is_none() {
            let message = format!("{} is identifiable {}", subject(setting), setting.place(cases));
            return Err(Refutation::new(message, "hide more variables, or remove the assertion"));
        }
        // Putting positions in may break a hedge that spans that place.
        is_proved &= cases.iter().all(|case| case.stretches_after.is_none()) || keeps_hedge(setting, cases)?;
        Ok(())
    })?;
    is_proved.then_some(()).ok_or_else(|| Refutation::undecided("short plates have a hedge, but a longer one may not"))
}

/// Whether there is a hedge among the links that do not cross a place where positions may be put in.
fn keeps_hedge(setting: &Setting<'_>, cases: &[Case]) -> Result<bool, Refutation> {
    setting.with_sample(cases, Wiring::Fewest, |sample| {
        let Some(Posed { question, hidden }) = pose(setting, sample, &|element| element) else { return true };
        let mut graph = sample.without_links();
        let arrows = sample.graph.arrows().filter(|&(a, b)| !sample.crosses_stretch(setting, cases, a, b));
        arrows.for_each(|(parent, child)| graph.add_arrow(parent, child));
        !CausalDiagram::new(&graph, &hidden).is_identifiable(&question)
    })
}
