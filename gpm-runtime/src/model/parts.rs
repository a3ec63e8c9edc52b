//! The parts of a model that no factor joins. Each is a model of its own, so a query picks a schedule for each.
//!
//! A part keeps the whole model's numbers for variables and slots, so it reads the same values and fills the same answer.
//! A variable of another part stands in it as a given with one state. Its factors, axes and edge sets are numbered anew.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use gpm_core::ir::{
    AxisId, EdgeSet, Extent, Factor, FactorId, Guard, Index, Model, Repeat, Slot, States, Variable, VariableId,
};

use super::{Instance, SizedModel, Writer};
use crate::List;
use crate::evidence::{Case, Column};

/// Each part takes memory and time for every variable of the model. Beyond this many, those in the same plates stay together.
const MOST_PARTS: usize = 32;

/// The evidence on a variable that stands for one of another part.
static ONLY_STATE: LazyLock<Arc<Column>> = LazyLock::new(|| Column::of::<usize>(&0_usize));

/// For each factor, axis and edge set of a part, its number in another model.
#[derive(Debug, Clone)]
pub struct Origin {
    pub factors: Vec<FactorId>,
    pub axes: Vec<AxisId>,
    pub edge_sets: Vec<usize>,
}

pub struct Part {
    pub model: Arc<SizedModel>,
    /// For each variable of the whole model, whether it is in this part. A given may be in several.
    pub includes: Vec<bool>,
    /// In the model that it is a part of.
    pub numbers: Origin,
}

/// What the compiled engine can take of a model: its cells, and the tables over those alone.
pub struct TablePart {
    pub part: Part,
    /// The other factors. Each must come down to a weight on one cell.
    pub attached: Vec<FactorId>,
}

/// What decides whether the factors of two connected components are solved together.
#[derive(Debug, PartialEq, Eq)]
enum Group {
    /// The compiled engine takes any number of components at once.
    Tables,
    /// Nothing is gained by solving these apart.
    InPlates(BTreeSet<AxisId>),
    /// It has discrete variables, which should not share a scan or a table with another's.
    Alone(VariableId),
}

impl Part {
    /// As much of the evidence as it has.
    pub fn case_of(&self, whole: &Case) -> Case {
        let column = |(column, &is_included): (&Option<Arc<Column>>, &bool)| {
            if is_included { column.clone() } else { Some(ONLY_STATE.clone()) }
        };
        Case {
            columns: whole.columns.iter().zip(&self.includes).map(column).collect(),
            edges: self.numbers.edge_sets.iter().map(|&set| whole.edges[set].clone()).collect(),
            ..Case::default()
        }
    }
}

impl Origin {
    fn axis(&self, axis: AxisId) -> AxisId {
        self.axes.binary_search(&axis).expect("a part has every axis that it mentions")
    }

    fn edge_set(&self, set: usize) -> usize {
        self.edge_sets.binary_search(&set).expect("a part has every edge set that it mentions")
    }

    fn all_axes(&self, axes: &[AxisId]) -> List<AxisId> {
        axes.iter().map(|&axis| self.axis(axis)).collect()
    }

    fn indices(&self, indices: &[Index]) -> List<Index> {
        let renumbered = |&index: &Index| match index {
            Index::Offset(axis, offset) => Index::Offset(self.axis(axis), offset),
            Index::End(set, end) => Index::End(self.edge_set(set), end),
            Index::At(_) | Index::Lookup(_) => index,
        };
        indices.iter().map(renumbered).collect()
    }

    fn factor(&self, factor: &Factor) -> Factor {
        let guard = |guard: &Guard| match guard {
            Guard::Exists(parent, access) => Guard::Exists(*parent, self.indices(access)),
            Guard::Reached(set, end) => Guard::Reached(self.edge_set(*set), *end),
            Guard::Written(constants) => Guard::Written(self.indices(constants)),
        };
        let repeat = Repeat {
            axes: self.all_axes(&factor.repeat.axes),
            accesses: factor.repeat.accesses.iter().map(|access| self.indices(access)).collect(),
            unless: factor.repeat.unless.iter().map(guard).collect(),
            ties: self.indices(&factor.repeat.ties),
        };
        Factor { repeat, ..factor.clone() }
    }

    /// The same things, as the model that `outer` is a part of numbers them.
    fn within(&self, outer: &Self) -> Self {
        let through = |inner: &[usize], outer: &[usize]| inner.iter().map(|&number| outer[number]).collect();
        Self {
            factors: through(&self.factors, &outer.factors),
            axes: through(&self.axes, &outer.axes),
            edge_sets: through(&self.edge_sets, &outer.edge_sets),
        }
    }

