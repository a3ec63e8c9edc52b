//! Graph questions about plated models that no declaration is needed for.

use gpm_core::ir::{Axis, EdgeSet, Extent, Factor, Family, Index, Kind, Model, Repeat, Role, Slot, States, Variable};
use gpm_core::plates::starts;

use crate::Error;
use crate::network::Network;
use crate::plain::SchemaRef;
use crate::structure::Structure;

const NOW: Index = Index::Offset(0, 0);
const THREE: Kind = Kind::Discrete(States::Numbered(Extent::Fixed(3)));

fn structure(model: Model) -> Structure {
    Structure::of(SchemaRef::of(model))
}

/// `w[t]: 0..3` with one link between two of its elements, and `x[t] <- w[t]`.
fn linked(role: Role, link: [Index; 2], wraps: bool) -> Structure {
    let has_edges = matches!(link[0], Index::End(..));
    let variable =
        |name: &'static str| Variable { axes: vec![0].into(), ..Variable::single(name.into(), THREE, false) };
    let factor = |role, scope: [usize; 2], indices: [Index; 2], axis, slot| {
        let accesses = indices.iter().map(|&index| vec![index].into()).collect();
        Factor {
            repeat: Repeat { axes: vec![axis].into(), accesses, ..Repeat::ONCE },
            ..Factor::single(role, scope.to_vec().into(), 0, slot)
        }
    };
    let mut factors =
        vec![factor(role, [0, 0], link, usize::from(has_edges), 0), factor(Role::Conditional, [0, 1], [NOW; 2], 0, 1)];
    let mut model =
        Model::flat("Linked".into(), vec![variable("w"), variable("x")].into(), Vec::new().into(), Vec::new().into());
    model.axes = ["t", "pair"][..1 + usize::from(has_edges)]
        .iter()
        .map(|&name| Axis { wraps, ..Axis::open(name.into()) })
        .collect();
    let limb = EdgeSet { name: "limb".into(), axis: 0, pairs: 1, ends: ["child".into(), "parent".into()] };
    model.edge_sets = has_edges.then_some(limb).into_iter().collect();
    for start in starts(&model, &factors[0]) {
        factors.push(Factor { repeat: start.repeat, ..Factor::single(Role::Conditional, vec![0].into(), 0, 2) });
    }
    model.slots =
        ["link", "x", "start"][..factors.len()].iter().map(|&name| Slot::tied(name.into(), Family::Table)).collect();
    structure(Model { factors: factors.into(), ..model })
}

fn chain(lag: isize) -> Structure {
    linked(Role::Conditional, [Index::Offset(0, -lag), NOW], false)
}

fn tree() -> Structure {
    linked(Role::Conditional, [Index::End(0, 1), Index::End(0, 0)], false)
}

#[test]
fn an_unrolled_chain_is_the_network_written_out_with_its_tables_tied() -> Result<(), Error> {
    let mut builder = Network::builder();
    for name in ["w[0]", "w[1]", "w[2]", "x[0]", "x[1]", "x[2]"] {
        builder.numbered(name, 3);
    }
    for (child, parent) in [("w[1]", "w[0]"), ("w[2]", "w[1]"), ("x[0]", "w[0]"), ("x[1]", "w[1]"), ("x[2]", "w[2]")] {
        builder.table(child, &[parent], [1.0 / 3.0; 9]);
    }
    let (network, unrolled) = (builder.table("w[0]", &[], [1.0 / 3.0; 3]).build()?, chain(1).unroll([3])?);
    assert_eq!(unrolled.graph(), network.structure().graph());
    assert_eq!(unrolled.cost(), network.structure().cost());
    assert_eq!((unrolled.size().table_entries, chain(1).size().table_entries), (3 + 9 + 9, 3 + 9 + 9));
    assert!(unrolled.is_separated(&["x[0]"], &["x[2]"], &["w[1]"])?);
    assert_eq!(chain(1).unroll([1])?.size().table_entries, 3 + 9);
    Ok(())
}

#[test]
fn questions_about_elements_say_to_unroll() {
    let chain = chain(1);
    for error in [
        chain.is_separated(&["w"], &["x"], &[]).err(),
        chain.blanket("w").err(),
        chain.ancestors("w").err(),
        chain.descendants("w").err(),
        chain.neighbours("w").err(),
        chain.edges().err(),
        chain.maximal_cliques().err(),
        chain.local_independencies().err(),
        chain.pairwise_independencies().err(),
        chain.is_markov_equivalent(&chain).err(),
        chain.junction_tree().err(),
        chain.junction_tree_picture().err(),
    ] {
        assert!(error.unwrap().to_string().ends_with("call `unroll` on its structure first"));
    }
}

