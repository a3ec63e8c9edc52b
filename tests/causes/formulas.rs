//! Formulas as textbooks print them, witnesses, and graphs that are large or unusual.

use gpm::prelude::*;
use gpm::{Error, Graph, Identification, InputKind};

use crate::support::assert_fails_with;
use crate::tables::graph;

pub const NAPKIN: &str = "w>z z>x x>y u1>w u1>x u2>w u2>y";

#[test]
fn textbook_graphs_have_their_textbook_formulas() {
    for (arrows, formula) in [
        ("x>y", "Pr(y|x)"),
        ("y>x u>x u>y", "Pr(y)"),
        ("z>x z>y x>y", "∑_z Pr(y|x,z) Pr(z)"),
        ("a>x a>y b>x b>y a>b x>y", "∑_{a,b} Pr(y|x,a,b) Pr(a,b)"),
        ("x>m m>y u>x u>y", "∑_m Pr(m|x) ∑_{x'} Pr(y|x',m) Pr(x')"),
        (NAPKIN, "[∑_w Pr(y,x|w,z) Pr(w)] / [∑_w Pr(x|w,z) Pr(w)], for any z"),
    ] {
        assert_eq!(graph(arrows).identify(&["x"], &["y"]).unwrap().text, format!("Pr(y|do(x)) = {formula}"));
    }
    let plan = graph("x1>z z>x2 x2>y x1>y x1>x2 u>z u>y").identify(&["x1", "x2"], &["y"]).unwrap();
    assert_eq!(plan.text, "Pr(y|do(x1,x2)) = ∑_z Pr(y|x1,x2,z) Pr(z|x1)");
    let within = graph("z>x z>y s>z s>y x>y").identify_given(&["x"], &["y"], &["s"]).unwrap();
    assert_eq!(within.text, "Pr(y|do(x),s) = ∑_z Pr(y|x,z,s) Pr(z|s)");
}

#[test]
fn latex_has_fractions_primes_and_escaped_names() {
    let front_door = graph("x1>tar_% tar_%>y u>x1 u>y").identify(&["x1"], &["y"]).unwrap();
    let expected = r"\Pr(y \mid \operatorname{do}(x_{1})) = \sum_{\text{tar\_\%}} \Pr(\text{tar\_\%} \mid x_{1}) \sum_{x_{1}'} \Pr(y \mid x_{1}', \text{tar\_\%}) \Pr(x_{1}')";
    assert_eq!(front_door.latex, expected);
    assert_eq!(front_door.identification, Identification::FrontDoor(vec!["tar_%".to_owned()]));
    let napkin = graph(NAPKIN).identify(&["x"], &["y"]).unwrap().latex;
    assert!(napkin.contains(r"\frac{\sum_{w} \Pr(y, x \mid w, z) \Pr(w)}{\sum_{w}"), "{napkin}");
}

#[test]
fn a_primed_variable_is_never_another_variables_name() {
    let front_door = graph("x>x' x'>y u>x u>y").identify(&["x"], &["y"]).unwrap();
    assert_eq!(front_door.text, "Pr(y|do(x)) = ∑_{x'} Pr(x'|x) ∑_{x''} Pr(y|x'',x') Pr(x'')");
}

#[test]
fn a_hedge_shows_both_paths_and_what_to_measure() {
    let leaky = graph("x>m m>y u1>x u1>y u2>m u2>y");
    let hedge = leaky.hedge(&["x"], &["y"]).unwrap().unwrap();
    assert_eq!(hedge.variables, ["x", "m", "y"]);
    assert_eq!(hedge.affected, ["m", "y"]);
    assert_eq!(hedge.remedies, ["u1", "u2"]);
    assert_fails_with(leaky.identify(&["x"], &["y"]), &["x -> m -> y", "x <- u1 -> y", "measure one of `u1`, `u2`"]);
    assert_fails_with(graph("x>y u1>x u1>y u2>x u2>y").identify(&["x"], &["y"]), &["more than one hidden variable"]);
    // Seeing a descendant of the mediator is harmless here, and seeing a confounded one is not.
    assert!(graph("x>y y>d").identify_given(&["x"], &["y"], &["d"]).is_ok());
    assert_fails_with(
        graph("x>d y>d u>x u>d").identify_given(&["x"], &["y"], &["d"]),
        &["given `d` is not identifiable"],
    );
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    let bow = graph("x>y u>x u>y");
    assert_fails_with(bow.identify(&["x"], &["yy"]), &["no variable `yy`"]);
    assert_fails_with(bow.adjustment_sets(&["x"], &["x"]), &["`x`"]);
    assert_fails_with(bow.front_door_sets(&[], &["y"]), &["at least one cause"]);
    assert_fails_with(bow.is_adjustment_set(&["x"], &["y"], &["u"]), &["`u` is hidden"]);
    assert_fails_with(Graph::directed(&["x"], &[]).unwrap().hiding(["v"]), &["no variable `v`"]);
}

