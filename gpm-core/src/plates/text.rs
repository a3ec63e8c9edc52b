//! Accesses, elements and types as the language writes them.

use crate::family::states_at;
use crate::ir::{Extent, Index, Kind, Model, States, VariableId};

fn indexed(name: &str, indices: impl Iterator<Item = String>) -> String {
    let indices: Vec<_> = indices.collect();
    if indices.is_empty() { name.to_owned() } else { format!("{name}[{}]", indices.join(", ")) }
}

/// `r + 1`
pub fn index_text(model: &Model, index: Index) -> String {
    match index {
        Index::Offset(axis, 0) => model.axes[axis].name.to_string(),
        Index::Offset(axis, offset) => {
            format!("{} {} {}", model.axes[axis].name, if offset < 0 { '-' } else { '+' }, offset.unsigned_abs())
        }
        Index::At(position) => position.to_string(),
        Index::End(set, end) => model.edge_sets[set].ends[end].to_string(),
        Index::Lookup(id) => access_text(model, model.lookups[id].variable, &model.lookups[id].access),
    }
}

/// `y[r + 1, c]`
pub fn access_text(model: &Model, variable: VariableId, access: &[Index]) -> String {
    indexed(model.name_of(variable), access.iter().map(|&index| index_text(model, index)))
}

/// `y[3, 4]`, for an element of a variable of this shape.
pub fn element_text(name: &str, shape: &[usize], element: usize) -> String {
    indexed_text(name, &states_at(element, shape))
}

/// `y[3, 4]`, for the element with these indices.
pub fn indexed_text(name: &str, indices: &[usize]) -> String {
    indexed(name, indices.iter().map(ToString::to_string))
}

/// `0..k`, `[f64; 3]` or `{Low, High}`
pub fn type_text(model: &Model, variable: VariableId) -> String {
    let extent = |extent: &Extent| match *extent {
        Extent::Fixed(count) => count.to_string(),
        Extent::Size(size) => model.sizes[size].to_string(),
    };
    match &model.variables[variable].kind {
        Kind::Discrete(States::Numbered(count)) => format!("0..{}", extent(count)),
        Kind::Discrete(states) if *states == States::BOOL => "bool".to_owned(),
        Kind::Discrete(states) => {
            format!("{{{}}}", states.iter().map(|state| state.to_string()).collect::<Vec<_>>().join(", "))
        }
        Kind::Count => "u32".to_owned(),
        Kind::Sparse(length) => format!("Sparse<{}>", extent(length)),
        Kind::Real => "f64".to_owned(),
        Kind::Vector(length) => format!("[f64; {}]", extent(length)),
        Kind::Matrix(side) => format!("[[f64; {0}]; {0}]", extent(side)),
    }
}
