//! Slice sampling of the reals and counts that have no conjugate update.
//!
//! They move in *groups*. The variables with few coordinates form one together, if that is cheap, and each other element is a
//! group of its own. A sweep moves each group along each of its directions.
//!
//! In `mean + effect[group]`, neither the mean nor any one effect can move far alone. So a last group has all the unbounded reals. It has a
//! direction for each joint coordinate and for one element of each other variable, along which the rest follow.
//!
//! | Module | Holds |
//! |---|---|
//! | `charts` | Coordinates that respect the support |
//! | `tuning` | The directions and the widths |
//! | `line` | The update along one direction |
//! | `scores` | The instances that are cheap along a line |

pub mod charts;
mod line;
mod scores;
mod tuning;

use charts::Chart;
use foldhash::HashSet;
use gpm_core::ir::VariableId;
use rand::RngExt;
use scores::{Rows, RowsOnLine, Scores};
pub use tuning::Tuning;

use super::blanket::{Blankets, Scorer};
use crate::Error;
use crate::infer::hierarchy::ancestry::Member;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::math::add_scaled;
use crate::support::parallel::Random;

struct Group {
    /// Parents first.
    elements: Vec<Element>,
    charts: Vec<Chart>,
    /// How many of the first coordinates have directions of their own.
    leading: usize,
    /// Their instances that have scores, cohort by cohort.
    rows: Vec<Rows>,
    /// The others. Their own conditionals come first, so a value outside its support reaches no other code.
    others: Vec<Member>,
}

pub struct Slices {
    groups: Vec<Group>,
    /// For each cohort.
    scores: Vec<Option<Scores>>,
}

/// The variables that move together. Each direction then costs all their instances, so a variable joins only if that stays
/// within a few times the cost of moving apart.
fn joint_variables(query: &Query<'_>, blankets: &Blankets, charts: &[Chart]) -> Vec<VariableId> {
    const MOST_COORDINATES: usize = 32;
    const DEARER: usize = 4;
    /// So many instances in a sweep are cheap in any case.
    const CHEAP: usize = 1000;

    let mut sizes = vec![0; query.columns.len()];
    charts.iter().for_each(|chart| sizes[chart.element.0] += chart.len());
    let is_small = |&variable: &VariableId| (1..=MOST_COORDINATES).contains(&sizes[variable]);
    let mut candidates: Vec<_> = (0..sizes.len()).filter(is_small).filter(|&at| !query.is_count(at)).collect();
    candidates.sort_by_key(|&variable| sizes[variable]);
    let mut joint = Vec::new();
    for variable in candidates {
        joint.push(variable);
        let members = || charts.iter().filter(|chart| joint.contains(&chart.element.0));
        let size: usize = members().map(Chart::len).sum();
        let apart: usize = members().map(|chart| chart.len() * blankets.of(chart.element).len()).sum();
        let instances: HashSet<_> = members().flat_map(|chart| blankets.of(chart.element)).collect();
        if size > MOST_COORDINATES || size * instances.len() > CHEAP.max(DEARER * apart) {
            joint.pop();
        }
    }
    joint
}

/// The elements that the rest follow: some whose coordinates are their values, as only those are added to each other. They are
/// the joint ones, and the first of each other variable.
fn leaders(charts: &[Chart], joint: &[VariableId]) -> Vec<Element> {
    const MOST_COORDINATES: usize = 40;
    let mut leaders: Vec<Element> = Vec::new();
    let mut size = 0;
    for chart in charts.iter().filter(|chart| chart.is_linear()) {
        let variable = chart.element.0;
        let is_wanted = joint.contains(&variable) || leaders.iter().all(|leader| leader.0 != variable);
        if is_wanted && size + chart.len() <= MOST_COORDINATES {
            leaders.push(chart.element);
            size += chart.len();
        }
    }
    leaders
}

