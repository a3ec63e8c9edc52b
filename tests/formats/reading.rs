//! Reading XMLBIF, NET and XDSL.

use gpm::Network;

use crate::support::{assert_all_close, assert_close, assert_fails_with};
use crate::{fixture, priors, read};

const PAIRS: [&str; 3] = ["pair.xml", "pair.net", "pair.xdsl"];

fn edited(name: &str, from: &str, to: &str) -> Result<Network, gpm::Error> {
    assert!(fixture(name).contains(from), "{from}");
    read(name, fixture(name).replace(from, to))
}

#[test]
fn each_format_has_its_order_of_values() {
    let older = fixture("pair.xml")
        .replace("DEFINITION", "PROBABILITY")
        .replace("OUTCOME", "VALUE")
        .replace("?xml version", "?XML VERSION");
    let older =
        read("pair.bif", older.replace("0.1 0.2 0.7 <!-- b --> 0.5 0.3 0.2", "0.1 0.5 0.2 0.3 0.7 0.2")).unwrap();
    assert_all_close(&priors(&older), &[0.25, 0.75, 0.4, 0.275, 0.325]);
    PAIRS.iter().for_each(|name| assert_eq!(read(name, fixture(name)).unwrap(), older));
    let class = format!("class Pair {{ inputs = (); {} }}", fixture("pair.net").split_once('\n').unwrap().1);
    assert_eq!(read("pair.net", class).unwrap(), older);
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    for (name, text) in PAIRS.map(|name| (name, fixture(name))) {
        let wide: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = [
            format!("\u{feff}{text}").into(),
            text.replace('\n', "\r\n").into(),
            text.replace('\n', "\r").into(),
            wide,
        ];
        saved.iter().for_each(|bytes| assert_eq!(read(&name.to_uppercase(), bytes), read(name, &text)));
    }
}

#[test]
fn xml_declares_its_encoding_and_net_cannot() {
    let latin = |name, from, to| fixture(name).replace(from, to).chars().map(|c| c as u8).collect::<Vec<_>>();
    assert_eq!(read("a.xdsl", latin("pair.xdsl", "\"x\"", "\"élevé\"")).unwrap().states("B").unwrap()[0], "élevé");
    assert_fails_with(read("a.net", latin("pair.net", "(x", "(élevé")), &["line 3", "UTF-8"]);
    assert_eq!(read("a.net", latin("pair.net", "First", "Première")), read("a.net", fixture("pair.net")));
}

