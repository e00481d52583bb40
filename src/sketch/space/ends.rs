//! Where executions end, also when they go round for ever.
//!
//! A *trap* is a set of states that can all reach each other and nothing else, without faults. A trap of the actors'
//! own moves is where time passes for free. A trap of those moves and of time is an end. Only a sketch with a loop
//! can have a trap of more than one state, so only such a sketch pays for looking.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::scene::{Scene, Turn};
use super::{Space, Worker};
use crate::search::checkpoint;
use crate::search::layered::{Expansion, MarkId, TAG_MASK};
use crate::sketch::python::FunctionId;
use crate::sketch::world::{IdleMove, Mark};

/// How many states one probe may visit.
const LARGEST_PROBE: usize = 500_000;
const MOST_ESCAPES: usize = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Graph {
    Actors = 0,
    ActorsAndTime = 1,
}

/// An end, as what it shows.
pub struct End {
    pub marks: Vec<MarkId>,
    /// The execution goes round and round.
    pub is_cycle: bool,
}

#[derive(Default)]
pub struct Probes {
    /// By graph: states that are known to be in no trap. It forgets.
    escapes: [Escapes; 2],
    /// By graph: the states of each trap that is a cycle.
    traps: [FxHashMap<u64, Arc<Trap>>; 2],
}

struct Trap {
    states: Vec<u64>,
    end: std::sync::OnceLock<Arc<End>>,
}

#[derive(Default)]
struct Escapes {
    slots: Vec<u64>,
    added: usize,
}

impl Escapes {
    fn slot(&self, state: u64) -> usize {
        (state.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize & self.slots.len().wrapping_sub(1)
    }

    fn has(&self, state: u64) -> bool {
        self.slots.get(self.slot(state)) == Some(&state)
    }

    fn add(&mut self, state: u64) {
        self.added += 1;
        if self.added > self.slots.len() / 2 && self.slots.len() < MOST_ESCAPES {
            let larger = vec![0; (4 * self.slots.len()).max(256)];
            for old in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&old| old != 0) {
                let slot = self.slot(old);
                self.slots[slot] = old;
            }
        }
        let slot = self.slot(state);
        self.slots[slot] = state;
    }
}

fn without_faults(state: u64) -> u64 {
    state & !TAG_MASK
}

