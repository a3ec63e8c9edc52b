//! Indices that are observed variables, along a [run](super::Run). An element then moves by `stride` · its index's state.

use std::sync::Arc;

use gpm_core::ir::{FactorId, Index};

use super::Query;
use crate::evidence::{Column, IGNORED};

/// One such index of one access.
#[derive(Debug, Clone)]
pub struct Gather {
    /// In the scope, of the variable that is indexed.
    pub position: usize,
    /// In the scope, of the index.
    pub index: usize,
    /// How far the element moves for each state of the index.
    pub stride: usize,
    column: Arc<Column>,
}

impl Gather {
    /// Those of a factor. One that is nested in another comes before it.
    pub fn all_of(query: &Query<'_>, factor: FactorId) -> Vec<Self> {
        let ir = query.model.ir();
        let factor = &ir.factors[factor];
        let mut gathers = Vec::new();
        for (id, lookup) in ir.lookups.iter().enumerate() {
            let Some((index, column)) = factor.position_of(lookup).zip(query.case.columns[lookup.variable].as_ref())
            else {
                continue;
            };
            for (position, &variable) in factor.scope.iter().enumerate() {
                let indices = factor.repeat.access(position).iter().zip(query.plates.strides(variable));
                let strides = indices.filter(|&(&written, _)| written == Index::Lookup(id));
                gathers.extend(strides.map(|(_, stride)| Self { position, index, stride, column: column.clone() }));
            }
        }
        gathers
    }

    /// How far an element of the index moves the element that it picks.
    #[inline]
    pub fn shift(&self, element: usize) -> usize {
        let state = self.column.states.get(element).filter(|&&state| state < IGNORED);
        state.map_or(0, |&state| self.stride * state as usize)
    }
}
