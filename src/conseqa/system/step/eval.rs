//! Reads values, derives new ones, and takes decisions.

use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::model::{StepKind as ProgramStep, TransactionId};
use crate::conseqa::system::audit;
use crate::conseqa::system::code::ir::{Derivation, Leaf, Op, Pc, Prepare, Register, Test};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::record::Decision;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Kind, Row, Value};
use crate::finding::trace::PremiseKind;

impl Stepper<'_> {
    pub fn read(&mut self, attempt: usize, leaf: Leaf) -> Value {
        audit::live(self.peek(attempt, leaf))
    }

    /// Reads a value that the slice may have left out.
    pub fn peek(&mut self, attempt: usize, leaf: Leaf) -> Value {
        match leaf {
            Leaf::Const(value) if value.is_opaque() => {
                let parts = self.terms.parts(value);
                self.opaque(Kind::Derived, parts)
            }
            Leaf::Const(value) => value,
            Leaf::Payload { slot, .. } => self.terms.parts(self.world.job_of(attempt).payload)[slot],
            Leaf::Local { register, slot, .. } => {
                let held = self.register(attempt, register);
                self.terms.parts(held).get(slot).copied().unwrap_or(Value::ABSENT)
            }
        }
    }

    pub fn read_all(&mut self, attempt: usize, leaves: &[Leaf]) -> Row {
        leaves.iter().map(|&leaf| self.read(attempt, leaf)).collect()
    }

    /// Reads leaves that name only the payload.
    pub fn project(&mut self, payload: Value, leaves: &[Leaf]) -> Row {
        let fields = self.terms.parts(payload);
        let field = |leaf: &Leaf| match *leaf {
            Leaf::Payload { slot, .. } => audit::live(fields[slot]),
            Leaf::Const(value) => value,
            Leaf::Local { .. } => Value::ABSENT,
        };
        leaves.iter().map(field).collect()
    }

    pub fn register(&mut self, attempt: usize, register: Register) -> Value {
        self.terms.parts(self.world.attempts[attempt].locals).get(register).copied().unwrap_or_default()
    }

    pub(super) fn store(&mut self, attempt: usize, register: Register, value: Value) {
        let mut locals = Row::from_slice(self.terms.parts(self.world.attempts[attempt].locals));
        locals.resize(locals.len().max(register + 1), Value::NONE);
        locals[register] = value;
        self.set_locals(attempt, &locals);
    }

    pub fn set_locals(&mut self, attempt: usize, locals: &[Value]) {
        let used = locals.iter().rposition(|value| !value.is_none()).map_or(0, |last| last + 1);
        self.world.attempts[attempt].locals = self.terms.tuple(&locals[..used]);
    }

    /// Names the payload that triggered an attempt.
    pub(super) fn trigger(&mut self, attempt: usize) -> [Value; 2] {
        let job = self.world.job_of(attempt);
        [job.payload, Value::number(job.handler())]
    }

    pub(super) fn derive(&mut self, attempt: usize, values: &Derivation) -> Step<Value> {
        let mut arguments = None;
        let mut made = Row::new();
        for field in &values.fields {
            if !self.slice.is_live(field.var) {
                made.push(Value::DEAD);
                continue;
            }
            let copies = self.read_all(attempt, &field.copies);
            let mut value = match copies.split_first() {
                Some((first, rest)) if rest.iter().all(|other| other == first) => *first,
                _ => {
                    copies.windows(2).for_each(|two| self.keep_apart_if_different(two[0], two[1]));
                    let arguments = match arguments {
                        Some(arguments) => arguments,
                        None => *arguments.insert(self.arguments(attempt, values)?),
                    };
                    self.opaque(Kind::Derived, &[field.head, arguments])
                }
            };
            if let Some(tag) = field.tag {
                value = self.opaque(Kind::Derived, &[tag, value]);
            }
            made.push(value);
        }
        Ok(self.terms.tuple(&made))
    }

    fn keep_apart_if_different(&mut self, a: Value, b: Value) {
        if a != b && a != Value::ABSENT && b != Value::ABSENT {
            self.keep_apart(a, b);
        }
    }

    fn arguments(&mut self, attempt: usize, values: &Derivation) -> Step<Value> {
        let arguments = match &values.roots {
            Some(roots) => self.read_all(attempt, roots),
            None => {
                let varies = self.goes_badly(values.fact, "makes other values this time")?;
                self.trigger(attempt).into_iter().chain(varies.then_some(Value::TRUE)).collect()
            }
        };
        Ok(self.terms.tuple(&arguments))
    }

    pub(super) fn prepare(&mut self, prepare: &Prepare) -> Step {
        let made = self.derive(self.me, &prepare.values)?;
        self.store(self.me, prepare.register, made);
        Ok(())
    }

    /// Moves to an instruction, through any decisions on the way.
    pub(super) fn go_to(&mut self, mut pc: Pc) -> Step {
        let (handler, part) = (self.handler(), self.part());
        loop {
            let instr = &handler.code[pc];
            let arm = match &instr.op {
                _ if !instr.viable => return blocked(Obstacle::NotAdmitted),
                Op::Match { result, .. } => {
                    let result = self.register(self.me, *result);
                    self.terms.parts(result)[0].index()
                }
                Op::Branch { .. } if let Some(end) = part.skips[pc] => {
                    pc = end;
                    continue;
                }
                Op::Branch { test, .. } => usize::from(!self.condition(pc, test)?),
                _ => break,
            };
            if part.markable.contains(&pc) || part.contests.iter().any(|contest| contest.decision == pc) {
                let arms = self.world.attempts[self.me].arms;
                self.world.attempts[self.me].arms =
                    self.terms.push(arms, Decision { pc: Value::number(pc), arm: Value::number(arm) });
            }
            self.emit(Event::Decided { pc, arm })?;
            pc = instr.op.arms()[arm];
        }
        self.world.attempts[self.me].pc = pc as u32;
        self.clear_spent_registers();
        Ok(())
    }

    /// Check, then mark: a value that was stored after this condition gives the other answer.
    fn condition(&mut self, pc: Pc, test: &Test) -> Step<bool> {
        if self.part().markable.contains(&pc) && self.settled(test).is_none() {
            let step = self.site(pc);
            for leaf in test.leaves() {
                let key = Value::compound(Kind::Tuple, &[self.read(self.me, leaf), step]);
                if let [answer, writer] = *self.terms.parts(self.world.get(Space::MARKS, key)) {
                    let writer = TransactionId(writer.index() as u32);
                    let fact = FactRef::new(
                        PremiseKind::Mark,
                        Owner::Transaction(writer),
                        self.code.model[writer].origin,
                    );
                    self.marked = Some((pc, answer == Value::TRUE, fact));
                }
            }
        }
        let holds = self.decide(pc, test)?;
        if let Some((_, _, fact)) = self.marked.filter(|&(at, same, _)| at == pc && same == holds) {
            self.assume(fact)?;
        }
        Ok(holds)
    }

    /// Remembers the conditions that the attempt passed before it stored an opaque value.
    pub(super) fn mark(&mut self, stored: Value, writer: TransactionId) {
        for &Decision { pc, arm } in self.terms.records(self.world.attempts[self.me].arms) {
            if self.part().markable.contains(&pc.index()) {
                let key = self.terms.tuple(&[stored, self.site(pc.index())]);
                let mark = self.terms.tuple(&[Value::bool(arm.index() == 0), Value::number(writer.index())]);
                self.world.set(Space::MARKS, key, mark);
            }
        }
    }

    /// The answer of a test, if it cannot go either way.
    fn settled(&mut self, test: &Test) -> Option<bool> {
        match test {
            Test::Unspecified(_) => None,
            Test::Equal { left, right, .. } => {
                let (left, right) = (self.read(self.me, *left), self.read(self.me, *right));
                if left == Value::ABSENT || right == Value::ABSENT || self.known_apart(left, right) {
                    return Some(false);
                }
                (left == right || !left.is_opaque() && !right.is_opaque()).then_some(left == right)
            }
            Test::Present { value, optional } => {
                let value = self.read(self.me, *value);
                let open = *optional && value.is_opaque() && !self.known_apart(value, Value::ABSENT);
                (!open).then_some(value != Value::ABSENT)
            }
            Test::And(parts) => {
                let answers: Vec<Option<bool>> = parts.iter().map(|part| self.settled(part)).collect();
                if answers.contains(&Some(false)) {
                    Some(false)
                } else {
                    (!answers.contains(&None)).then_some(true)
                }
            }
            Test::Not(inner) => self.settled(inner).map(|holds| !holds),
        }
    }

    fn decide(&mut self, pc: Pc, test: &Test) -> Step<bool> {
        let settled = self.settled(test);
        match test {
            Test::And(_) if settled == Some(false) => Ok(false),
            Test::And(parts) => parts.iter().try_fold(true, |all, part| Ok(all && self.decide(pc, part)?)),
            Test::Not(inner) => Ok(!self.decide(pc, inner)?),
            Test::Unspecified(part) => self.unspecified_condition(pc, *part),
            Test::Present { value: leaf, .. } | Test::Equal { left: leaf, .. } if settled.is_some() => {
                if settled == Some(true) {
                    let value = self.read(self.me, *leaf);
                    self.keep_apart(value, Value::ABSENT);
                }
                Ok(settled == Some(true))
            }
            Test::Present { value, .. } => {
                let value = self.read(self.me, *value);
                self.decide_apart(value, Value::ABSENT).map(|()| true)
            }
            Test::Equal { left, right, optional } => {
                let (left, right) = (self.read(self.me, *left), self.read(self.me, *right));
                let (opaque, other) = if left.is_opaque() { (left, right) } else { (right, left) };
                if !optional && (other == Value::TRUE || other == Value::FALSE) {
                    return self.decide_among(opaque, 2, |option| Value::bool(option == 1));
                }
                self.decide_apart(left, right).map(|()| false)
            }
        }
    }

    fn unspecified_condition(&mut self, pc: Pc, part: usize) -> Step<bool> {
        let [payload, handler] = self.trigger(self.me);
        let key = self.terms.tuple(&[payload, handler, Value::number(pc), Value::number(part)]);
        let step = &self.code.model[self.handler().code[pc].step];
        let earlier = self.world.get(Space::CONDITIONS, key);
        if earlier.is_none() {
            let holds = self.flip(|_| "an unspecified condition holds".to_owned())?;
            self.world.set(Space::CONDITIONS, key, Value::bool(holds));
            return Ok(holds);
        }
        let ProgramStep::Branch { condition, .. } = &step.kind else {
            unreachable!("only a branch has a condition")
        };
        let fact = FactRef::new(PremiseKind::Condition, Owner::Operation(step.operation), condition.origin);
        Ok((earlier == Value::TRUE) != self.goes_badly(fact, "decides the other way this time")?)
    }
}
