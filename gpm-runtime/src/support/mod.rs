//! Threads, large buffers, inline storage and tables of text.

pub mod buffers;
pub mod parallel;
pub mod settings;
pub mod storage;
pub mod text_table;
