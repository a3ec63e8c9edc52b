//! A hierarchy's live cohorts, as rows over its hidden normals.

use gpm_core::ir::Family;

use super::curves::Curves;
use super::nodes::Nodes;
use super::normals::NormalFactors;
use super::rows::AffineRows;
use super::sites::FieldFactors;
use crate::Error;
use crate::family::ln_student_peak;
use crate::infer::hierarchy::affine_field::{AffineField, affine_evaluator};
use crate::infer::hierarchy::cohort::{Cohort, Standing};
use crate::infer::hierarchy::components::Components;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::{Point, Pointwise};
use crate::infer::hierarchy::switches::Setting;
use crate::infer::query::Query;
use crate::math::givens::SLACK;
use crate::math::inner;
use crate::math::special::ln_gamma;
use crate::model::Prepared;

pub struct EpGraph<'a> {
    pub query: &'a Query<'a>,
    pub nodes: Nodes,
    pub normals: Vec<NormalFactors<'a>>,
    pub fields: Vec<FieldFactors<'a>>,
    /// The ln of all that the rows leave out.
    pub ln_constant: f64,
    /// Whether the prior of some node is `Flat`.
    pub has_flat: bool,
}

/// The groups of a cohort, each of which becomes the same number of rows.
struct Grouped {
    components: Components,
    /// The instances in each.
    counts: Vec<f64>,
    /// The positions of the hidden reals, which are the legs.
    hidden: Vec<usize>,
}

impl Grouped {
    fn of(query: &Query<'_>, cohort: &Cohort, height: usize) -> Result<Self, Error> {
        let hidden = cohort.hidden_reals(query);
        let widths = hidden.iter().map(|&position| query.width(cohort.operands[position].variable) as f64);
        let numbers: f64 = widths.map(|width| width * (width.min(height as f64) + 2.0 * height as f64)).sum();
        let components = Components::of(query, cohort, false, 8.0 * (numbers + 6.0 * height as f64))?;
        let mut counts = vec![0.0; components.len()];
        components.groups.iter().for_each(|&group| counts[group as usize] += 1.0);
        Ok(Self { components, counts, hidden })
    }

    fn empty_rows(&self, query: &Query<'_>, cohort: &Cohort) -> AffineRows {
        AffineRows::new(self.hidden.iter().map(|&position| query.width(cohort.operands[position].variable)))
    }

    fn count(&self, setting: &Setting) -> f64 {
        self.counts[self.components.groups[setting.instance] as usize]
    }

    /// Writes the first unknown of each leg.
    fn find_firsts(&self, query: &Query<'_>, nodes: &Nodes, setting: &Setting, firsts: &mut Vec<usize>) {
        firsts.clear();
        firsts.extend(self.hidden.iter().map(|&position| nodes.first_unknown(setting.element(query, position))));
    }
}

/// The error for an instance that rules out the evidence by itself.
fn impossible(query: &Query<'_>, cohort: &Cohort, instance: usize) -> Error {
    let elements = cohort.operands.iter().map(|operand| (operand.variable, operand.elements[instance] as usize));
    let findings = elements.filter(|&at| !query.is_blank(at) && !query.model.ir().variables[at.0].given);
    Error::impossible(findings.map(|element| query.finding(element).into()).collect())
}

impl<'a> EpGraph<'a> {
    pub fn new(hierarchy: &'a Hierarchy<'a>) -> Result<Self, Error> {
        let query = hierarchy.query;
        let nodes = Nodes::new(hierarchy)?;
        let mut graph =
            Self { query, nodes, normals: Vec::new(), fields: Vec::new(), ln_constant: 0.0, has_flat: false };
        for cohort in hierarchy.live_cohorts() {
            let is_scalar = query.width(cohort.last().variable) == 1;
            match query.model.slot_of(cohort.factor).layout.family {
                _ if cohort.operands.iter().all(|operand| operand.standing == Standing::Known) => {
                    graph.add_known(cohort)?
                }
                Family::Flat => graph.has_flat = true,
                Family::Normal | Family::DiagonalNormal => graph.add_normals(cohort)?,
                Family::Probit | Family::Logistic | Family::Poisson | Family::Custom => graph.add_fields(cohort)?,
                Family::StudentT if is_scalar => graph.add_fields(cohort)?,
                _ => {
                    let statement = query.model.statement(cohort.factor);
                    return Err(Error::unsupported(format!(
                        "`{statement}` is neither a `Normal` nor a factor of one affine field"
                    )));
                }
            }
        }
        graph.fix_unknowns()?;
        Ok(graph)
    }

