//! Models from text, seeded random ones, and a plain unrolling to compare with.

use std::collections::{BTreeSet, HashMap};

use gpm_core::family::advance;
use gpm_core::graph::Graph;
use gpm_core::ir::{
    Axis, EdgeSet, Extent, Factor, Family, Guard, Index, Kind, Lookup, Model, Repeat, Role, Slot, States, Variable,
};
use gpm_core::plates::{Elements, access_text, plain_access, starts};

/// The items between the commas that are not in brackets.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

fn name_and_indices(text: &str) -> (&str, Vec<&str>) {
    text.trim()
        .split_once('[')
        .map_or((text.trim(), Vec::new()), |(name, rest)| (name, items(rest.strip_suffix(']').unwrap_or(rest))))
}

fn index(model: &Model, text: &str) -> Index {
    let is_it = |lookup: &Lookup| access_text(model, lookup.variable, &lookup.access) == text;
    if let Some(id) = model.lookups.iter().position(is_it) {
        return Index::Lookup(id);
    }
    let (name, offset) = text.split_once(' ').unwrap_or((text, "0"));
    let axis = model.axes.iter().position(|axis| *axis.name == *name);
    match (axis, text.parse()) {
        (Some(axis), _) => Index::Offset(axis, offset.replace(' ', "").parse().unwrap()),
        (None, Ok(at)) => Index::At(at),
        _ => Index::End(0, usize::from(text == "parent")),
    }
}

pub fn elements(model: &Model, text: &str) -> Vec<Elements> {
    let one = |text| {
        let (name, indices) = name_and_indices(text);
        let variable = model.variables.iter().position(|variable| *variable.name == *name).unwrap();
        let is_whole = indices.len() < model.variables[variable].axes.len();
        Elements { variable, access: (!is_whole).then(|| indices.iter().map(|text| index(model, text)).collect()) }
    };
    items(text).into_iter().map(one).collect()
}

/// `axes` is like `t, r in 3, c wrap, edges`; `edges` adds `limb: (child, parent)` on the first. `variables` is like
/// `w[t], given x[t]: 3, y: [2]`, for `bool`, three states and a vector; `first2 x[t]` has two given elements.
/// `index a[t]` is a given and `choice z[t]` a random variable that may be an index, and `n per t` is ragged.
/// `statements` are as in the language, with a bare access for a prior. Those are added where one is missing.
pub fn written(axes: &str, variables: &str, statements: &str) -> Model {
    let mut model = Model::flat("Test".into(), Vec::new().into(), Vec::new().into(), Vec::new().into());
    model.sizes = vec!["k".into()].into();
    let extent = |text: &str| text.parse().map_or(Extent::Size(0), Extent::Fixed);
    let axis = |text: &str| {
        let words: Vec<_> = text.split(' ').collect();
        let is_outer = |outer: &&str| words.contains(&"per") && outer.split(' ').next() == Some(words[2]);
        let per = items(axes).iter().position(is_outer);
        let bound = words.contains(&"in").then(|| extent(words[2]));
        Axis { name: words[0].to_owned().into(), bound, wraps: words.contains(&"wrap"), per }
    };
    model.axes = items(axes).into_iter().map(axis).collect();
    if let Some(pairs) = model.axes.iter().position(|axis| &*axis.name == "edges") {
        model.edge_sets =
            vec![EdgeSet { name: "limb".into(), axis: 0, pairs, ends: ["child".into(), "parent".into()] }].into();
    }
    let variable = |text: &str| {
        let (text, kind) = text.split_once(": ").unwrap_or((text, "bool"));
        let (mark, text) = text.split_once(' ').filter(|(mark, _)| !mark.contains('[')).unwrap_or(("", text));
        let (name, indices) = name_and_indices(text);
        let kind = match kind {
            "bool" => Kind::Discrete(States::BOOL),
            "f64" => Kind::Real,
            _ if kind.starts_with('[') => Kind::Vector(extent(kind.trim_matches(['[', ']']))),
            _ => Kind::Discrete(States::Numbered(extent(kind))),
        };
        let axes =
            indices.iter().map(|name| model.axes.iter().position(|axis| *axis.name == **name).unwrap()).collect();
        let given_first = mark.strip_prefix("first").map_or(0, |count| count.parse().unwrap());
        Variable {
            axes,
            given_first,
            ..Variable::single(name.to_owned().into(), kind, matches!(mark, "given" | "index"))
        }
    };
    model.variables = items(variables).into_iter().map(variable).collect();
    let is_lookup = |&id: &usize| ["index ", "choice "].iter().any(|mark| items(variables)[id].starts_with(mark));
    let lookup = |variable: usize| Lookup { variable, access: plain_access(&model.variables[variable]).into() };
    model.lookups = (0..model.variables.len()).filter(is_lookup).map(lookup).collect();

    statements.split(';').map(str::trim).filter(|text| !text.is_empty()).for_each(|text| add(&mut model, text));
    for (id, variable) in model.variables.clone().iter().enumerate().filter(|(_, variable)| !variable.given) {
        let covers = |factor: &Factor| match factor.child() {
            Some(child) => child == id && constants(factor) == 0,
            None => factor.scope.contains(&id),
        };
        if !model.factors.iter().any(covers) {
            let indices: Vec<_> = variable.axes.iter().map(|&axis| model.axes[axis].name.to_string()).collect();
            add(&mut model, &format!("{}[{}]", variable.name, indices.join(", ")));
        }
    }
    model
}

