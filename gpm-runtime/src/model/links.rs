//! How a factor's values depend on the random variables that they mention.
//!
//! A declaration's code writes such values for one instance, from the present values of those variables. A
//! [linking](super::Writer::linking) writer gets the dependence itself, wherever the macro could take it apart.

/// What a factor's code reads as plain Rust. An index is not read, nor is a variable that only has links.
#[derive(Debug, Clone, Copy)]
pub struct Reads {
    /// Positions in its scope: those of givens, and of the random variables in opaque fields.
    pub positions: &'static [usize],
    /// Whether it also reads the running index of a plate.
    pub index: bool,
}

/// A field or a row that follows from random variables.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    /// Where it starts, among the values of one copy of its slot. A `precision` lies in the place of `cov`.
    pub start: usize,
    pub form: LinkForm,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LinkForm {
    /// A constant times the variable at this position of the scope. What is written has that variable at 1, or at the
    /// identity. A row is the variable itself, and is written uniform.
    Scaled(usize),
    /// One number of a family that has no `weights`: what is written, plus these terms. A coordinate may have several.
    Affine(Vec<Term>),
}

/// A constant times one coordinate of the variable at a position of the scope.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Term {
    pub position: usize,
    pub coordinate: usize,
    pub coefficient: f64,
}