    /// Some factors, with the axes and the edge sets that they need.
    fn of(ir: &Model, factors: Vec<FactorId>) -> Self {
        let mut axes = BTreeSet::new();
        for factor in factors.iter().map(|&id| &ir.factors[id]) {
            axes.extend(factor.repeat.axes.iter().chain(&ir.slots[factor.slot].untied));
            axes.extend(factor.scope.iter().flat_map(|&variable| &ir.variables[variable].axes));
        }
        // Even where no factor runs over its pairs, an edge set may say where a factor applies.
        let edge_sets: Vec<_> = (0..ir.edge_sets.len())
            .filter(|&set| factors.iter().any(|&id| mentions(&ir.factors[id], &ir.edge_sets[set], set)))
            .collect();
        axes.extend(edge_sets.iter().flat_map(|&set| [ir.edge_sets[set].axis, ir.edge_sets[set].pairs]));
        Self { factors, axes: axes.into_iter().collect(), edge_sets }
    }
}

fn mentions(factor: &Factor, edge_set: &EdgeSet, number: usize) -> bool {
    factor.repeat.axes.contains(&edge_set.pairs)
        || factor.repeat.unless.iter().any(|guard| matches!(guard, Guard::Reached(set, _) if *set == number))
}

impl SizedModel {
    /// Its parts, or none if it is best solved whole.
    pub fn parts(&self) -> &[Part] {
        self.parts.get_or_init(|| {
            if self.ir().has_irregular_plates() {
                return Vec::new();
            }
            let groups = self.group_factors();
            let has_idle_axes =
                |factors: &Vec<FactorId>| Origin::of(self.ir(), factors.clone()).axes.len() < self.ir().axes.len();
            if groups.len() < 2 && !groups.iter().any(has_idle_axes) {
                return Vec::new();
            }
            groups.into_iter().map(|factors| self.part(factors, &[])).collect()
        })
    }

    /// The part that is a product of tables, and all the rest, if it has both. The rest keeps every axis and edge set.
    pub fn split_off_tables(&self) -> Option<(&Part, Part)> {
        let ir = self.ir();
        let tables = self.parts().iter().find(|part| part.model.is_product_of_tables)?;
        let factors: Vec<_> =
            (0..ir.factors.len()).filter(|factor| tables.numbers.factors.binary_search(factor).is_err()).collect();
        if factors.is_empty() {
            return None;
        }
        let numbers =
            Origin { factors, axes: (0..ir.axes.len()).collect(), edge_sets: (0..ir.edge_sets.len()).collect() };
        let includes =
            ir.variables.iter().zip(&tables.includes).map(|(variable, in_tables)| variable.given || !in_tables);
        Some((tables, self.restricted(numbers, includes.collect())))
    }

    /// `None` if it has no cell but givens.
    pub fn table_part(&self) -> Option<&TablePart> {
        let split = || {
            let variables = &self.ir().variables;
            let cells: Vec<_> = (0..variables.len()).filter(|&variable| variables[variable].is_cell()).collect();
            cells.iter().find(|&&cell| !variables[cell].given)?;
            let (tables, attached) = (0..self.factors.len()).partition(|&factor| self.is_table_of_cells(factor));
            Some(TablePart { part: self.part(tables, &cells), attached })
        };
        self.tables.get_or_init(split).as_ref()
    }

    fn is_table_of_cells(&self, id: FactorId) -> bool {
        let (ir, slot) = (self.ir(), self.slot_of(id));
        let factor = &ir.factors[id];
        let is_written_out = slot.sets.is_none() && !slot.varies() && ir.slots[factor.slot].untied.is_empty();
        is_written_out
            && factor.repeat.axes.is_empty()
            && factor.scope.iter().all(|&variable| ir.variables[variable].is_cell())
    }

    /// The factors of each connected component. Givens join nothing.
    fn components(&self) -> Vec<Vec<FactorId>> {
        let ir = self.ir();
        let mut users = vec![Vec::new(); ir.variables.len()];
        for (id, factor) in ir.factors.iter().enumerate() {
            for &variable in factor.scope.iter().filter(|&&variable| !ir.variables[variable].given) {
                users[variable].push(id);
            }
        }
        let mut is_reached = vec![false; ir.factors.len()];
        let mut components = Vec::new();
        for first in 0..ir.factors.len() {
            let mut pending = vec![first];
            let mut component = Vec::new();
            while let Some(factor) = pending.pop() {
                if !std::mem::replace(&mut is_reached[factor], true) {
                    component.push(factor);
                    ir.factors[factor].scope.iter().for_each(|&variable| pending.append(&mut users[variable]));
                }
            }
            components.extend((!component.is_empty()).then_some(component));
        }
        components
    }

