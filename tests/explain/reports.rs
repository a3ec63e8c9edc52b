//! Tables, pictures and JSON. The figures come from the three ways in which a lawn can be wet.

use gpm::prelude::*;
use serde_json::json;

model! {
    struct Lawn {
        rain, sprinkler, wet: bool;
        rain = 0.2;
        sprinkler = 0.5;
        wet <- rain, sprinkler = |rain, sprinkler| rain || sprinkler;
    }
}

fn wet() -> LawnEvidence {
    Lawn::evidence().wet(true)
}

#[test]
fn a_ranking_shows_how_each_state_differs() {
    let ranking = Lawn::new().best_states(&wet()).unwrap().top(2).unwrap();
    let text = ranking.to_string();
    assert!(
        text.starts_with("first: rain = false, sprinkler = true\n\nrank  probability  ln score  differs"),
        "{text}"
    );
    assert!(text.contains("\n   1       0.6667   -0.9163\n   2       0.1667   -2.3026  rain = true"), "{text}");
    let value = serde_json::to_value(&ranking).unwrap();
    assert_eq!(value["states"][0]["state"], json!({ "rain": "false", "sprinkler": "true", "wet": "true" }));
    assert!(ranking.picture().unwrap().to_dot().contains("rain\\n1.000"));
}

#[test]
fn a_sensitivity_lists_the_steepest_entries() {
    // P = r / (r + (1 - r) s), so ∂P/∂r = s / 0.36 and ∂P/∂s = -r (1 - r) / 0.36.
    let found = Lawn::new().sensitivity(LawnVariable::rain, true, &wet()).unwrap();
    let text = format!("{found:.2}");
    let lines: Vec<Vec<_>> =
        text.lines().map(|line| line.split("  ").filter(|cell| !cell.is_empty()).map(str::trim).collect()).collect();
    assert_eq!(lines[0], ["P(rain = true | evidence) = 0.33"]);
    assert_eq!(lines[3], ["P(rain = true)", "0.20", "+1.39"]);
    assert_eq!(lines[4], ["P(sprinkler = true)", "0.50", "-0.44"]);

    let value = serde_json::to_value(&found).unwrap();
    assert_eq!(value["entries"].as_array().unwrap().len(), 12);
    assert_eq!(value["entries"][4]["derivative"], json!(null));
    let change = found.least_change(0.5).unwrap().unwrap();
    assert_eq!(change.to_string(), "P(rain = true) from 0.2000 to 0.3333");
    assert!((change.apply(&Lawn::new()).unwrap().marginals(&wet()).unwrap().rain()[true] - 0.5).abs() < 1e-12);
}

#[test]
fn information_and_impact_are_tables() {
    let information = Lawn::new().information("rain", &wet()).unwrap();
    assert_eq!(
        information.to_string(),
        "The entropy of rain is 0.6365 nats.\n\nvariable     nats\nsprinkler  0.2195  ████████████████████"
    );
    let impact = Lawn::new().impact("rain", &wet().sprinkler(true)).unwrap();
    let text = impact.to_string();
    assert!(text.starts_with("The findings take P(rain = true) from 0.2000 to 0.2000."), "{text}");
    assert!(text.contains("\nsprinkler = true  P(rain = true)  0.2000   0.3333    0.2000  -0.1333\n"), "{text}");
    assert_eq!(serde_json::to_value(&impact).unwrap()["findings"][1]["change"], json!([0.0, 0.0]));
    assert_eq!(serde_json::to_value(&information).unwrap()["variables"][0]["variable"], "sprinkler");
}

#[test]
fn pictures_tint_by_influence_and_outline_the_target() {
    let picture = Lawn::new().information("rain", &wet()).unwrap().picture().unwrap();
    let dot = picture.to_dot();
    assert!(dot.contains("n0 [penwidth=3, label=\"rain\"]"), "{dot}");
    assert!(dot.contains("fillcolor=\"#f5923e\", label=\"sprinkler\\n0.220\""), "{dot}");
    assert!(picture.to_mermaid().contains("style n1 fill:#f5923e"));
    assert!(picture.to_svg().unwrap().contains("fill=\"#f5923e\""));
}

#[test]
fn names_stay_text_in_a_tornado_chart() {
    let name = "<b>&\"x";
    let network = Network::builder().variable(name, ["</svg>", "b"]).table(name, &[], [0.25, 0.75]).build().unwrap();
    let found = network.sensitivity(name, "b", &network.evidence([]).unwrap()).unwrap();
    let tornado = found.tornado(5, 0.5).unwrap();
    let bar = &tornado.bars[0];
    assert_eq!([bar.low, bar.at_low, bar.high, bar.at_high], [0.0, 1.0, 0.75, 0.25]);
    for svg in [tornado.to_svg(), found.picture().unwrap().to_svg().unwrap()] {
        let document = roxmltree::Document::parse(&svg).unwrap();
        assert!(document.descendants().any(|node| node.text().is_some_and(|text| text.contains(name))));
    }
}
