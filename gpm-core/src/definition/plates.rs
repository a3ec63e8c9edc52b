//! The plates of a draft, and text such as `y[r + 1, c]` that indexes them.

use super::Draft;
use crate::ir::{Axis, AxisId, EdgeSet, Extent, Factor, Index, Repeat, Role, SlotId, VariableId};
use crate::plates::{running_axes, running_axis};
use crate::wording::{Count, Quoted};
use crate::{Error, List, limits};

/// The variables of a statement, and how it repeats.
#[derive(Debug, Clone)]
pub struct Scope {
    /// Conditional or potential.
    pub role: Role,
    /// A conditional's child is last.
    pub variables: Vec<VariableId>,
    /// Without guards.
    pub repeat: Repeat,
}

impl Scope {
    /// The factor that has its parameters in this slot.
    pub fn into_factor(self, slot: SlotId) -> Factor {
        Factor { role: self.role, scope: self.variables.into(), selectors: 0, slot, repeat: self.repeat }
    }

    /// Of variables outside plates.
    pub fn single(role: Role, variables: Vec<VariableId>) -> Self {
        Self { role, variables, repeat: Repeat::ONCE }
    }
}

/// The name before the brackets, and the indices in them.
fn split(text: &str) -> Option<(&str, Vec<&str>)> {
    let (name, indices) = text.trim_end().strip_suffix(']')?.rsplit_once('[')?;
    Some((name.trim(), indices.split(',').map(str::trim).collect()))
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
        Ok(())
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
        Ok(())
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

    /// The variable and the indices that text such as `w[t - 1]` names.
    pub fn access(&self, text: &str) -> Result<(VariableId, Vec<Index>), Error> {
        let indexed = split(text).filter(|_| self.has_plates() && self.get(text).is_none());
        let (name, indices) = indexed.unwrap_or((text, Vec::new()));
        let variable = self.find(name)?;
        let axes = &self.variables[variable].axes;
        if indices.len() != axes.len() {
            let plates = Count(axes.len(), "plate");
            return Err(Error::bad_structure(format!(
                "`{name}` is in {plates} and takes an index for each, so it cannot be `{text}`"
            )));
        }
        let index = |(&written, &axis): (&&str, &AxisId)| {
            self.index(written, axis).ok_or_else(|| {
                Error::bad_structure(format!("in `{text}`, `{written}` is no index along `{}`", self.axes[axis].name))
            })
        };
        Ok((variable, indices.iter().zip(axes).map(index).collect::<Result<_, _>>()?))
    }

    /// A statement over these accesses, whose parameters are untied along some axes.
    pub fn scope<'a>(
        &self,
        role: Role,
        texts: impl Iterator<Item = &'a str>,
        untied: &[AxisId],
    ) -> Result<Scope, Error> {
        let accessed = texts.map(|text| self.access(text)).collect::<Result<Vec<_>, _>>()?;
        let (variables, accesses): (Vec<_>, Vec<_>) = accessed.into_iter().unzip();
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
        Ok(Scope { role, variables, repeat })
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
