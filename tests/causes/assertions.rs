//! Claims of identifiability. That this compiles is the test, and the unrolled graphs confirm the claims about plates.

use gpm::prelude::*;

model! {
    struct Smoking {
        gene, smoking, tar, cancer, cough, hidden: bool;
        smoking <- gene; tar <- smoking; cancer <- tar, gene; cough <- cancer;
        assert identifiable(cancer | do(smoking));
        assert identifiable(cancer | do(smoking), hidden(gene));
        assert identifiable({cancer, cough} | do(smoking, tar), hidden, hidden(gene),);
        assert identifiable(cancer | do({smoking}), cough, hidden({gene}));
        assert !identifiable(cancer | do(smoking), hidden(gene, tar));
    }

    /// The doctor goes by the level, and frailty moves the level.
    struct Monitored {
        plate t {
            frail[t], level[t], drug[t]: bool;
            frail[t] <- frail[t - 1];
            level[t] <- frail[t], drug[t - 1];
            drug[t] <- level[t];
        }
        assert identifiable(level | do(drug), hidden(frail));
        assert identifiable(level[t + 1] | do(drug[t]), hidden(frail));
        assert identifiable(level[t] | do(drug[0]), hidden(frail));
    }

    /// The doctor sees the frailty, and the records do not.
    struct Unrecorded {
        ward: bool;
        plate t {
            frail[t], level[t], drug[t]: bool;
            frail[t] <- frail[t - 1], ward;
            drug[t] <- frail[t];
            level[t] <- frail[t], drug[t];
        }
        assert identifiable(level[t] | do(drug[t]), hidden(ward));
        assert !identifiable(level[t] | do(drug[t]), hidden(frail));
        assert !identifiable(level | do(drug), hidden(frail));
        assert !identifiable(level[t] | do(drug[t]), drug[0], hidden(frail));
    }
}

model! {
    struct Visit {
        ill, fever, well: bool;
        decision treat: bool;
        fever <- ill; treat <- fever; well <- ill, treat;
        utility(well) = { true => 1, false => 0 };
        assert identifiable(well | do(treat), hidden(ill));
        assert !identifiable(well | do(treat), hidden(ill, fever));
    }

    struct Rounds {
        plate t {
            ill[t], fever[t], well[t]: bool;
            decision treat[t]: bool;
            fever[t] <- ill[t]; treat[t] <- fever[t], treat[t - 1]; well[t] <- ill[t], treat[t];
            utility(well[t]) = { true => 1, false => 0 };
        }
        assert identifiable(well | do(treat), hidden(ill));
        assert !identifiable(well[t] | do(treat[t]), hidden(ill, fever));
    }
}

#[test]
fn what_a_decision_sees_confounds_its_effect() {
    let visit = Visit::structure().hiding(["ill"]).unwrap();
    assert_eq!(visit.adjustment_sets(&["treat"], &["well"]).unwrap(), [["fever"]]);
    let rounds = Rounds::structure().unroll([2]).unwrap().hiding(["ill"]).unwrap();
    assert_eq!(rounds.adjustment_sets(&["treat[0]"], &["well[0]"]).unwrap(), [["fever[0]"]]);
}

#[test]
fn what_is_proved_for_every_length_holds_at_each() {
    assert!(Smoking::structure().hiding(["gene"]).unwrap().is_identifiable(&["smoking"], &["cancer"]).unwrap());
    for length in 2..9 {
        let monitored = Monitored::structure().unroll([length]).unwrap().hiding(["frail"]).unwrap();
        let unrecorded = Unrecorded::structure().unroll([length]).unwrap().hiding(["frail"]).unwrap();
        let [drugs, levels] =
            ["drug", "level"].map(|name| (0..length).map(|t| format!("{name}[{t}]")).collect::<Vec<_>>());
        assert!(monitored.is_identifiable(&drugs, &levels).unwrap());
        assert!(!unrecorded.is_identifiable(&drugs, &levels).unwrap());
        for t in 1..length {
            assert!(monitored.is_identifiable(&drugs[t - 1..t], &levels[t..=t]).unwrap());
            assert!(!unrecorded.is_identifiable(&drugs[t..=t], &levels[t..=t]).unwrap());
        }
    }
}
