//! The draw of each state in turn: in vectors of `f32` where its lines allow, and else one number at a time.

use fearless_simd::{Simd, SimdBase, SimdInt, SimdMask, f32x8, i32x8};
use rand::{Rng, RngExt};

use super::{Collapsed, Counts, Entry, LANES, Line, NONE, Shape, Site, Sites, Slots};
use crate::infer::hierarchy::point::Point;
use crate::math::draw;
use crate::math::simd::{detect, dispatch};
use crate::support::parallel::Random;

/// A product of more lines than this would seldom fit an `f32`.
const MOST_LINES_IN_VECTORS: usize = 64;
/// Weights whose sum is in this range have lost nothing that matters to underflow or overflow.
const SOUND: std::ops::Range<f32> = 1e-22..1e12;

/// The weight of each state, as a number times the exponential of another.
#[derive(Default)]
struct Weights {
    products: Vec<f64>,
    ln_scales: Vec<f64>,
}

/// Goes through the sites of one variable.
#[derive(Default)]
struct Cursor {
    incidence: usize,
    partner: usize,
    /// Those of the present site.
    lines: Vec<Line>,
}

impl Cursor {
    /// Finds the lines of the next site, under its partners' states. `states` are those of its own variable.
    #[inline(always)]
    fn advance(&mut self, all: &[Line], sites: &Sites, site: Site, states: &[u32], point: &Point) {
        self.lines.clear();
        for incidence in &sites.incidences[self.incidence..site.incidences_end as usize] {
            let mut line = incidence.line;
            while self.partner < incidence.partners_end as usize {
                let partner = sites.partners[self.partner];
                let variable = partner.variable as usize;
                let states = if variable == sites.variable { states } else { &point.column(variable).states };
                line += partner.stride * states[partner.element as usize];
                self.partner += 1;
            }
            self.lines.push(all[line as usize]);
        }
        self.incidence = site.incidences_end as usize;
    }
}

impl Collapsed {
    #[inline]
    fn entry(&self, line: &Line, state: usize) -> Entry {
        self.entries[line.first as usize + state * line.stride as usize]
    }

    /// Adds the instances that have hidden states. Each is counted by the first of its elements.
    pub(super) fn count_hidden(&self, point: &Point, counts: &mut Counts) {
        for sites in &self.states {
            let states = &point.column(sites.variable).states;
            let mut cursor = Cursor::default();
            for &site in &sites.sites {
                let mut partners_start = cursor.partner;
                let incidences = &sites.incidences[cursor.incidence..];
                cursor.advance(&self.lines, sites, site, states, point);
                for (line, incidence) in cursor.lines.iter().zip(incidences) {
                    let mut partners = sites.partners[partners_start..incidence.partners_end as usize].iter();
                    if partners.all(|other| (other.variable, other.element) > (sites.variable as u32, site.element)) {
                        counts.add(self.entry(line, states[site.element as usize] as usize), 1);
                    }
                    partners_start = incidence.partners_end as usize;
                }
            }
        }
    }

    /// Draws each state as if no other were counted.
    pub(super) fn draw_uncounted(&self, counts: &mut Counts, point: &mut Point, random: &mut Random) {
        let mut weights = Weights::default();
        for sites in &self.states {
            let mut states = std::mem::take(&mut point.column_mut(sites.variable).states);
            let mut cursor = Cursor::default();
            for &site in &sites.sites {
                cursor.advance(&self.lines, sites, site, &states, point);
                self.weigh(&cursor.lines, sites.card, false, counts, &mut weights);
                let state = &mut states[site.element as usize];
                *state = weights.draw(random).unwrap_or(*state);
            }
            point.column_mut(sites.variable).states = states;
        }
    }

    /// Draws each state given all the others.
    pub fn sweep(&self, counts: &mut Counts, point: &mut Point, random: &mut Random) {
        for sites in &self.states {
            let mut states = std::mem::take(&mut point.column_mut(sites.variable).states);
            let run = Run { collapsed: self, sites, counts, states: &mut states, point, random };
            // With a constant number of vectors, the weights stay in registers.
            match sites.card.div_ceil(LANES) {
                1 => dispatch!(detect(), simd => run.sweep(simd, &mut [Choice::new(simd); 1])),
                2 => dispatch!(detect(), simd => run.sweep(simd, &mut [Choice::new(simd); 2])),
                3 => dispatch!(detect(), simd => run.sweep(simd, &mut [Choice::new(simd); 3])),
                more => dispatch!(detect(), simd => run.sweep(simd, &mut vec![Choice::new(simd); more])),
            }
            point.column_mut(sites.variable).states = states;
        }
    }

