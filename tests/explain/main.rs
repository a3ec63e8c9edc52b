//! Best states, sensitivity, information and impact, against enumeration and closed forms.

mod bad_input;
mod changes;
mod checks;
mod declarations;
mod extremes;
mod oracle;
mod plates;
mod random_models;
mod reals;
mod reports;
#[path = "../api/support.rs"]
#[allow(dead_code)]
mod support;