fn own(factor: &Factor) -> &[Index] {
    factor.repeat.access(factor.scope.len() - 1)
}

fn constants(factor: &Factor) -> usize {
    own(factor).iter().filter(|index| matches!(index, Index::At(_))).count()
}

fn add(model: &mut Model, text: &str) {
    let (text, name) = text.split_once(" as ").unwrap_or((text, text));
    let (role, scope) = match (text.strip_prefix("clique("), text.split_once(" <- ")) {
        (Some(members), _) => (Role::Potential, elements(model, members.trim_end_matches(')'))),
        (_, Some((child, parents))) => (Role::Conditional, elements(model, &format!("{parents}, {child}"))),
        _ => (Role::Conditional, elements(model, text)),
    };
    let (name, ties) = if name == text { (name, Vec::new()) } else { name_and_indices(name) };
    let ties: Vec<_> = ties.iter().map(|text| index(model, text)).collect();
    let running = |index: &Index| match *index {
        Index::Offset(axis, _) => Some(axis),
        Index::End(set, _) => Some(model.edge_sets[set].pairs),
        Index::At(_) | Index::Lookup(_) => None,
    };
    let accesses: Vec<_> = scope.iter().map(|member| member.access.clone().unwrap()).collect();
    let is_running = |&axis: &usize| accesses.iter().flatten().filter_map(running).any(|other| other == axis);
    let axes = (0..model.axes.len()).filter(is_running).collect();
    let slot = model.slots.iter().position(|slot| *slot.name == *name).unwrap_or(model.slots.len());
    if slot == model.slots.len() {
        let is_discrete = model.variables[scope[scope.len() - 1].variable].is_discrete();
        let family = if is_discrete { Family::Table } else { Family::Normal };
        let new = Slot { name: name.to_owned().into(), family, untied: ties.iter().filter_map(running).collect() };
        model.slots = model.slots.iter().cloned().chain([new]).collect();
    }
    let repeat =
        Repeat { axes, accesses: accesses.into_iter().map(Into::into).collect(), ties: ties.into(), ..Repeat::ONCE };
    let factor =
        Factor { repeat, ..Factor::single(role, scope.iter().map(|member| member.variable).collect(), 0, slot) };
    model.factors = model.factors.iter().cloned().chain([factor]).collect();
}

/// With guards and starts.
pub fn completed(written: &Model) -> Model {
    let (mut factors, mut slots) = (written.factors.to_vec(), written.slots.to_vec());
    for factor in factors.iter_mut().filter(|factor| factor.child().is_some()) {
        let special = written
            .factors
            .iter()
            .filter(|other| other.child() == factor.child() && constants(other) > constants(factor));
        factor.repeat.unless = special.map(|other| Guard::Written(own(other).to_vec().into())).collect();
    }
    for factor in factors.clone() {
        for start in starts(written, &factor) {
            let scope = start.kept.iter().map(|&position| factor.scope[position]).collect();
            factors.push(Factor { repeat: start.repeat, ..Factor::single(Role::Conditional, scope, 0, slots.len()) });
            slots.push(Slot::tied(format!("start{}", slots.len()).into(), written.family_of(&factor)));
        }
    }
    Model { factors: factors.into(), slots: slots.into(), ..written.clone() }
}

