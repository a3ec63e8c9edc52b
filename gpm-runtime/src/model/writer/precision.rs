//! A normal's `precision`, which is stored as its inverse.

use crate::math::Ldl;
use crate::plain::cursor::is_blank;

/// Inverts a matrix of this side, or the diagonal of one. A `_` on the diagonal of a diagonal matrix stays a `_`.
pub fn invert(numbers: &mut [f64], side: usize) -> Result<(), &'static str> {
    if numbers.iter().all(|&number| is_blank(number)) {
        return Ok(());
    }
    let step = if numbers.len() == side { 1 } else { side + 1 };
    let is_diagonal = numbers.iter().enumerate().all(|(at, &number)| at.is_multiple_of(step) || number == 0.0);
    if is_diagonal {
        invert_each(numbers.iter_mut().step_by(step))?;
    } else if numbers.iter().any(|&number| is_blank(number)) {
        return Err("can have `_`s only on its diagonal, with 0 elsewhere, or be all `_`");
    } else {
        invert_dense(numbers, side)?;
    }
    if numbers.iter().any(|number| number.is_infinite()) { Err("is too small to have an inverse") } else { Ok(()) }
}

const NOT_POSITIVE: &str = "is not positive definite";

fn invert_each<'a>(diagonal: impl Iterator<Item = &'a mut f64>) -> Result<(), &'static str> {
    for entry in diagonal.filter(|entry| !is_blank(**entry)) {
        if *entry <= 0.0 {
            return Err(NOT_POSITIVE);
        }
        *entry = entry.recip();
    }
    Ok(())
}

fn invert_dense(matrix: &mut [f64], side: usize) -> Result<(), &'static str> {
    let factors = Ldl::of(matrix, side)?;
    if factors.rank() < side {
        return Err(NOT_POSITIVE);
    }
    for (index, row) in matrix.chunks_exact_mut(side).enumerate() {
        row.fill(0.0);
        row[index] = 1.0;
        factors.solve(row);
    }
    // Rounding leaves the two triangles slightly apart.
    for row in 0..side {
        for column in 0..row {
            matrix[column * side + row] = matrix[row * side + column];
        }
    }
    Ok(())
}
