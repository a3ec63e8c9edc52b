//! The updates that were left out because a cavity was improper.

use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::query::Query;

#[derive(Default)]
pub struct Skips<'a> {
    pub count: usize,
    /// The cohort and the instance of the latest.
    latest: Option<(&'a Cohort, u32)>,
}

impl<'a> Skips<'a> {
    /// For an instance that stands for `count` of them.
    pub fn note(&mut self, cohort: &'a Cohort, instance: u32, count: f64) {
        self.count += count as usize;
        self.latest = Some((cohort, instance));
    }

    pub fn describe_latest(&self, query: &Query<'_>) -> Option<String> {
        self.latest.map(|(cohort, instance)| cohort.describe(query, instance as usize).trim_end_matches(',').to_owned())
    }
}
