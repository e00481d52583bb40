//! What the outside sends.

use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::system::code::layout::Slot;
use crate::conseqa::system::record::Stimulus;
use crate::conseqa::system::slice::Source;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::{Flags, Job, World};

impl<'s> Stepper<'s> {
    fn issued(&mut self, world: &World) -> &'s [Stimulus] {
        self.terms.records(world.get(Space::ISSUED, Value::NONE))
    }

    /// The sources of the next stimulus. Stimuli are sent in any order, so one order of issue is enough.
    pub fn next_sources(&mut self, world: &World) -> std::ops::Range<usize> {
        let sources = &self.slice.sources;
        let last = self.issued(world).last().map_or(0, |last| last.source.index());
        last.min(sources.partition_point(|source| !source.positioned))..sources.len()
    }

    pub(super) fn issue(&mut self, index: usize) -> Step {
        let Some(left) = self.world.budget.requests.checked_sub(1) else { return blocked(Obstacle::Bounds) };
        self.world.budget.requests = left;
        let source = &self.slice.sources[index];
        let list = self.world.get(Space::ISSUED, Value::NONE);
        let earlier = self.terms.records::<Stimulus>(list);
        let mut fields = Row::new();
        for (slot, &live) in
            self.code.layouts[self.code.wiring.ports[source.port].schema].iter().zip(&source.live)
        {
            let value = if live { self.draw(slot, earlier, &fields)? } else { Value::DEAD };
            fields.push(value);
        }
        for &Stimulus { source: other, payload } in earlier {
            let payload = self.terms.parts(payload);
            self.keep_distinct((source, &fields), (&self.slice.sources[other.index()], payload))?;
        }
        let payload = self.terms.tuple(&fields);
        if !self.admit(source.port, payload)? {
            return blocked(Obstacle::Identity(self.code.wiring.ports[source.port].endpoint));
        }
        let list = if left == 0 {
            Value::NONE
        } else {
            self.terms.push(list, Stimulus { source: Value::number(index), payload })
        };
        self.world.set(Space::ISSUED, Value::NONE, list);
        let handler = self.slice.consumers(source.port).next().expect("a source has a consumer");
        let mut job = Job { handler: handler as u32, place: earlier.len() as u32, payload, ..Job::default() };
        job.flags.set(Flags::UNSENT, true);
        job.flags.set(Flags::STIMULUS, true);
        job.uid = self.fresh_uid();
        self.world.jobs.push(job);
        Ok(())
    }

    /// The values that the outside, or a row that is there from the start, can have in a key field.
    pub(super) fn domain(&self, slot: &Slot, atoms: usize) -> Row {
        let sort = &self.code.layouts.sorts[slot.sort];
        let keys = self.slice.bounds.keys as usize;
        let mut values: Row = if slot.boolean {
            Row::from_slice(&[Value::FALSE, Value::TRUE])
        } else if sort.version {
            (0..keys).map(Value::number).collect()
        } else if sort.position {
            (1..=self.slice.bounds.requests as usize).map(Value::number).collect()
        } else {
            let literals = self.code.sort_literals[slot.sort].iter().copied();
            (0..atoms.min(keys)).map(|ordinal| Value::atom(slot.sort, ordinal)).chain(literals).collect()
        };
        values.extend((slot.optional && sort.tested_for_presence).then_some(Value::ABSENT));
        values
    }

    fn draw(&mut self, slot: &Slot, earlier: &[Stimulus], drafted: &[Value]) -> Step<Value> {
        let (code, sort) = (self.code, &self.code.layouts.sorts[slot.sort]);
        if !sort.key {
            return Ok(self.own_value(slot, earlier, drafted));
        }
        if sort.position && !slot.boolean {
            let carries = |source: &Source| {
                code.layouts[code.wiring.ports[source.port].schema]
                    .iter()
                    .any(|other| other.sort == slot.sort)
            };
            let before =
                earlier.iter().filter(|other| carries(&self.slice.sources[other.source.index()])).count();
            return Ok(Value::number(before + 1));
        }
        let used = self.used(slot, earlier, drafted, Value::atom);
        let values = self.domain(slot, self.atoms_on_offer(used));
        let text = |me: &Self, option: usize| me.code.plain_text(values[option]).unwrap_or_default();
        Ok(values[self.choose(values.len(), |_| slot.label.clone(), text)?])
    }

    fn own_value(&mut self, slot: &Slot, earlier: &[Stimulus], drafted: &[Value]) -> Value {
        Value::own(slot.sort, self.used(slot, earlier, drafted, Value::own))
    }

    /// How many values of the slot's sort the stimuli have taken, counting from the first.
    fn used(
        &mut self,
        slot: &Slot,
        earlier: &[Stimulus],
        drafted: &[Value],
        nth: fn(usize, usize) -> Value,
    ) -> usize {
        let taken: Row = earlier
            .iter()
            .flat_map(|other| self.terms.parts(other.payload))
            .chain(drafted)
            .copied()
            .collect();
        (0..).take_while(|&ordinal| taken.contains(&nth(slot.sort, ordinal))).count()
    }

    /// Two stimuli never share an identity, and share an idempotency key only if nothing rules that out.
    fn keep_distinct(&mut self, new: (&Source, &[Value]), old: (&Source, &[Value])) -> Step {
        let ports = &self.code.wiring.ports;
        let (port, other) = (&ports[new.0.port], &ports[old.0.port]);
        let agree = |a: &[usize], b: &[usize]| {
            a.iter().map(|&slot| new.1[slot]).eq(b.iter().map(|&slot| old.1[slot]))
        };
        if let (Some(a), Some(b), true) = (&port.identity, &other.identity, port.endpoint == other.endpoint)
            && agree(a, b)
        {
            return blocked(Obstacle::Identity(port.endpoint));
        }
        if itertools::iproduct!(&new.0.keys, &old.0.keys).any(|(a, b)| a.0 == b.0 && agree(&a.1, &b.1)) {
            self.assume(port.identity_fact)?;
        }
        Ok(())
    }

    /// Whether an unsent stimulus must wait for another. Positions rise in the order of sending, and of
    /// two stimuli from one source, either can be called the first.
    pub fn is_sent_before(&self, earlier: &Job, later: &Job) -> bool {
        let port = |job: &Job| self.code.wiring.port_of[job.handler()];
        let positioned =
            |job| self.slice.sources.iter().any(|source| source.positioned && source.port == port(job));
        earlier.flags.has(Flags::UNSENT)
            && earlier.place < later.place
            && (port(earlier) == port(later) || positioned(earlier) && positioned(later))
    }
}
