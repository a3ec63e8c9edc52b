//! A model's joint as a product, in text and in LaTeX.

use crate::graph::Graph;
use crate::ir::{Factor, Model, Role, VariableId};

/// How to write it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `Pr(x1) Pr(x2|x1)`
    Text,
    /// `\Pr(x_{1}) \Pr(x_{2} \mid x_{1})`
    Latex,
}

/// A letter with digits gets a subscript; any other name stays text.
fn latex_name(name: &str) -> String {
    match name.split_at_checked(1) {
        Some((letter, digits))
            if letter.as_bytes()[0].is_ascii_alphabetic() && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            if digits.is_empty() {
                letter.to_owned()
            } else {
                format!("{letter}_{{{digits}}}")
            }
        }
        _ => {
            let escape = |c: char| match c {
                '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
                '\\' => "\\textbackslash{}".to_owned(),
                '^' => "\\textasciicircum{}".to_owned(),
                '~' => "\\textasciitilde{}".to_owned(),
                '<' => "\\textless{}".to_owned(),
                '>' => "\\textgreater{}".to_owned(),
                '|' => "\\textbar{}".to_owned(),
                c if c.is_control() => " ".to_owned(),
                c => c.to_string(),
            };
            format!("\\text{{{}}}", name.chars().map(escape).collect::<String>())
        }
    }
}

/// For each slot, its number among those of cliques, from 1; 0 for a conditional's.
pub fn potential_numbers(model: &Model) -> Vec<usize> {
    let (mut numbers, mut count) = (vec![0; model.slots.len()], 0);
    for factor in model.factors.iter().filter(|factor| factor.role == Role::Potential) {
        if numbers[factor.slot] == 0 {
            count += 1;
            numbers[factor.slot] = count;
        }
    }
    numbers
}

/// The cliques over Z, then the conditionals with parents first. Tied cliques have one number.
pub fn factorization(model: &Model, graph: &Graph, notation: Notation) -> String {
    let pick = |text, latex| if notation == Notation::Text { text } else { latex };
    let name = |&variable: &VariableId| match notation {
        Notation::Text => model.name_of(variable).to_owned(),
        Notation::Latex => latex_name(model.name_of(variable)),
    };
    let list = |variables: &[VariableId]| variables.iter().map(name).collect::<Vec<_>>().join(pick(",", ", "));
    let mut terms = Vec::new();

    let cliques: Vec<&Factor> = model.factors.iter().filter(|factor| factor.role == Role::Potential).collect();
    if !cliques.is_empty() {
        let givens: Vec<_> = (0..graph.variables())
            .filter(|&variable| graph.is_given(variable) && graph.is_in_clique(variable))
            .collect();
        let z = if givens.is_empty() { "Z".to_owned() } else { format!("Z({})", list(&givens)) };
        terms.push(format!("{}{z}{}", pick("(1/", "\\frac{1}{"), pick(")", "}")));
    }
    let numbers = potential_numbers(model);
    for clique in cliques {
        terms.push(format!(
            "{}{}{}({})",
            pick("φ", "\\phi_{"),
            numbers[clique.slot],
            pick("", "}"),
            list(&clique.scope)
        ));
    }
    for child in
        graph.topological_order().into_iter().filter(|&child| !graph.is_given(child) && !graph.is_in_clique(child))
    {
        let bar = if graph.parents(child).is_empty() { "" } else { pick("|", " \\mid ") };
        terms.push(format!("{}({}{bar}{})", pick("Pr", "\\Pr"), name(&child), list(graph.parents(child))));
    }
    terms.join(" ")
}
