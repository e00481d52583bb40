//! An obligation's transition system, one step at a time, for a person to walk through.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::probe::budget;
use super::target;
use crate::check::{CheckError, Options, Scope, check_bounds};
use crate::conseqa::model::Model;
use crate::conseqa::playback::{Player, narrate};
use crate::conseqa::system::Taken;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::fact::Assumptions;
use crate::conseqa::system::slice::{Extent, Slice};
use crate::conseqa::system::step::{Action, MAX_OUTCOMES};
use crate::conseqa::system::value::TermTable;
use crate::conseqa::system::world::World;
use crate::finding::trace::ItemKind;

pub struct Explorable {
    slice: Slice<'static>,
}

/// The way to a state: which of the possible steps was taken each time. Attempts and values are named by
/// first appearance, so a state's description needs its past.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExploredState(Vec<usize>);

/// What it borrows is leaked, since it serves until the process ends.
pub fn explorable(model: &Model, id: &str, options: &Options) -> Result<Explorable, CheckError> {
    check_bounds(options.bounds)?;
    let model: &'static Model = Box::leak(Box::new(model.clone()));
    let code: &'static Code<'static> = Box::leak(Box::new(Code::new(model).map_err(CheckError::Usage)?));
    let mut targets = target::obligations(code, &model.obligations());
    targets.extend(target::hazards(code, true));
    let exact = targets.iter().any(|target| target.finding.id == id);
    targets.retain(|target| if exact { target.finding.id == id } else { target.finding.id.contains(id) });
    let goal = match targets.into_iter().exactly_one() {
        Ok(target) => {
            target.goal.map_err(|why| format!("{} has nothing to explore: {why}", target.finding.id))
        }
        Err(others) => Err(match others.map(|target| target.finding.id).join(", ") {
            none if none.is_empty() => format!("no obligation or hazard has an id that contains {id}"),
            several => format!("{id} selects more than one of {several}"),
        }),
    };
    let goal = Box::leak(Box::new(goal.map_err(CheckError::Usage)?));
    let assumptions = if options.assume_worst { Assumptions::All } else { Assumptions::NONE };
    Ok(Explorable { slice: Slice::new(code, goal, options.bounds, assumptions, Extent::Plain) })
}

impl Explorable {
    pub fn initial(&self) -> ExploredState {
        ExploredState(Vec::new())
    }

    fn at<T>(&self, state: &ExploredState, look: impl FnOnce(&mut Player<'_>, Vec<Taken>, &World) -> T) -> T {
        let (table, bounds) = (TermTable::new(), self.slice.bounds);
        let scope = Scope { requests: bounds.requests, faults: bounds.crashes + bounds.duplicates };
        let mut player = Player::new(&self.slice, &table, budget(scope, bounds));
        let (mut execution, mut world) = (Vec::new(), player.first_world());
        for &index in &state.0 {
            let (steps, next) = ways(&mut player, &world).swap_remove(index);
            execution.extend(steps);
            world = next;
        }
        look(&mut player, execution, &world)
    }

    pub fn next(&self, state: &ExploredState) -> Vec<(String, ExploredState)> {
        self.at(state, |player, execution, world| {
            let told = ways(player, world).into_iter().enumerate().filter_map(|(index, (steps, _))| {
                let step = narrate(&mut player.stepper, &[&execution[..], &steps].concat()).steps.pop()?;
                Some((
                    format!("{} {}", step.actor, step.description),
                    ExploredState([&state.0[..], &[index]].concat()),
                ))
            });
            told.collect()
        })
    }

    pub fn describe(&self, state: &ExploredState) -> String {
        let trace = self.at(state, |player, execution, _| narrate(&mut player.stepper, &execution));
        let changes = trace.steps.iter().flat_map(|step| &step.changes);
        let items: BTreeMap<_, _> =
            changes.map(|change| ((change.kind, &change.item), &change.after)).collect();
        let lines = items.into_iter().filter_map(|((kind, item), fields)| {
            let fields = fields.as_ref()?.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
            Some(format!("{} {item}: {fields}", label(kind)))
        });
        let text =
            std::iter::once(trace.conclusion.clone()).filter(|text| !text.is_empty()).chain(lines).join("\n");
        if text.is_empty() { "Nothing is stored or in flight.".to_owned() } else { text }
    }

    pub fn violates(&self, state: &ExploredState) -> bool {
        self.at(state, |_, _, world| world.violated)
    }
}

fn label(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Row => "Row:",
        ItemKind::Uncommitted => "Uncommitted:",
        ItemKind::Lock => "Lock:",
        ItemKind::InFlight => "In flight:",
        ItemKind::Commit => "Commit:",
        ItemKind::Cached => "Cached:",
        ItemKind::Call => "Call:",
    }
}

/// Every step from a state. A new stimulus is issued and sent in one.
fn ways(player: &mut Player<'_>, world: &World) -> Vec<(Vec<Taken>, World)> {
    if world.violated {
        return Vec::new();
    }
    let stepper = &player.stepper;
    let actions = stepper.actors(world).flat_map(|actor| stepper.actions(world, actor)).collect_vec();
    let issues = (0..stepper.slice.sources.len()).map(Action::Issue);
    let mut take =
        |world: &World, action| player.outcomes(world, action, &[], MAX_OUTCOMES).unwrap_or_default();
    let mut ways = Vec::new();
    for action in actions.into_iter().chain(issues) {
        for (taken, next) in take(world, action) {
            match action {
                Action::Issue(_) => {
                    let sent = take(&next, Action::Start(next.jobs.len() - 1)).into_iter();
                    ways.extend(sent.map(|(sending, after)| (vec![taken.clone(), sending], after)));
                }
                _ => ways.push((vec![taken], next)),
            }
        }
    }
    ways
}
