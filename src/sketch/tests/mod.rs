mod edges;
mod generate;
mod reductions;
mod sampling;
