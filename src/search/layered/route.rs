//! All the shortest ways to a mark, found with no parent stored for each state.
//!
//! One sweep backwards through the levels serves all the marks of a layer. It keeps every state that lies on such a
//! way, so whoever walks forward can choose among them, and the choice does not depend on threads.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Expansion, FaultSystem, Importance, LayeredSearch, MarkId, Moves, Sight, Witness};
use crate::search::api::{Settings, Stop};
use crate::search::limits::Watch;
use crate::search::memory::OutOfMemory;
use crate::search::tasks::Tasks;

/// For each state, a bit for each mark that it leads to.
type Leads = FxHashMap<u64, u64>;

pub(crate) struct Route {
    by_depth: Arc<Vec<Leads>>,
    bit: u64,
    /// That of the states that show the mark.
    pub depth: usize,
}

impl Route {
    pub fn passes(&self, depth: usize, state: u64) -> bool {
        depth <= self.depth && self.by_depth[depth].get(&state).is_some_and(|bits| bits & self.bit != 0)
    }
}

impl<S: FaultSystem> LayeredSearch<S> {
    /// Turns the sights of the last layer into witnesses. Once a limit is met, any one way will do.
    pub(super) fn find_routes(&mut self, settings: &Settings, mut hurry: bool) {
        let faults = self.finished_layers();
        let mut by_mark =
            std::mem::take(&mut self.sights).into_iter().into_group_map_by(|(_, sight)| sight.mark);
        let noted = by_mark.extract_if(|&mark, _| self.system.importance(mark) == Importance::Noted);
        self.witnesses.extend(noted.map(|(mark, _)| Witness { mark, faults, route: None }));
        for batch in by_mark.into_iter().collect_vec().chunks(u64::BITS as usize) {
            let swept =
                (!hurry).then(|| OutOfMemory::catch(|| self.sweep(batch, settings)).ok()?.ok()).flatten();
            hurry = swept.is_none();
            let swept = swept.map(Arc::new);
            for (index, (mark, sights)) in batch.iter().enumerate() {
                let (depth, sight) = sights[0];
                let route = match &swept {
                    Some(by_depth) => Route { by_depth: Arc::clone(by_depth), bit: 1 << index, depth },
                    None => self.any_route(depth, sight),
                };
                self.witnesses.push(Witness { mark: *mark, faults, route: Some(route) });
            }
        }
    }

    fn sweep(
        &mut self,
        marks: &[(MarkId, Vec<(usize, Sight)>)],
        settings: &Settings,
    ) -> Result<Vec<Leads>, Stop> {
        let deepest = marks.iter().map(|(_, sights)| sights[0].0).max().unwrap_or(0);
        let mut by_depth = vec![Leads::default(); deepest + 1];
        // By depth, the layers that hold a state with a lead.
        let mut layers = vec![Vec::new(); deepest + 1];
        for (index, (_, sights)) in marks.iter().enumerate() {
            for &(depth, sight) in sights {
                *by_depth[depth].entry(sight.state).or_default() |= 1 << index;
                let layer = self.layer_of(depth, sight.chunk);
                if !layers[depth].contains(&layer) {
                    layers[depth].push(layer);
                }
            }
        }
        for depth in (0..deepest).rev() {
            for layer in std::mem::take(&mut layers[depth + 1]) {
                let sources = [(Some(layer), Moves::Ordinary), (layer.checked_sub(1), Moves::Faults)];
                for (layer, moves) in sources.into_iter().filter_map(|(layer, moves)| Some((layer?, moves))) {
                    let found = self.predecessors(layer, depth, moves, &by_depth[depth + 1], settings)?;
                    if !found.is_empty() && !layers[depth].contains(&layer) {
                        layers[depth].push(layer);
                    }
                    found
                        .into_iter()
                        .for_each(|(state, bits)| *by_depth[depth].entry(state).or_default() |= bits);
                }
            }
        }
        Ok(by_depth)
    }

    fn layer_of(&self, depth: usize, chunk: usize) -> usize {
        (0..self.layers.len())
            .rfind(|&layer| self.level(layer, depth).contains(&chunk))
            .expect("a chunk is in a level")
    }

    fn predecessors(
        &mut self,
        layer: usize,
        depth: usize,
        moves: Moves,
        targets: &Leads,
        settings: &Settings,
    ) -> Result<Vec<(u64, u64)>, Stop> {
        let (tasks, found) = (Tasks::new(self.level(layer, depth)), Mutex::new(Vec::new()));
        let threads = self.hire(&tasks, settings);
        tasks.share(&mut self.expanders[..threads], |expander| {
            let (mut watch, mut next, mut own) =
                (Watch::new(settings, settings.memory_limit), Expansion::default(), Vec::new());
            while let Some(chunk) = tasks.take() {
                watch.check()?;
                for &state in &self.chunks[chunk].states {
                    self.system.expand(&mut expander.worker, state, moves, &mut next);
                    let bits = next
                        .states
                        .drain(..)
                        .filter_map(|next| targets.get(&next))
                        .fold(0, |all, bits| all | bits);
                    own.extend((bits != 0).then_some((state, bits)));
                    next.marks.clear();
                }
            }
            found.lock().expect("no thread panics while it holds the list").append(&mut own);
            Ok::<(), Stop>(())
        })?;
        Ok(found.into_inner().expect("no thread panicked"))
    }

    /// A chunk's parents lead to a predecessor at once.
    fn any_route(&mut self, depth: usize, sight: Sight) -> Route {
        let mut by_depth = vec![Leads::default(); depth + 1];
        let (mut target, mut chunk) = (sight.state, sight.chunk);
        by_depth[depth].insert(target, 1);
        for earlier in (0..depth).rev() {
            let layer = self.layer_of(earlier + 1, chunk);
            let own_level = self.level(layer, earlier);
            let candidates = self.chunks[chunk]
                .parents
                .iter()
                .flat_map(|&parent| self.chunks[parent].states.iter().map(move |&state| (state, parent)));
            (target, chunk) = { candidates }
                .find(|&(state, parent)| {
                    let (mut next, moves) = (
                        Expansion::default(),
                        if own_level.contains(&parent) { Moves::Ordinary } else { Moves::Faults },
                    );
                    self.system.expand(&mut self.expanders[0].worker, state, moves, &mut next);
                    next.states.contains(&target)
                })
                .expect("the successors of a state are the same each time");
            by_depth[earlier].insert(target, 1);
        }
        Route { by_depth: Arc::new(by_depth), bit: 1, depth }
    }
}
