//! The instances of each factor, listed in arrays.

use foldhash::HashMap;
use gpm_core::family::advance;
use gpm_core::ir::{FactorId, Index, VariableId};

use crate::Error;
use crate::infer::query::{Element, Place, Query};

/// What the evidence says of one position of a scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Standing {
    Known,
    /// It has a gap. Under a hidden index, some element of its variable has.
    Hidden,
    /// It is the same hidden discrete element as at this earlier position.
    SameAs(usize),
}

/// An index whose state is not known. The element moves by `stride` for each state of the variable at `position`.
#[derive(Debug, Clone, Copy)]
pub struct Shift {
    pub position: usize,
    pub stride: usize,
}

/// One position of a factor's scope.
#[derive(Debug, Clone)]
pub struct Operand {
    pub variable: VariableId,
    pub standing: Standing,
    /// For each instance, its element while every shift is 0.
    pub elements: Vec<u32>,
    pub shifts: Vec<Shift>,
}

/// Instances of one factor that have gaps at the same positions.
#[derive(Debug, Clone)]
pub struct Cohort {
    pub factor: FactorId,
    pub count: usize,
    pub operands: Vec<Operand>,
    /// Whether something is known at or below its children, or it is a clique. Any other only predicts.
    pub is_live: bool,
    /// The positions that have shifts, each after those that it is shifted by.
    shifted: Vec<usize>,
    /// For each instance, its running index on each axis of the factor.
    running: Vec<u32>,
}

/// The indices of a factor that are variables.
struct Lookups {
    /// For each position of the scope.
    shifts: Vec<Vec<Shift>>,
    /// The positions that have any, inner ones first.
    order: Vec<usize>,
}

impl Lookups {
    fn of(query: &Query<'_>, id: FactorId) -> Self {
        let ir = query.model.ir();
        let factor = &ir.factors[id];
        let mut shifts = vec![Vec::new(); factor.scope.len()];
        // A lookup's own indices are earlier lookups, so the latest of each position gives the order.
        let mut latest = vec![None; factor.scope.len()];
        for (position, &variable) in factor.scope.iter().enumerate() {
            let mut stride = 1_usize;
            for (&axis, index) in query.axes(variable).iter().zip(factor.repeat.access(position)).rev() {
                if let Index::Lookup(lookup) = *index {
                    let index = factor.position_of(&ir.lookups[lookup]).expect("an index is in the scope");
                    shifts[position].push(Shift { position: index, stride });
                    latest[position] = latest[position].max(Some(lookup));
                }
                stride = stride.saturating_mul(query.plates.lengths[axis]);
            }
        }
        let mut order: Vec<_> = (0..latest.len()).filter(|&position| latest[position].is_some()).collect();
        order.sort_by_key(|&position| latest[position]);
        Self { shifts, order }
    }
}

/// Sorts the instances of one factor into cohorts.
struct Sorter<'a> {
    query: &'a Query<'a>,
    factor: FactorId,
    lookups: Lookups,
    /// Each position, with an earlier one of the same discrete variable.
    twins: Vec<[usize; 2]>,
    cohorts: Vec<Cohort>,
    /// A cohort's *pattern* has, for each position, its standing and whether it is shifted.
    numbers: HashMap<Vec<(Standing, bool)>, usize>,
    pattern: Vec<(Standing, bool)>,
    last_pattern: Vec<(Standing, bool)>,
    last_cohort: usize,
}

impl<'a> Sorter<'a> {
    fn new(query: &'a Query<'a>, factor: FactorId) -> Self {
        let scope = query.scope(factor);
        let mut twins = Vec::new();
        let mut positions_of = HashMap::<VariableId, Vec<usize>>::default();
        for (position, &variable) in scope.iter().enumerate() {
            if query.is_discrete(variable) && query.has_gaps(variable) {
                let earlier = positions_of.entry(variable).or_default();
                twins.extend(earlier.iter().rev().map(|&earlier| [position, earlier]));
                earlier.push(position);
            }
        }
        Self {
            query,
            factor,
            lookups: Lookups::of(query, factor),
            twins,
            cohorts: Vec::new(),
            numbers: HashMap::default(),
            pattern: Vec::new(),
            last_pattern: Vec::new(),
            last_cohort: 0,
        }
    }

