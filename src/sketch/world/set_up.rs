//! Runs a scenario's own code, alone and without faults.

use std::sync::Arc;

use super::World;
use super::action::Action;
use super::actor::{Actor, Next, Phase, Standing, Work};
use super::decide::Decider;
use super::report::{Mark, Report};
use super::scenario::Scenario;
use super::step::Stepper;
use super::stores::Storage;
use crate::sketch::compile::Sketch;
use crate::sketch::spelling::Speller;

const MOST_SET_UP_STEPS: usize = 20_000;

/// A world in which the scenario has run, and nothing else yet.
pub struct SetUp {
    pub world: World,
    pub starts: u32,
}

impl Scenario {
    /// If it fails, the world is halted, and `report` has a mark that says why.
    pub fn set_up(&self, sketch: &Sketch, decider: &mut dyn Decider, report: &mut Report<'_>) -> SetUp {
        let (database, next_fresh) = sketch.initial.clone();
        let work = Work { function: self.function, arguments: Vec::new() };
        let mut world = World {
            storage: Arc::new(Storage { database, replica: None }),
            cache: Arc::default(),
            records: Arc::default(),
            actors: vec![Some(Arc::new(Actor::queued(work, Standing::Alone, 0)))],
            // The rows of the schema have tick 0.
            next_tick: 1,
            next_fresh,
            elapsed: 0,
            is_halted: false,
        };
        if let Err(mark) = self.run(sketch, &mut world, decider, report) {
            world.is_halted = true;
            report.marks = vec![mark];
        }
        report.marks.retain(|mark| matches!(mark, Mark::Refused { .. } | Mark::Limit(_)));
        let starts = world.actors().filter(|(_, actor)| actor.start.is_some()).count() as u32;
        forget_unawaited_starts(&mut world);
        SetUp { world, starts }
    }

    fn run(
        &self,
        sketch: &Sketch,
        world: &mut World,
        decider: &mut dyn Decider,
        report: &mut Report<'_>,
    ) -> Result<(), Mark> {
        for _ in 0..MOST_SET_UP_STEPS {
            let Some(actor) = world.actor(0) else { return Ok(()) };
            if let [only] = actor.attempts()
                && let Next::End(Err(exception)) = &only.next
            {
                let message =
                    format!("the scenario raises {}", Speller::default().exception(sketch, exception));
                return Err(Mark::Refused { origin: exception.origin, message });
            }
            world.reuse_ticks();
            Stepper { sketch, scenario: self, world, decider, report }.take(0, Action::Step);
            if world.is_halted {
                return Err(match report.marks.pop().expect("a halt has a mark") {
                    Mark::Failed { assertion, .. } => {
                        let failed = world.actor(0).and_then(|actor| actor.attempts().last());
                        let origin = failed.map_or(sketch.function(self.function).origin, |attempt| {
                            attempt.machine.place(&sketch.program).1
                        });
                        Mark::Refused {
                            origin,
                            message: format!("`{assertion}` fails while the scenario sets up"),
                        }
                    }
                    other => other,
                });
            }
        }
        Err(Mark::Limit(format!("the scenario took more than {MOST_SET_UP_STEPS} steps")))
    }
}

/// Starts that differ only in their number are then equal.
fn forget_unawaited_starts(world: &mut World) {
    let awaited: Vec<u32> = world
        .actors()
        .flat_map(|(_, actor)| match &actor.phase {
            Phase::Queued { after, .. } => after.clone(),
            _ => Vec::new(),
        })
        .collect();
    for actor in world.actors.iter_mut().flatten() {
        Arc::make_mut(actor).start.take_if(|start| !awaited.contains(start));
    }
}
