//! Hidden normals that share one factor with the variable that scales their precision.
//!
//! If every component that touches a connected set of normals x is scaled by the same s, then J = s · J₀. The mean of x does
//! not depend on s, and x integrates out of the update of s. That leaves the residuals at the mean, and takes one observation
//! off for each unknown. The pair then has the normal-gamma or the normal-Wishart law (Bishop, *Pattern Recognition and Machine
//! Learning*, 2.3.6).

use std::collections::BTreeMap;

use super::normal_block::{NormalBlock, normal_laws};
use super::normal_law::{NormalLaw, multiple_of_identity};
use super::pieces::Piece;
use crate::infer::exact::union_find::find;
use crate::infer::query::{Element, Query};

#[derive(Debug, Default)]
pub struct Ties {
    /// For each node, the scaler that it is tied to. It is empty if none is.
    scalers: Vec<Option<Element>>,
    /// For each such scaler, the unknowns that are tied to it: numbers for a Gamma, and vectors for a Wishart.
    pub unknowns: BTreeMap<Element, f64>,
}

/// Whether a Wishart variable can be taken out of a component's share of J: each node enters as a whole, times a number.
fn treats_coordinates_alike(query: &Query<'_>, normals: &NormalBlock, law: &NormalLaw, component: usize) -> bool {
    law.inputs(component).iter().all(|&input| {
        normals.node(input.element()).is_none_or(|node| {
            let slope = |row, coordinate| law.set(component).slope(row, input, coordinate);
            query.width(input.element().0) == law.width
                && normals.unknowns(node).len() == law.width
                && multiple_of_identity(law.width, slope).is_some()
        })
    })
}

impl Ties {
    pub fn of(query: &Query<'_>, pieces: &[Piece<'_>], normals: &NormalBlock) -> Self {
        let nodes_of = |law: &NormalLaw, component: usize| -> Vec<usize> {
            let inputs = law.inputs(component).iter();
            inputs.filter_map(|input| normals.node(input.element())).map(|node| node as usize).collect()
        };
        let components = || normal_laws(pieces).flat_map(|(_, law)| (0..law.components.len()).map(move |at| (law, at)));
        if components().all(|(law, component)| law.components[component].scaler.is_none()) {
            return Self::default();
        }
        let mut parents: Vec<_> = (0..normals.elements.len()).collect();
        for (law, component) in components() {
            for pair in nodes_of(law, component).windows(2) {
                let root = find(&mut parents, pair[0]);
                parents[root] = find(&mut parents, pair[1]);
            }
        }

        // For each root: nothing yet, or else the scaler on which all its components agree, if they do.
        let mut agreed: Vec<Option<Option<Element>>> = vec![None; parents.len()];
        for (law, component) in components() {
            let Some(&node) = nodes_of(law, component).first() else { continue };
            let fits = |&(variable, _): &Element| {
                query.width(variable) == 1 || treats_coordinates_alike(query, normals, law, component)
            };
            let scaler = law.components[component].scaler.filter(fits);
            let so_far = agreed[find(&mut parents, node)].get_or_insert(scaler);
            if *so_far != scaler {
                *so_far = None;
            }
        }

        let scalers: Vec<_> = (0..parents.len()).map(|node| agreed[find(&mut parents, node)].flatten()).collect();
        let mut unknowns = BTreeMap::new();
        for (node, scaler) in (0..).zip(&scalers) {
            if let &Some(scaler @ (variable, _)) = scaler {
                let count = if query.width(variable) == 1 { normals.unknowns(node).len() } else { 1 };
                *unknowns.entry(scaler).or_insert(0.0) += count as f64;
            }
        }
        Self { scalers, unknowns }
    }

    pub fn scaler_of(&self, node: u32) -> Option<Element> {
        self.scalers.get(node as usize).copied().flatten()
    }

    /// Whether a component's nodes are tied to its scaler. They all are, or none is.
    pub fn holds_for(&self, normals: &NormalBlock, law: &NormalLaw, component: usize) -> bool {
        let mut nodes = law.inputs(component).iter().filter_map(|input| normals.node(input.element()));
        !self.unknowns.is_empty() && nodes.next().is_some_and(|node| self.scaler_of(node).is_some())
    }
}
