//! Reads a model of any generation, and lowers it to the normal form.