pub fn model(axes: &str, variables: &str, statements: &str) -> Model {
    completed(&written(axes, variables, statements))
}

/// Every choice of one number below each of these.
pub fn tuples(counts: &[usize]) -> Vec<Vec<usize>> {
    let (mut tuple, mut all) = (vec![0; counts.len()], Vec::new());
    while !counts.contains(&0) && (all.is_empty() || advance(&mut tuple, counts)) {
        all.push(tuple.clone());
    }
    all
}

/// A written model without edge sets at some lengths. It shares no code with the library's unrolling.
pub struct Unrolled<'a> {
    model: &'a Model,
    lengths: Vec<usize>,
    ids: HashMap<(usize, Vec<usize>), usize>,
    pub graph: Graph,
    /// Whether a parent's constant index is beyond the lengths.
    pub is_too_short: bool,
}

impl<'a> Unrolled<'a> {
    pub fn new(model: &'a Model, lengths: &[usize]) -> Self {
        let (mut ids, mut given) = (HashMap::new(), Vec::new());
        for (id, variable) in model.variables.iter().enumerate() {
            for at in tuples(&variable.axes.iter().map(|&axis| lengths[axis]).collect::<Vec<_>>()) {
                given.push(variable.given || at.first().is_some_and(|&at| at < variable.given_first));
                ids.insert((id, at), ids.len());
            }
        }
        let mut unrolled =
            Self { model, lengths: lengths.to_vec(), ids, graph: Graph::new(given), is_too_short: false };
        let mut factors: Vec<_> = model.factors.iter().collect();
        factors.sort_by_key(|factor| std::cmp::Reverse(constants(factor)));
        let mut has_statement = vec![false; unrolled.ids.len()];
        for factor in factors {
            let running: Vec<_> = (0..lengths.len())
                .map(|axis| if factor.repeat.axes.contains(&axis) { lengths[axis] } else { 1 })
                .collect();
            for at in tuples(&running) {
                let member = |position| unrolled.find(factor.scope[position], factor.repeat.access(position), &at);
                let mut scope: Vec<_> = (0..factor.scope.len()).map(member).collect();
                if factor.child().is_none() {
                    scope
                        .into_iter()
                        .collect::<Option<_>>()
                        .into_iter()
                        .for_each(|clique: BTreeSet<_>| unrolled.graph.add_clique(Vec::from_iter(clique)));
                } else if let Some(Some(child)) = scope.pop()
                    && !unrolled.graph.is_given(child)
                    && !std::mem::replace(&mut has_statement[child], true)
                {
                    for (position, _) in factor.scope.iter().enumerate() {
                        let indices =
                            model.variables[factor.scope[position]].axes.iter().zip(factor.repeat.access(position));
                        let is_beyond =
                            |(&axis, index): (&usize, &Index)| matches!(*index, Index::At(at) if at >= lengths[axis]);
                        let may_fall_off = |(&axis, index): (&usize, &Index)| {
                            matches!(index, Index::Offset(_, offset) if *offset != 0) && !model.axes[axis].wraps
                        };
                        unrolled.is_too_short |= indices.clone().any(is_beyond) && !indices.clone().any(may_fall_off);
                    }
                    BTreeSet::from_iter(scope.into_iter().flatten())
                        .into_iter()
                        .for_each(|parent| unrolled.graph.add_arrow(parent, child));
                }
            }
        }
        unrolled
    }

    fn find(&self, variable: usize, access: &[Index], at: &[usize]) -> Option<usize> {
        let position = |index: &Index| match *index {
            Index::Offset(axis, offset) if self.model.axes[axis].wraps => {
                Some((at[axis] as isize + offset).rem_euclid(self.lengths[axis] as isize) as usize)
            }
            Index::Offset(axis, offset) => at[axis].checked_add_signed(offset),
            Index::At(position) => Some(position),
            Index::Lookup(_) => unreachable!("these models have no variable as an index"),
            Index::End(..) => unreachable!(),
        };
        self.ids.get(&(variable, access.iter().map(position).collect::<Option<_>>()?)).copied()
    }

