//! What gates and outputs must know of a check before it starts.

use std::path::Path;

use itertools::Itertools;

use super::{Checkable, Method, Options};
use crate::finding::run::{ModelFile, Requirement, Run, Settings, Setup};

pub fn setup(path: &Path, model: &dyn Checkable, options: &Options) -> Setup {
    Setup {
        model: ModelFile::new(path, model.sources()),
        settings: Settings {
            only: options.only.iter().cloned().sorted().dedup().collect(),
            no_hazards: !options.hazards,
            no_proof: options.method == Method::SearchOnly,
            no_reduce: !options.reduce,
            cross_check: options.method == Method::CrossCheck,
            assume_worst: options.assume_worst,
            deepen: options.deepen,
        },
        shard: options.shard.map(|shard| (shard.index, shard.count)),
        requirements: model.requirements().into_iter().map(Requirement::from).collect(),
        shapes: model.outline().shapes(),
    }
}

/// The options that would make this run again, with the default limits.
pub fn options_of(run: &Run) -> Options {
    let Settings { only, no_hazards, no_proof, no_reduce, cross_check, assume_worst, deepen } =
        run.setup.settings.clone();
    let (method, bounds) = (Method::of(no_proof, cross_check), run.findings.bounds);
    Options {
        only,
        hazards: !no_hazards,
        method,
        reduce: !no_reduce,
        assume_worst,
        deepen,
        bounds,
        ..Options::default()
    }
}
