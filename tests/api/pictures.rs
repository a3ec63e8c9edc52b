//! DOT, Mermaid and SVG.

use gpm::{Graph, Network, Picture};

use crate::enumeration::Spec;
use crate::support::seeded;

const AWKWARD: &str = "a\"b\\ <script>&amp; `x` #1;\r\nsecond\u{0}";

fn all_pictures(network: &Network) -> [Picture; 4] {
    let structure = network.structure();
    [
        structure.picture(),
        structure.moral_graph().picture(),
        Ok(structure.factor_graph_picture()),
        structure.junction_tree_picture(),
    ]
    .map(Result::unwrap)
}

fn awkward_picture() -> Picture {
    let mut builder = Network::builder();
    builder.given("g", ["0"]).variable(AWKWARD, ["</text>", "\""]).boolean("seen");
    let network = builder.table(AWKWARD, &["g"], [0.25, 0.75]).table("seen", &[AWKWARD], [0.5; 4]).build().unwrap();
    let seen = network.evidence([("g", "0"), ("seen", "true")]).unwrap();
    network
        .structure()
        .picture()
        .unwrap()
        .observed(&seen)
        .unwrap()
        .with_bars(&network.marginals(&seen).unwrap())
        .unwrap()
}

#[test]
fn names_stay_text_in_svg() {
    let svg = awkward_picture().to_svg().unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text()).collect();
    assert_eq!(texts[..7], ["g", "a\"b\\ <script>&amp; `x` #1;", "second\u{fffd}", "</text>", "0.250", "\"", "0.750"]);
    assert_eq!(document.descendants().filter(|node| node.attribute("fill") == Some("#cfd6df")).count(), 1);
}

#[test]
fn names_stay_text_in_dot_and_mermaid() {
    let (dot, mermaid) = (awkward_picture().to_dot(), awkward_picture().to_mermaid());
    assert!(
        dot.contains(
            r#"n1 [label="a\"b\\ <script>&amp;amp; `x` #1;\nsecond�\n0.250 </text> ██▌\l0.750 \" ███████▌\l"];"#
        ),
        "{dot}"
    );
    assert!(
        dot.contains("n0 [shape=point") && dot.contains("n2 [style=\"rounded,filled\"") && dot.contains("n1 -> n2;")
    );
    assert!(
        mermaid.contains("n1(\"a#34;b#92; #60;script#62;#38;amp#59; #96;x#96; #35;1#59;<br/>second#65533;<br/>"),
        "{mermaid}"
    );
    assert!(mermaid.contains(":::observed") && mermaid.contains("n1 --> n2"));
}

#[test]
fn every_layout_keeps_nodes_apart_and_on_the_page() {
    for seed in 0..20 {
        let network = Spec::random(&mut seeded(seed), vec![2; 2 + seed as usize], 4, |_| 1.0).network();
        for picture in all_pictures(&network) {
            let svg = picture.to_svg().unwrap();
            assert!(!svg.contains("NaN"));
            let document = roxmltree::Document::parse(&svg).unwrap();
            let rectangles =
                document.descendants().filter(|node| node.has_tag_name("rect") && !node.has_attribute("opacity"));
            let mut boxes = rectangles.map(|node| {
                let [x, y, width, height] =
                    ["x", "y", "width", "height"].map(|name| node.attribute(name).unwrap().parse::<f64>().unwrap());
                [x..x + width, y..y + height]
            });
            let (page, nodes): (_, Vec<_>) = (boxes.next().unwrap(), boxes.collect());
            for (position, node) in nodes.iter().enumerate() {
                assert!((0..2).all(|axis| page[axis].start < node[axis].start && node[axis].end < page[axis].end));
                let overlaps = |other: &[std::ops::Range<f64>; 2]| {
                    (0..2).all(|axis| node[axis].start < other[axis].end && other[axis].start < node[axis].end)
                };
                assert!(!nodes[..position].iter().any(overlaps), "seed {seed}");
            }
        }
    }
}

#[test]
fn nothing_and_one_node_can_be_drawn() {
    let graphs = [&[][..], &["a"]].map(|names| Graph::undirected(names, &[]).unwrap().picture().unwrap());
    for picture in all_pictures(&Network::builder().build().unwrap()).into_iter().chain(graphs) {
        assert!(roxmltree::Document::parse(&picture.to_svg().unwrap()).is_ok());
    }
}