impl Group {
    /// `charts` come parents first. Those that `are_leading` go to the front.
    fn new(
        hierarchy: &Hierarchy<'_>,
        blankets: &Blankets,
        scores: &[Option<Scores>],
        mut charts: Vec<Chart>,
        are_leading: impl Fn(&Chart) -> bool,
    ) -> Self {
        let query = hierarchy.query;
        let elements: Vec<_> = charts.iter().map(|chart| chart.element).collect();
        charts.sort_by_key(|chart| !are_leading(chart));
        let leading = charts.iter().filter(|chart| are_leading(chart)).map(Chart::len).sum();
        let own = elements.iter().filter_map(|&element| hierarchy.conditionals.get(element));
        let all = own.chain(elements.iter().flat_map(|&element| blankets.of(element)).copied());
        let mut listed = HashSet::default();
        let kinds: HashSet<_> = charts.iter().map(|chart| (chart.element.0, chart.is_linear())).collect();
        let is_linear_in = |cohort: &Cohort| {
            let row = &query.model.factors[cohort.factor].row;
            cohort.operands.iter().enumerate().all(|(position, operand)| {
                let has = |is_linear: bool| kinds.contains(&(operand.variable, is_linear));
                !has(false) && (!has(true) || row.contains(&position))
            })
        };
        let (mut scored, others): (Vec<_>, Vec<_>) = all.filter(|&member| listed.insert(member)).partition(|member| {
            scores[member.cohort as usize].is_some() && is_linear_in(&hierarchy.cohorts[member.cohort as usize])
        });
        scored.sort_by_key(|member| (member.cohort, member.instance));
        let rows_of = |members: &[Member]| {
            let cohort = members[0].cohort as usize;
            let instances = members.iter().map(|member| member.instance).collect();
            Rows::new(query, scores[cohort].as_ref().expect("it has scores"), cohort, instances, &charts)
        };
        let rows = scored.chunk_by(|a, b| a.cohort == b.cohort).map(rows_of).collect();
        Self { elements, charts, leading, rows, others }
    }

    fn size(&self) -> usize {
        self.charts.iter().map(Chart::len).sum()
    }

    fn has_followers(&self) -> bool {
        self.leading < self.size()
    }

    fn read(&self, query: &Query<'_>, point: &Point, coordinates: &mut Vec<f64>) {
        coordinates.clear();
        for chart in &self.charts {
            let first = coordinates.len();
            coordinates.resize(first + chart.len(), 0.0);
            chart.read(query, point, &mut coordinates[first..]);
        }
    }

    /// Gives the ln of the Jacobian.
    fn write(&self, query: &Query<'_>, mut coordinates: &[f64], point: &mut Point) -> f64 {
        let write = |chart: &Chart| {
            chart.write(query, coordinates.split_off(..chart.len()).expect("each chart has its coordinates"), point)
        };
        self.charts.iter().map(write).sum()
    }
}

/// One group, on one line after another.
#[derive(Default)]
struct Mover {
    coordinates: Vec<f64>,
    direction: Vec<f64>,
    moved: Vec<f64>,
    /// For each of the group's, and perhaps more.
    rows: Vec<RowsOnLine>,
    /// The other instances that the group is in at present.
    others: Vec<Member>,
    /// The ln density at the start of the line, as summed up to each of those.
    partial_lns: Vec<f64>,
}

impl Mover {
    /// The ln density at a distance along the line, which must first be asked for at 0.
    fn ln_density(&mut self, group: &Group, scorer: &mut Scorer<'_>, point: &mut Point, t: f64) -> Result<f64, Error> {
        /// Where the density has already fallen by this much, no chain would ever go, so an invalid field does not matter.
        const FAR_OUT: f64 = 30.0;
        self.moved.clone_from(&self.coordinates);
        add_scaled(&mut self.moved, t, &self.direction);
        let mut ln = group.write(scorer.hierarchy.query, &self.moved, point);
        ln += self.rows[..group.rows.len()].iter_mut().map(|rows| rows.ln_product(t)).sum::<f64>();
        for (number, &member) in self.others.iter().enumerate() {
            if !ln.is_finite() {
                break;
            } else if number == self.partial_lns.len() {
                self.partial_lns.push(ln);
            }
            ln += match scorer.ln_factor(member, point) {
                Err(_) if ln < self.partial_lns[number] - FAR_OUT => f64::NEG_INFINITY,
                outcome => outcome?,
            };
        }
        Ok(if ln.is_finite() { ln } else { f64::NEG_INFINITY })
    }

    /// Moves along the present direction, and gives the step.
    fn step(
        &mut self,
        group: &Group,
        scorer: &mut Scorer<'_>,
        point: &mut Point,
        width: f64,
        limit: usize,
        random: &mut Random,
    ) -> Result<f64, Error> {
        /// The square of a coordinate beyond this would overflow.
        const RUNAWAY: f64 = 1e150;
        let query = scorer.hierarchy.query;
        self.rows.iter_mut().zip(&group.rows).for_each(|(on_line, rows)| on_line.aim(rows, &self.direction));
        self.partial_lns.clear();
        let ln_here = self.ln_density(group, scorer, point, 0.0)?;
        if ln_here == f64::NEG_INFINITY {
            let name = query.name(group.elements[0]);
            return Err(Error::unreliable(format!(
                "a chain has taken `{name}` to where a float cannot hold its density; give it a firmer prior, or give \
                 `Gibbs` another `start`"
            )));
        }
        let step = line::step(|t| self.ln_density(group, scorer, point, t), ln_here, width, limit, random)?;
        let Some(step) = step.filter(|_| self.moved.iter().all(|coordinate| coordinate.abs() < RUNAWAY)) else {
            let mut moved = self.direction.iter().zip(group.charts.iter().flat_map(|chart| vec![chart; chart.len()]));
            let name = query.name(moved.find(|(share, _)| **share != 0.0).map_or(group.elements[0], |at| at.1.element));
            return Err(Error::improper(format!("nothing bounds `{name}` in some direction; give it a prior")));
        };
        add_scaled(&mut self.coordinates, step, &self.direction);
        self.rows[..group.rows.len()].iter_mut().for_each(|rows| rows.advance(step));
        Ok(step)
    }
}

