//! The Rust types that a table's columns are made from.

use std::borrow::Cow;

use gpm_core::ir::StateName;

/// A cell of a column of categories: text, a `bool`, a `char` or an integer. `None` and empty text are gaps.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a category",
    note = "give text, a `bool` or an integer, or an `Option` of one; for fractions, use `with_reals`"
)]
pub trait CategoryCell {
    /// States that the column has even if no cell does.
    #[doc(hidden)]
    const STATES: &'static [&'static str] = &[];

    /// The name of its state, or nothing for a gap.
    fn state_name(&self) -> Cow<'_, str>;
}

/// A cell of a column of reals or counts: a float or an integer. `None` and NaN are gaps.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    note = "give a float or an integer, or an `Option` of one"
)]
pub trait NumberCell {
    /// Whether the type holds only whole numbers.
    #[doc(hidden)]
    const IS_INTEGER: bool = false;

    /// Its value, or NaN for a gap.
    fn to_number(&self) -> f64;
}

impl<T: CategoryCell + ?Sized> CategoryCell for &T {
    const STATES: &'static [&'static str] = T::STATES;

    fn state_name(&self) -> Cow<'_, str> {
        T::state_name(self)
    }
}

impl<T: CategoryCell> CategoryCell for Option<T> {
    const STATES: &'static [&'static str] = T::STATES;

    fn state_name(&self) -> Cow<'_, str> {
        self.as_ref().map_or("".into(), T::state_name)
    }
}

impl CategoryCell for bool {
    const STATES: &'static [&'static str] = &["false", "true"];

    fn state_name(&self) -> Cow<'_, str> {
        Self::STATES[usize::from(*self)].into()
    }
}

impl<T: NumberCell> NumberCell for &T {
    const IS_INTEGER: bool = T::IS_INTEGER;

    fn to_number(&self) -> f64 {
        T::to_number(self)
    }
}

impl<T: NumberCell> NumberCell for Option<T> {
    const IS_INTEGER: bool = T::IS_INTEGER;

    fn to_number(&self) -> f64 {
        self.as_ref().map_or(f64::NAN, T::to_number)
    }
}

macro_rules! text_cells {
    ($($type:ty),*) => {$(
        impl CategoryCell for $type {
            fn state_name(&self) -> Cow<'_, str> {
                Cow::Borrowed(self)
            }
        }
    )*};
}

macro_rules! printed_cells {
    ($($type:ty),*) => {$(
        impl CategoryCell for $type {
            #[inline]
            fn state_name(&self) -> Cow<'_, str> {
                self.to_string().into()
            }
        }
    )*};
}

macro_rules! number_cells {
    (is_integer = $is_integer:literal: $($type:ty),*) => {$(
        impl NumberCell for $type {
            const IS_INTEGER: bool = $is_integer;

            #[inline]
            fn to_number(&self) -> f64 {
                *self as f64
            }
        }
    )*};
}

text_cells!(str, String, Cow<'_, str>);
printed_cells!(StateName<'_>, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
number_cells!(is_integer = false: f32, f64);
number_cells!(is_integer = true: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