#[test]
fn questions_about_arrays_are_answered() {
    assert_eq!(chain(1).graph().to_string(), "w[t - 1] -> w[t], w[t] -> x[t]");
    assert_eq!(chain(1).moral_graph().to_string(), "w -- x");
    assert_eq!(chain(1).topological_order(), ["w", "x"]);
    assert_eq!(chain(1).parents("w").unwrap(), ["w"]);
    assert_eq!(chain(1).treewidth().to_string(), "exactly 1");
    assert_ne!(chain(1).graph(), chain(2).graph());
    assert_eq!((chain(1).cost().largest_table, chain(1).cost().is_lower_bound), (9.0, true));
}

#[test]
fn a_tree_takes_its_arrows_from_the_pairs() -> Result<(), Error> {
    let unrolled = tree().unroll_with_edges([3], &[("limb", &[(0, 2), (1, 2)])])?;
    assert_eq!(unrolled.children("w[2]")?, ["w[0]", "w[1]", "x[2]"]);
    assert!(unrolled.parents("w[2]")?.is_empty());
    Ok(())
}

#[test]
fn a_ring_of_one_joins_an_element_to_itself() -> Result<(), Error> {
    let ring = linked(Role::Potential, [NOW, Index::Offset(0, 1)], true);
    assert_eq!(ring.unroll([1])?.cost().largest_table, 9.0);
    assert_eq!(ring.unroll([1])?.graph().to_string(), "w[0] -> x[0]");
    assert_eq!(ring.unroll([5])?.cost().largest_table, 27.0);
    Ok(())
}

#[test]
fn bad_shapes_and_pairs_are_refused() {
    let with = |pairs: &[(usize, usize)]| tree().unroll_with_edges([3], &[("limb", pairs)]);
    for (result, message) in [
        (chain(1).unroll([2, 2]), "the shape has 2 lengths, but `Linked` needs one for each of `t`"),
        (chain(1).unroll([usize::MAX]), "`Linked` is too large to unroll"),
        (tree().unroll([3]), "the pairs of `limb` are missing"),
        (tree().unroll_with_edges([3], &[("arm", &[])]), "there is no edge set `arm`; `Linked` has `limb`"),
        (tree().unroll_with_edges([3], &[("limb", &[]), ("limb", &[])]), "the pairs of `limb` are given twice"),
        (with(&[(1, 3)]), "`limb` has the pair (1, 3), but `t` has length 3"),
        (with(&[(1, 0), (1, 2)]), "`w[1]` would have two distributions, `w[1] <- w[0]` and `w[1] <- w[2]`"),
        (with(&[(1, 1)]), "the arrows make a cycle: w[1] -> w[1]"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_model_with_reals_and_open_sizes_answers_graph_questions() -> Result<(), Error> {
    let kinds = [
        ("h", Kind::Discrete(States::Numbered(Extent::Size(0)))),
        ("x", Kind::Real),
        ("y", Kind::Vector(Extent::Size(0))),
    ];
    let variables = kinds.into_iter().map(|(name, kind)| Variable::single(name.into(), kind, false)).collect();
    let scopes = [vec![0], vec![0, 1], vec![0, 2]].into_iter().enumerate();
    let factors = scopes.map(|(slot, scope)| Factor::single(Role::Conditional, scope.into(), 0, slot)).collect();
    let slots = [Family::Table, Family::Normal, Family::Normal]
        .into_iter()
        .map(|family| Slot::tied("p".into(), family))
        .collect();
    let mixture =
        structure(Model { sizes: vec!["k".into()].into(), ..Model::flat("Mixture".into(), variables, factors, slots) });
    assert!(mixture.is_separated(&["x"], &["y"], &["h"])?);
    let mut clusters = mixture.junction_tree()?.clusters;
    clusters.sort();
    assert_eq!(clusters, [["h", "x"], ["h", "y"]]);
    assert_eq!(mixture.factorization(), "Pr(h) Pr(x|h) Pr(y|h)");
    assert!(mixture.cost().is_lower_bound && mixture.size().is_lower_bound);
    Ok(())
}