#[test]
fn blank_labels_give_way_to_values() {
    let states =
        |attributes| edited("pair.net", "states = (x y z);", attributes).unwrap().states("B").unwrap()[2].to_string();
    assert_eq!(states(r#"states = ("" "" ""); subtype = number; state_values = (1 5 10);"#), "10");
    assert_eq!(states(r#"states = ("" "" ""); subtype = interval; state_values = (0 1 5 infinity);"#), "5 - infinity");
}

gpm::model! { struct Fever from "../fixtures/fever.xdsl"; }

#[test]
fn noisy_and_deterministic_nodes() {
    let spared = |flu: f64| 0.95 * (1.0 - 0.8 * flu) * (1.0 - 0.3 * 0.1 - 0.2 * 0.4);
    let advice = [0.1, 0.9 * (1.0 - spared(0.0)), 0.9 * spared(0.0)];
    assert_all_close(
        &priors(&read("a.xdsl", fixture("fever.xdsl")).unwrap())[5..],
        &[&[1.0 - spared(0.1), spared(0.1)], &advice[..]].concat(),
    );
    let belief = Fever::new().marginals(&Fever::evidence().flu(true)).unwrap();
    assert_all_close(belief.fever().as_slice(), &[spared(1.0), 1.0 - spared(1.0)]);
}

#[test]
fn a_noisy_max_of_sixty_causes_is_never_a_table() {
    let cause =
        |at| format!(r#"<cpt id="c{at}"><state id="y"/><state id="n"/><probabilities>0.1 0.9</probabilities></cpt>"#);
    let (causes, parents): (String, String) = (0..60).map(|at| (cause(at), format!("c{at} "))).unzip();
    let (strengths, rows) = ("0 1 ".repeat(60), "0.1 0.3 0.6 0 0 1 ".repeat(60));
    let text = format!(
        r#"<smile><nodes>{causes}<noisymax id="e"><state id="high"/><state id="low"/><state id="no"/><parents>{parents}</parents>
        <strengths>{strengths}</strengths><parameters>{rows} 0 0 1</parameters></noisymax></nodes></smile>"#
    );
    let (network, [mild, none]) = (read("a.xdsl", text).unwrap(), [0.99_f64, 0.96].map(|spared| spared.powi(60)));
    assert_all_close(&priors(&network)[120..], &[1.0 - mild, mild - none, none]);
    assert_eq!(read("b.xdsl", network.to_text(gpm::Format::Xdsl).unwrap()).unwrap(), network);
    assert_fails_with(network.to_text(gpm::Format::Bif), &["`e <- c0", "limit", "`save`"]);

    // Only the first cause is on, and the effect is low: that cause drew it.
    let names: Vec<_> = network.variables().collect();
    let state = network
        .state(names.iter().map(|&name| {
            (
                name,
                match name {
                    "c0" => "y",
                    "e" => "low",
                    _ => "n",
                },
            )
        }))
        .unwrap();
    assert_close(network.ln_score(&state).unwrap(), (0.1 * 0.3 * 0.9_f64.powi(59)).ln());
    assert_all_close(
        &network.statistics(&(&state).into()).unwrap().get("e").unwrap()[..9],
        &[0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0],
    );
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        ("pair.xml", "\"nature\"><NAME>A", "\"continuous\"><NAME>A", "line 6, column 3: the continuous node `A`"),
        ("pair.xml", "<TABLE>0.25 0.75</TABLE>", "<ENTRY/>", "`<ENTRY>` in `<DEFINITION>`"),
        ("pair.xml", "&#122;", "&own;", "the entity `&own;`"),
        ("pair.net", "discrete node", "function", "line 3, column 1: the function node `B`"),
        ("pair.net", "discrete node", "continuous node", "the continuous node `B`"),
        ("pair.net", "model_data = ()", "model_data = (if (A == \"a\", 1, 2))", "`model_data` of `B`"),
        ("pair.xdsl", "</nodes>", "<equation id=\"E\"/></nodes>", "line 10, column 3: the equation node `E`"),
        ("pair.xdsl", "</nodes>", "</nodes><dynamic numslices=\"3\"/>", "`<dynamic>`"),
        ("pump.bif", "discrete", "continuous", "the continuous variable"),
    ];
    for (name, from, to, expected) in cases {
        assert_fails_with(edited(name, from, to), &[name, expected, "not supported"]);
    }
}

#[test]
fn a_bad_file_gives_the_place_and_what_was_expected() {
    let cases = [
        ("pair.xml", "0.25 0.75", "0.25 0,75", "line 12, column 39: expected a number, found `0,75`"),
        ("pair.xml", "0.25 0.75", "0.25", "line 12, column 27: the table of `A` needs 2 values, but has 1"),
        ("pair.xml", "0.25 0.75", "1 3", "sum to 4"),
        ("pair.xml", "<GIVEN>A", "<GIVEN>C", "line 13, column 27: there is no variable `C`"),
        ("pair.xml", "<FOR>A</FOR>", "", "expected `<FOR>`"),
        ("pair.xml", "</BIF>", "", "expected `</BIF>`, but the file ends"),
        ("pair.xml", "</NETWORK>", "</NETWORK><NETWORK/>", "found a second"),
        ("pair.xml", "</TABLE>", "</TABLES>", "line 12, column 43: expected `</TABLE>` for the tag on line 12"),
        ("pair.net", "(1 3)", "(0 0)", "line 4, column 24: in `A`: the probabilities sum to 0"),
        ("pair.net", "(1 3)", "(1e308 1e308)", "sum to inf"),
        ("pair.net", "(1 3)", "(1 -3)", "line 4, column 27: -3 is negative"),
        ("pair.net", "(1 3);", "(1 3)", "expected `;`"),
        ("pair.net", "(1 3)", "(1 3", "expected `)`"),
        ("pair.net", "data = (1 3);", "", "expected `data` in the potential of `A`"),
        ("pair.net", "(B | A)", "(B A)", "expected `|`"),
        ("pair.net", "potential (A) { data = (1 3); experience = 4; }", "", "line 2"),
        ("pair.xdsl", "<state id=\"a\" />", "<state />", "expected the attribute `id`"),
        ("pair.xdsl", "<parents>A", "<parents>B", "needs 9 values"),
        (
            "fever.xdsl",
            "0 1 2 1 0",
            "0 1 2 1 1",
            "line 9, column 26: expected `<strengths>` to number each state of `sun` once",
        ),
        ("fever.xdsl", "rest work", "rest wrok", "did you mean `work`"),
    ];
    for (name, from, to, expected) in cases {
        assert_fails_with(edited(name, from, to), &[name, expected]);
    }
    PAIRS.iter().for_each(|name| assert_fails_with(read(name, ""), &["line 1, column 1: expected"]));
}

#[test]
fn a_slip_in_a_net_row_is_not_taken_for_counts() {
    assert_fails_with(edited("pair.net", "(0.1 0.2 0.7)", "(0.1 0.7 0.7)"), &["line 8", "sum to 1.5"]);
    assert_all_close(&priors(&edited("pair.net", "(1 3)", "(0.5 1.5)").unwrap())[..2], &[0.25, 0.75]);
}

#[test]
fn what_is_left_open_is_named() {
    assert_fails_with(edited("pair.net", "\"b\"); }", "\"b\");"), &["line 3", "the `}` of the block above"]);
    assert_fails_with(edited("pair.xdsl", "</parents>", "<parents>"), &["`</parents>` for the tag on line 7"]);
}

#[test]
fn edits_to_a_written_xdsl_file_count() {
    let network =
        |states: [&str; 3], row| Network::builder().variable("a b", states).table("a b", &[], row).build().unwrap();
    let text = network(["1", "2", "x"], [0.2, 0.3, 0.5]).to_text(gpm::Format::Xdsl).unwrap();
    let text = text.replace("\"x1\" />", "@").replace("\"x2\" />", "\"x1\" />").replace('@', "\"x2\" />");
    let edited = read("a.xdsl", text.replace("\"x\" />", "\"y\" />")).unwrap();
    assert_eq!(edited, network(["2", "1", "y"], [0.2, 0.3, 0.5]));
}

/// GeNIe's node needs a state of each parent that has no effect.
#[test]
fn a_noisy_node_with_no_idle_state_is_written_as_a_table() {
    let network = edited("fever.xdsl", "0.8 0.2 0 1", "0.8 0.2 0.5 0.5").unwrap();
    let text = network.to_text(gpm::Format::Xdsl).unwrap();
    assert!(!text.contains("noisymax"));
    assert_all_close(&priors(&read("fever.xdsl", text).unwrap()), &priors(&network));
}
