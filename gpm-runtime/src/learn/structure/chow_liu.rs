//! The tree of the greatest likelihood (Chow and Liu, 1968), and the tree-augmented classifier (Friedman, Geiger and Goldszmidt,
//! 1997).
//!
//! An arrow gains N times the mutual information of its ends, given the class if there is one. Limits may allow an arrow in only
//! one direction, so the tree is a maximum arborescence, found by contracting cycles (Edmonds, 1967; Tarjan, 1977).

use super::limits::ArrowLimits;
use super::monitor::Monitor;
use super::score::{Parents, Scorer, with};

/// The best arrow from one source into a group of variables.
#[derive(Clone, Copy)]
struct BestArrow {
    gain: f64,
    child: usize,
}

/// A variable, or a cycle of groups that has been contracted.
struct NodeGroup {
    /// By source. The last source is no parent at all.
    entries: Vec<BestArrow>,
    /// The source and the entry that it has picked.
    picked: Option<(usize, BestArrow)>,
    /// The group that it has become part of.
    within: Option<usize>,
}

/// For each variable its parent, or the number of variables if it has none. `gains` goes by child, and then by source.
fn maximum_arborescence(gains: Vec<Vec<f64>>) -> Vec<usize> {
    let variables = gains.len();
    let group = |(child, gains): (usize, Vec<f64>)| {
        let entries = gains.into_iter().map(|gain| BestArrow { gain, child }).collect();
        NodeGroup { entries, picked: None, within: None }
    };
    let mut groups: Vec<_> = gains.into_iter().enumerate().map(group).collect();
    // The outermost group of each variable.
    let mut group_of: Vec<_> = (0..variables).collect();
    for start in 0..variables {
        // Each group on the path has picked an arrow from the next.
        let mut path = vec![group_of[start]];
        while let Some(&last) = path.last().filter(|&&last| groups[last].picked.is_none()) {
            let entries = &groups[last].entries;
            let (mut source, mut entry) = (variables, entries[variables]);
            for (other, (rival, &group)) in entries.iter().zip(&group_of).enumerate() {
                if rival.gain > entry.gain && group != last {
                    (source, entry) = (other, *rival);
                }
            }
            groups[last].picked = Some((source, entry));
            let Some(&next) = group_of.get(source) else { break };
            match path.iter().position(|&group| group == next) {
                None => path.push(next),
                Some(first) => {
                    let cycle = contract(&mut groups, &path.split_off(first));
                    group_of.iter_mut().for_each(|group| *group = groups[*group].within.unwrap_or(*group));
                    path.push(cycle);
                }
            }
        }
    }

    // From the outside in, an arrow replaces those picked by the smaller groups that hold its child.
    let mut parents = vec![variables; variables];
    for outer in (0..groups.len()).rev() {
        let Some((source, entry)) = groups[outer].picked else { continue };
        parents[entry.child] = source;
        let mut inner = entry.child;
        while inner != outer {
            groups[inner].picked = None;
            inner = groups[inner].within.expect("the child is in the group");
        }
    }
    parents
}

/// Makes one group of a cycle. An arrow into it gains what it does beyond the arrow that it would replace.
fn contract(groups: &mut Vec<NodeGroup>, cycle: &[usize]) -> usize {
    let id = groups.len();
    let mut entries = vec![BestArrow { gain: f64::NEG_INFINITY, child: 0 }; groups[cycle[0]].entries.len()];
    for &member in cycle {
        let (_, replaced) = groups[member].picked.expect("it is on a cycle");
        groups[member].within = Some(id);
        for (best, entry) in entries.iter_mut().zip(std::mem::take(&mut groups[member].entries)) {
            if entry.gain - replaced.gain > best.gain {
                *best = BestArrow { gain: entry.gain - replaced.gain, ..entry };
            }
        }
    }
    groups.push(NodeGroup { entries, picked: None, within: None });
    id
}

/// Each variable has at most one parent besides the `class`, which is among its required ones. The scorer has no penalty.
pub fn chow_liu(scorer: &Scorer<'_>, limits: &ArrowLimits, class: Option<usize>, monitor: &mut Monitor<'_>) -> Parents {
    let variables = limits.variables();
    let is_free = |child: usize| limits.required[child].iter().all(|&parent| Some(parent) == class);
    // Information is symmetric, so of two arrows that may both be drawn, one is scored.
    let is_mirrored = |parent: usize, child: usize| {
        parent < child
            && limits.allows(parent, child)
            && limits.allows(child, parent)
            && is_free(parent)
            && limits.required[parent].len() == limits.required[child].len()
    };
    let gains_of = |child: usize| {
        let required = &limits.required[child];
        let mut gains = vec![f64::NEG_INFINITY; variables + 1];
        if !is_free(child) {
            required.iter().filter(|&&parent| Some(parent) != class).for_each(|&parent| gains[parent] = 0.0);
            return gains;
        }
        gains[variables] = scorer.table.rounding();
        let mut candidates = limits.candidates(child, required);
        // NaN marks a gain that is still to be copied.
        candidates.extract_if(.., |&mut parent| is_mirrored(parent, child)).for_each(|parent| gains[parent] = f64::NAN);
        let score = scorer.family(child, required);
        scorer
            .additions(child, required, candidates)
            .into_iter()
            .for_each(|(parent, added)| gains[parent] = added - score);
        gains
    };
    let mut gains = monitor.run_all(variables, gains_of);
    let mut parents = limits.required.clone();
    if monitor.is_stopped {
        return parents;
    }
    for child in 0..variables {
        let (earlier, rest) = gains.split_at_mut(child);
        for (gain, mirror) in rest[0].iter_mut().zip(earlier).filter(|(gain, _)| gain.is_nan()) {
            *gain = mirror[child];
        }
    }
    for (child, parent) in maximum_arborescence(gains).into_iter().enumerate() {
        if parent < variables && is_free(child) {
            parents[child] = with(&parents[child], parent);
        }
    }
    parents
}
