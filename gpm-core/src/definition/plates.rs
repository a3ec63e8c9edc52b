//! The plates of a draft, and text such as `y[r + 1, c]` that indexes them.

use super::Draft;
use super::lookups::Access;
use crate::ir::{Axis, AxisId, EdgeSet, Extent, Factor, Index, Repeat, Role, SlotId, VariableId};
use crate::plates::{running_axes, running_axis};
use crate::wording::{Count, Quoted};
use crate::{Error, List, limits};

/// The most indices that can be inside one another.
const MOST_NESTED: usize = 32;

/// The variables of a statement, and how it repeats.
#[derive(Debug, Clone)]
pub struct Scope {
    /// Conditional or potential.
    pub role: Role,
    /// A conditional's child is last.
    pub variables: Vec<VariableId>,
    /// The variables that are only indices of those.
    pub selectors: Vec<VariableId>,
    /// Without guards. Its accesses begin with those of the selectors.
    pub repeat: Repeat,
}

impl Scope {
    /// The factor that has its parameters in this slot.
    pub fn into_factor(self, slot: SlotId) -> Factor {
        let selectors = self.selectors.len();
        let scope = self.selectors.into_iter().chain(self.variables).collect();
        Factor { role: self.role, scope, selectors, slot, repeat: self.repeat }
    }

    /// Whether one of its indices is a variable.
    pub fn has_lookups(&self) -> bool {
        self.repeat.accesses.iter().flatten().any(|index| matches!(index, Index::Lookup(_)))
    }

    /// Of variables outside plates.
    pub fn single(role: Role, variables: Vec<VariableId>) -> Self {
        Self { role, variables, selectors: Vec::new(), repeat: Repeat::ONCE }
    }
}