    /// The weights of an element that is not counted. If its rows `may_repeat`, each instance counts those before it.
    fn weigh(&self, lines: &[Line], card: usize, may_repeat: bool, counts: &mut Counts, weights: &mut Weights) {
        const TINY: f64 = 1e-100;
        weights.products.clear();
        weights.ln_scales.clear();
        for state in 0..card {
            let mut product = 1.0;
            let mut ln_scale = 0.0;
            for entry in lines.iter().map(|line| self.entry(line, state)) {
                product *= match entry.slot {
                    NONE => entry.constant,
                    slot => entry.constant * counts.pseudo_count(slot) / counts.pseudo_count(entry.total),
                };
                if product < TINY && product > 0.0 {
                    ln_scale += std::mem::replace(&mut product, 1.0).ln();
                }
                if may_repeat {
                    counts.add(entry, 1);
                }
            }
            if may_repeat {
                lines.iter().for_each(|line| counts.add(self.entry(line, state), -1));
            }
            weights.products.push(product);
            weights.ln_scales.push(if product > 0.0 { ln_scale } else { f64::NEG_INFINITY });
        }
    }
}

impl Weights {
    /// `None` if no state is possible.
    fn draw(&mut self, random: &mut Random) -> Option<u32> {
        let top = crate::math::largest(&self.ln_scales);
        for (product, &ln_scale) in self.products.iter_mut().zip(&self.ln_scales) {
            if ln_scale < top && *product > 0.0 {
                *product *= (ln_scale - top).exp();
            }
        }
        top.is_finite().then(|| draw(&self.products, random.random()) as u32)
    }
}

/// One sweep of one variable.
struct Run<'a> {
    collapsed: &'a Collapsed,
    sites: &'a Sites,
    counts: &'a mut Counts,
    states: &'a mut [u32],
    point: &'a Point,
    random: &'a mut Random,
}

impl Run<'_> {
    /// `choices` is room for a site's.
    #[inline(always)]
    fn sweep<S: Simd>(mut self, simd: S, choices: &mut [Choice<S>]) {
        let mut cursor = Cursor::default();
        let mut plain_weights = Weights::default();
        for &site in &self.sites.sites {
            cursor.advance(&self.collapsed.lines, self.sites, site, self.states, self.point);
            let lines = &cursor.lines[..];
            let old_state = self.states[site.element as usize];
            let is_in_vectors = !site.may_repeat
                && lines.len() <= MOST_LINES_IN_VECTORS
                && lines.iter().all(|line| line.shape != Shape::Scattered);
            let drawn = match is_in_vectors {
                true => redraw(simd, lines, old_state, &mut self.counts.vectors, choices, self.random),
                false => None,
            };
            self.states[site.element as usize] = match drawn {
                Some(state) => state,
                None => self.redraw_plainly(lines, site, &mut plain_weights),
            };
        }
    }

    #[inline(never)]
    fn redraw_plainly(&mut self, lines: &[Line], site: Site, weights: &mut Weights) -> u32 {
        let old_state = self.states[site.element as usize];
        lines.iter().for_each(|line| self.counts.add(self.collapsed.entry(line, old_state as usize), -1));
        self.collapsed.weigh(lines, self.sites.card, site.may_repeat, self.counts, weights);
        let state = weights.draw(self.random).unwrap_or(old_state);
        lines.iter().for_each(|line| self.counts.add(self.collapsed.entry(line, state as usize), 1));
        state
    }
}

/// -1 in the lane of one vector that has this state, and 0 in the others.
#[inline(always)]
fn marks<S: Simd>(simd: S, vector: usize, state: u32) -> i32x8<S> {
    let states = i32x8::from_fn(simd, |lane| (vector * LANES + lane) as i32);
    states.simd_eq(i32x8::splat(simd, state as i32)).to_vector()
}

