//! Learning any family of densities, one set of parameters at a time.

use gpm_core::family::Place;

use super::{
    Constraints, CoordinateScale, Dimensions, FactorFamily, Field, FieldSpec, Gathered, MStepReport, Maximised, Rule,
    SlotStatistics, ranges,
};
use crate::support::parallel::Random;

/// A slot whose family is a [`Rule`]. Each block is one set.
#[derive(Clone)]
pub struct Sets {
    pub rule: &'static dyn Rule,
    pub dimensions: Dimensions,
    pub fields: Vec<Field>,
    /// For each field, whether it is computed for each instance.
    pub is_computed: Vec<bool>,
    /// The numbers in a row.
    pub width: usize,
    pub is_gaussian: bool,
}

impl Sets {
    fn set_len(&self) -> usize {
        self.fields.iter().map(Field::len).sum::<usize>().max(1)
    }

    /// Lays out what `write(gathered, set, numbers)` gives for each set.
    fn by_set(&self, seen: &SlotStatistics, values: &[f64], write: impl Fn(&Gathered, &[f64], &mut [f64])) -> Vec<f64> {
        let mut numbers = vec![0.0; values.len()];
        let sets = seen.sets.iter().zip(values.chunks_exact(self.set_len()));
        for ((gathered, set), numbers) in sets.zip(numbers.chunks_exact_mut(self.set_len())) {
            write(gathered, set, numbers);
        }
        numbers
    }
}

impl FactorFamily for &Sets {
    fn fields(&self) -> Vec<FieldSpec> {
        let spec = |(field, &is_computed): (&Field, &bool)| FieldSpec {
            place: Place::Field(field.name),
            len: field.len(),
            is_parameter: !is_computed && field.len() > 0,
            is_penalised: field.is_penalised,
        };
        self.fields.iter().zip(&self.is_computed).map(spec).collect()
    }

    fn free_parameters(&self, is_free: &[bool]) -> usize {
        let free = self.fields.iter().zip(is_free).filter(|&(_, &is_free)| is_free);
        free.map(|(field, _)| self.rule.free_parameters(field)).sum()
    }

    fn neutral(&self) -> Vec<f64> {
        let mut set = vec![0.0; self.set_len()];
        for (field, range) in self.fields.iter().zip(ranges(&self.fields)) {
            field.fit(&[], &[field.start], &mut set[range]);
        }
        set
    }

    fn initialise(&self, row: &[CoordinateScale], mut random: Option<&mut Random>, values: &mut [f64]) {
        for set in values.chunks_exact_mut(self.set_len()) {
            self.rule.initialise(self.dimensions, row, random.as_deref_mut(), set);
        }
    }

    fn m_step(&self, seen: &SlotStatistics, constraints: Constraints<'_>, values: &mut [f64]) -> MStepReport {
        let mut report = MStepReport::default();
        for (number, (set, gathered)) in values.chunks_exact_mut(self.set_len()).zip(&seen.sets).enumerate() {
            if gathered.is_empty() {
                report.unsupported.push(number * set.len()..(number + 1) * set.len());
                continue;
            }
            let Maximised { floored, is_unbounded } = self.rule.maximise(self.dimensions, gathered, constraints, set);
            if floored > 0 {
                report.floored.push((number, floored));
            }
            if is_unbounded {
                report.unbounded.push(number);
            }
        }
        report
    }

    fn statistics(&self, seen: &SlotStatistics, values: &[f64]) -> Vec<f64> {
        self.by_set(seen, values, |gathered, set, sums| self.rule.statistics(self.dimensions, gathered, set, sums))
    }

    fn gradient(&self, seen: &SlotStatistics, values: &[f64]) -> Vec<f64> {
        self.by_set(seen, values, |gathered, set, gradient| {
            if !gathered.is_empty() && self.is_computed.contains(&false) {
                self.rule.gradient(self.dimensions, gathered, set, gradient);
            }
        })
    }
}