/// The name before the last brackets, and the indices in them, which may have brackets of their own.
fn split(text: &str) -> Option<(&str, Vec<&str>)> {
    let text = text.trim_end().strip_suffix(']')?;
    let mut indices = Vec::new();
    let mut end = text.len();
    let mut depth = 0_usize;
    for (at, letter) in text.char_indices().rev() {
        match (letter, depth) {
            (',' | '[', 0) => {
                indices.push(text[at + 1..end].trim());
                end = at;
                if letter == '[' {
                    indices.reverse();
                    return Some((text[..at].trim(), indices));
                }
            }
            (']', MOST_NESTED) => return None,
            (']', _) => depth += 1,
            ('[', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Draft {
    /// Whether it has any.
    pub fn has_plates(&self) -> bool {
        !self.axes.is_empty()
    }

    /// What a name stands for in brackets, and the axis that it indexes.
    fn index_named(&self, name: &str) -> Option<(AxisId, Index)> {
        if let Some(axis) = self.axes.iter().position(|axis| *axis.name == *name) {
            return Some((axis, Index::Offset(axis, 0)));
        }
        self.edge_sets.iter().enumerate().find_map(|(id, set)| {
            let end = set.ends.iter().position(|end| **end == *name)?;
            Some((set.axis, Index::End(id, end)))
        })
    }

    pub(super) fn check_is_free(&self, name: &str) -> Result<(), Error> {
        match self.ids.contains_key(name) || self.utility_names.contains(name) || self.index_named(name).is_some() {
            true => Err(Error::bad_name(format!("`{name}` is declared twice"))),
            false => Ok(()),
        }
    }

    fn check_new_index(&self, name: &str) -> Result<(), Error> {
        let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if !is_word || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
            return Err(Error::bad_name(format!("`{name}` cannot be an index; use a word such as `t`")));
        }
        self.check_is_free(name)
    }

    /// The plate, or the edge set, of this name.
    pub fn find_axis(&self, name: &str) -> Result<AxisId, Error> {
        self.axes.iter().position(|axis| *axis.name == *name).ok_or_else(|| {
            let names: Vec<_> = self.axes.iter().map(|axis| &*axis.name).collect();
            let known = if names.is_empty() {
                "declare it first".to_owned()
            } else {
                format!("the plates are {}", Quoted(&names))
            };
            Error::bad_name(format!("there is no plate `{name}`; {known}"))
        })
    }

    /// Adds a plate, whose length comes from the evidence unless it has a `bound`.
    pub fn add_plate(&mut self, name: &str, bound: Option<usize>) -> Result<AxisId, Error> {
        self.check_new_index(name)?;
        if bound.is_some_and(|bound| u32::try_from(bound).is_err()) {
            return Err(Error::bad_size(format!("the bound of `{name}` is over the limit of {}", u32::MAX)));
        }
        self.axes.push(Axis { bound: bound.map(Extent::Fixed), ..Axis::open(name.to_owned().into()) });
        Ok(self.axes.len() - 1)
    }

    /// Adds a plate whose length differs with the index of an `outer` one.
    pub fn add_ragged_plate(&mut self, name: &str, outer: &str) -> Result<AxisId, Error> {
        let outer = self.find_plate(outer)?;
        let axis = self.add_plate(name, None)?;
        self.axes[axis].per = Some(outer);
        self.check_ragged_plates().map(|()| axis)
    }

    fn check_ragged_plates(&self) -> Result<(), Error> {
        let has_edges = |axis: AxisId| self.edge_sets.iter().any(|set| set.axis == axis);
        for (id, axis) in self.axes.iter().enumerate() {
            if let Some(outer) = axis.per.filter(|&outer| axis.wraps || has_edges(id) || has_edges(outer)) {
                let (name, outer) = (&axis.name, &self.axes[outer].name);
                return Err(Error::bad_structure(format!(
                    "the length of `{name}` differs with `{outer}`, so it cannot wrap, and neither can have edges"
                )));
            }
        }
        Ok(())
    }

    fn numbers_pairs(&self, axis: AxisId) -> bool {
        self.edge_sets.iter().any(|set| set.pairs == axis)
    }

    fn find_plate(&self, name: &str) -> Result<AxisId, Error> {
        match self.find_axis(name)? {
            axis if self.numbers_pairs(axis) => Err(Error::bad_name(format!("`{name}` is an edge set, not a plate"))),
            axis => Ok(axis),
        }
    }

    /// Lets a plate's offsets wrap round its ends.
    pub fn wrap(&mut self, plate: &str) -> Result<(), Error> {
        let axis = self.find_plate(plate)?;
        self.axes[axis].wraps = true;
        self.check_ragged_plates()
    }

    /// Adds a set of pairs of positions in a plate, with an index for each end.
    pub fn add_edges(&mut self, name: &str, ends: [&str; 2], plate: &str) -> Result<(), Error> {
        let axis = self.find_plate(plate)?;
        let pairs = self.add_plate(name, None)?;
        ends.iter().try_for_each(|end| self.check_new_index(end))?;
        if ends[0] == ends[1] {
            return Err(Error::bad_name(format!("both ends of `{name}` are called `{}`", ends[0])));
        }
        let ends = ends.map(|end| end.to_owned().into());
        self.edge_sets.push(EdgeSet { name: name.to_owned().into(), axis, pairs, ends });
        self.check_ragged_plates()
    }

    /// The name and the axes of a variable that is declared as `w[t]`. Without plates, brackets are part of a name.
    pub(super) fn declared<'a>(&self, text: &'a str) -> Result<(&'a str, Vec<AxisId>), Error> {
        let Some((name, indices)) = split(text).filter(|_| self.has_plates()) else { return Ok((text, Vec::new())) };
        if indices.len() > limits::AXES {
            return Err(Error::bad_structure(format!("`{name}` has more than {} axes", limits::AXES)));
        }
        let axes = indices.iter().map(|index| self.find_axis(index)).collect::<Result<Vec<_>, _>>()?;
        if (1..axes.len()).any(|position| axes[..position].contains(&axes[position])) {
            return Err(Error::bad_structure(format!("`{text}` has one index twice")));
        }
        for (position, &axis) in axes.iter().enumerate() {
            if let Some(outer) = self.axes[axis].per.filter(|outer| axes[..position].last() != Some(outer)) {
                let (ragged, outer) = (&self.axes[axis].name, &self.axes[outer].name);
                return Err(Error::bad_structure(format!(
                    "in `{text}`, `{ragged}` must come right after `{outer}`, with which its length differs"
                )));
            }
        }
        Ok((name, axes))
    }

    /// `3`, `t`, `t - 1` or the end of a pair, as an index on this axis.
    fn index(&self, text: &str, axis: AxisId) -> Option<Index> {
        let number = |digits: &str| digits.trim().parse::<u32>().ok().and_then(|number| isize::try_from(number).ok());
        if let Some(position) = number(text) {
            return Some(Index::At(position.unsigned_abs()));
        }
        let (name, offset) = match (text.split_once('+'), text.split_once('-')) {
            (Some((name, ahead)), _) => (name, number(ahead)?),
            (_, Some((name, behind))) => (name, -number(behind)?),
            _ => (text, 0),
        };
        match self.index_named(name.trim()).filter(|&(indexed, _)| indexed == axis)?.1 {
            index if offset == 0 => Some(index),
            Index::Offset(..) if !self.numbers_pairs(axis) => Some(Index::Offset(axis, offset)),
            _ => None,
        }
    }

    fn name_and_indices<'a>(&self, text: &'a str) -> (&'a str, Vec<&'a str>) {
        split(text).filter(|_| self.has_plates() && self.get(text).is_none()).unwrap_or((text, Vec::new()))
    }

    /// The variable that text such as `w[t - 1]` names.
    pub fn variable_in(&self, text: &str) -> Result<VariableId, Error> {
        self.find(self.name_and_indices(text).0)
    }

    /// The same with its indices.
    fn access(&mut self, text: &str) -> Result<Access, Error> {
        let (name, indices) = self.name_and_indices(text);
        let variable = self.find(name)?;
        let axes = self.variables[variable].axes.to_vec();
        if indices.len() != axes.len() {
            let plates = Count(axes.len(), "plate");
            return Err(Error::bad_structure(format!(
                "`{name}` is in {plates} and takes an index for each, so it cannot be `{text}`"
            )));
        }
        let index = |(written, axis): (&str, AxisId)| match self.index(written, axis) {
            Some(index) => Ok(index),
            None if self.variable_in(written).is_ok() => self.access(written).and_then(|at| self.lookup(at, axis)),
            None => {
                let plate = &self.axes[axis].name;
                Err(Error::bad_structure(format!("in `{text}`, `{written}` is no index along `{plate}`")))
            }
        };
        Ok((variable, indices.into_iter().zip(axes).map(index).collect::<Result<_, _>>()?))
    }

    /// A statement over these accesses, whose parameters are untied along some axes.
    pub fn scope<'a>(
        &mut self,
        role: Role,
        texts: impl Iterator<Item = &'a str>,
        untied: &[AxisId],
    ) -> Result<Scope, Error> {
        let written = texts.map(|text| self.access(text)).collect::<Result<Vec<_>, _>>()?;
        let (selectors, mut accesses): (Vec<_>, Vec<_>) = self.index_elements(role, &written)?.into_iter().unzip();
        let (variables, written): (Vec<_>, Vec<_>) = written.into_iter().unzip();
        accesses.extend(written);
        if !self.has_plates() {
            return Ok(Scope::single(role, variables));
        }
        let ties: Vec<_> = untied.iter().map(|&axis| Index::Offset(axis, 0)).collect();
        let axes = running_axes(&self.edge_sets, accesses.iter().flatten().chain(&ties));
        if let (Role::Conditional, Some(&child), Some(indices)) = (role, variables.last(), accesses.last()) {
            self.check_child(child, indices, &axes)?;
        }
        let accesses = accesses.into_iter().map(List::from).collect();
        let repeat = Repeat { axes: axes.into(), accesses, unless: List::EMPTY, ties: ties.into() };
        Ok(Scope { role, variables, selectors, repeat })
    }

    /// A conditional must give each element of its child one distribution.
    fn check_child(&self, child: VariableId, indices: &[Index], running: &[AxisId]) -> Result<(), Error> {
        let name = &self.variables[child].name;
        if indices.iter().any(|index| matches!(index, Index::Offset(_, offset) if *offset != 0)) {
            return Err(Error::bad_structure(format!("the child `{name}` takes no offset; shift its parents instead")));
        }
        let is_carried = |axis| indices.iter().any(|&index| running_axis(&self.edge_sets, index) == Some(axis));
        match running.iter().find(|&&axis| !is_carried(axis)) {
            Some(&axis) => Err(Error::bad_structure(format!(
                "`{name}` would get a distribution for each `{}`; a child carries every index of its statement",
                self.axes[axis].name
            ))),
            None => Ok(()),
        }
    }
}
