//! Diagrams in other tools' formats, in saved models, and as declarations.

use gpm::{Format, Network};

use crate::language::Wildcatter;
use crate::oracle::{Diagram, assert_close};

gpm::model! { struct Orchard from "../fixtures/orchard.xdsl"; }

const ORCHARD: &str = include_str!("../fixtures/orchard.xdsl");
const FORMATS: [Format; 3] = [Format::Xdsl, Format::Net, Format::XmlBif];

fn best(network: &Network) -> f64 {
    network.decide(&network.evidence([]).unwrap()).unwrap().expected_utility
}

#[track_caller]
fn assert_refused(text: &str, format: Format, words: &str) {
    let message = Network::parse(text, format).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn every_diagram_reads_back_as_it_was_written() {
    for diagram in (0..60).map(Diagram::random).flat_map(|diagram| [diagram.clone(), diagram.with_recall()]) {
        let network = diagram.network(false);
        for format in FORMATS {
            let text = network.to_text(format).unwrap();
            let read = Network::parse(&text, format).unwrap();
            assert!(read.decisions().eq(network.decisions()) && read.utilities() == network.utilities(), "{text}");
            assert_eq!(
                read.structure().picture().unwrap().to_dot().matches("->").count(),
                network.structure().picture().unwrap().to_dot().matches("->").count()
            );
            assert_close(best(&read), best(&network));
        }
    }
}

#[test]
fn odd_names_of_decisions_and_utilities_survive() {
    let mut builder = Network::builder();
    builder.decision("buy <now>?", ["no \"thanks\"", "1"]).utility("net €", &["buy <now>?"], [-0.1, 1e-7]);
    let network = builder.utility("utility", &[], [3.0]).build().unwrap();
    for format in FORMATS {
        assert_eq!(Network::parse(&network.to_text(format).unwrap(), format).unwrap(), network);
    }
}

/// With memory, the grower who heard the forecast sprays only when frost is forecast. The file draws no such arrow.
#[test]
fn genie_and_hugin_mean_that_decisions_remember() {
    let remembering = Network::parse(ORCHARD, Format::Xdsl).unwrap();
    // P(frost, warning) = 0.18, P(frost, none) = 0.02 and P(warning) = 0.26. The weights are 2 and 0.5.
    let with_memory = 2.0 * -50.0 * 0.02 + 0.5 * -30.0 * 0.26;
    assert_close(best(&remembering), with_memory);
    let plan = Orchard::new().decide(&Orchard::evidence()).unwrap();
    assert_close(plan.expected_utility, with_memory);
    assert_eq!([true, false].map(|warning| plan.Spray(OrchardWake::Sleep, warning)), [true, false]);

    let unmarked = ORCHARD.replace("</smile>", "<extensions><gpm recall=\"as drawn\" /></extensions></smile>");
    let forgetting = Network::parse(&unmarked, Format::Xdsl).unwrap();
    assert!(best(&forgetting) < with_memory - 0.1);
    assert_eq!(forgetting.with_recall().unwrap(), remembering);
    let hugin = forgetting.to_text(Format::Net).unwrap().replace("gpm_recall", "comment");
    assert_close(best(&Network::parse(&hugin, Format::Net).unwrap()), with_memory);

    let folder = tempfile::tempdir().unwrap();
    for name in ["orchard.xdsl", "orchard.net"] {
        let error = forgetting.write(folder.path().join(name)).unwrap_err().to_string();
        assert!(error.starts_with("`Spray` does not see `Warning`"), "{error}");
        remembering.write(folder.path().join(name)).unwrap();
    }
    forgetting.write(folder.path().join("orchard.bifxml")).unwrap();
    assert_eq!(Network::read(folder.path().join("orchard.bifxml")).unwrap(), forgetting);
}

#[test]
fn a_file_says_where_a_diagram_is_wrong() {
    let with = |old: &str, new: &str| ORCHARD.replacen(old, new, 1);
    assert_refused(&with("<parents>Warning<", "<parents>Spray<"), Format::Xdsl, "closes a cycle");
    assert_refused(
        &with("<parents>Frost<", "<parents>Crop<"),
        Format::Xdsl,
        "`Crop` is a utility, so nothing can depend on it",
    );
    assert_refused(&with("0 -50 0 0", "0 -50 0"), Format::Xdsl, "the table of `Crop` needs 4 values, but has 3");
    assert_refused(&with("0 -50 0 0", "0 inf 0 0"), Format::Xdsl, "a value is infinite");
    assert_refused(&with("2 0.5 1", "2"), Format::Xdsl, "`Total` needs 3 weights, but has 1");
    assert_refused(&with("Crop Water Rest", "Crop Water Spray"), Format::Xdsl, "`Spray` is not one");
    assert_refused(&with("<weights>2 0.5 1</weights>", "<expressions />"), Format::Xdsl, "the expression of `Total`");
    assert_refused(
        "net {} decision d { states = (\"a\"); } utility u {}",
        Format::Net,
        "the utility `u` has no values",
    );
    let short = "decision d { states = (a b c); } utility u {} potential (u | d) { data = (1 2); } potential (d) {}";
    assert_refused(short, Format::Net, "the table of `u` needs 3 values, but has 2");
    let network = Network::from(Wildcatter::new());
    assert!(network.to_text(Format::Bif).unwrap_err().to_string().starts_with("BIF and UAI have no decisions"));
}

#[test]
fn a_saved_policy_is_no_part_of_a_hugin_file() {
    let text = "net {} node c { states = (\"a\" \"b\"); } decision d { states = (\"x\" \"y\"); } utility u {}
        potential (c) { data = (0.25 0.75); } potential (d | c) { data = ((1 0) (1 0)); } potential (u | c d) { data = ((1 -2) (0 4)); }";
    assert_close(best(&Network::parse(text, Format::Net).unwrap()), 0.25 + 3.0);
}

#[test]
fn a_saved_diagram_opens_whole() {
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v3/wildcatter.json");
    assert_eq!(Wildcatter::load(saved).unwrap(), Wildcatter::new());
    let network = Network::load(saved).unwrap();
    assert_eq!(network, Network::from(Wildcatter::new()));
    assert_close(best(&network), 22.5);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("diagram.json");
    for diagram in (0..20).map(Diagram::random) {
        for network in [diagram.network(false), diagram.network(true)] {
            network.save(&path).unwrap();
            assert_eq!(Network::load(&path).unwrap(), network);
        }
    }
    let other = std::fs::read_to_string(saved).unwrap().replace(r#"["test","echo","drill"]"#, r#"["echo","drill"]"#);
    std::fs::write(&path, other).unwrap();
    assert!(
        Wildcatter::load(&path)
            .unwrap_err()
            .to_string()
            .contains("`drill <- echo`, where the model has `drill <- test, echo`")
    );
}

#[test]
fn a_diagram_prints_as_a_declaration() {
    let text = Network::from(Wildcatter::new()).to_declaration("Again").unwrap();
    for line in
        ["decision drill: bool;", "drill <- test, echo;", "utility(test) = {", "utility(drill, oil) as payoff = {"]
    {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn a_strategy_is_plain_json() {
    let plan = Wildcatter::new().decide(&Wildcatter::evidence().test(false)).unwrap();
    let policy = serde_json::json!({ "decision": "drill", "depends_on": ["echo"], "rows": [{ "seen": ["Silent"], "action": "true" }] });
    assert_eq!(
        serde_json::to_value(&plan).unwrap(),
        serde_json::json!({ "expected_utility": 20.0, "policies": [policy] })
    );
}