    fn group_of(&self, factors: &[FactorId], may_be_alone: bool) -> Group {
        let ir = self.ir();
        if factors.iter().all(|&factor| self.is_table_of_cells(factor)) {
            return Group::Tables;
        }
        let mut variables = factors.iter().flat_map(|&factor| ir.factors[factor].scope.iter().copied());
        let axes = variables.clone().flat_map(|variable| ir.variables[variable].axes.iter().copied()).collect();
        match variables.find(|&variable| ir.variables[variable].is_discrete() && !ir.variables[variable].given) {
            Some(discrete) if may_be_alone => Group::Alone(discrete),
            _ => Group::InPlates(axes),
        }
    }

    /// The factors of each part, in order.
    fn group_factors(&self) -> Vec<Vec<FactorId>> {
        let components = self.components();
        let alone = components.iter().filter(|factors| matches!(self.group_of(factors, true), Group::Alone(_))).count();
        let mut groups = Vec::<(Group, Vec<FactorId>)>::new();
        for factors in components {
            let group = self.group_of(&factors, alone <= MOST_PARTS);
            match groups.iter_mut().find(|(known, _)| *known == group) {
                Some((_, known)) => known.extend(factors),
                None => groups.push((group, factors)),
            }
        }
        groups.iter_mut().for_each(|(_, factors)| factors.sort_unstable());
        groups.into_iter().map(|(_, factors)| factors).collect()
    }

    /// The part with these factors, their variables, and some more `cells`.
    fn part(&self, factors: Vec<FactorId>, cells: &[VariableId]) -> Part {
        let ir = self.ir();
        let mut includes = vec![false; ir.variables.len()];
        let scopes = factors.iter().flat_map(|&id| &ir.factors[id].scope);
        scopes.chain(cells).for_each(|&variable| includes[variable] = true);
        self.restricted(Origin::of(ir, factors), includes)
    }

    fn restricted(&self, numbers: Origin, includes: Vec<bool>) -> Part {
        let ir = self.ir();
        let mut is_used = vec![false; ir.slots.len()];
        numbers.factors.iter().for_each(|&id| is_used[ir.factors[id].slot] = true);
        let variable = |(variable, &is_included): (&Variable, &bool)| match is_included {
            true => Variable { axes: numbers.all_axes(&variable.axes), ..variable.clone() },
            false => Variable::discrete(variable.name.clone(), States::Numbered(Extent::Fixed(1)), true),
        };
        let slot = |(slot, &is_used): (&Slot, &bool)| Slot {
            untied: numbers.all_axes(if is_used { &slot.untied } else { &[] }),
            ..slot.clone()
        };
        let edge_set = |&set: &usize| {
            let set = &ir.edge_sets[set];
            EdgeSet { axis: numbers.axis(set.axis), pairs: numbers.axis(set.pairs), ..set.clone() }
        };
        let restricted = Model {
            name: ir.name.clone(),
            variables: ir.variables.iter().zip(&includes).map(variable).collect(),
            factors: numbers.factors.iter().map(|&id| numbers.factor(&ir.factors[id])).collect(),
            slots: ir.slots.iter().zip(&is_used).map(slot).collect(),
            sizes: ir.sizes.clone(),
            axes: numbers.axes.iter().map(|&axis| ir.axes[axis].clone()).collect(),
            edge_sets: numbers.edge_sets.iter().map(edge_set).collect(),
            // Only the tables over cells are ever split off a model that has any.
            lookups: List::EMPTY,
        };

        let mut model = self.with_structure(restricted);
        model.is_product_of_tables = numbers.axes.is_empty()
            && model.ir().variables.iter().all(Variable::is_cell)
            && numbers.factors.iter().all(|&factor| self.is_table_of_cells(factor));
        model.origin = Some(self.origin.as_ref().map_or_else(|| numbers.clone(), |outer| numbers.within(outer)));
        Part { model: Arc::new(model), includes, numbers }
    }

    /// Writes the values that the declaration computes for one instance of a factor.
    #[inline]
    pub fn compute(&self, instance: &Instance<'_>, writer: &mut Writer<'_>) {
        let declared = self.origin.as_ref().map_or(instance.factor, |origin| origin.factors[instance.factor]);
        (self.source.compute)(declared, instance, writer);
    }

    /// The number that it has for an axis of the declaration.
    #[inline]
    pub fn declared_axis(&self, axis: AxisId) -> AxisId {
        self.origin.as_ref().map_or(axis, |origin| origin.axis(axis))
    }

    /// The same for an edge set.
    pub fn declared_edge_set(&self, set: usize) -> usize {
        self.origin.as_ref().map_or(set, |origin| origin.edge_set(set))
    }
}
