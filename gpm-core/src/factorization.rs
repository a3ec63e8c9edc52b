//! A model's joint as a product, in text and in LaTeX.

use crate::graph::Graph;
use crate::ir::{AxisId, Index, Model, Role, VariableId};
use crate::plates::{Condition, Term, terms};

/// How to write it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `Pr(x1) Pr(x2|x1)`
    Text,
    /// `\Pr(x_{1}) \Pr(x_{2} \mid x_{1})`
    Latex,
}

/// A letter with digits gets a subscript; any other name stays text.
pub(crate) fn latex_name(name: &str) -> String {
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

/// The cliques over Z, then the conditionals with parents first. Tied cliques have one number. What plates repeat comes
/// last: each ∏ reaches to the next, and runs over the indices at which a term's elements exist.
pub fn factorization(model: &Model, graph: &Graph, notation: Notation) -> String {
    let writer = Writer { model, notation, numbers: potential_numbers(model) };
    let mut parts = Vec::new();
    if !graph.cliques().is_empty() {
        let givens =
            (0..graph.variables()).filter(|&variable| graph.is_given(variable) && graph.is_in_clique(variable));
        let givens = writer.list(givens.map(|variable| writer.name(model.name_of(variable))));
        let z = if givens.is_empty() { "Z".to_owned() } else { format!("Z({givens})") };
        parts.push(format!("{}{z}{}", writer.pick("(1/", "\\frac{1}{"), writer.pick(")", "}")));
    }
    if model.axes.is_empty() {
        parts.extend(flat_terms(model, graph).map(|term| writer.term(&term)));
        return parts.join(" ");
    }
    let mut products: Vec<(String, Vec<String>)> = Vec::new();
    for term in terms(model) {
        let (sign, text) = (writer.product_sign(&term), writer.term(&term));
        match products.iter_mut().find(|product| product.0 == sign) {
            Some(product) => product.1.push(text),
            None if term.axes.is_empty() => parts.push(text),
            None => products.push((sign, vec![text])),
        }
    }
    parts.extend(products.into_iter().map(|(sign, terms)| format!("{sign} {}", terms.join(" "))));
    parts.join(" ")
}

fn flat_terms(model: &Model, graph: &Graph) -> impl Iterator<Item = Term> {
    let whole = |variables: &[VariableId]| variables.iter().map(|&variable| (variable, Vec::new())).collect();
    let slots = model.factors.iter().filter(|factor| factor.role == Role::Potential).map(|factor| factor.slot);
    let cliques = slots.zip(graph.cliques()).map(move |(slot, clique)| Term {
        clique: Some((slot, Vec::new())),
        elements: whole(clique),
        ..Term::default()
    });
    let mut has_conditional = vec![false; graph.variables()];
    model.factors.iter().filter_map(|factor| factor.child()).for_each(|child| has_conditional[child] = true);
    let children = graph.topological_order().into_iter();
    let conditionals = children
        .filter(move |&child| has_conditional[child])
        .map(move |child| Term { elements: whole(&[graph.parents(child), &[child]].concat()), ..Term::default() });
    cliques.chain(conditionals)
}

/// Unicode has subscripts for only some letters.
fn subscript(letter: &str) -> Option<char> {
    "aehijklmnoprstuvx".find(letter).filter(|_| letter.len() == 1).and_then(|at| "ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ".chars().nth(at))
}

struct Writer<'a> {
    model: &'a Model,
    notation: Notation,
    numbers: Vec<usize>,
}

impl Writer<'_> {
    fn pick(&self, text: &'static str, latex: &'static str) -> &'static str {
        if self.notation == Notation::Text { text } else { latex }
    }

    fn name(&self, name: &str) -> String {
        if self.notation == Notation::Text { name.to_owned() } else { latex_name(name) }
    }

    fn list(&self, items: impl Iterator<Item = String>) -> String {
        items.collect::<Vec<_>>().join(self.pick(",", ", "))
    }

    fn indices(&self, indices: &[Index]) -> String {
        let index = |index: &Index| match *index {
            Index::Offset(axis, 0) => self.name(&self.model.axes[axis].name),
            Index::Offset(axis, offset) => format!("{}{offset:+}", self.name(&self.model.axes[axis].name)),
            Index::At(position) => position.to_string(),
            Index::End(set, end) => self.name(&self.model.edge_sets[set].ends[end]),
            Index::Lookup(id) => {
                self.element(&(self.model.lookups[id].variable, self.model.lookups[id].access.to_vec()))
            }
        };
        if indices.is_empty() { String::new() } else { format!("[{}]", self.list(indices.iter().map(index))) }
    }

    fn element(&self, (variable, indices): &(VariableId, Vec<Index>)) -> String {
        self.name(self.model.name_of(*variable)) + &self.indices(indices)
    }

    fn term(&self, term: &Term) -> String {
        let list = |elements: &[_]| self.list(elements.iter().map(|element| self.element(element)));
        if let Some((slot, ties)) = &term.clique {
            let [open, close] = [self.pick("φ", "\\phi_{"), self.pick("", "}")];
            return format!("{open}{}{close}{}({})", self.numbers[*slot], self.indices(ties), list(&term.elements));
        }
        let (parents, child) = term.elements.split_at(term.elements.len() - 1);
        let bar = if parents.is_empty() { "" } else { self.pick("|", " \\mid ") };
        format!("{}({}{bar}{})", self.pick("Pr", "\\Pr"), list(child), list(parents))
    }

    fn range(&self, axis: AxisId) -> String {
        match self.model.edge_sets.iter().find(|set| set.pairs == axis) {
            Some(set) => {
                let ends = self.list(set.ends.iter().map(|end| self.name(end)));
                format!("({ends}){}{}", self.pick("∈", " \\in "), self.name(&set.name))
            }
            None => self.name(&self.model.axes[axis].name),
        }
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::Missing(element) => self.pick("no ", "\\text{no } ").to_owned() + &self.element(element),
            Condition::Except(element) => self.pick("not ", "\\text{not } ").to_owned() + &self.element(element),
            Condition::Root(set) => {
                self.pick("root of ", "\\text{root of } ").to_owned() + &self.name(&self.model.edge_sets[*set].name)
            }
            Condition::From(axis, first) => format!("{}{}{first}", self.range(*axis), self.pick("≥", " \\ge ")),
        }
    }

    fn product_sign(&self, term: &Term) -> String {
        let mut range = self.list(term.axes.iter().map(|&axis| self.range(axis)));
        if !term.conditions.is_empty() {
            let conditions: Vec<_> = term.conditions.iter().map(|condition| self.condition(condition)).collect();
            range = format!("{range}: {}", conditions.join(", "));
        }
        match subscript(&range).filter(|_| self.notation == Notation::Text) {
            Some(letter) => format!("∏{letter}"),
            None => format!("{}_{{{range}}}", self.pick("∏", "\\prod")),
        }
    }
}