    pub fn all_rows(&self) -> impl Iterator<Item = &AffineRows> + Clone {
        self.normals.iter().map(|factors| &factors.rows).chain(self.fields.iter().map(|factors| &factors.rows))
    }

    pub fn all_rows_mut(&mut self) -> impl Iterator<Item = &mut AffineRows> {
        let of_normals = self.normals.iter_mut().map(|factors| &mut factors.rows);
        of_normals.chain(self.fields.iter_mut().map(|factors| &mut factors.rows))
    }

    /// Makes the equations for the means definite, which changes no fixed point. Says whether any precision was negative.
    pub fn drop_negative_precisions(&mut self) -> bool {
        let precisions = self.fields.iter_mut().flat_map(|factors| &mut factors.rows.precisions);
        let mut has_dropped = false;
        for precision in precisions.filter(|precision| **precision < 0.0) {
            *precision = 0.0;
            has_dropped = true;
        }
        has_dropped
    }

    /// The error for a group of normal factors whose message to a node would be infinite.
    pub fn exactly_known(&self, [number, group]: [usize; 2], node: usize) -> Error {
        let factors = &self.normals[number];
        let instance = factors.cohort.describe(self.query, factors.instances[group] as usize);
        let name = self.query.name(self.nodes.elements[node]);
        Error::unsupported(format!(
            "{instance} has a singular `cov`, which leaves a sum of the coordinates of `{name}` exactly known"
        ))
    }

    fn add_known(&mut self, cohort: &Cohort) -> Result<(), Error> {
        self.query.model.check_tables_fit_among(|factor| factor == cohort.factor)?;
        let point = Point::new(self.query);
        let mut factor = Pointwise::new(self.query, cohort.factor);
        for instance in 0..cohort.count {
            self.ln_constant += factor.ln_factor(cohort, instance, &point)?;
            if self.ln_constant == f64::NEG_INFINITY {
                return Err(impossible(self.query, cohort, instance));
            }
        }
        Ok(())
    }

    fn add_normals(&mut self, cohort: &'a Cohort) -> Result<(), Error> {
        let query = self.query;
        let mut evaluator = affine_evaluator(query, cohort)?;
        let height = query.width(cohort.last().variable);
        let grouped = Grouped::of(query, cohort, height)?;
        let mut rows = grouped.empty_rows(query, cohort);
        let mut variances = Vec::new();
        let (mut firsts, mut coefficients) = (Vec::new(), vec![0.0; rows.width]);
        grouped.components.for_each(query, cohort, |setting| {
            evaluator.go_to(query.case, &setting.place)?;
            let (Prepared::Densities(densities), first) = evaluator.prepared(&setting.place)? else {
                unreachable!("a normal has densities");
            };
            let equations = densities[first + setting.chosen(query)].equations().expect("a normal has equations");
            self.ln_constant += grouped.count(setting) * equations.ln_scale;
            grouped.find_firsts(query, &self.nodes, setting, &mut firsts);
            for (mut equation, variance) in equations.iter() {
                let mut constant = equation[equation.len() - 1];
                for &position in &query.model.factors[cohort.factor].row {
                    let (variable, element) = setting.element(query, position);
                    let own = equation.split_off(..query.width(variable)).expect("an equation covers the row");
                    match grouped.hidden.iter().position(|&hidden| hidden == position) {
                        Some(leg) => coefficients[rows.legs[leg].clone()].copy_from_slice(own),
                        None => constant += inner(own, query.reals(variable, element)),
                    }
                }
                rows.push(&firsts, &mut coefficients, constant, grouped.count(setting));
                variances.push(variance);
            }
            Ok(())
        })?;
        let instances = grouped.components.leaders;
        let mut factors = NormalFactors { cohort, rows, variances, height, instances, messages: Vec::new() };
        if factors.has_messages() {
            factors.messages = vec![0.0; factors.instances.len() * factors.message_len()];
        }
        self.normals.push(factors);
        Ok(())
    }

