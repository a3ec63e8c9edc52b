//! The factors of a hidden Beta, Dirichlet, Gamma or Wishart variable: one for each element.
//!
//! A conjugate update adds what each child expects to the prior's [natural parameters](super::prior_law):
//!
//! | Child | Adds |
//! |---|---|
//! | A state under a row | 1 to α of that state |
//! | A normal under a Gamma | d / 2 to `shape`, and tr(C · E r rᵀ) / 2 to `rate` |
//! | A normal under a Wishart | 1 to `dof`, and C · E r rᵀ to scale⁻¹ |
//! | A Poisson count or a Gamma value | Its power to `shape`, and its exposure to `rate` |

use gpm_core::ir::{Family, VariableId};

use super::ConjugateModel;
use super::expectations::Expectations;
use super::normal_law::{NormalLaw, quadratic_form};
use super::pieces::{Law, Piece};
use super::prior_law::{PriorLaw, expected_exponent, swap_form};
use crate::Error;
use crate::family::conjugate::ln_normaliser;
use crate::infer::query::Query;
use crate::math::special::{digamma, digamma_all, ln_gamma_all, multidigamma};
use crate::math::{add_outer_product, add_scaled, cholesky, inner, larger, sum};

#[derive(Debug)]
pub struct PriorBlock {
    pub variable: VariableId,
    pub family: Family,
    /// The natural parameters of one element.
    pub set_len: usize,
    /// Its live elements. No two of one colour share a factor, so they can be updated together.
    pub colours: Vec<Vec<usize>>,
}

/// Which factors an update listens to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hearing {
    Prior,
    All,
}