    fn find_pattern(&mut self, elements: &[usize]) {
        let (query, pattern) = (self.query, &mut self.pattern);
        let scope = query.scope(self.factor);
        let standing = |is_hidden| if is_hidden { Standing::Hidden } else { Standing::Known };
        let is_hidden = |(variable, element): Element| query.has_gaps(variable) && query.has_gap((variable, element));
        pattern.clear();
        pattern.extend(scope.iter().zip(elements).map(|(&variable, &at)| (standing(is_hidden((variable, at))), false)));
        for &position in &self.lookups.order {
            if self.lookups.shifts[position].iter().any(|shift| pattern[shift.position] != (Standing::Known, false)) {
                pattern[position] = (standing(query.has_gaps(scope[position])), true);
            }
        }
        for &[position, earlier] in &self.twins {
            let is_plain = |position: usize| pattern[position].0 != Standing::Known && !pattern[position].1;
            if elements[position] == elements[earlier] && is_plain(position) && is_plain(earlier) {
                pattern[position].0 = Standing::SameAs(earlier);
            }
        }
    }

    fn empty_cohort(&self) -> Cohort {
        let operand = |(position, &variable): (usize, &VariableId)| {
            let is_open = |shift: &&Shift| self.pattern[shift.position] != (Standing::Known, false);
            let shifts = self.lookups.shifts[position].iter().filter(is_open).copied().collect();
            Operand { variable, standing: self.pattern[position].0, elements: Vec::new(), shifts }
        };
        Cohort {
            factor: self.factor,
            count: 0,
            operands: self.query.scope(self.factor).iter().enumerate().map(operand).collect(),
            is_live: true,
            shifted: self.lookups.order.iter().copied().filter(|&position| self.pattern[position].1).collect(),
            running: Vec::new(),
        }
    }

    fn add(&mut self, at: &[usize], elements: &[usize]) {
        self.find_pattern(elements);
        if self.pattern != self.last_pattern {
            self.last_pattern.clone_from(&self.pattern);
            self.last_cohort = *self.numbers.entry(self.pattern.clone()).or_insert(self.cohorts.len());
            if self.last_cohort == self.cohorts.len() {
                self.cohorts.push(self.empty_cohort());
            }
        }
        let query = self.query;
        let scope = query.scope(self.factor);
        let cohort = &mut self.cohorts[self.last_cohort];
        for (operand, &element) in cohort.operands.iter_mut().zip(elements) {
            // An index that is itself shifted has been read at some element, whose state is taken out again.
            let state = |shift: &Shift| query.state(scope[shift.position], elements[shift.position]).unwrap_or(0);
            let moved: usize = operand.shifts.iter().map(|shift| shift.stride * state(shift)).sum();
            operand.elements.push((element - moved) as u32);
        }
        cohort.running.extend(query.model.ir().factors[self.factor].repeat.axes.iter().map(|&axis| at[axis] as u32));
        cohort.count += 1;
    }
}

impl Cohort {
    /// All instances of a factor but those that an intervention has cut.
    pub fn all_of(query: &Query<'_>, id: FactorId) -> Result<Vec<Self>, Error> {
        let ir = query.model.ir();
        let factor = &ir.factors[id];
        let cut = factor.child().filter(|&child| !query.columns[child].is_set.is_empty());
        let mut sorter = Sorter::new(query, id);
        query.plates.for_each_instance(factor, |at, elements| {
            if !cut.is_some_and(|child| query.is_set((child, elements[elements.len() - 1]))) {
                sorter.add(at, elements);
            }
        });
        let is_ragged = |variable| query.axes(variable).iter().any(|&axis| ir.axes[axis].per.is_some());
        let mut operands = sorter.cohorts.iter().flat_map(|cohort| &cohort.operands);
        if let Some(operand) = operands.find(|operand| !operand.shifts.is_empty() && is_ragged(operand.variable)) {
            let (name, statement) = (ir.name_of(operand.variable), query.model.statement(id));
            return Err(Error::unsupported(format!(
                "`{name}` is ragged, so its indices in `{statement}` must be known"
            )));
        }
        Ok(sorter.cohorts)
    }

    /// Moves some instances into a cohort of their own.
    pub fn split_off(&mut self, is_taken: &[bool]) -> Self {
        fn take(numbers: &mut Vec<u32>, is_taken: &[bool]) -> Vec<u32> {
            let each = (numbers.len() / is_taken.len()).max(1);
            let mut positions = 0..;
            numbers.extract_if(.., |_| positions.next().is_some_and(|at: usize| is_taken[at / each])).collect()
        }
        let operand = |operand: &mut Operand| Operand {
            elements: take(&mut operand.elements, is_taken),
            shifts: operand.shifts.clone(),
            ..*operand
        };
        let count = is_taken.iter().filter(|&&is_taken| is_taken).count();
        self.count -= count;
        Self {
            count,
            operands: self.operands.iter_mut().map(operand).collect(),
            shifted: self.shifted.clone(),
            running: take(&mut self.running, is_taken),
            ..*self
        }
    }