impl Slices {
    /// `elements` come parents first.
    pub fn new(hierarchy: &Hierarchy<'_>, blankets: &Blankets, elements: &[Element]) -> Result<Self, Error> {
        let query = hierarchy.query;
        let mut is_sliced = vec![false; query.columns.len()];
        elements.iter().for_each(|&(variable, _)| is_sliced[variable] = true);
        let scores_of = |cohort: &Cohort| {
            let is_needed = cohort.is_live && cohort.hidden_variables().any(|variable| is_sliced[variable]);
            is_needed.then(|| Scores::of(query, cohort)).flatten()
        };
        let scores: Vec<_> = hierarchy.cohorts.iter().map(scores_of).collect();

        let charts = elements.iter().map(|&element| Chart::of(hierarchy, element)).collect::<Result<Vec<_>, _>>()?;
        let joint = joint_variables(query, blankets, &charts);
        let leaders = leaders(&charts, &joint);
        let reals: Vec<_> = charts.iter().filter(|chart| chart.is_linear()).cloned().collect();
        let all = (1..reals.len())
            .contains(&leaders.len())
            .then(|| Group::new(hierarchy, blankets, &scores, reals, |at| leaders.contains(&at.element)));
        let (together, apart): (Vec<_>, Vec<_>) = charts.into_iter().partition(|at| joint.contains(&at.element.0));
        let members = [together].into_iter().chain(apart.into_iter().map(|chart| vec![chart]));
        let groups = members.map(|charts| Group::new(hierarchy, blankets, &scores, charts, |_| true));
        let groups = groups.filter(|group| group.size() > 0).chain(all).collect();
        Ok(Self { groups, scores })
    }

    /// About how many instances a sweep evaluates, where one with a score counts as a tenth.
    pub fn work(&self) -> f64 {
        const POINTS_PER_SLICE: f64 = 6.0;
        let of_group = |group: &Group| {
            let cheap = group.size() + group.rows.iter().map(Rows::len).sum::<usize>();
            group.leading as f64 * ((1 + group.others.len()) as f64 + 0.1 * cheap as f64)
        };
        POINTS_PER_SLICE * self.groups.iter().map(of_group).sum::<f64>()
    }

    /// Those of a new chain.
    pub fn tunings(&self) -> Vec<Tuning> {
        self.groups.iter().map(|group| Tuning::new(group.size(), group.leading)).collect()
    }

    /// During the burn-in, `learning` is the number of this sweep, from 1.
    pub fn sweep(
        &self,
        scorer: &mut Scorer<'_>,
        point: &mut Point,
        tunings: &mut [Tuning],
        learning: Option<usize>,
        burn_in: usize,
        random: &mut Random,
    ) -> Result<(), Error> {
        let query = scorer.hierarchy.query;
        // A start on a steep slope has a slice that reaches absurdly far the other way, so the first steps are short.
        let limit = learning.map_or(line::MOST_DOUBLINGS, |sweep| 2 + sweep / 8);
        let mut mover = Mover::default();
        for (group, tuning) in self.groups.iter().zip(tunings) {
            group.read(query, point, &mut mover.coordinates);
            if query.is_count(group.elements[0].0) {
                mover.coordinates[0] += random.random::<f64>().min(0.999_999);
            }
            match group.has_followers() {
                true => mover.others.clone_from(&group.others),
                false => scorer.select(&group.others, &group.elements, point, &mut mover.others),
            }
            mover.rows.resize_with(mover.rows.len().max(group.rows.len()), RowsOnLine::default);
            for (on_line, rows) in mover.rows.iter_mut().zip(&group.rows) {
                on_line.load(self.scores[rows.cohort].as_ref().expect("it has scores"), rows, point);
            }
            for number in 0..tuning.widths.len() {
                tuning.direction(number, &mut mover.direction);
                let step = mover.step(group, scorer, point, tuning.widths[number], limit, random)?;
                learning.inspect(|&sweep| tuning.adapt_width(number, step, sweep));
            }
            group.write(query, &mover.coordinates, point);
            learning.inspect(|&sweep| tuning.observe(&mover.coordinates, sweep, burn_in));
        }
        Ok(())
    }
}
