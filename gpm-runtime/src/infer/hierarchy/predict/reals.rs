//! The mean and covariance of a barren real or count: Var x = E Var[x | parents] + Var E[x | parents].

use std::sync::Arc;

use gpm_core::ir::Family;

use super::covariances::Slope;
use super::fields::MeanAndVariance;
use super::scalers::Powers;
use super::{Forecaster, Predictor, mean_of, times};
use crate::Error;
use crate::family::conjugate::moments;
use crate::family::counts::{CountComponent, CountDistribution};
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::conjugate::pieces::{check_prior, is_normal, not_conjugate};
use crate::infer::hierarchy::conjugate::rate_law::RateScaler;
use crate::infer::hierarchy::evaluation::Evaluator;
use crate::infer::hierarchy::switches::Setting;
use crate::math::{add_scaled, inner};
use crate::model::Prepared;

/// A child at one entry.
#[derive(Default)]
struct Part {
    share: f64,
    mean: Vec<f64>,
    /// As in a belief: a matrix, or only its diagonal.
    cov: Vec<f64>,
    /// Its fields, if it is exactly of a prior's family.
    law: Option<Vec<f64>>,
    /// For a Gamma its [`Powers`], and for a Wishart the mean of its inverse.
    inverse: Vec<f64>,
    /// For a normal, how its mean follows the hidden normals.
    slopes: Vec<Slope>,
    /// For a count.
    distribution: Option<Arc<CountDistribution>>,
}

impl Part {
    /// A Poisson count whose rate is uncertain. Its distribution is exact if that rate is a Gamma variable.
    fn of_poisson(mean: f64, variance: f64) -> Self {
        let distribution = CountDistribution::negative_binomial(mean, variance - mean);
        Self { mean: vec![mean], cov: vec![variance], distribution: Some(Arc::new(distribution)), ..Self::default() }
    }
}

impl Predictor<'_, '_> {
    pub(super) fn predict_real(
        &mut self,
        cohort: &Cohort,
        instance: usize,
        Forecaster { switches, evaluator, is_uncertain, has_field }: &mut Forecaster<'_>,
        shares: &[f64],
    ) -> Result<(), Error> {
        let query = self.hierarchy.query;
        let child @ (variable, element) = (cohort.last().variable, cohort.last().elements[instance] as usize);
        let family = query.model.slot_of(cohort.factor).layout.family;
        if family == Family::Flat {
            return Err(Error::improper(format!("nothing bounds `{}`, whose prior is `Flat`", query.name(child))));
        }
        let mut parts = Vec::new();
        let mut setting = std::mem::take(&mut self.setting);
        switches.for_each_entry(query, cohort, instance, &mut setting, |setting| {
            if shares[setting.entry] > 0.0 {
                evaluator.go_to(query.case, &setting.place)?;
                let part = match family {
                    _ if family.is_prior() => self.prior(cohort, evaluator, setting)?,
                    _ if !*is_uncertain => self.known_density(evaluator, setting)?,
                    _ if *has_field => {
                        let MeanAndVariance { mean, variance } = self.moments_of_field(cohort, evaluator, setting)?;
                        match family {
                            Family::Poisson => Part::of_poisson(mean, variance),
                            _ => Part { mean: vec![mean], cov: vec![variance], ..Part::default() },
                        }
                    }
                    Family::Normal | Family::DiagonalNormal => self.normal(cohort, evaluator, setting)?,
                    Family::Poisson => self.count(cohort, evaluator, setting)?,
                    _ => {
                        return Err(not_conjugate(
                            query,
                            cohort,
                            cohort.operands[cohort.hidden_reals(query)[0]].variable,
                        ));
                    }
                };
                parts.push(Part { share: shares[setting.entry], ..part });
            }
            Ok(())
        })?;
        self.setting = setting;

        let belief = &mut self.beliefs[variable];
        let component = |part: &mut Part| {
            Some(CountComponent { element, weight: part.share, distribution: part.distribution.take()? })
        };
        belief.counts.extend(parts.iter_mut().filter_map(component));
        let Part { mean, cov, law, inverse, slopes, .. } = mixture(parts);
        belief.means[element * mean.len()..][..mean.len()].copy_from_slice(&mean);
        belief.covs[element * cov.len()..][..cov.len()].copy_from_slice(&cov);
        if let Some(law) = law.filter(|_| !belief.laws.is_empty()) {
            belief.laws[element * law.len()..][..law.len()].copy_from_slice(&law);
        }
        if !query.model.variables[variable].is_leaf {
            self.scalers.note(child, inverse);
            self.covariances.note(child, slopes);
        }
        Ok(())
    }

    fn blank_part(&self, setting: &Setting) -> Part {
        let query = self.hierarchy.query;
        let form = &query.model.variables[setting.last(query).0];
        Part { mean: vec![0.0; form.width], cov: vec![0.0; form.spread], ..Part::default() }
    }

    fn known_density(&self, evaluator: &mut Evaluator<'_>, setting: &Setting) -> Result<Part, Error> {
        let query = self.hierarchy.query;
        let (Prepared::Densities(densities), first) = evaluator.prepared(&setting.place)? else {
            unreachable!("a real has a density");
        };
        let mut part = self.blank_part(setting);
        let mut row = Vec::new();
        setting.read_row(query, &mut row);
        let density = &densities[first + setting.chosen(query)];
        if query.is_count(setting.last(query).0) {
            part.distribution = density.count_distribution(&row);
        }
        density.expect(&mut row, &mut part.cov);
        part.mean = row.split_off(row.len() - part.mean.len());
        Ok(part)
    }

