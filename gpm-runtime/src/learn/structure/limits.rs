//! Which arrows a search may draw.

use super::score::Parents;

/// The required arrows make no cycle, and are allowed.
#[derive(Debug, Clone)]
pub struct ArrowLimits {
    pub required: Parents,
    pub most_parents: usize,
    /// By child, and then by parent.
    is_allowed: Vec<bool>,
}

impl ArrowLimits {
    /// Every arrow is allowed.
    pub fn new(required: Parents, most_parents: usize) -> Self {
        let variables = required.len();
        let mut limits = Self { required, most_parents, is_allowed: vec![true; variables * variables] };
        (0..variables).for_each(|variable| limits.forbid(variable, variable));
        limits
    }

    pub fn forbid(&mut self, parent: usize, child: usize) {
        self.is_allowed[child * self.required.len() + parent] = false;
    }

    /// Forbids each arrow that `is_forbidden(parent, child)`, unless it is required.
    pub fn forbid_all(&mut self, is_forbidden: impl Fn(usize, usize) -> bool) {
        for (child, row) in self.is_allowed.chunks_exact_mut(self.required.len()).enumerate() {
            row.iter_mut().enumerate().for_each(|(parent, is_allowed)| *is_allowed &= !is_forbidden(parent, child));
            self.required[child].iter().for_each(|&parent| row[parent] = true);
        }
    }

    pub fn variables(&self) -> usize {
        self.required.len()
    }

    pub fn allows(&self, parent: usize, child: usize) -> bool {
        self.is_allowed[child * self.variables() + parent]
    }

    pub fn requires(&self, parent: usize, child: usize) -> bool {
        self.required[child].contains(&parent)
    }

    /// Whether an arrow may join the two, one way or the other.
    pub fn may_join(&self, a: usize, b: usize) -> bool {
        self.allows(a, b) || self.allows(b, a)
    }

    /// Whether an arrow between the two can only run from `parent` to `child`.
    pub fn orients(&self, parent: usize, child: usize) -> bool {
        self.requires(parent, child) || (!self.allows(child, parent) && self.allows(parent, child))
    }

    /// The variables that could be one more parent.
    pub fn candidates(&self, child: usize, parents: &[usize]) -> Vec<usize> {
        if parents.len() >= self.most_parents {
            return Vec::new();
        }
        let mut candidates = Vec::with_capacity(self.variables());
        candidates
            .extend((0..self.variables()).filter(|&other| self.allows(other, child) && !parents.contains(&other)));
        candidates
    }
}
