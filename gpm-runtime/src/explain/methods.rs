//! The methods that every model has as its own, so that they need no import.

/// Expands to the methods, inside the `impl` of a [`Model`](crate::Model).
#[doc(hidden)]
#[macro_export]
macro_rules! __explanations {
    ($evidence:ty, $state:ty, $params:ty) => {};
}