/// Adds `change` to some counts, and gives them with their alphas. Whole vectors are stored, since a processor is slow to load
/// a vector of which it has just stored one lane.
#[inline(always)]
fn recount<S: Simd>(simd: S, slots: &mut Slots, change: i32x8<S>) -> f32x8<S> {
    let counts = i32x8::load_array_ref(simd, &slots.counts) + change;
    counts.store_array(&mut slots.counts);
    counts.to_float::<f32x8<S>>() + f32x8::load_array_ref(simd, &slots.alphas)
}

/// Moves an element to a new state. If `f32` cannot hold its weights, it stays, and this gives `None`.
#[inline(always)]
fn redraw<S: Simd>(
    simd: S,
    lines: &[Line],
    old_state: u32,
    slots: &mut [Slots],
    choices: &mut [Choice<S>],
    random: &mut Random,
) -> Option<u32> {
    let vectors = choices.len();
    choices.fill(Choice::new(simd));
    for line in lines {
        let counts = &mut slots[line.counts as usize..][..vectors];
        for vector in 0..vectors {
            choices[vector].weights *= match line.shape {
                Shape::Fixed => f32x8::load_array_ref(simd, &counts[vector].alphas),
                _ => recount(simd, &mut counts[vector], marks(simd, vector, old_state)),
            };
        }
        if line.shape == Shape::AcrossRows {
            let totals = &mut slots[line.totals as usize..][..vectors];
            for vector in 0..vectors {
                choices[vector].weights /= recount(simd, &mut totals[vector], marks(simd, vector, old_state));
            }
        }
    }

    let drawn = pick(simd, choices, (random.next_u32() >> 8) as f32 / (1 << 24) as f32);
    if drawn.is_none() {
        restore(lines, old_state as usize, slots);
        return None;
    }
    for line in lines.iter().filter(|line| line.shape != Shape::Fixed) {
        for (counts, choice) in slots[line.counts as usize..][..vectors].iter_mut().zip(&*choices) {
            recount(simd, counts, -choice.marks);
        }
        if line.shape == Shape::AcrossRows {
            for (totals, choice) in slots[line.totals as usize..][..vectors].iter_mut().zip(&*choices) {
                recount(simd, totals, -choice.marks);
            }
        }
    }
    drawn
}

/// Counts an element in its old state again.
#[cold]
#[inline(never)]
fn restore(lines: &[Line], state: usize, slots: &mut [Slots]) {
    for line in lines.iter().filter(|line| line.shape != Shape::Fixed) {
        slots[line.counts as usize + state / LANES].counts[state % LANES] += 1;
        if line.shape == Shape::AcrossRows {
            slots[line.totals as usize + state / LANES].counts[state % LANES] += 1;
        }
    }
}

/// One vector of an element's states.
#[derive(Clone, Copy)]
struct Choice<S: Simd> {
    weights: f32x8<S>,
    /// -1 at the state that is drawn, and 0 at the others.
    marks: i32x8<S>,
}

impl<S: Simd> Choice<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { weights: f32x8::splat(simd, 1.0), marks: i32x8::splat(simd, 0) }
    }
}

/// Marks a state in proportion to the weights. They are summed down each lane and then across the lanes, which takes only one
/// running sum across a vector. The next element waits for the marks, so those never leave the vectors.
#[inline(always)]
fn pick<S: Simd>(simd: S, choices: &mut [Choice<S>], uniform: f32) -> Option<u32> {
    let mut running = choices[0].weights;
    for choice in &choices[1..] {
        running += choice.weights;
    }
    running += running.shift_elements_right::<1>(0.0);
    running += running.shift_elements_right::<2>(0.0);
    running += running.shift_elements_right::<4>(0.0);
    let total = running.as_array()[LANES - 1];
    let target = f32x8::splat(simd, uniform * total);

    let mut below = running.shift_elements_right::<1>(0.0);
    let mut hits = 0;
    let mut state = 0;
    for (vector, choice) in (0..).zip(choices) {
        let above = below + choice.weights;
        let is_hit = below.simd_le(target) & above.simd_gt(target);
        choice.marks = is_hit.to_vector();
        let bits = is_hit.to_bitmask();
        hits += bits.count_ones();
        state += bits.count_ones() * (vector * LANES as u32 + bits.trailing_zeros());
        below = above;
    }
    // Rounding can leave a gap or an overlap between two lanes.
    (hits == 1 && SOUND.contains(&total)).then_some(state)
}
