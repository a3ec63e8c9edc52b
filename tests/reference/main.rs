//! Published models against independently computed answers.

mod data;
mod networks;
mod uai;
