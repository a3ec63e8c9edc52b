//! The structure of a model with plates, at given lengths.

use gpm_core::plates::unroll;
use gpm_core::wording::Quoted;

use super::Structure;
use crate::Error;
use crate::plain::SchemaRef;

impl Structure {
    /// The same model with a variable for each element, named `w[3]` or `y[1, 2]`, which answers every graph question.
    /// `shape` has a length for each plate index, in the order of declaration.
    ///
    /// Repeated factors stay tied. A size that bounds a plate takes its length, and other sizes stay open. A ragged plate
    /// becomes a rectangle. Where an index is a variable, an element depends on all the elements that it could pick.
    ///
    /// # Errors
    /// If the shape does not fit the plates, or the model has `edges`, which need
    /// [`unroll_with_edges`](Self::unroll_with_edges). [`Error::TooLarge`] if the elements and the variables of all
    /// factors together would be over 4,194,304.
    pub fn unroll(&self, shape: impl AsRef<[usize]>) -> Result<Self, Error> {
        self.unroll_with_edges(shape, &[])
    }

    /// The same, given the name and the pairs of each edge set: `&[("limb", &[(1, 0), (2, 0)])]`.
    ///
    /// # Errors
    /// As [`unroll`](Self::unroll), or if an edge set is unknown, missing or given twice, or if its pairs are out of
    /// range, make a cycle of arrows or give an element two distributions.
    pub fn unroll_with_edges(
        &self,
        shape: impl AsRef<[usize]>,
        edges: &[(&str, &[(usize, usize)])],
    ) -> Result<Self, Error> {
        let model = &self.graph.schema.model;
        let names = model.edge_sets.iter().map(|set| &*set.name);
        for (position, &(name, _)) in edges.iter().enumerate() {
            if !names.clone().any(|known| known == name) {
                let known = if model.edge_sets.is_empty() { "none".to_owned() } else { Quoted(names).to_string() };
                let why = format!("there is no edge set `{name}`; `{}` has {known}", model.name);
                return Err(Error::unknown_name(why));
            }
            if edges[..position].iter().any(|earlier| earlier.0 == name) {
                return Err(Error::repeated(format!("the pairs of `{name}` are given twice")));
            }
        }
        let pairs = names.map_while(|name| edges.iter().find(|given| given.0 == name));
        let pairs: Vec<Vec<_>> = pairs.map(|(_, pairs)| pairs.iter().map(|&pair| pair.into()).collect()).collect();
        let pairs: Vec<_> = pairs.iter().map(Vec::as_slice).collect();
        let unrolled = |model| unroll(model, shape.as_ref(), &pairs).map(SchemaRef::of);
        let mut structure = Self::of(unrolled(model)?);
        structure.graph.informed =
            self.graph.informed.as_ref().map(|informed| unrolled(&informed.model)).transpose()?;
        Ok(structure)
    }
}
