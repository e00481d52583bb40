//! `disproof schema`.

use super::{Exit, Failure, console};
use crate::conseqa::model::NEWEST_DSL;
use crate::conseqa::read::json_schema;

const EXAMPLES: &str = "\
Examples:
  disproof schema > conseqa.schema.json

Then start the model with this line, which editors with YAML support follow:
  # yaml-language-server: $schema=conseqa.schema.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The version of the model format to describe
    #[arg(long, value_name = "N", default_value_t = NEWEST_DSL,
          value_parser = clap::value_parser!(u8).range(1..=i64::from(NEWEST_DSL)))]
    dsl: u8,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    console::print_json(&json_schema(args.dsl));
    Ok(Exit::Pass)
}