    fn add_fields(&mut self, cohort: &'a Cohort) -> Result<(), Error> {
        let query = self.query;
        let mut evaluator = affine_evaluator(query, cohort)?;
        let grouped = Grouped::of(query, cohort, 1)?;
        let mut rows = grouped.empty_rows(query, cohort);
        let family = query.model.slot_of(cohort.factor).layout.family;
        let (mut details, mut instances) = (Vec::new(), Vec::new());
        let mut field = AffineField::default();
        let (mut firsts, mut coefficients) = (Vec::new(), vec![0.0; rows.width]);
        grouped.components.for_each(query, cohort, |setting| {
            evaluator.go_to(query.case, &setting.place)?;
            field.read(query, cohort, &mut evaluator, setting)?;
            let (variable, element) = setting.last(query);
            let child =
                query.state(variable, element).map_or_else(|| query.reals(variable, element)[0], |state| state as f64);
            let count = grouped.count(setting);

            // The row is (field - origin) · scale.
            let (origin, scale) = match family {
                Family::Probit | Family::Logistic => (0.0, 2.0 * child - 1.0),
                Family::Poisson if field.constant() == f64::NEG_INFINITY => {
                    return if child == 0.0 { Ok(()) } else { Err(impossible(query, cohort, setting.instance)) };
                }
                Family::Poisson => {
                    let unit = child.max(1.0);
                    self.ln_constant += count * (child * unit.ln() - unit - ln_gamma(child + 1.0));
                    details.push(child);
                    (unit.ln(), 1.0)
                }
                Family::StudentT => {
                    let [.., cov, dof] = field.set[..] else { unreachable!("a `StudentT` ends with these fields") };
                    self.ln_constant += count * ln_student_peak(cov, dof);
                    details.push(dof);
                    (child, cov.sqrt().recip())
                }
                _ => {
                    details.extend([child, field.index as f64]);
                    details.extend_from_slice(&field.set);
                    (0.0, 1.0)
                }
            };
            coefficients.fill(0.0);
            for term in &field.terms {
                let leg = grouped.hidden.iter().position(|&hidden| hidden == term.position).expect("it is hidden");
                coefficients[rows.legs[leg].start + term.coordinate] += scale * term.coefficient;
            }
            grouped.find_firsts(query, &self.nodes, setting, &mut firsts);
            rows.push(&firsts, &mut coefficients, (field.constant() - origin) * scale, count);
            instances.push(setting.instance as u32);
            Ok(())
        })?;
        let curves = Curves { query, cohort, family, stride: details.len() / rows.len().max(1), details };
        let leg_precisions = vec![vec![0.0; rows.len()]; rows.legs.len()];
        self.fields.push(FieldFactors { rows, curves, instances, leg_precisions });
        Ok(())
    }

    /// Fixes each unknown that is alone in an equation without noise, and takes all fixed ones out of the rows.
    fn fix_unknowns(&mut self) -> Result<(), Error> {
        let mut exact = Vec::new();
        for (number, factors) in self.normals.iter().enumerate() {
            exact.extend((0..factors.rows.len()).filter(|&row| factors.variances[row] == 0.0).map(|row| (number, row)));
        }
        loop {
            let mut open = Vec::new();
            for &(number, row) in &exact {
                if !self.settle(number, row)? {
                    open.push((number, row));
                }
            }
            if open.len() == exact.len() {
                break;
            }
            // A chain may be settled from either end.
            open.reverse();
            exact = open;
        }
        if self.nodes.fixed_unknowns().next().is_some() {
            let of_normals = self.normals.iter_mut().map(|factors| &mut factors.rows);
            for rows in of_normals.chain(self.fields.iter_mut().map(|factors| &mut factors.rows)) {
                (0..rows.len()).for_each(|row| rows.fold_fixed(row, &self.nodes));
            }
        }
        Ok(())
    }

    /// Uses up an equation without noise, if it has at most one unknown left. Says whether it did.
    fn settle(&mut self, number: usize, row: usize) -> Result<bool, Error> {
        let NormalFactors { cohort, rows, variances, height, instances, .. } = &mut self.normals[number];
        let mut constant = rows.constants[row];
        let mut size = constant.abs();
        let mut open = Vec::new();
        for term in (row * rows.width..(row + 1) * rows.width).filter(|&term| rows.coefficients[term] != 0.0) {
            let (unknown, coefficient) = (rows.unknowns[term] as usize, rows.coefficients[term]);
            match self.nodes.fixed(unknown) {
                Some(value) => {
                    constant += coefficient * value;
                    size += (coefficient * value).abs();
                }
                None => open.push((unknown, coefficient)),
            }
        }
        match open[..] {
            [] if constant.abs() > SLACK * size => {
                return Err(impossible(self.query, cohort, instances[row / *height] as usize));
            }
            [] => {}
            [(unknown, coefficient)] => {
                self.nodes.fix(unknown, -constant / coefficient);
                self.ln_constant -= coefficient.abs().ln();
            }
            _ => return Ok(false),
        }
        variances[row] = f64::INFINITY;
        Ok(true)
    }
}