    /// Those that exist.
    pub fn named(&self, elements: &Elements, at: &[usize]) -> Vec<usize> {
        match &elements.access {
            Some(access) => self.find(elements.variable, access, at).into_iter().collect(),
            None => self.ids.iter().filter(|(key, _)| key.0 == elements.variable).map(|(_, &id)| id).collect(),
        }
    }
}

/// The lengths from 1 to `longest` of each axis without a bound.
pub fn all_lengths(model: &Model, longest: usize) -> Vec<Vec<usize>> {
    let bound = |axis: &Axis| if let Some(Extent::Fixed(bound)) = axis.bound { Some(bound) } else { None };
    let counts: Vec<_> = model.axes.iter().map(|axis| bound(axis).map_or(longest, |_| 1)).collect();
    let lengths =
        |tuple: Vec<usize>| model.axes.iter().zip(tuple).map(|(axis, at)| bound(axis).unwrap_or(at + 1)).collect();
    tuples(&counts).into_iter().map(lengths).collect()
}

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % count
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// The text of a random model, which may have mistakes.
#[derive(Debug)]
pub struct Spec {
    axes: String,
    variables: Vec<(&'static str, Vec<&'static str>)>,
    has_given_start: bool,
    statements: String,
}

impl Spec {
    pub fn random(dice: &mut Dice, axes: &[&'static str]) -> Self {
        let kinds = ["", "", "", "", " wrap", " in 4", " in 4 wrap"];
        let declared: Vec<_> = axes.iter().map(|axis| format!("{axis}{}", dice.pick(&kinds))).collect();
        let mut variables = vec![("a", axes.to_vec())];
        for name in ["b", "d", "e"].into_iter().take(dice.below(4)) {
            variables.push((name, axes.iter().copied().filter(|_| dice.below(4) > 0).collect()));
        }
        let has_given_start = axes.len() == 1 && dice.below(8) == 0;
        let mut spec = Self { axes: declared.join(", "), variables, has_given_start, statements: String::new() };
        let undirected = dice.pick(&[0, 0, 0, 1, 2]).min(spec.variables.len());
        for _ in 0..2 * undirected {
            let members: Vec<_> =
                (0..dice.pick(&[2, 2, 2, 3])).map(|_| spec.access(dice.below(undirected), axes, dice)).collect();
            spec.statements += &format!("clique({});", members.join(", "));
        }
        for (name, own) in spec.variables.clone().into_iter().skip(undirected) {
            for is_special in [false, true] {
                let indices: Vec<_> = own
                    .iter()
                    .map(|&axis| if is_special && dice.below(4) == 0 { dice.pick(&["0", "1"]) } else { axis })
                    .collect();
                if is_special && indices == own {
                    continue;
                }
                let parents: Vec<_> =
                    (0..dice.below(3)).map(|_| spec.access(dice.below(spec.variables.len()), &indices, dice)).collect();
                let arrow = if parents.is_empty() { "" } else { " <- " };
                spec.statements += &format!("{name}[{}]{arrow}{};", indices.join(", "), parents.join(", "));
            }
        }
        spec
    }

    fn access(&self, variable: usize, running: &[&str], dice: &mut Dice) -> String {
        let (name, axes) = &self.variables[variable];
        let index = |axis: &&str| match running.contains(axis) && dice.below(12) > 0 {
            true => format!("{axis}{}", dice.pick(&["", "", "", " - 1", " - 1", " - 1", " + 1", " - 2"])),
            false => dice.below(3).to_string(),
        };
        format!("{name}[{}]", axes.iter().map(index).collect::<Vec<_>>().join(", "))
    }

    /// Elements or whole arrays, for an assertion.
    pub fn set(&self, count: usize, dice: &mut Dice) -> String {
        let one = |_| {
            let variable = dice.below(self.variables.len());
            let (name, axes) = &self.variables[variable];
            if dice.below(8) == 0 { (*name).to_owned() } else { self.access(variable, axes, dice) }
        };
        (0..count).map(one).collect::<Vec<_>>().join(", ")
    }

    pub fn written(&self) -> Model {
        let variables: Vec<_> =
            self.variables.iter().map(|(name, axes)| format!("{name}[{}]", axes.join(", "))).collect();
        let mark = if self.has_given_start { "first2 " } else { "" };
        written(&self.axes, &format!("{mark}{}", variables.join(", ")), &self.statements)
    }
}
