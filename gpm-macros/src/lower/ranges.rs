//! Ranges in an index, which are written out before anything else reads a statement.
//!
//! A range in the child, as in `x[0..3] = ..`, makes a statement for each position, and those share their values. Any other,
//! as in `x[t] <- x[t - 3..t]`, makes a variable of the statement for each.

use std::ops::Range;

use gpm_core::wording::Count;
use syn::Ident;

use crate::mistakes::{all, mistake_in};
use crate::syntax::{Access, Factor, Index, Position, Run};

/// The most positions in one range.
const LONGEST: usize = 1024;

/// The range among the indices of an access.
struct Ranged<'a> {
    /// Which of the indices it is.
    axis: usize,
    written: &'a Index,
    /// The plate's index that it is counted from, unless its ends are numbers.
    from: Option<&'a Ident>,
    offsets: Range<isize>,
}

impl<'a> Ranged<'a> {
    fn of(access: &'a Access) -> syn::Result<Option<Self>> {
        let mut ranges = access.indices.iter().flatten().enumerate().filter_map(|(axis, written)| {
            let Position::Range(from, offsets) = &written.form else { return None };
            Some(Self { axis, written, from: from.as_ref(), offsets: offsets.clone() })
        });
        let Some(range) = ranges.next() else { return Ok(None) };
        if let Some(second) = ranges.next() {
            let help = "write a number or a plate's index here";
            return Err(mistake_in(&second.written.tokens, "only one index of a variable can be a range", help));
        }
        if range.offsets.is_empty() {
            let help = "write the lower end first; `..` leaves out the upper end, and `..=` includes it";
            return Err(mistake_in(&range.written.tokens, "this range is empty", help));
        }
        if range.offsets.len() > LONGEST {
            let message = format!("this range has more than {LONGEST} positions");
            return Err(mistake_in(&range.written.tokens, message, "shorten it"));
        }
        Ok(Some(range))
    }

    /// The access at one of the range's positions, counted from its first.
    fn element(&self, access: &Access, number: usize) -> Access {
        let offset = self.offsets.start + number.cast_signed();
        let form = match self.from {
            Some(index) => Position::Offset(index.clone(), offset),
            None => Position::At(offset.unsigned_abs()),
        };
        let mut element = access.clone();
        if let Some(indices) = &mut element.indices {
            indices[self.axis].form = form;
        }
        element
    }

    /// What follows the child's name in the name of the shared values.
    fn suffix(&self) -> String {
        match self.offsets.start {
            0 => "start".to_owned(),
            first => format!("{first}_to_{}", self.offsets.end - 1),
        }
    }
}

/// The statements that one stands for, none of which has a range. `id` is its position among those written.
pub fn written_out(statement: Factor, id: usize) -> syn::Result<Vec<Factor>> {
    let ranges = all(statement.variables.iter().map(Ranged::of))?;
    if ranges.iter().all(Option::is_none) {
        return Ok(vec![statement]);
    }
    let child = if statement.head.keyword().is_some() { None } else { ranges.last().and_then(Option::as_ref) };
    let Some(child) = child else {
        let mut variables = Vec::new();
        for (access, range) in statement.variables.iter().zip(&ranges) {
            match range {
                Some(range) => variables.extend((0..range.offsets.len()).map(|number| range.element(access, number))),
                None => variables.push(access.clone()),
            }
        }
        return Ok(vec![Factor { variables, ..statement.clone() }]);
    };

    check_in_step(child, &ranges)?;
    let count = child.offsets.len();
    let at = |number: usize| {
        let variables = statement.variables.iter().zip(&ranges).map(|(access, range)| match range {
            Some(range) => range.element(access, number),
            None => access.clone(),
        });
        let is_first = number == 0;
        Factor {
            variables: variables.collect(),
            run: (count > 1).then(|| Run { id, is_first, suffix: child.suffix() }),
            docs: if is_first { statement.docs.clone() } else { Vec::new() },
            ..statement.clone()
        }
    };
    Ok((0..count).map(at).collect())
}

/// Where the child has a range, those of its parents move along with it.
fn check_in_step(child: &Ranged<'_>, ranges: &[Option<Ranged<'_>>]) -> syn::Result<()> {
    if child.from.is_some() {
        let help = "write `x[t]` for every step, or `x[0..3]` for the first three";
        return Err(mistake_in(&child.written.tokens, "a child's range is between two numbers", help));
    }
    match ranges.iter().flatten().find(|range| range.from.is_some() || range.offsets.len() != child.offsets.len()) {
        Some(other) => {
            let message = format!("this range does not match the child's {}", Count(child.offsets.len(), "position"));
            let help = "each position of the child gets one of this parent, as in `x[1..3] <- x[0..2]`";
            Err(mistake_in(&other.written.tokens, message, help))
        }
        None => Ok(()),
    }
}
