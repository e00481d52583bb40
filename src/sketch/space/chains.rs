//! The reduction that runs an actor's quiet steps together with the step that ends them.
//!
//! A *quiet* step reads and locks, and changes nothing that is committed. An actor's *chain* is its quiet steps from
//! here, and then one more step. Take any execution from this state, up to the first step that ends a chain. If the
//! other actors' quiet steps before it could as well come after it, then the execution has a twin that starts with that
//! whole chain, and no state inside a chain need be stored. So each chain is cut short at the first step for which that
//! can fail. `docs/internals/sketches.md` has the argument.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::effects::{Pace, UNCHANGED};
use super::parts::{ActorIds, Frame};
use super::{Space, Worker};
use crate::sketch::db::{Footprint, Target};
use crate::sketch::world::{Action, Activity, LONGEST_CHAIN, Next};

const UNKNOWN: u32 = u32::MAX;

/// Where an actor stands, and the step that it takes from there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Link {
    actor: u32,
    effect: u32,
}

/// The last is the step that ends the chain.
type Links = SmallVec<[Link; 8]>;
/// The id of a state's stores, and its next symbols.
type Setting = (u32, [u8; 2]);

#[derive(Clone)]
struct Chain {
    /// Of its actors and footprints, which are the same in many settings.
    shape: u32,
    links: Links,
    /// It takes or holds no lock before its last step.
    is_bare: bool,
}

/// A step of one chain that waits plainly once the other has taken this many steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Wait {
    step: u8,
    holder_steps: u8,
}

/// What the quiet steps of a *holder* mean for another actor's chain.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Clash {
    /// How many steps the holder may take at once.
    most_steps: u8,
    /// How many it can have taken, if the other is to get through its whole chain.
    beside_whole_chain: u8,
    waits: SmallVec<[Wait; 4]>,
}

/// A wait, between the chain that waits and that of the holder.
type Edge = (u8, u8, Wait);

#[derive(Default)]
pub struct Chains {
    /// Where each setting is in `by_setting`. What one state needs thus lies together.
    settings: FxHashMap<Setting, usize>,
    by_setting: Vec<Known>,
    /// The sets of actors that hold locks.
    holders: IndexSet<ActorIds, FxBuildHasher>,
    shapes: IndexSet<SmallVec<[u32; 16]>, FxBuildHasher>,
    /// By shapes, as far as locks go.
    lock_clashes: FxHashMap<(u32, u32), Clash>,
    clashes: IndexSet<Clash, FxBuildHasher>,
    /// In entries of a small map.
    size: usize,
}

/// The chains of one setting.
#[derive(Default)]
struct Known {
    /// By id.
    chains: Vec<Chain>,
    ids: FxHashMap<Links, u32>,
    /// By the holders of locks, and the actor.
    beside: FxHashMap<(u32, u32), u32>,
    /// By the ids of a holder and another, with what the other commits. Each is an index of `Chains::clashes`.
    clashes: Vec<Vec<u32>>,
}

impl Chains {
    pub fn size(&self) -> usize {
        self.size + 4 * self.holders.len()
    }
}

/// What an actor does next.
#[derive(Clone, Copy)]
pub struct Lead {
    /// As it stands before the step that ends its chain.
    pub actor: u32,
    /// It would only wait, and can as well start after the wait.
    pub is_postponed: bool,
    /// It has no quiet steps, and its next commutes with all that others can do.
    pub is_independent: bool,
}

