//! Monitors of messages: serialization, ordering, identities and refusals.

use crate::conseqa::model::TransactionId;
use crate::conseqa::system::event::{Breach, Event};
use crate::conseqa::system::ground::Owner;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::Space;
use crate::finding::trace::Ending;

/// The columns of a publication's record under ordering.
const MESSAGE: usize = 0;
const LOST: usize = 1;
const COMPLETED: usize = 2;
/// The clock of the step at which a later message took effect.
const PASSED: usize = 3;

impl Stepper<'_> {
    pub(super) fn watch_overlap(&mut self, event: Event) {
        let Event::Started { .. } = event else { return };
        let class = self.class_of(self.my_job());
        let key = self.watch_key(class, &[Value::NONE]);
        if !self.world.get(Space::WATCH, key).is_none() {
            self.situation();
        }
        self.world.set(Space::WATCH, key, Value::TRUE);
        self.world.attempts[self.me].memo = self.clock();
        for at in (0..self.world.attempts.len()).filter(|&at| at != self.me).collect::<Vec<_>>() {
            let other = self.world.attempts[at];
            let subject = self.slice.parts[self.world.job_of(at).handler()].subject;
            if subject && other.is_running() && self.class_of(other.job()) == class {
                self.violate(Breach::Overlap, Owner::Input(self.handler().input), Some(other.memo));
            }
        }
    }

    /// Keeps, for each key, its publications in order.
    pub(super) fn watch_order(&mut self, event: Event) {
        let at = match event {
            Event::Delivered { job } | Event::Lost { job } => job,
            Event::Ended { attempt, .. } => self.world.attempts[attempt].job(),
            _ => self.my_job(),
        };
        let (job, class) = (self.world.jobs[at], self.class_of(at));
        let key = self.watch_key(class, &[Value::NONE]);
        let mut list = self.recall::<4>(key).to_vec();
        match event {
            Event::Delivered { .. } => {
                self.world.jobs[at].ticket = list.len() as u32;
                let twin = list.iter().find(|record| record[MESSAGE] == job.message);
                list.push([
                    job.message,
                    Value::NONE,
                    twin.map_or(Value::NONE, |twin| twin[COMPLETED]),
                    Value::NONE,
                ]);
            }
            // The list is forgotten once nothing with its key can run.
            Event::Lost { .. } if !list.is_empty() => list[job.ticket as usize][LOST] = Value::TRUE,
            Event::Ended { how: Ending::Completed, .. } => {
                list.iter_mut()
                    .filter(|record| record[MESSAGE] == job.message)
                    .for_each(|record| record[COMPLETED] = Value::TRUE);
            }
            Event::Started { .. } => {
                let started = self.watch_key(class, &[Value::TRUE]);
                if self.recall::<1>(started).iter().any(|&[message]| message != job.message) {
                    self.situation();
                }
                self.note(started, [job.message]);
            }
            Event::Committed { .. } | Event::Sent { .. } | Event::Called { .. } => {
                self.take_effect(&mut list, job.ticket as usize);
            }
            _ => {}
        }
        self.rewrite_notes(key, &list);
    }

    /// A message has the place of its first publication that was not lost.
    fn take_effect(&mut self, list: &mut [[Value; 4]], ticket: usize) {
        let message = list[ticket][MESSAGE];
        let earlier =
            list[..ticket].iter().position(|record| record[MESSAGE] == message && record[LOST].is_none());
        let place = earlier.unwrap_or(ticket);
        if !list[place][PASSED].is_none() && list[place][COMPLETED].is_none() {
            self.violate(Breach::Overtaken, Owner::Input(self.handler().input), Some(list[place][PASSED]));
        }
        for record in &mut list[..place] {
            if record[MESSAGE] != message && record[PASSED].is_none() && record[COMPLETED].is_none() {
                record[PASSED] = self.clock();
            }
        }
    }

    pub(super) fn watch_identities(&mut self, event: Event, channel: Owner) {
        let Event::Sent { effect, payload, .. } = event else { return };
        let wiring = &self.code.wiring;
        let Some(id) = wiring
            .target(effect)
            .filter(|&id| wiring.ports[id].endpoint == channel && self.slice.can_clash(id))
        else {
            return;
        };
        let fields = self.terms.parts(payload);
        let identity: Row = wiring.ports[id].identity.iter().flatten().map(|&slot| fields[slot]).collect();
        let key = self.terms.tuple(&identity);
        match self.recall::<2>(key) {
            [[earlier, clock]] if *earlier != payload => {
                self.rely(wiring.ports[id].identity_ground);
                self.violate(Breach::TwoPayloads, Owner::Effect(effect), Some(*clock));
            }
            [] => self.note(key, [payload, self.clock()]),
            _ => {}
        }
    }

    pub(super) fn watch_refusals(&mut self, event: Event, transaction: TransactionId) {
        match event {
            Event::Started { .. } => {
                let job = self.world.jobs[self.my_job()];
                let key = self.watch_key(job.message, &[Value::number(job.handler())]);
                self.world.attempts[self.me].memo = self.world.get(Space::WATCH, key);
                self.world.set(Space::WATCH, key, Value::TRUE);
            }
            Event::Rejected { body, by_guard: true, refused: true }
                if self.handler().bodies[body].id == transaction
                    && self.world.attempts[self.me].memo.is_none() =>
            {
                self.violate(Breach::Refused, Owner::Transaction(transaction), None);
            }
            _ => {}
        }
    }
}
