//! Sums, products and ratios of probabilities, kept simple as they are built.
//!
//! A sum binds its variables, so inside it they are not the variables of the same number outside. Sets of variables and
//! lists of multiplicands are kept sorted, so that equal parts are seen to be equal and cancel.

use std::collections::BTreeSet;

use crate::ir::VariableId;

/// A product over a product. An empty product is 1.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Formula {
    /// What is multiplied.
    pub numerator: Vec<Multiplicand>,
    /// What that is divided by.
    pub denominator: Vec<Multiplicand>,
}

/// One part of a product.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Multiplicand {
    /// Pr(`of` | `given`), in the joint of the observed variables.
    Probability {
        /// At least one variable.
        of: Vec<VariableId>,
        /// Perhaps none.
        given: Vec<VariableId>,
    },
    /// Σ of a formula over each joint state of some variables.
    Sum {
        /// At least one variable.
        over: Vec<VariableId>,
        /// What is added up.
        body: Formula,
    },
}

pub(super) fn union(a: &[VariableId], b: &[VariableId]) -> Vec<VariableId> {
    let mut both = [a, b].concat();
    both.sort_unstable();
    both.dedup();
    both
}

impl Multiplicand {
    /// The variables that its value depends on, sorted.
    pub fn variables(&self) -> Vec<VariableId> {
        match self {
            Self::Probability { of, given } => union(of, given),
            Self::Sum { over, body } => body.variables().into_iter().filter(|free| !over.contains(free)).collect(),
        }
    }

    fn mentions(&self, variable: VariableId) -> bool {
        let has = |set: &[VariableId]| set.binary_search(&variable).is_ok();
        match self {
            Self::Probability { of, given } => has(of) || has(given),
            Self::Sum { over, body } => !has(over) && body.parts().any(|part| part.mentions(variable)),
        }
    }

    /// The chain rule: Pr(a | b, c) Pr(b | c) = Pr(a, b | c).
    fn chained_to(&self, earlier: &Self) -> Option<Self> {
        match (self, earlier) {
            (Self::Probability { of, given }, Self::Probability { of: earlier, given: common })
                if given.len() == earlier.len() + common.len() && *given == union(earlier, common) =>
            {
                Some(Self::Probability { of: union(of, earlier), given: common.clone() })
            }
            _ => None,
        }
    }
}

impl Formula {
    pub(super) fn probability(of: &[VariableId], given: &[VariableId]) -> Self {
        Self::of(Multiplicand::Probability { of: union(of, &[]), given: union(given, &[]) })
    }

    fn of(part: Multiplicand) -> Self {
        Self { numerator: vec![part], denominator: Vec::new() }
    }

    /// The multiplicands above the line, and then those below.
    pub fn parts(&self) -> impl Iterator<Item = &Multiplicand> {
        self.numerator.iter().chain(&self.denominator)
    }

    /// The variables that its value depends on, sorted.
    pub fn variables(&self) -> Vec<VariableId> {
        self.parts().flat_map(Multiplicand::variables).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Those, and the ones that it sums over.
    pub fn all_variables(&self) -> Vec<VariableId> {
        let of_part = |part: &Multiplicand| match part {
            Multiplicand::Probability { .. } => part.variables(),
            Multiplicand::Sum { body, .. } => body.all_variables(),
        };
        self.parts().flat_map(of_part).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How many names it takes to write.
    pub(super) fn length(&self) -> usize {
        let length = |part: &Multiplicand| match part {
            Multiplicand::Probability { of, given } => of.len() + given.len(),
            Multiplicand::Sum { over, body } => over.len() + body.length(),
        };
        self.parts().map(length).sum()
    }

    pub(super) fn times(mut self, other: Self) -> Self {
        self.numerator.extend(other.numerator);
        self.numerator.sort();
        for divisor in std::mem::take(&mut self.denominator).into_iter().chain(other.denominator) {
            match self.numerator.binary_search(&divisor) {
                Ok(equal) => drop(self.numerator.remove(equal)),
                Err(_) => self.denominator.push(divisor),
            }
        }
        self.denominator.sort();
        self
    }

    pub(super) fn over(self, other: Self) -> Self {
        self.times(Self { numerator: other.denominator, denominator: other.numerator })
    }

    /// Σ over variables that it depends on. Each sum covers only the parts that it must.
    pub(super) fn summed(mut self, variables: &[VariableId]) -> Self {
        let mut pending = variables.to_vec();
        loop {
            let count = pending.len();
            // Later variables tend to be children, and those go first.
            for position in (0..count).rev() {
                if self.sum_in_place(pending[position]) {
                    pending.remove(position);
                }
            }
            if pending.len() == count {
                break;
            }
        }
        while let Some(first) = pending.pop() {
            let mut over = vec![first];
            let mut body = Self::default();
            let mut done = 0;
            while let Some(&variable) = over.get(done) {
                done += 1;
                let parts = self.take_parts_with(variable);
                let linked = parts.variables();
                over.extend(pending.extract_if(.., |other| linked.binary_search(other).is_ok()));
                body = body.times(parts);
            }
            self = self.times(Self::of(Multiplicand::Sum { over: union(&over, &[]), body }));
        }
        self
    }

    fn take_parts_with(&mut self, variable: VariableId) -> Self {
        let take = |parts: &mut Vec<Multiplicand>| parts.extract_if(.., |part| part.mentions(variable)).collect();
        Self { numerator: take(&mut self.numerator), denominator: take(&mut self.denominator) }
    }

    /// Sums a variable out, if that needs no new Σ.
    fn sum_in_place(&mut self, variable: VariableId) -> bool {
        if self.denominator.iter().any(|part| part.mentions(variable)) {
            return false;
        }
        let mut users = self.numerator.iter().filter(|part| part.mentions(variable));
        let only = match (users.next(), users.next(), users.next()) {
            (Some(only), None, _) => Some(only.clone()),
            (Some(a), Some(b), None) => a.chained_to(b).or_else(|| b.chained_to(a)),
            _ => None,
        };
        let sum = match only {
            Some(Multiplicand::Probability { mut of, given }) if of.contains(&variable) => {
                of.retain(|&other| other != variable);
                if of.is_empty() { Self::default() } else { Self::probability(&of, &given) }
            }
            Some(Multiplicand::Sum { over, body }) => body.summed(&union(&over, &[variable])),
            _ => return false,
        };
        self.take_parts_with(variable);
        *self = std::mem::take(self).times(sum);
        true
    }

    /// The same with the chain rule applied wherever it fits, as a person would write it.
    pub(super) fn chained(&self) -> Self {
        let chain = |parts: &[Multiplicand]| {
            let mut chained: Vec<Multiplicand> = Vec::new();
            for part in parts {
                let mut part = match part {
                    Multiplicand::Sum { over, body } => Multiplicand::Sum { over: over.clone(), body: body.chained() },
                    Multiplicand::Probability { .. } => part.clone(),
                };
                while let Some((position, joint)) = chained.iter().enumerate().find_map(|(position, other)| {
                    Some((position, part.chained_to(other).or_else(|| other.chained_to(&part))?))
                }) {
                    chained.remove(position);
                    part = joint;
                }
                chained.push(part);
            }
            chained
        };
        Self { numerator: chain(&self.numerator), denominator: chain(&self.denominator) }
    }
}
