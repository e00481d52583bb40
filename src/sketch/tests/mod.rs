mod generate;
mod reductions;
mod sampling;