impl Space<'_> {
    /// Whether the actors can only go round and round from `state`, whose successors by their moves are `next`.
    pub(super) fn spins(
        &self,
        worker: &mut Worker,
        state: u64,
        next: &[u64],
        marks: &mut Vec<MarkId>,
    ) -> bool {
        let escapes = &mut worker.probes.escapes[Graph::Actors as usize];
        if next.iter().any(|&next| escapes.has(without_faults(next))) {
            escapes.add(without_faults(state));
            return false;
        }
        self.trap(worker, Graph::Actors, without_faults(state), marks).is_some()
    }

    /// For a state from which the actors get nowhere: if it is an end, the rounds go on, or else it is judged.
    pub(super) fn at_idle_state(
        &self,
        worker: &mut Worker,
        state: u64,
        scene: &Scene,
        time_passes: bool,
        out: &mut Expansion,
    ) {
        let Some(trap) = self.end_states(worker, state, scene, time_passes, &mut out.marks) else { return };
        if self.parts.records.value(scene.frame.stores[2]).has_rounds_left(&self.scenario) {
            return self.start_round_timer(worker, scene, out);
        }
        match trap {
            Some(trap) => out
                .marks
                .extend(&trap.end.get_or_init(|| Arc::new(self.judge_cycle(worker, &trap.states))).marks),
            None => self.judge_end(worker, &[state], &[], &mut out.marks),
        }
    }

    /// `Some(None)` is an end of one state.
    fn end_states(
        &self,
        worker: &mut Worker,
        state: u64,
        scene: &Scene,
        time_passes: bool,
        marks: &mut Vec<MarkId>,
    ) -> Option<Option<Arc<Trap>>> {
        if scene.moves.is_empty()
            && !time_passes
            && !self.parts.stores.info(scene.frame.stores_id).is_replica_stopped
        {
            return Some(None);
        }
        self.sketch
            .may_loop
            .then(|| self.trap(worker, Graph::ActorsAndTime, without_faults(state), marks))
            .flatten()
            .map(Some)
    }

    fn start_round_timer(&self, worker: &mut Worker, scene: &Scene, out: &mut Expansion) {
        let mut world = self.world(&scene.frame);
        world.start_round_timer(self.sketch);
        self.emit_world(worker, world, scene.frame.tag, out);
    }

    pub(super) fn is_idle(&self, worker: &mut Worker, state: u64, scene: &Scene) -> bool {
        !scene.frame.is_halted
            && (scene.moves.is_empty()
                || self.sketch.may_loop && self.spins(worker, state, &[], &mut Vec::new()))
    }

    /// What happens by itself at `state`, if the actors get nowhere.
    pub fn free_move(&self, worker: &mut Worker, state: u64) -> Option<IdleMove> {
        let scene = self.scene(worker, state);
        self.is_idle(worker, state, &scene).then(|| self.idle_move_at(&scene)).flatten()
    }

    /// The end that `state` is at, before or after the rounds.
    pub fn end(&self, worker: &mut Worker, state: u64) -> Option<Arc<End>> {
        let (scene, mut marks) = (self.scene(worker, state), Vec::new());
        if !self.is_idle(worker, state, &scene) {
            return None;
        }
        Some(
            match self.end_states(worker, state, &scene, self.idle_move_at(&scene).is_some(), &mut marks)? {
                Some(trap) => {
                    Arc::clone(trap.end.get_or_init(|| Arc::new(self.judge_cycle(worker, &trap.states))))
                }
                None => {
                    self.judge_end(worker, &[state], &[], &mut marks);
                    Arc::new(End { marks, is_cycle: false })
                }
            },
        )
    }

    fn judge_cycle(&self, worker: &mut Worker, states: &[u64]) -> End {
        let (mut ended, mut marks): (Vec<FunctionId>, _) = (Vec::new(), Vec::new());
        for &state in states {
            let scene = self.scene(worker, state);
            for &turn in &scene.moves {
                let effect = self.effect_of(worker, &scene, turn);
                let outcomes =
                    worker.effects.get(effect).outcomes.iter().filter(|outcome| outcome.fault.is_none());
                ended.extend(outcomes.flat_map(|outcome| &outcome.ended));
            }
        }
        self.judge_end(worker, states, &ended, &mut marks);
        End { marks, is_cycle: true }
    }

    fn successors(&self, worker: &mut Worker, graph: Graph, state: u64, out: &mut Expansion) {
        let (scene, before) = (self.scene(worker, state), out.states.len());
        let hastened: Vec<Turn> =
            scene.moves.iter().copied().filter(|turn| self.is_hastened(turn.actor)).collect();
        self.take_all(worker, &scene, if hastened.is_empty() { &scene.moves } else { &hastened }, out);
        if graph == Graph::ActorsAndTime && !scene.frame.is_halted {
            if scene.moves.is_empty() || self.spins(worker, state, &out.states[before..], &mut out.marks) {
                self.move_idly(worker, &scene, out);
            }
            self.catch_up(worker, &scene, out);
        }
    }

    /// A loop of local steps would keep the others from ever moving.
    fn is_hastened(&self, actor: u32) -> bool {
        self.hastens_local_steps && {
            let (info, handler) =
                (self.parts.actors.info(actor), self.parts.actors.value(actor).work.function);
            info.status.attempts == 1
                && info.step_needs.is_local()
                && !self.sketch.function(handler).reach.loops
        }
    }

    /// The cycle of states that `start` is trapped in. This is Tarjan's algorithm, up to its first component, which is
    /// a trap. Every other state that it has met leads there, and so is in none.
    fn trap(
        &self,
        worker: &mut Worker,
        graph: Graph,
        start: u64,
        marks: &mut Vec<MarkId>,
    ) -> Option<Arc<Trap>> {
        let kind = graph as usize;
        if worker.probes.escapes[kind].has(start) {
            return None;
        }
        if let Some(trap) = worker.probes.traps[kind].get(&start) {
            return Some(Arc::clone(trap));
        }
        let (mut met, mut numbers, mut edges) = (Vec::new(), FxHashMap::default(), Expansion::default());
        // Each state on the path, as its number, the least number that it leads back to, and its edges still to follow.
        let mut path: Vec<(usize, usize, Range<usize>)> = Vec::new();
        let mut entering = Some(start);
        let first_trapped = loop {
            if let Some(state) = entering.take() {
                checkpoint();
                let first_edge = edges.states.len();
                numbers.insert(state, met.len());
                met.push(state);
                self.successors(worker, graph, state, &mut edges);
                edges.marks.clear();
                let Probes { escapes, traps } = &worker.probes;
                let next = &edges.states[first_edge..];
                if next.is_empty() {
                    met.pop();
                }
                if next.is_empty()
                    || next.iter().any(|next| escapes[kind].has(*next) || traps[kind].contains_key(next))
                {
                    break met.len();
                }
                if met.len() > LARGEST_PROBE {
                    marks.push(self.mark_id(&Mark::Limit(format!(
                        "an execution went through more than {LARGEST_PROBE} states without an end"
                    ))));
                    break met.len();
                }
                path.push((met.len() - 1, met.len() - 1, first_edge..edges.states.len()));
            }
            let (number, lowest, left) =
                path.last_mut().expect("the first state closes a component at the latest");
            match left.next().map(|edge| edges.states[edge]) {
                Some(next) => match numbers.get(&next) {
                    Some(&earlier) => *lowest = earlier.min(*lowest),
                    None => entering = Some(next),
                },
                None if lowest == number => break *number,
                None => {
                    let lowest = *lowest;
                    path.pop();
                    path.last_mut().into_iter().for_each(|parent| parent.1 = parent.1.min(lowest));
                }
            }
        };
        let trap = Arc::new(Trap { states: met.split_off(first_trapped), end: Default::default() });
        worker.probes.traps[kind].extend(trap.states.iter().map(|&state| (state, Arc::clone(&trap))));
        met.iter().for_each(|&state| worker.probes.escapes[kind].add(state));
        (met.is_empty() && !trap.states.is_empty()).then_some(trap)
    }
}