impl Space<'_> {
    /// A waiter goes on right after the chain that frees its lock, so that step must commute with all quiet steps too.
    #[inline]
    pub(super) fn are_waiters_harmless(&self, frame: &Frame) -> bool {
        let actors = &self.parts.actors;
        let is_harmless = |&waiter: &u32| {
            let [attempt] = actors.value(waiter).attempts() else { return false };
            let (Next::Resume(plan), Some(session)) = (&attempt.next, attempt.session()) else {
                return false;
            };
            let mut others = frame.actors.iter().flat_map(|&other| actors.value(other).sessions());
            matches!(self.sketch.schema.statement(*plan).target, Some(Target::Row { only_locks: true, .. }))
                && others.any(|holder| session.is_shut_out_by(holder))
        };
        frame
            .actors
            .iter()
            .filter(|&&it| actors.info(it).status.activity == Activity::Waiting)
            .all(is_harmless)
    }

    /// One for each of `movers`. Any waiters must be harmless.
    pub(super) fn leads(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        movers: &[usize],
    ) -> SmallVec<[Lead; 12]> {
        if let Some(leads) = self.plain_leads(worker, frame, next_symbols, movers) {
            return leads;
        }
        let (setting, chains) = self.chains(worker, frame, next_symbols, movers);
        let mut lengths: SmallVec<[u8; 12]> = SmallVec::new();
        let mut edges: SmallVec<[Edge; 128]> = SmallVec::new();
        for (at, &holder) in chains.iter().enumerate() {
            let Chain { links, is_bare, .. } = &worker.chains.by_setting[setting].chains[holder as usize];
            // How many of its quiet steps it takes at once.
            let mut length = links.len() as u8 - 1;
            let others = if *is_bare { &[] } else { &chains[..] };
            for (other_at, &other) in others.iter().enumerate().filter(|&(other_at, _)| other_at != at) {
                let known = worker.chains.by_setting[setting].clashes[holder as usize].get(other as usize);
                let clash = known.copied().filter(|&clash| clash != UNKNOWN).unwrap_or_else(|| {
                    self.learn_clash(
                        worker,
                        frame,
                        next_symbols,
                        setting,
                        [holder, other].map(|id| id as usize),
                    )
                });
                let Clash { most_steps, waits, .. } = &worker.chains.clashes[clash as usize];
                length = length.min(*most_steps);
                waits.iter().for_each(|&wait| edges.push((other_at as u8, at as u8, wait)));
            }
            lengths.push(length);
        }
        let waits_now = |&(_, _, wait): &Edge| wait.holder_steps == 0;
        let waiting_now: SmallVec<[Edge; 12]> = edges.iter().copied().filter(waits_now).collect();
        // One commit can free a waiter and a later one, which can then go first. So beside a waiter, every wait counts.
        let has_waiter = self.has_waiter(frame);
        if !has_waiter {
            keep_cycles(&mut edges, chains.len());
        }
        for &(_, holder, wait) in edges.iter().filter(|edge| !waits_now(edge)) {
            lengths[usize::from(holder)] = lengths[usize::from(holder)].min(wait.holder_steps - 1);
        }
        let known = &worker.chains.by_setting[setting];
        let last = |at: usize| known.chains[chains[at] as usize].links[usize::from(lengths[at])];
        let paces: SmallVec<[Pace; 12]> =
            (0..chains.len()).map(|at| worker.effects.get(last(at).effect).pace).collect();
        let is_plain = |at: usize| {
            waiting_now.iter().any(|&(waiter, ..)| usize::from(waiter) == at)
                && self.only_movers_hold_up(worker, frame, movers, movers[at], last(at))
        };
        let can_postpone = edges.is_empty()
            && !self.sketch.may_loop
            && !has_waiter
            && (0..chains.len()).all(|at| paces[at] != Pace::Waits || is_plain(at));
        let lead = |at: usize| Lead {
            actor: last(at).actor,
            is_postponed: can_postpone && paces[at] == Pace::Waits,
            is_independent: lengths[at] == 0 && paces[at] == Pace::Independent,
        };
        (0..chains.len()).map(lead).collect()
    }

    /// `None` unless each chain is one step that does not wait. Nothing need then be known of any two.
    fn plain_leads(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        movers: &[usize],
    ) -> Option<SmallVec<[Lead; 12]>> {
        let mut leads = SmallVec::new();
        for &mover in movers {
            let (effect, _) = self.effect_and_company(worker, frame, next_symbols, mover, Action::Step);
            let pace = Some(worker.effects.get(effect).pace)
                .filter(|pace| !matches!(pace, Pace::Quiet | Pace::Waits))?;
            let is_independent = pace == Pace::Independent;
            leads.push(Lead { actor: frame.actors[mover], is_postponed: false, is_independent });
        }
        Some(leads)
    }

    fn links(&self, worker: &mut Worker, frame: &Frame, next_symbols: [u8; 2], mover: usize) -> Links {
        let (mut frame, mut links) = (frame.clone(), Links::new());
        loop {
            let (effect, is_alone) =
                self.effect_and_company(worker, &frame, next_symbols, mover, Action::Step);
            links.push(Link { actor: frame.actors[mover], effect });
            if !is_alone || worker.effects.get(effect).pace != Pace::Quiet || links.len() > LONGEST_CHAIN {
                return links;
            }
            frame.actors[mover] = self.really(worker, effect, 0).added[0];
        }
    }

    /// The setting, and the id of each mover's chain in it.
    fn chains(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        movers: &[usize],
    ) -> (usize, SmallVec<[u32; 12]>) {
        let Chains { settings, by_setting, holders, .. } = &mut worker.chains;
        let setting = *settings.entry((frame.stores_id, next_symbols)).or_insert_with(|| {
            by_setting.push(Known::default());
            by_setting.len() - 1
        });
        let holds = |&actor: &u32| self.parts.actors.info(actor).status.interest != 0;
        let holders = holders.insert_full(frame.actors.iter().copied().filter(holds).collect()).0 as u32;
        let chain = |&mover: &usize| {
            let key = (holders, frame.actors[mover]);
            worker.chains.by_setting[setting].beside.get(&key).copied().unwrap_or_else(|| {
                let links = self.links(worker, frame, next_symbols, mover);
                let id = self.chain_id(worker, setting, links);
                worker.chains.size += 1;
                *worker.chains.by_setting[setting].beside.entry(key).or_insert(id)
            })
        };
        (setting, movers.iter().map(chain).collect())
    }

    fn chain_id(&self, worker: &mut Worker, setting: usize, links: Links) -> u32 {
        let Chains { by_setting, shapes, size, .. } = &mut worker.chains;
        let Known { chains, ids, clashes, .. } = &mut by_setting[setting];
        *ids.entry(links).or_insert_with_key(|links| {
            let is_bare = links.len() == 1 && self.parts.actors.info(links[0].actor).status.interest == 0;
            let key = links.iter().flat_map(|link| [link.actor, worker.effects.get(link.effect).footprint]);
            let shape = shapes.insert_full(key.collect()).0 as u32;
            chains.push(Chain { shape, links: links.clone(), is_bare });
            clashes.push(Vec::new());
            *size += 8;
            chains.len() as u32 - 1
        })
    }

    #[cold]
    fn learn_clash(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        setting: usize,
        [holder, other]: [usize; 2],
    ) -> u32 {
        let both = [holder, other].map(|id| worker.chains.by_setting[setting].chains[id].clone());
        let clash = self.clash(worker, frame, next_symbols, &both[0], &both[1]);
        let Chains { by_setting, clashes, size, .. } = &mut worker.chains;
        let row = &mut by_setting[setting].clashes[holder];
        *size += (other + 1).saturating_sub(row.len()).div_ceil(4);
        row.resize(row.len().max(other + 1), UNKNOWN);
        row[other] = clashes.insert_full(clash).0 as u32;
        row[other]
    }

    fn clash(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        holder: &Chain,
        other: &Chain,
    ) -> Clash {
        let shapes = (holder.shape, other.shape);
        let mut clash = worker.chains.lock_clashes.get(&shapes).cloned().unwrap_or_else(|| {
            let clash = self.lock_clash(worker, holder, other);
            worker.chains.lock_clashes.entry(shapes).or_insert(clash).clone()
        });
        let beside = clash.beside_whole_chain.into();
        let commuting = self.steps_that_commute(worker, frame, next_symbols, holder, beside, other);
        if commuting < beside {
            clash.most_steps = commuting as u8;
        }
        clash
    }

    fn meets(&self, footprint: &Footprint, actor: u32) -> bool {
        self.parts.actors.value(actor).sessions().any(|session| footprint.meets(session))
    }

    fn lock_clash(&self, worker: &Worker, holder: &Chain, other: &Chain) -> Clash {
        let footprint = |link: &Link| worker.effects.footprint(link.effect);
        // The first step of `chain` that meets the other after `steps` of its own, in a way that it does not now.
        let first_met = |chain: &Chain, ahead: &Chain, steps: usize| {
            let (now, then) = (ahead.links[0].actor, ahead.links[steps].actor);
            let is_new = |link: &Link| {
                self.meets(footprint(link), then)
                    && !(self.meets(footprint(link), now) && self.waits_plainly(footprint(link), now))
            };
            chain.links.iter().position(is_new).filter(|_| steps > 0).unwrap_or(chain.links.len())
        };
        let (last, holder_last) = (other.links.len() - 1, holder.links.len() - 1);
        let mut clash = Clash { most_steps: holder_last as u8, beside_whole_chain: 0, waits: smallvec![] };
        if self.waits_plainly(footprint(&other.links[last]), holder.links[0].actor) {
            clash.waits.push(Wait { step: last as u8, holder_steps: 0 });
        }
        for steps in 1..=holder_last {
            let step = first_met(other, holder, steps);
            // The other can come this far after the holder. The holder must then also be able to come after it.
            let is_symmetric = (1..=step.min(last)).all(|ahead| first_met(holder, other, ahead) >= steps);
            if !is_symmetric
                || step <= last
                    && !self.waits_plainly(footprint(&other.links[step]), holder.links[steps].actor)
            {
                clash.most_steps = steps as u8 - 1;
                break;
            }
            if step > last {
                clash.beside_whole_chain = steps as u8;
            } else if clash.waits.iter().all(|wait| usize::from(wait.step) != step) {
                clash.waits.push(Wait { step: step as u8, holder_steps: steps as u8 });
            }
        }
        clash
    }

    fn waits_plainly(&self, footprint: &Footprint, holder: u32) -> bool {
        self.parts.actors.value(holder).sessions().any(|session| footprint.waits_plainly_for(session))
    }

    /// How many of the first `steps` of `chain` go just the same after the whole of `other`, however that ends.
    fn steps_that_commute(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        chain: &Chain,
        mut steps: usize,
        other: &Chain,
    ) -> usize {
        let last = other.links[other.links.len() - 1].effect;
        for index in 0..worker.effects.get(last).outcomes.len() {
            let outcome = &worker.effects.get(last).outcomes[index];
            if steps == 0 || outcome.halts {
                continue;
            }
            if outcome.removed.contains(&chain.links[0].actor) {
                return 0;
            }
            let holders =
                outcome.added.iter().filter(|&&actor| self.parts.actors.info(actor).status.interest != 0);
            for &holder in holders {
                steps = chain.links[..steps]
                    .iter()
                    .take_while(|link| !self.meets(worker.effects.footprint(link.effect), holder))
                    .count();
            }
            if outcome.stores[..2] != [UNCHANGED; 2] {
                let stores = outcome.stores_after(frame.stores);
                let is_same = |link: &&Link| {
                    self.effect_alone(worker, stores, next_symbols, link.actor, Action::Step).effect
                        == link.effect
                };
                steps = chain.links[..steps].iter().take_while(is_same).count();
            }
        }
        steps
    }

    /// Otherwise time could pass while it waits, with the locks that it has taken on the way.
    fn only_movers_hold_up(
        &self,
        worker: &Worker,
        frame: &Frame,
        movers: &[usize],
        waiter: usize,
        link: Link,
    ) -> bool {
        let (footprint, status) =
            (worker.effects.footprint(link.effect), |actor| &self.parts.actors.info(actor).status);
        let is_fine = |at: usize, actor: u32| {
            movers.contains(&at)
                && status(actor).activity == Activity::Ready
                && status(actor).attempts == 1
                && self.waits_plainly(footprint, actor)
        };
        status(link.actor).attempts == 1
            && frame
                .actors
                .iter()
                .enumerate()
                .all(|(at, &actor)| at == waiter || !self.meets(footprint, actor) || is_fine(at, actor))
    }
}

/// Keeps the waits from which a deadlock can follow: the holder, having come that far, can itself wait in one of them.
fn keep_cycles(edges: &mut SmallVec<[Edge; 128]>, chains: usize) {
    while !edges.is_empty() {
        // One more than the latest step in which each can wait.
        let mut reach: SmallVec<[u8; 16]> = smallvec![0; chains];
        for &(waiter, _, Wait { step, .. }) in edges.as_slice() {
            reach[usize::from(waiter)] = reach[usize::from(waiter)].max(step + 1);
        }
        let before = edges.len();
        edges.retain(|edge| reach[usize::from(edge.1)] > edge.2.holder_steps);
        if edges.len() == before {
            return;
        }
    }
}
