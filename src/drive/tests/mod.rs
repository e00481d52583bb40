mod fixtures;
mod interpreter;
mod judges;
mod store;
