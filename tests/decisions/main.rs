//! Influence diagrams against enumeration and closed forms.

mod awkward;
mod files;
mod language;
mod oracle;
mod random;
mod without_recall;