impl PriorBlock {
    /// `live` has parents first.
    pub fn new(query: &Query<'_>, pieces: &[Piece<'_>], variable: VariableId, live: Vec<usize>) -> Self {
        let form = &query.model.variables[variable];
        let family = form.prior.expect("it has a prior");
        let mut parents = Vec::new();
        for piece in pieces {
            let Law::Prior(law) = &piece.law else { continue };
            let own = law.components.iter().filter(|component| component.child.0 == variable);
            let pairs = own.filter_map(|component| Some((component.child.1, component.scaler?)));
            parents.extend(pairs.filter(|(_, scaler)| scaler.0 == variable).map(|(child, scaler)| (child, scaler.1)));
        }
        let set_len = query.model.slot_of(form.conditionals[0]).layout.block_len;
        Self { variable, family, set_len, colours: colour(query.elements(variable), live, parents) }
    }

    pub fn is_row(&self) -> bool {
        matches!(self.family, Family::Beta | Family::Dirichlet)
    }

    pub fn live(&self) -> impl Iterator<Item = usize> {
        self.colours.iter().flatten().copied()
    }

    /// The natural parameters of each element's update. Those of one that is not live are 1.
    pub fn gather(&self, model: &ConjugateModel<'_>, expectations: &Expectations, hearing: Hearing) -> Vec<f64> {
        let query = model.query();
        let mut naturals = vec![1.0; query.elements(self.variable) * self.set_len];
        self.live().for_each(|element| naturals[element * self.set_len..][..self.set_len].fill(0.0));
        for (number, piece) in model.pieces.iter().enumerate().filter(|(_, piece)| piece.mentions(self.variable)) {
            let weights = &expectations.counts[number].weights;
            match &piece.law {
                Law::Prior(law) => self.add_priors(law, weights, expectations, hearing, &mut naturals),
                _ if hearing == Hearing::Prior => {}
                Law::Table(law) => {
                    // A row has as many mean logarithms as parameters.
                    let first = expectations.layout.of_variable(self.variable).start;
                    for (&address, weight) in law.addresses.iter().zip(weights) {
                        if let Some(natural) = naturals.get_mut((address as usize).wrapping_sub(first)) {
                            *natural += weight;
                        }
                    }
                }
                Law::Rate(law) => {
                    for (rate, &weight) in law.0.iter().zip(weights) {
                        if let Some((_, element)) = rate.scaler.filter(|scaler| scaler.0 == self.variable) {
                            add_scaled(&mut naturals[2 * element..][..2], weight, &[rate.power, rate.exposure]);
                        }
                    }
                }
                Law::Normal(law) => self.add_normals(model, law, number, expectations, &mut naturals),
            }
        }
        if hearing == Hearing::All {
            let per_unknown = if self.family == Family::Gamma { 0.5 } else { 1.0 };
            for (&(_, element), unknowns) in model.ties.unknowns.range((self.variable, 0)..(self.variable + 1, 0)) {
                naturals[element * self.set_len] -= per_unknown * unknowns;
            }
        }
        naturals
    }

    fn add_priors(
        &self,
        law: &PriorLaw,
        weights: &[f64],
        expectations: &Expectations,
        hearing: Hearing,
        naturals: &mut [f64],
    ) {
        for (component, &weight) in law.components.iter().zip(weights) {
            let (natural, (variable, child)) = (law.natural(component), component.child);
            if variable == self.variable {
                let own = &mut naturals[child * self.set_len..][..self.set_len];
                match component.scaler {
                    None => add_scaled(own, weight, natural),
                    scaler => add_scaled(own, weight, &[natural[0], natural[1] * expectations.scale(scaler).0]),
                }
            }
            if let Some((_, scaler)) = component.scaler.filter(|at| at.0 == self.variable && hearing == Hearing::All) {
                let exposure = natural[1] * expectations.means[variable][child];
                add_scaled(&mut naturals[2 * scaler..][..2], weight, &[natural[0], exposure]);
            }
        }
    }

    fn add_normals(
        &self,
        model: &ConjugateModel<'_>,
        law: &NormalLaw,
        piece: usize,
        expectations: &Expectations,
        naturals: &mut [f64],
    ) {
        let counts = &expectations.counts[piece];
        let square = law.width * law.width;
        let mut residual = vec![0.0; law.width];
        for (component, &weight) in counts.weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0) {
            let Some((_, element)) = law.components[component].scaler.filter(|at| at.0 == self.variable) else {
                continue;
            };
            law.residual(model.query(), expectations, counts, component, &mut residual);
            let of_component = component * square..(component + 1) * square;
            let scatter = counts.scatters.get(of_component.clone()).unwrap_or_default();
            let spread = expectations.spreads[piece].get(of_component).unwrap_or_default();
            let spread = if model.ties.holds_for(&model.normals, law, component) { &[] } else { spread };

            let constant = law.set(component).precision;
            let (count, sums) = naturals[element * self.set_len..][..self.set_len].split_at_mut(1);
            if self.family == Family::Gamma {
                let trace = |matrix: &[f64]| inner(&constant[..matrix.len()], matrix);
                count[0] += 0.5 * weight * law.width as f64;
                sums[0] += 0.5 * (weight * (quadratic_form(constant, &residual) + trace(spread)) + trace(scatter));
                continue;
            }
            count[0] += weight;
            add_scaled(sums, constant[0], scatter);
            add_scaled(sums, constant[0] * weight, spread);
            add_outer_product(sums, constant[0] * weight, &residual);
        }
    }

    /// The fields of one element's law, unless that is improper.
    pub fn fields(&self, query: &Query<'_>, naturals: &[f64], element: usize) -> Result<Vec<f64>, Error> {
        let mut fields = naturals[element * self.set_len..][..self.set_len].to_vec();
        let least = if self.family == Family::Wishart { (self.set_len - 1).isqrt() as f64 - 1.0 } else { 0.0 };
        let is_proper = fields[0] > least
            && fields.iter().all(|&number| number.is_finite() && (number > 0.0 || self.family == Family::Wishart))
            && swap_form(self.family, &mut fields).is_some();
        if is_proper {
            return Ok(fields);
        }
        let name = query.name((self.variable, element));
        Err(Error::improper(format!(
            "the posterior of `{name}` is improper, or beyond the range of a float; give it a firmer prior, or rescale the data"
        )))
    }

    /// Gives some elements the expectations of their laws.
    pub fn expect(
        &self,
        query: &Query<'_>,
        naturals: &[f64],
        elements: &[usize],
        expectations: &mut Expectations,
    ) -> Result<(), Error> {
        let width = query.width(self.variable);
        let means = &mut expectations.means[self.variable];
        let mean_lns = &mut expectations.mean_lns[expectations.layout.of_variable(self.variable)];
        if self.is_row() {
            // E ln xᵢ = ψ(αᵢ) - ψ(Σ α)
            let totals: Vec<_> = naturals.chunks_exact(self.set_len).map(sum).collect();
            let mut of_totals = totals.clone();
            digamma_all(&mut of_totals);
            mean_lns.copy_from_slice(naturals);
            digamma_all(mean_lns);
            for &element in elements {
                let own = element * self.set_len..(element + 1) * self.set_len;
                mean_lns[own.clone()].iter_mut().for_each(|ln| *ln -= of_totals[element]);
                let share = 1.0 / totals[element];
                means[element * width..][..width]
                    .iter_mut()
                    .zip(&naturals[own])
                    .for_each(|(mean, alpha)| *mean = alpha * share);
            }
            return Ok(());
        }
        for &element in elements {
            let mut fields = self.fields(query, naturals, element)?;
            let (&mut count, scale) = fields.split_first_mut().expect("a law has fields");
            let mean = &mut means[element * width..][..width];
            if self.family == Family::Gamma {
                mean[0] = count / scale[0];
                mean_lns[element] = digamma(count) - scale[0].ln();
                continue;
            }
            let side = width.isqrt();
            mean.iter_mut().zip(&*scale).for_each(|(mean, scale)| *mean = count * scale);
            let ln_det = cholesky::factor(scale, side).unwrap_or(f64::NAN);
            mean_lns[element] = multidigamma(0.5 * count, side) + side as f64 * std::f64::consts::LN_2 + ln_det;
        }
        Ok(())
    }

    /// Of the live elements that `are_counted`, without the terms that their priors leave out.
    pub fn entropy(
        &self,
        query: &Query<'_>,
        naturals: &[f64],
        expectations: &Expectations,
        are_counted: impl Fn(usize) -> bool,
    ) -> Result<f64, Error> {
        let elements = self.live().filter(|&element| are_counted(element));
        let natural = |element: usize| &naturals[element * self.set_len..][..self.set_len];
        let exponent = |element: usize| {
            let at = (self.variable, element);
            expected_exponent(self.family, natural(element), expectations.mean(query, at), expectations.mean_lns_of(at))
        };
        if !self.is_row() {
            let of_element =
                |element| Ok(ln_normaliser(self.family, &self.fields(query, naturals, element)?) - exponent(element));
            return elements.map(of_element).sum();
        }
        // ln Z = Σ ln Γ(αᵢ) - ln Γ(Σ α)
        let mut of_totals: Vec<_> = naturals.chunks_exact(self.set_len).map(sum).collect();
        let mut of_entries = naturals.to_vec();
        ln_gamma_all(&mut of_totals);
        ln_gamma_all(&mut of_entries);
        let ln_normaliser =
            |element: usize| sum(&of_entries[element * self.set_len..][..self.set_len]) - of_totals[element];
        Ok(elements.map(|element| ln_normaliser(element) - exponent(element)).sum())
    }

    /// How far one element's natural parameters have moved, each as a share of its size.
    pub fn distance(&self, old: &[f64], new: &[f64]) -> f64 {
        let moves = old.iter().zip(new).map(|(old, new)| (new - old).abs());
        if self.is_row() {
            // A change that is small beside one observation does not matter.
            return moves.zip(new).fold(0.0, |farthest, (moved, &alpha)| larger(farthest, moved / larger(alpha, 1.0)));
        }
        let side = (self.set_len - 1).isqrt();
        let diagonal = |i: usize| new[1 + i * side + i].sqrt();
        let size = |at: usize| if at == 0 { new[0] } else { diagonal((at - 1) / side) * diagonal((at - 1) % side) };
        moves.enumerate().map(|(at, moved)| moved / size(at)).fold(0.0, larger)
    }
}

/// Parts some elements so that no pair of a child and its parent shares a colour. They come parents first.
fn colour(elements: usize, live: Vec<usize>, mut parents: Vec<(usize, usize)>) -> Vec<Vec<usize>> {
    if parents.is_empty() {
        return vec![live];
    }
    parents.sort_unstable();
    let mut colour_of = vec![0; elements];
    let mut colours: Vec<Vec<usize>> = Vec::new();
    for element in live {
        let own = &parents
            [parents.partition_point(|pair| pair.0 < element)..parents.partition_point(|pair| pair.0 <= element)];
        let is_free = |&colour: &usize| own.iter().all(|&(_, parent)| colour_of[parent] != colour);
        colour_of[element] = (0..).find(is_free).expect("there are more colours than parents");
        colours.resize(colours.len().max(colour_of[element] + 1), Vec::new());
        colours[colour_of[element]].push(element);
    }
    colours
}
