//! `struct Name from "file";`

use gpm::prelude::*;

use crate::support::{assert_all_close, assert_close};

model! {
    struct Pump from "../fixtures/pump.bif";
    struct Pair from "../fixtures/pair.uai";
}

#[test]
fn true_and_false_map_to_bool_by_name_and_other_names_become_identifiers() {
    let pump = Pump::new();
    let belief = pump.marginals(&Pump::evidence()).unwrap();
    assert_close(belief.Powered()[true], 0.25);
    assert_close(belief.Flow_rate()[PumpFlow_rate::Ge12], 0.325);

    let seen = Pump::evidence().Powered(false).type_(PumpType_::New);
    assert_close(pump.marginals(&seen).unwrap().Spare()[PumpSpare::New], 0.6);
    assert_eq!(seen, Pump::parse_evidence([("Powered", "FALSE"), ("type", "new")]).unwrap());
    assert_close(belief.probability("Flow-rate", "<5").unwrap(), 0.4);
    assert_eq!(PumpFlow_rate::S5_12.to_string(), "5-12");
}

#[test]
fn a_uai_file_is_named_by_index_and_a_variable_in_no_factor_is_uniform() {
    let belief = Pair::new().marginals(&Pair::evidence().S0(1)).unwrap();
    assert_all_close(belief.S1().as_slice(), &[4.0 / 15.0, 5.0 / 15.0, 6.0 / 15.0]);
    assert_all_close(belief.get("2").unwrap(), &[0.5, 0.5]);
    assert_close(belief.ln_score(), 30_f64.ln());
}
