//! Reports on small, synthetic results.

mod best_cells;
mod caveats;
mod comparability;
mod documents;
mod grids;
mod plots;
mod presentation;
mod protocols;
mod significance;
mod synthetic;
mod tables;
