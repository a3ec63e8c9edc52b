//! The arithmetic of multifrontal elimination, in plain floats.
//!
//! From the first front to the last, Givens rotations turn each front's equations into a triangle. Its first rows are the
//! conditional of the pivots, and the others are the message to its parent. Back-substitution, from the last front to the
//! first, then gives means, covariances or draws.

use rand::Rng;

use super::{Component, Factored, Front, Route, RowEntry};
use crate::Error;
use crate::family::noise;
use crate::infer::gaussian::kalman::StateOf;
use crate::infer::gaussian::kept::KeptReals;
use crate::infer::gaussian::{equations, unbounded};
use crate::infer::query::chosen;
use crate::math::{COARSE, Equations, MISFIT, Probe, Probed, Residuals, Stiffness, Triangle, propagate, substitute};

/// An equation whose terms are this many times its noise is stiff. In an order of elimination that is not the model's, its
/// rounding can spoil other equations, and leave no trace for the probe.
const STIFF: f64 = 1e6;
/// Fronts this narrow are those of chains and trees. Wider ones cost the two-filter smoother too much for a mere suspicion.
const NARROW: usize = 64;

/// `row` is a variance and then the coefficients on the later ones of the `probed`.
fn is_stiff(row: &[f64], probed: &[Probed]) -> bool {
    let later: f64 = row.iter().zip(probed).skip(1).map(|(a, unknown)| (a * unknown.mean).abs()).sum();
    row[0] > 0.0 && probed[0].mean.abs() + later > STIFF * row[0].sqrt()
}

/// The state of one pass over the fronts.
#[derive(Default)]
struct FrontalPass {
    /// That of the front in hand, with a last column for the constant.
    triangle: Triangle,
    /// The ln of the constants of that front's factors.
    ln_scale: f64,
    /// The equation that is being assembled. It is all 0 between equations.
    row: Vec<f64>,
    /// The h of a factor exp(h · x) over all unknowns. It is empty until some factor has a tilt.
    tilts: Vec<f64>,
    /// Of all fronts so far, as are the flags.
    residuals: Residuals,
    has_dropped: bool,
    has_misfit: bool,
    is_coarse: bool,
}

impl FrontalPass {
    fn start_front(&mut self, size: usize, stiffness: Stiffness) {
        self.triangle = Triangle { drops_vague: true, stiffness, ..Triangle::default() };
        self.triangle.reset(size, size + 1);
        self.ln_scale = 0.0;
        self.row.clear();
        self.row.resize(size + 1, 0.0);
    }

    #[inline]
    fn absorb_row(&mut self, variance: f64) {
        let last = self.triangle.unknowns;
        let constant = self.row[last].abs();
        if let Some(variance) = self.triangle.absorb(&mut self.row, variance) {
            let residual = self.row[last];
            self.is_coarse |= variance > 0.0 && constant > COARSE * variance.sqrt();
            self.residuals.add(residual, variance, || 0.0);
            self.has_misfit |= residual * residual > MISFIT * variance;
        }
        self.row.fill(0.0);
    }

    /// The message is the rows of the child's `triangle` after those of its pivots.
    #[inline]
    fn absorb_message(&mut self, front: &Front, child: &Front, triangle: &Triangle) {
        let constant = front.columns.len();
        let positions: Vec<_> =
            child.separator().iter().map(|&unknown| front.position(unknown)).chain([constant]).collect();
        for i in (child.pivots..triangle.unknowns).filter(|&i| triangle.variance(i) < f64::INFINITY) {
            let positions = &positions[i - child.pivots..];
            for (&position, &entry) in positions.iter().zip(&triangle.row(i)[i..]) {
                self.row[position] = entry;
            }
            // A triangle has the variance in the place of this coefficient.
            self.row[positions[0]] = 1.0;
            self.absorb_row(triangle.variance(i));
        }
    }

    /// `unknowns` is how many the whole component has.
    #[inline]
    fn absorb_factor(&mut self, front: &Front, entries: &[RowEntry], equations: &Equations, unknowns: usize) {
        let constant = front.columns.len();
        self.ln_scale += equations.ln_scale;
        for (equation, variance) in equations.iter() {
            self.row[constant] = equation[entries.len()];
            for (entry, &coefficient) in entries.iter().zip(equation) {
                match *entry {
                    RowEntry::Hidden(unknown) => self.row[front.position(unknown)] += coefficient,
                    RowEntry::Known(value) => self.row[constant] += coefficient * value,
                }
            }
            self.absorb_row(variance);
        }
        for (entry, tilt) in entries.iter().zip(&equations.tilt) {
            self.tilts.resize(unknowns, 0.0);
            match *entry {
                RowEntry::Hidden(unknown) => self.tilts[unknown] += tilt,
                RowEntry::Known(value) => self.ln_scale += tilt * value,
            }
        }
    }

    fn finish_front(&mut self, front: &Front) -> Triangle {
        let mut triangle = std::mem::take(&mut self.triangle);
        let ln_tilts = absorb_tilts(front, &mut triangle, &mut self.tilts);
        self.residuals.ln_scale += self.ln_scale + triangle.ln_scale + ln_tilts;
        triangle
    }
}

