//! Published models against independently computed answers.

mod data;
mod independence;
mod networks;
mod uai;
