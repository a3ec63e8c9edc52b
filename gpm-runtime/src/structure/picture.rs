//! A picture, with what is known drawn in.

use gpm_core::picture::Diagram;

use crate::Error;
use crate::answers::Marginals;
use crate::evidence::{Cell, Evidence};
use crate::plain::SchemaRef;
use crate::support::storage::Storage;

/// A node has bars for at most this many states, the most probable; one more bar stands for the rest.
const MOST_BARS: usize = 12;

/// A picture of a graph, a factor graph or a junction tree. Givens are bullets, decisions boxes and utilities diamonds.
#[derive(Debug, Clone)]
pub struct Picture {
    schema: SchemaRef,
    diagram: Diagram,
}

impl Picture {
    pub(super) fn new(schema: &SchemaRef, diagram: Diagram) -> Self {
        Self { schema: schema.clone(), diagram }
    }

    /// Shades each node whose variables are all observed or set by an intervention.
    ///
    /// # Errors
    /// If the evidence lacks one of the picture's variables.
    pub fn observed<C: Storage<Cell>, W: Storage<f64>>(mut self, seen: &Evidence<C, W>) -> Result<Self, Error> {
        let seen = seen.findings();
        let is_known =
            self.schema.model.variables.iter().map(|variable| Ok(seen.has_value(seen.schema.find(&variable.name)?)));
        let is_known = is_known.collect::<Result<Vec<_>, Error>>()?;
        for node in self.diagram.nodes.iter_mut().filter(|node| node.mark.shows_beliefs()) {
            node.shaded = node.variables.iter().all(|&variable| is_known[variable]);
        }
        Ok(self)
    }

    /// Draws the posterior as bars, in each node that is one random variable.
    ///
    /// # Errors
    /// If the marginals lack one of the picture's variables.
    pub fn with_bars<N: Storage<f64>>(mut self, belief: &Marginals<N>) -> Result<Self, Error> {
        for node in self.diagram.nodes.iter_mut().filter(|node| node.mark.shows_beliefs()) {
            let [variable] = node.variables[..] else { continue };
            let marginal = belief.named(self.schema.model.name_of(variable))?;
            let mut bars: Vec<_> = marginal.iter().map(|(state, p)| (state.to_string(), p)).collect();
            if bars.len() > MOST_BARS + 1 {
                bars.sort_by(|a, b| b.1.total_cmp(&a.1));
                let rest = bars.split_off(MOST_BARS);
                bars.push((format!("{} more", rest.len()), rest.iter().map(|bar| bar.1).sum()));
            }
            node.bars = bars;
        }
        Ok(self)
    }

    /// Colours each named variable by the size of its number, the largest most strongly, and writes the number in it.
    ///
    /// # Errors
    /// If a name is not one of the picture's variables, or a number is NaN.
    #[doc(alias = "heat_map")]
    pub fn tinted<'a>(mut self, numbers: impl IntoIterator<Item = (&'a str, f64)>) -> Result<Self, Error> {
        let mut by_variable = vec![None; self.schema.model.variables.len()];
        let mut largest = f64::MIN_POSITIVE;
        for (name, number) in numbers {
            if number.is_nan() {
                return Err(Error::value(format!("the number for `{name}` is NaN")));
            }
            by_variable[self.schema.find(name)?] = Some(number);
            if number.is_finite() {
                largest = largest.max(number.abs());
            }
        }
        for node in self.diagram.nodes.iter_mut().filter(|node| node.mark.shows_beliefs()) {
            let [variable] = node.variables[..] else { continue };
            let Some(number) = by_variable[variable] else { continue };
            node.tint = Some(number.abs() / largest);
            let is_tiny = number != 0.0 && number.abs() < 0.001;
            node.label += &if is_tiny { format!("\n{number:.0e}") } else { format!("\n{number:.3}") };
        }
        Ok(self)
    }

    /// Gives a variable a heavy outline.
    ///
    /// # Errors
    /// If the name is not one of the picture's variables.
    pub fn outlined(mut self, name: &str) -> Result<Self, Error> {
        let variable = self.schema.find(name)?;
        self.diagram.nodes.iter_mut().filter(|node| node.variables == [variable]).for_each(|node| node.bold = true);
        Ok(self)
    }

    /// The picture in Graphviz's language.
    pub fn to_dot(&self) -> String {
        self.diagram.dot()
    }

    /// The picture as a Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        self.diagram.mermaid()
    }

    /// The picture laid out as SVG, with no need of Graphviz.
    ///
    /// # Errors
    /// If it has over 3,000 nodes or 20,000 edges, or its edges cross too many layers.
    #[cfg(feature = "svg")]
    pub fn to_svg(&self) -> Result<String, Error> {
        use gpm_core::picture::{MOST_EDGES, MOST_NODES};
        let (nodes, edges) = (self.diagram.nodes.len(), self.diagram.edges.len());
        self.diagram.svg().ok_or_else(|| {
            let limits =
                format!("the limits are {MOST_NODES} nodes and {MOST_EDGES} edges, fewer if the edges are long");
            Error::too_large(format!(
                "{nodes} nodes and {edges} edges are too much to lay out ({limits}); use `to_dot`"
            ))
        })
    }
}
