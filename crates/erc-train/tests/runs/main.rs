//! Whole runs on small corpora whose expected labels are known.

mod corpora;
mod embeddings;
mod episodic;
mod fixture;
mod folds;
mod held_out;
mod loss_weights;
mod precomputed;
mod supervised;