    /// The same instances, if some variables are known. Of those, an index moves what it picks by its `state`.
    pub fn holding(&self, is_held: impl Fn(VariableId) -> bool, state: impl Fn(Element) -> usize) -> Self {
        let mut held = self.clone();
        for operand in held.operands.iter_mut().filter(|operand| is_held(operand.variable)) {
            operand.standing = Standing::Known;
        }
        for &position in &self.shifted {
            for shift in std::mem::take(&mut held.operands[position].shifts) {
                let [picked, index] = held.operands.get_disjoint_mut([position, shift.position]).expect("they differ");
                if index.standing != Standing::Known || !index.shifts.is_empty() {
                    picked.shifts.push(shift);
                    continue;
                }
                for (element, &at) in picked.elements.iter_mut().zip(&index.elements) {
                    *element += (shift.stride * state((index.variable, at as usize))) as u32;
                }
            }
        }
        held.shifted.retain(|&position| !held.operands[position].shifts.is_empty());
        held
    }

    /// Whether some index is not known.
    pub fn has_shifts(&self) -> bool {
        !self.shifted.is_empty()
    }

    /// In a conditional, that is the child.
    pub fn last(&self) -> &Operand {
        &self.operands[self.operands.len() - 1]
    }

    /// The positions of its distinct hidden discrete elements.
    pub fn switches(&self, query: &Query<'_>) -> Vec<usize> {
        let is_switch = |operand: &Operand| operand.standing == Standing::Hidden && query.is_discrete(operand.variable);
        (0..self.operands.len()).filter(|&position| is_switch(&self.operands[position])).collect()
    }

    /// The positions of its hidden reals and counts.
    pub fn hidden_reals(&self, query: &Query<'_>) -> Vec<usize> {
        let is_real = |operand: &Operand| operand.standing == Standing::Hidden && !query.is_discrete(operand.variable);
        (0..self.operands.len()).filter(|&position| is_real(&self.operands[position])).collect()
    }

    /// Whether a hidden index chooses among hidden states. Its factor then joins all of those.
    pub fn is_nested(&self, query: &Query<'_>) -> bool {
        self.switches(query).iter().any(|&position| !self.operands[position].shifts.is_empty())
    }

    /// Writes where an instance is. `state` is asked about the element at a position, for each index that is not known.
    #[inline]
    pub fn place(&self, query: &Query<'_>, instance: usize, place: &mut Place, state: impl Fn(usize, usize) -> usize) {
        let axes = &query.model.ir().factors[self.factor].repeat.axes;
        place.at.resize(query.plates.lengths.len(), 0);
        for (&axis, &index) in axes.iter().zip(&self.running[instance * axes.len()..]) {
            place.at[axis] = index as usize;
        }
        place.elements.clear();
        place.elements.extend(self.operands.iter().map(|operand| operand.elements[instance] as usize));
        for &position in &self.shifted {
            for shift in &self.operands[position].shifts {
                place.elements[position] += shift.stride * state(shift.position, place.elements[shift.position]);
            }
        }
    }

    /// Visits each element that an instance could have at a position.
    pub fn for_each_candidate(
        &self,
        query: &Query<'_>,
        instance: usize,
        position: usize,
        mut visit: impl FnMut(usize),
    ) {
        let Operand { elements, shifts, .. } = &self.operands[position];
        let first = elements[instance] as usize;
        if shifts.is_empty() {
            return visit(first);
        }
        let cards: Vec<_> = shifts.iter().map(|shift| query.card(self.operands[shift.position].variable)).collect();
        let mut states = vec![0; cards.len()];
        loop {
            visit(first + shifts.iter().zip(&states).map(|(shift, state)| shift.stride * state).sum::<usize>());
            if !advance(&mut states, &cards) {
                return;
            }
        }
    }

    /// As the subject of a sentence: `the statement, for y[3],`
    pub fn describe(&self, query: &Query<'_>, instance: usize) -> String {
        let statement = query.model.statement(self.factor);
        let last = self.last();
        match query.axes(last.variable) {
            [] => format!("`{statement}`"),
            _ => format!("`{statement}`, for `{}`,", query.name((last.variable, last.elements[instance] as usize))),
        }
    }
}