    fn prior(&self, cohort: &Cohort, evaluator: &mut Evaluator<'_>, setting: &Setting) -> Result<Part, Error> {
        let query = self.hierarchy.query;
        evaluator.check(&setting.place)?;
        let family = query.model.slot_of(cohort.factor).layout.family;
        let mut fields = evaluator.values()[setting.set(query)].to_vec();
        match RateScaler::of(query, cohort, evaluator, setting)? {
            RateScaler::Known(scale) if family == Family::Gamma => fields[1] *= scale,
            RateScaler::Known(_) => {}
            RateScaler::Hidden(scaler) => {
                let powers = Powers::of_gamma(&fields).over(self.scalers.powers(query, &self.beliefs, scaler));
                let (mean, cov) = (vec![powers.mean()], vec![powers.variance()]);
                return Ok(Part { mean, cov, inverse: powers.0.to_vec(), ..Part::default() });
            }
        }
        let width = query.width(setting.last(query).0);
        let (mut mean, mut cov) = (vec![0.0; width], vec![0.0; width]);
        moments(family, &fields, &mut mean, &mut cov);
        let inverse = super::scalers::inverse_of_law(family, &fields);
        Ok(Part { mean, cov, law: Some(fields), inverse, ..Part::default() })
    }

    /// A Poisson count whose rate is a constant times a hidden s.
    fn count(&self, cohort: &Cohort, evaluator: &mut Evaluator<'_>, setting: &Setting) -> Result<Part, Error> {
        let query = self.hierarchy.query;
        evaluator.check(&setting.place)?;
        let mut row = Vec::new();
        setting.read_row(query, &mut row);
        let set = &evaluator.values()[setting.set(query)];
        let rate = set[0] * inner(&set[1..], &row[..row.len() - 1]).exp();
        if rate.is_nan() {
            return Err(not_conjugate(query, cohort, cohort.operands[cohort.hidden_reals(query)[0]].variable));
        }
        let (mean, variance) = match RateScaler::of(query, cohort, evaluator, setting)? {
            RateScaler::Known(scale) => (scale, 0.0),
            RateScaler::Hidden((variable, element)) => {
                (self.beliefs[variable].means[element], self.beliefs[variable].covs[element])
            }
        };
        Ok(Part::of_poisson(times(rate, mean), times(rate, mean) + times(rate * rate, variance)))
    }

    fn normal(&mut self, cohort: &Cohort, evaluator: &mut Evaluator<'_>, setting: &Setting) -> Result<Part, Error> {
        let query = self.hierarchy.query;
        evaluator.check(&setting.place)?;
        let dimensions = query.model.slot_of(cohort.factor).sets.as_ref().expect("a normal has sets").dimensions;
        let (side, columns) = (dimensions.outputs, dimensions.inputs);
        let (mean, rest) = evaluator.values()[setting.set(query)].split_at(side);
        let (weights, cov) = rest.split_at(side * columns);
        let mut part = Part { mean: mean.to_vec(), ..self.blank_part(setting) };
        match cov.len() == side * side {
            true => part.cov.copy_from_slice(cov),
            false => part.cov.iter_mut().step_by(side + 1).zip(cov).for_each(|(entry, variance)| *entry = *variance),
        }
        if let Some(position) = evaluator.scaler_of(setting.set(query)) {
            let scaler = setting.element(query, position);
            if query.has_gap(scaler) {
                check_prior(query, cohort, scaler, &[Family::Gamma, Family::Wishart])?;
            }
            match self.scalers.mean_inverse(query, &self.beliefs, scaler)[..] {
                [number] => part.cov.iter_mut().for_each(|entry| *entry = times(*entry, number)),
                ref matrix => part.cov = matrix.iter().map(|&entry| times(entry, part.cov[0])).collect(),
            }
        }

        let (_, parents) = query.model.factors[cohort.factor].row.split_last().expect("a row has its child");
        let mut column = 0;
        for parent in parents.iter().map(|&position| setting.element(query, position)) {
            let value = mean_of(query, &self.beliefs, parent);
            let rows = weights.chunks_exact(columns).map(|row| &row[column..][..value.len()]);
            part.mean.iter_mut().zip(rows.clone()).for_each(|(mean, row)| *mean += inner(row, value));
            if query.has_gap(parent) {
                if !is_normal(query, parent.0) {
                    return Err(not_conjugate(query, cohort, parent.0));
                }
                part.slopes.push(Slope { parent, matrix: rows.flatten().copied().collect() });
            }
            column += value.len();
        }
        let of_mean = self.covariances.of_sum(query, &self.beliefs, side, &part.slopes);
        add_scaled(&mut part.cov, 1.0, &of_mean);
        Ok(part)
    }
}

fn mixture(mut parts: Vec<Part>) -> Part {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let Part { mean, cov, inverse, law, .. } = &parts[0];
    let [mean, cov, inverse] = [mean, cov, inverse].map(|numbers| vec![0.0; numbers.len()]);
    let law = law.clone().filter(|_| parts.iter().all(|part| part.law == *law));
    let mut mixed = Part { mean, cov, inverse, law, ..Part::default() };
    parts.iter().for_each(|part| add_scaled(&mut mixed.mean, part.share, &part.mean));
    let width = mixed.mean.len();
    let is_whole = mixed.cov.len() == width * width;
    for part in parts {
        let distance = |coordinate: usize| part.mean[coordinate] - mixed.mean[coordinate];
        for (at, entry) in mixed.cov.iter_mut().enumerate() {
            let [i, j] = if is_whole { [at / width, at % width] } else { [at, at] };
            *entry += part.share * (part.cov[at] + distance(i) * distance(j));
        }
        add_scaled(&mut mixed.inverse, part.share, &part.inverse);
        for Slope { parent, matrix } in part.slopes {
            mixed.slopes.push(Slope { parent, matrix: matrix.iter().map(|weight| part.share * weight).collect() });
        }
    }
    mixed
}