model! {
    struct Clinic {
        given age, dose: 0..3;
        a, b, c, x, y: bool;
        clique(a, b); clique(b, c);
        x <- a, age; y <- x, c, age, dose;
    }
    struct Course {
        plate t {
            frail[t], level[t], drug[t]: bool;
            frail[t] <- frail[t - 1];
            level[t] <- frail[t], drug[t - 1];
            drug[t] <- level[t];
        }
    }
}

#[test]
fn givens_may_depend_on_each_other_and_cliques_are_background() {
    let clinic = Clinic::structure().causal().unwrap();
    assert_eq!(clinic.adjustment_sets(&["x"], &["y"]).unwrap(), [["age", "a"], ["age", "b"], ["age", "c"]]);
    assert_eq!(clinic.adjustment_sets(&["dose"], &["y"]).unwrap(), [["age"]]);
    assert_fails_with(clinic.identify(&["a"], &["y"]), &["`a` is in a clique"]);
    assert_fails_with(Clinic::structure().hiding(["age"]), &["`age` is given"]);

    let hiding = |hidden: &[&str]| Clinic::structure().hiding(hidden).unwrap().identify(&["x"], &["y"]);
    assert_eq!(hiding(&["a", "c"]).unwrap().variables, ["age", "b", "x", "y"]);
    assert!(matches!(hiding(&["a", "b", "c"]), Err(Error::InvalidInput { kind: InputKind::Unsupported, .. })));
}

#[test]
fn a_model_with_plates_is_unrolled_first() {
    assert_fails_with(Course::structure().hiding(["frail"]), &["unroll"]);
    let course = Course::structure().unroll([3]).unwrap().hiding(["frail"]).unwrap();
    assert_eq!(course.hidden(), ["frail[0]", "frail[1]", "frail[2]"]);
    // The first dose acts only through the second.
    let formula = course.identify(&["drug[0]", "drug[1]"], &["level[2]"]).unwrap();
    assert!(formula.text.ends_with("= ∑_{level[1]} Pr(level[2]|drug[1],level[1]) Pr(level[1])"), "{formula}");
}

/// `count` back doors, each of which either of two variables closes.
fn parallel_back_doors(count: usize) -> String {
    (0..count).map(|path| format!("a{path}>x a{path}>b{path} b{path}>y ")).collect::<String>() + "x>y"
}

#[test]
fn a_list_that_would_explode_is_refused_and_one_set_is_still_found() {
    assert_eq!(graph(&parallel_back_doors(10)).adjustment_sets(&["x"], &["y"]).unwrap().len(), 1024);
    let wide = graph(&parallel_back_doors(150));
    assert!(matches!(wide.adjustment_sets(&["x"], &["y"]), Err(Error::TooLarge { .. })));
    let nearest: Vec<_> = (0..150).map(|path| format!("b{path}")).collect();
    assert_eq!(wide.adjustment_set(&["x"], &["y"]).unwrap().unwrap(), nearest);

    let mediators =
        |count: usize| (0..count).map(|at| format!("x>a{at} a{at}>b{at} b{at}>y ")).collect::<String>() + "u>x u>y";
    assert_eq!(graph(&mediators(8)).front_door_sets(&["x"], &["y"]).unwrap().len(), 256);
    let formula = graph(&mediators(100)).identify(&["x"], &["y"]).unwrap();
    assert!(matches!(formula.identification, Identification::FrontDoor(set) if set.len() == 100));
}

#[test]
fn a_long_graph_keeps_a_short_formula() {
    let before: String = (0..300).map(|at| format!("p{at}>p{} ", at + 1)).collect();
    let long = graph(&format!("{before} p300>w {NAPKIN}"));
    assert_eq!(long.identify(&["x"], &["y"]).unwrap().variables, ["w", "z", "x", "y"]);
}