impl Component<'_> {
    /// `None` if the result cannot be trusted.
    pub(super) fn factor_in_one_pass(
        &self,
        states: StateOf<'_>,
        carried: &KeptReals,
    ) -> Result<Option<Factored>, Error> {
        let query = self.query;
        let inherited = carried.stiffness();
        let Some(carried) = &carried.to_equations() else { return Ok(None) };
        let mut pass = FrontalPass::default();
        let mut triangles = Vec::<Triangle>::new();
        for front in &self.fronts {
            let stiffness = front.children.iter().map(|&child| triangles[child].stiffness).fold(inherited, Ord::max);
            pass.start_front(front.columns.len(), stiffness);
            for &child in &front.children {
                pass.absorb_message(front, &self.fronts[child], &triangles[child]);
            }
            for factor in front.factors.iter().map(|&factor| &self.factors[factor]) {
                let Some(instance) = factor.instance else {
                    pass.absorb_factor(front, &factor.row, carried, self.unknowns.len());
                    continue;
                };
                let (held, first, _) = query.held(instance.factor, instance.at, instance.elements)?;
                let set = first + chosen(query, instance.factor, instance.elements, states);
                pass.absorb_factor(front, &factor.row, equations(&held, set), self.unknowns.len());
            }
            pass.has_dropped |= pass.triangle.has_dropped;
            let is_spoilt = pass.has_misfit && pass.triangle.stiffness == Stiffness::Cancelled;
            if pass.triangle.is_doubtful || is_spoilt {
                return Ok(None);
            }
            match pass.triangle.unbounded(front.pivots) {
                None => triangles.push(pass.finish_front(front)),
                // Rounding may be all that left it unbounded.
                Some(_) if pass.has_dropped || !query.model.may_be_improper() => return Ok(None),
                Some(column) => return Err(unbounded(query, self.unknowns[front.columns[column]].0)),
            }
        }
        if pass.is_coarse || !pass.residuals.is_regular() {
            return Ok(None);
        }
        let Some(means) = self.probe_means(&triangles) else { return Ok(None) };
        let route = Route::OnePass { triangles, means };
        Ok(Some(Factored { route, ln_total: pass.residuals.ln_density(), is_degenerate: false }))
    }

    /// Every unknown's mean, unless substitution magnifies rounding.
    fn probe_means(&self, triangles: &[Triangle]) -> Option<Vec<f64>> {
        let mut probe = Probe::default();
        let mut all = vec![Probed::default(); self.unknowns.len()];
        let mut probed = Vec::new();
        let minds_stiffness = self.keeps || self.fronts.iter().all(|front| front.columns.len() <= NARROW);
        for (front, triangle) in self.fronts.iter().zip(triangles).rev() {
            probed.clear();
            probed.extend(front.columns.iter().map(|&unknown| all[unknown]));
            for (i, &unknown) in front.columns[..front.pivots].iter().enumerate().rev() {
                let ((variable, _), coordinate) = self.unknowns[unknown];
                let (&offset, row) = triangle.row(i)[i..].split_last()?;
                probed[i] = probe.substitute((variable, coordinate), row, offset, &probed[i + 1..])?;
                if minds_stiffness && is_stiff(row, &probed[i..]) {
                    return None;
                }
                all[unknown] = probed[i];
            }
        }
        Some(all.iter().map(|unknown| unknown.mean).collect())
    }

    /// A draw of every unknown.
    pub(super) fn draw(&self, triangles: &[Triangle], random: &mut dyn Rng) -> Vec<f64> {
        let mut all = vec![0.0; self.unknowns.len()];
        let mut values = Vec::new();
        for (front, triangle) in self.fronts.iter().zip(triangles).rev() {
            values.clear();
            values.extend(front.columns.iter().map(|&unknown| all[unknown]).chain([1.0]));
            let shift = |_, variance| noise(variance, random);
            substitute(&triangle.rows[..front.pivots * triangle.width], triangle.width, &mut values, shift);
            front.columns[..front.pivots].iter().zip(&values).for_each(|(&unknown, &value)| all[unknown] = value);
        }
        all
    }

    /// Tells `visit` the covariance of each front's columns, the last front first.
    pub(super) fn for_each_cov(
        &self,
        triangles: &[Triangle],
        mut visit: impl FnMut(&Front, &[f64]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut covs = vec![Vec::new(); self.fronts.len()];
        for (id, (front, triangle)) in self.fronts.iter().zip(triangles).enumerate().rev() {
            let size = front.columns.len();
            let mut cov = vec![0.0; size * size];
            // The separator's block comes from the parent, and the conditional gives the rest.
            if let Some(parent) = front.parent {
                let above = &self.fronts[parent];
                let positions: Vec<_> = front.separator().iter().map(|&unknown| above.position(unknown)).collect();
                for (row, &i) in cov.chunks_exact_mut(size).skip(front.pivots).zip(&positions) {
                    for (entry, &j) in row[front.pivots..].iter_mut().zip(&positions) {
                        *entry = above.covariance(&covs[parent], i, j);
                    }
                }
                // The first child is the last to be visited.
                if above.children[0] == id {
                    covs[parent] = Vec::new();
                }
            }
            propagate(&triangle.rows[..front.pivots * triangle.width], triangle.width, &mut cov, size);
            visit(front, &cov)?;
            covs[id] = if front.children.is_empty() { Vec::new() } else { cov };
        }
        Ok(())
    }
}

/// Takes exp(h · x) into the conditional of each of a front's pivots x. Its mean moves by h times its variance,
/// and the rest passes to the later unknowns. Gives the ln of the constant that is left.
fn absorb_tilts(front: &Front, triangle: &mut Triangle, tilts: &mut [f64]) -> f64 {
    if tilts.is_empty() {
        return 0.0;
    }
    let size = front.columns.len();
    let mut ln_scale = 0.0;
    for (i, row) in triangle.rows.chunks_exact_mut(size + 1).take(front.pivots).enumerate() {
        let tilt = tilts[front.columns[i]];
        for j in i + 1..size {
            tilts[front.columns[j]] -= tilt * row[j];
        }
        ln_scale += tilt * (0.5 * tilt * row[i] - row[size]);
        row[size] -= tilt * row[i];
    }
    ln_scale
}
