use gpm_core::causal::{CausalDiagram, CausalQuestion};
use gpm_core::plates::{Claim, Elements, prove};
use gpm_core::validate::mistakes;

use crate::support::{Dice, Unrolled, all_lengths, completed, elements, tuples, written};

/// From the causes, the outcomes, the conditions and the hidden variables.
fn claim(holds: bool, sets: &[Vec<Elements>; 4]) -> Claim {
    let [causes, outcomes, conditions, hidden] = sets.clone();
    Claim::Identifiable { holds, causes, outcomes, conditions, hidden }
}

/// Whether the effect is identifiable, unless the claim says nothing here.
fn is_identifiable(unrolled: &Unrolled<'_>, sets: &[Vec<Elements>; 4], at: &[usize]) -> Option<bool> {
    let named = sets.each_ref().map(|set| set.iter().map(|elements| unrolled.named(elements, at)).collect::<Vec<_>>());
    let mut all = named.concat().concat();
    all.sort_unstable();
    if named.iter().flatten().any(Vec::is_empty) || all.windows(2).any(|pair| pair[0] == pair[1]) {
        return None;
    }
    let [causes, outcomes, conditions, hidden] = named.map(|set| set.concat());
    Some(CausalDiagram::new(&unrolled.graph, &hidden).is_identifiable(&CausalQuestion { causes, outcomes, conditions }))
}

/// Each variable may have each other as a parent: at the same step if that comes earlier, at an earlier step, or at the first.
fn random_arrows(dice: &mut Dice) -> String {
    const NAMES: [&str; 4] = ["u", "x", "m", "y"];
    let mut statements = Vec::new();
    for (child, name) in NAMES.iter().enumerate() {
        let parent = |(position, parent): (usize, &&str)| match dice.below(10) {
            0..4 if position < child => Some(format!("{parent}[t]")),
            4 if position < child => Some(format!("{parent}[0]")),
            5 | 6 => Some(format!("{parent}[t - 1]")),
            7 => Some(format!("{parent}[t - 2]")),
            _ => None,
        };
        let parents: Vec<_> = NAMES.iter().enumerate().filter_map(parent).collect();
        statements.extend((!parents.is_empty()).then(|| format!("{name}[t] <- {}", parents.join(", "))));
    }
    statements.join("; ")
}

#[test]
fn verdicts_on_identifiability_agree_with_every_unrolling() {
    let dice = &mut Dice(6);
    let [mut proved, mut refuted, mut undecided] = [[0; 2]; 3];
    for _ in 0..300 {
        let arrows = random_arrows(dice);
        let written = written(dice.pick(&["t", "t", "t", "t in 5"]), "u[t], x[t], m[t], y[t]", &arrows);
        if !mistakes(&written).is_empty() {
            continue;
        }
        let model = completed(&written);
        let texts = [
            dice.pick(&["x[t]", "x[t]", "x", "x[0]", "x[t - 1], x[t]"]),
            dice.pick(&["y[t]", "y[t + 1]", "y[t + 2]", "y", "y[3]"]),
            dice.pick(&["", "", "", "m[t]"]),
            dice.pick(&["u", "u", "u", "u[t]", "u, m"]),
        ];
        let sets = texts.map(|text| elements(&model, text));
        let mut seen = [false; 2];
        for lengths in all_lengths(&written, 14) {
            let unrolled = Unrolled::new(&written, &lengths);
            let verdicts = tuples(&lengths).into_iter().filter_map(|at| is_identifiable(&unrolled, &sets, &at));
            verdicts.for_each(|verdict| seen[usize::from(verdict)] = true);
        }
        for (side, holds) in [true, false].into_iter().enumerate() {
            match prove(&model, &claim(holds, &sets)) {
                Ok(()) => {
                    assert!(!seen[side], "{texts:?} in {arrows}");
                    proved[side] += 1;
                }
                Err(refutation) if refutation.message.contains("where") => {
                    assert!(seen[side], "{texts:?} in {arrows}: {refutation:?}");
                    refuted[side] += 1;
                }
                Err(refutation) => undecided[side] += usize::from(refutation.message.contains("decided")),
            }
        }
    }
    let is_decisive = |side: usize| proved[side].min(refuted[side]) > undecided[side].max(15);
    assert!(is_decisive(0) && is_decisive(1), "{proved:?} {refuted:?} {undecided:?}");
}
