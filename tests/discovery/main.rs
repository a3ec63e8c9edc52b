//! Structure search, against enumeration and known graphs.

mod awkward;
mod classes;
mod classifiers;
mod gaps_and_time;
mod optima;
mod oracle;
mod running;
mod tests_and_pc;
