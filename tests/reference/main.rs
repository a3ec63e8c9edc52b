//! Published models against independently computed answers.

mod causal;
mod chains;
mod chunking;
mod composed;
mod data;
mod decisions;
mod diagrams;
mod explained;
mod explanations;
mod fields;
mod formats;
mod gaussian_networks;
mod independence;
mod ising;
mod learning;
mod mixtures;
mod mri;
mod networks;
mod peers;
mod rbm;
mod samplers;
mod series;
mod stereo;
mod structure_learning;
mod textbook;
mod uai;
