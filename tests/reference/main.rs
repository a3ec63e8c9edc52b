//! Published models against independently computed answers.

mod data;
mod independence;
mod learning;
mod networks;
mod uai;
