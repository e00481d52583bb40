//! The marks of states: what the properties say of their stores, and who is stuck at an end.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::effects::UNCHANGED;
use super::parts::{Frame, Stores};
use super::symbols::MOST_SYMBOLS;
use super::{Space, Worker};
use crate::search::layered::{Expansion, MarkId};
use crate::sketch::python::{FunctionId, Mode};
use crate::sketch::world::{Judged, Mark, Report, judge};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Passes,
    Fails(MarkId),
    Halts(MarkId),
}

#[derive(Default)]
pub struct Judgements {
    /// By a property and the stores that it reads.
    answers: FxHashMap<(FunctionId, Stores), Answer>,
    /// A bit for each id of stores in which every `@always` is known to pass.
    passing: Vec<u64>,
}

impl Space<'_> {
    fn answer(&self, worker: &mut Worker, property: FunctionId, stores: Stores) -> Answer {
        let reach = &self.sketch.function(property).reach;
        let reads = [!reach.statements.is_empty(), reach.reads_cache, !reach.calls_read.is_empty()];
        let read = std::array::from_fn(|part| if reads[part] { stores[part] } else { UNCHANGED });
        *worker.judged.answers.entry((property, read)).or_insert_with(|| {
            let world = self.world_of(stores, &[], [MOST_SYMBOLS as u8; 2]);
            match judge(self.sketch, property, &world, &mut Report::default()) {
                Judged::Passes => Answer::Passes,
                Judged::Fails(failure) => {
                    Answer::Fails(self.mark_id(&Mark::Failed { function: property, assertion: failure.text }))
                }
                Judged::Halts(mark) => Answer::Halts(self.mark_id(&mark)),
            }
        })
    }

    #[inline]
    pub(super) fn judge_always(&self, worker: &mut Worker, frame: &Frame, out: &mut Expansion) {
        let (word, bit) = (frame.stores_id as usize / 64, 1 << (frame.stores_id % 64));
        if worker.judged.passing.get(word).is_some_and(|word| word & bit != 0) {
            return;
        }
        let before = out.marks.len();
        for &property in &self.always {
            if let Answer::Fails(mark) | Answer::Halts(mark) = self.answer(worker, property, frame.stores) {
                out.marks.push(mark);
            }
        }
        if out.marks.len() == before {
            let passing = &mut worker.judged.passing;
            passing.resize(passing.len().max(word + 1), 0);
            passing[word] |= bit;
        }
    }

    /// `ended` has the handlers of which an attempt ends on some way round `states`.
    pub(super) fn judge_end(
        &self,
        worker: &mut Worker,
        states: &[u64],
        ended: &[FunctionId],
        marks: &mut Vec<MarkId>,
    ) {
        let frames = states.iter().map(|&state| self.frame(state)).collect_vec();
        for &(property, mode) in &self.at_ends {
            let answers =
                frames.iter().map(|frame| self.answer(worker, property, frame.stores)).dedup().collect_vec();
            let passes = answers.contains(&Answer::Passes);
            for answer in answers {
                match answer {
                    Answer::Halts(mark) => marks.push(mark),
                    Answer::Fails(mark) if mode == Mode::Eventually && !passes => marks.push(mark),
                    Answer::Passes if mode == Mode::Sometimes => {
                        marks.push(self.mark_id(&Mark::Passed(property)))
                    }
                    _ => {}
                }
            }
        }
        let running = |frame: &Frame| {
            let attempts = frame.actors.iter().flat_map(|&actor| self.parts.actors.value(actor).attempts());
            attempts.map(|attempt| attempt.work.function).collect_vec()
        };
        let for_good = |handler: &FunctionId| !ended.contains(handler);
        marks.extend(
            running(&frames[0])
                .into_iter()
                .filter(for_good)
                .map(|handler| self.mark_id(&Mark::Stuck(handler))),
        );
        if frames.len() > 1 {
            *marks = marks.iter().copied().unique().collect();
        }
    }
}
