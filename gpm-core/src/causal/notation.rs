//! An effect and its formula, in text and in LaTeX.

use std::cmp::Reverse;

use super::{CausalQuestion, Formula, Identified, Multiplicand};
use crate::factorization::{Notation, latex_name};
use crate::ir::VariableId;
use crate::wording::Quoted;

struct FormulaWriter<'a> {
    notation: Notation,
    name: &'a dyn Fn(VariableId) -> String,
    question: &'a CausalQuestion,
    /// The variables that have a value here. One that a sum binds again is listed again, and gets a prime.
    in_scope: Vec<VariableId>,
    /// How many primes that is: more than any name ends in, so that `x` never turns into another variable's `x'`.
    primes_per_binding: usize,
}

impl CausalQuestion {
    /// ``the effect of `x` on `y` given `z` ``
    pub fn subject(&self, name: &dyn Fn(VariableId) -> String) -> String {
        let [causes, outcomes, conditions] = [&self.causes, &self.outcomes, &self.conditions]
            .map(|set| Quoted(set.iter().map(|&variable| name(variable))).to_string());
        let given = if conditions.is_empty() { "" } else { " given " };
        format!("the effect of {causes} on {outcomes}{given}{conditions}")
    }

    /// `Pr(y|do(x),z)`
    pub fn write(&self, notation: Notation, name: &dyn Fn(VariableId) -> String) -> String {
        let writer = FormulaWriter { notation, name, question: self, in_scope: Vec::new(), primes_per_binding: 1 };
        let set = format!("{}({})", writer.pick("do", "\\operatorname{do}"), writer.list(&self.causes));
        let conditions = self.conditions.iter().map(|&condition| writer.symbol(condition));
        let given: Vec<_> = [set].into_iter().chain(conditions).collect();
        writer.probability(&writer.list(&self.outcomes), &given.join(writer.pick(",", ", ")))
    }
}

impl Identified {
    /// `Pr(y|do(x)) = ∑_z Pr(y|x,z) Pr(z)`. A ∑ reaches to the end of the formula, or to the bracket round it.
    pub fn write(&self, notation: Notation, name: &dyn Fn(VariableId) -> String) -> String {
        let free = self.free_variables();
        let in_scope = [self.question.variables(), free.clone()].concat();
        let own_primes = |variable: &VariableId| name(*variable).chars().rev().take_while(|&c| c == '\'').count();
        let most_primes = self.formula.all_variables().iter().chain(&in_scope).map(own_primes).max().unwrap_or(0);
        let primes_per_binding = most_primes + 1;
        let mut writer = FormulaWriter { notation, name, question: &self.question, in_scope, primes_per_binding };
        let mut text = format!("{} = {}", self.question.write(notation, name), writer.formula(&self.formula.chained()));
        if !free.is_empty() {
            text += writer.pick(", for any ", " \\quad \\text{for any } ");
            text += &writer.list(&free);
        }
        text
    }
}

impl FormulaWriter<'_> {
    fn pick(&self, text: &'static str, latex: &'static str) -> &'static str {
        if self.notation == Notation::Text { text } else { latex }
    }

    fn symbol(&self, variable: VariableId) -> String {
        let name = (self.name)(variable);
        let rebindings = self.in_scope.iter().filter(|&&other| other == variable).count().saturating_sub(1);
        let name = if self.notation == Notation::Text { name } else { latex_name(&name) };
        name + &"'".repeat(rebindings * self.primes_per_binding)
    }

    fn list(&self, variables: &[VariableId]) -> String {
        variables.iter().map(|&variable| self.symbol(variable)).collect::<Vec<_>>().join(self.pick(",", ", "))
    }

    fn probability(&self, of: &str, given: &str) -> String {
        let bar = if given.is_empty() { "" } else { self.pick("|", " \\mid ") };
        format!("{}({of}{bar}{given})", self.pick("Pr", "\\Pr"))
    }

    /// The outcomes, then the causes, then the rest.
    fn arranged(&self, variables: &[VariableId]) -> String {
        let mut variables = variables.to_vec();
        let CausalQuestion { causes, outcomes, .. } = self.question;
        variables.sort_by_key(|variable| (!outcomes.contains(variable), !causes.contains(variable)));
        self.list(&variables)
    }

    fn formula(&mut self, formula: &Formula) -> String {
        let numerator = self.product(&formula.numerator);
        if formula.denominator.is_empty() {
            return numerator;
        }
        let denominator = self.product(&formula.denominator);
        if self.notation == Notation::Latex {
            return format!("\\frac{{{numerator}}}{{{denominator}}}");
        }
        let enclosed = |text: String, parts: &[Multiplicand]| match parts {
            [] | [Multiplicand::Probability { .. }] => text,
            _ => format!("[{text}]"),
        };
        format!("{} / {}", enclosed(numerator, &formula.numerator), enclosed(denominator, &formula.denominator))
    }

    /// Probabilities come first, the outcomes' and then the longest, so that one sum needs no brackets.
    fn product(&mut self, parts: &[Multiplicand]) -> String {
        let mut parts: Vec<_> = parts.iter().collect();
        parts.sort_by_key(|part| match part {
            Multiplicand::Probability { of, given } => {
                let has_outcome = of.iter().any(|variable| self.question.outcomes.contains(variable));
                (usize::from(!has_outcome), Reverse(given.len()))
            }
            Multiplicand::Sum { .. } => (2, Reverse(0)),
        });
        let sums = parts.iter().filter(|part| matches!(part, Multiplicand::Sum { .. })).count();
        let mut texts = Vec::new();
        for part in parts {
            texts.push(match part {
                Multiplicand::Probability { of, given } => self.probability(&self.arranged(of), &self.arranged(given)),
                Multiplicand::Sum { over, body } if sums == 1 => self.sum(over, body),
                Multiplicand::Sum { over, body } => {
                    let sum = self.sum(over, body);
                    format!("{}{sum}{}", self.pick("[", "\\left["), self.pick("]", "\\right]"))
                }
            });
        }
        if texts.is_empty() { "1".to_owned() } else { texts.join(" ") }
    }

    fn sum(&mut self, over: &[VariableId], body: &Formula) -> String {
        let outer = self.in_scope.len();
        self.in_scope.extend(over);
        let range = self.list(over);
        let is_one_letter = self.notation == Notation::Text && range.chars().count() == 1;
        let range = if is_one_letter { range } else { format!("{{{range}}}") };
        let text = format!("{}_{range} {}", self.pick("∑", "\\sum"), self.formula(body));
        self.in_scope.truncate(outer);
        text
    }
}
