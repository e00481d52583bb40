//! Compiles an operation's program for one schema of one input.

use rustc_hash::FxHashMap;

use super::ir::{Call, Handle, Handler, Instr, Leaf, Op, Pc, Prepare, Register, RegisterInfo, Test, Var};
use super::names::{Head, Names, Site};
use super::table::Table;
use crate::conseqa::model::{
    BindingId, BindingKind, Block, Condition, EffectId, EffectKind, InputId, Key, Model, Operand, Path, Ref,
    SchemaId, Source, StepId, StepKind, Work,
};
use crate::conseqa::system::code::ir::{Allowed, Body};
use crate::conseqa::system::code::layout::Layouts;
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::value::Value;

/// What a register holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holds {
    Binding(BindingId),
    /// The payload of an effect that is no intent.
    Payload(EffectId),
    /// The reply to a request whose result no step binds.
    Reply(StepId),
}

/// The registers of one operation. Its handlers share them, as they share its keyed commits.
#[derive(Default)]
pub struct Registers {
    numbers: FxHashMap<Holds, Register>,
    vars: Vec<std::ops::Range<Var>>,
}

/// A jump whose target is not yet known.
enum Hole {
    Next(Pc),
    Arm(Pc, usize),
    Rejected(usize),
}

pub struct Lowering<'a> {
    pub model: &'a Model,
    pub layouts: &'a Layouts,
    pub tables: &'a [Table],
    pub names: &'a mut Names,
    registers: &'a mut Registers,
    pub handler: Handler,
    last_use: FxHashMap<Register, Pc>,
    /// Results that a `join_all` binds live in the register of their handle.
    joined: FxHashMap<BindingId, BindingId>,
    raced: Vec<BindingId>,
    pub intents: FxHashMap<EffectId, BindingId>,
    open: Vec<Hole>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        model: &'a Model,
        layouts: &'a Layouts,
        tables: &'a [Table],
        names: &'a mut Names,
        registers: &'a mut Registers,
        input: InputId,
        schema: SchemaId,
    ) -> Self {
        let handler = Handler {
            input,
            schema,
            payload: names.vars(layouts[schema].len()).start,
            identity: None,
            code: Vec::new(),
            bodies: Vec::new(),
            registers: Vec::new(),
            gates: Vec::new(),
            queue: None,
            stale: Allowed::No,
        };
        let (last_use, joined, intents) = Default::default();
        Self {
            model,
            layouts,
            tables,
            names,
            registers,
            handler,
            last_use,
            joined,
            raced: vec![],
            intents,
            open: vec![],
        }
    }

    pub fn finish(mut self) -> Handler {
        let (model, input) = (self.model, self.handler.input);
        let program = &model[model[input].operation].program;
        self.find_joins(program);
        self.block(program);
        self.handler.identity =
            model.input_identity(input, self.handler.schema).map(|paths| self.payload(paths));
        self.dispatch();
        let info = |(register, vars): (Register, &std::ops::Range<Var>)| RegisterInfo {
            vars: vars.clone(),
            last_use: self.last_use.get(&register).copied().unwrap_or(0),
        };
        self.handler.registers = self.registers.vars.iter().enumerate().map(info).collect();
        self.mark_viable();
        self.handler
    }

    fn find_joins(&mut self, program: &Block) {
        for step in self.model.steps_in(program) {
            match &self.model[step].kind {
                StepKind::JoinAll { handles } => {
                    self.joined
                        .extend(handles.iter().filter_map(|joined| Some((joined.bind?, joined.handle))));
                }
                StepKind::Race { handles, bind: Some(_) } => self.raced.extend(handles),
                _ => {}
            }
        }
    }

    fn mark_viable(&mut self) {
        let handler = &mut self.handler;
        for pc in (0..handler.code.len()).rev() {
            handler.code[pc].viable = match handler.code[pc].op {
                Op::Return { input, .. } => input == handler.input,
                Op::Complete => true,
                Op::Abandon => self.model[handler.input].message().is_some(),
                _ => handler.successors(pc).into_iter().any(|next| handler.code[next].viable),
            };
        }
    }

    pub fn push(&mut self, op: Op, step: StepId) -> Pc {
        let pc = self.handler.code.len();
        for hole in std::mem::take(&mut self.open) {
            match hole {
                Hole::Next(from) => self.handler.code[from].next = pc,
                Hole::Rejected(body) => self.handler.bodies[body].rejected = Some(pc),
                Hole::Arm(from, arm) => match &mut self.handler.code[from].op {
                    Op::Match { arms, .. } | Op::Branch { arms, .. } => arms[arm] = pc,
                    _ => unreachable!("only decisions have arms"),
                },
            }
        }
        if op.arms().is_empty() && !matches!(op, Op::Return { .. } | Op::Complete | Op::Abandon) {
            self.open.push(Hole::Next(pc));
        }
        self.handler.code.push(Instr { op, step, next: pc, viable: false });
        pc
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|&step| self.step(step));
    }

    /// Compiles a block that `entry` leads to, and lets it fall through to whatever comes next.
    fn arm(&mut self, entry: Hole, block: &Block) {
        let others = std::mem::replace(&mut self.open, vec![entry]);
        self.block(block);
        self.open.extend(others);
    }

    fn step(&mut self, step: StepId) {
        let model = self.model;
        let op = match &model[step].kind {
            StepKind::Transaction { transaction, rejected } => {
                let body: Body = self.transaction(*transaction, step);
                self.handler.bodies.push(body);
                if let Some(block) = rejected {
                    self.arm(Hole::Rejected(self.handler.bodies.len() - 1), block);
                }
                return;
            }
            StepKind::Execute { work, bind } => return self.execute(work, *bind, step),
            StepKind::Launch { work, handle } => {
                let bound =
                    self.raced.contains(handle) || self.joined.values().any(|joined| joined == handle);
                let result = Some(self.binding(*handle));
                let (prepare, call) = self.work(work, step);
                Op::Launch { prepare, call: Call { result, bound, ..call } }
            }
            StepKind::JoinAll { handles } => {
                let handles = handles.iter().map(|joined| self.handle(joined.handle, joined.bind.is_some()));
                Op::Join { handles: handles.collect(), race: false, winner: None }
            }
            StepKind::Race { handles, bind } => Op::Join {
                handles: handles.iter().map(|&handle| self.handle(handle, bind.is_some())).collect(),
                race: true,
                winner: bind.map(|bind| self.binding(bind)),
            },
            StepKind::Match { result, errors, .. } => Op::Match {
                result: self.binding(*result),
                effect: model.bound_effect(*result).expect("a result names an effect"),
                arms: vec![0; errors.len() + 1],
            },
            StepKind::Branch { condition, .. } => {
                let sorts =
                    condition.value.refs().into_iter().flat_map(|tested| self.sorts(tested)).collect();
                Op::Branch { test: self.test(&condition.value, &mut 0), sorts, arms: vec![0; 2] }
            }
            StepKind::Return { request, error, values } => {
                let result = &model[*request].request().expect("a return names a request input").result;
                let schema = error.map_or(result.ok, |class| result.errors[class].schema);
                let var = self.names.reply_var(*request);
                let owner = Owner::Operation(model[step].operation);
                let values = self.derive_all(Site::Step(step), owner, values, schema, |_| var);
                Op::Return { input: *request, variant: error.map_or(0, |class| class + 1), values }
            }
            StepKind::Complete => Op::Complete,
            StepKind::Abandon => Op::Abandon,
        };
        let pc = self.push(op, step);
        for (index, block) in model[step].kind.arms().into_iter().enumerate() {
            self.arm(Hole::Arm(pc, index), block);
        }
    }

    fn execute(&mut self, work: &Work, bind: Option<BindingId>, step: StepId) {
        let (prepare, call) = self.work(work, step);
        let effect = call.effect;
        let waits = matches!(self.model[effect].kind, EffectKind::Request { .. });
        let holds = bind.map(Holds::Binding).or(waits.then_some(Holds::Reply(step)));
        let (result, bound) = (holds.map(|holds| self.register(holds)), bind.is_some());
        self.push(Op::Execute { prepare, call: Call { result, bound, ..call } }, step);
        if let (true, Some(holds)) = (waits, holds) {
            let handles = vec![Handle { register: self.register(holds), effect, bound }];
            self.push(Op::Join { handles, race: false, winner: None }, step);
        }
    }

    fn work(&mut self, work: &Work, step: StepId) -> (Option<Prepare>, Call) {
        match work {
            Work::Effect { effect, values } => {
                let holds = Holds::Payload(*effect);
                (
                    Some(self.prepare_effect(Site::Step(step), holds, *effect, values)),
                    self.call(holds, *effect),
                )
            }
            Work::Intent(intent) => (None, self.call(Holds::Binding(*intent), self.model.effect_of(work))),
        }
    }

    pub fn call(&mut self, holds: Holds, effect: EffectId) -> Call {
        let register = self.register(holds);
        let key = self.external_key(effect).map(|key| match self.fixed_key_width(effect) {
            0 => self.key(key),
            width => (1..=width).map(|slot| self.local(register, slot)).collect(),
        });
        Call { effect, register, key, result: None, bound: false, cyclic: false }
    }

    pub fn external_key(&self, effect: EffectId) -> Option<&'a Key> {
        match &self.model[effect].kind {
            EffectKind::External(external) => external.identity.value.as_ref(),
            _ => None,
        }
    }

    /// A key that names a read can be worked out only inside its transaction, so the intent carries it.
    pub fn fixed_key_width(&self, effect: EffectId) -> usize {
        let parts = self.external_key(effect).map_or(&[][..], |key| &key.components);
        if !parts.iter().any(|part| matches!(part.source, Source::Read(_))) {
            return 0;
        }
        parts.iter().map(|part| self.located(part).1.len().max(1)).sum()
    }

    fn handle(&mut self, handle: BindingId, bound: bool) -> Handle {
        let effect = self.model.bound_effect(handle).expect("a handle names an effect");
        Handle { register: self.binding(handle), effect, bound }
    }

    fn test(&mut self, condition: &Condition, unspecified: &mut usize) -> Test {
        match condition {
            Condition::Unspecified => {
                *unspecified += 1;
                Test::Unspecified(*unspecified)
            }
            Condition::Eq { value, equals } => {
                let optional = self.is_optional(value);
                let left = self.leaves(value);
                let pairs = self.pair_up(left, equals).into_iter();
                Test::And(pairs.map(|(left, right)| Test::Equal { left, right, optional }).collect())
            }
            Condition::Present(value) => {
                Test::Present { value: self.leaves(value)[0], optional: self.is_optional(value) }
            }
            Condition::And(parts) => {
                Test::And(parts.iter().map(|part| self.test(part, unspecified)).collect())
            }
            Condition::Not(inner) => Test::Not(Box::new(self.test(inner, unspecified))),
        }
    }

    /// Lines up the parts of two sides. Sides of different shapes are never equal.
    pub fn pair_up<T: Copy>(&mut self, left: Vec<T>, right: &Operand) -> Vec<(T, Leaf)> {
        let right = match right {
            Operand::Value(reference) => self.leaves(reference),
            Operand::Literal(literal) => vec![Leaf::Const(self.names.literal(literal))],
        };
        if left.len() == right.len() {
            left.into_iter().zip(right).collect()
        } else {
            vec![(left[0], Leaf::Const(Value::ABSENT))]
        }
    }

    fn sorts(&self, reference: &Ref) -> Vec<usize> {
        let (schema, slots) = self.located(reference);
        itertools::iproduct!(schema, slots).map(|(schema, slot)| self.layouts[schema][slot].sort).collect()
    }

    fn is_optional(&self, reference: &Ref) -> bool {
        let resolved =
            self.located(reference).0.and_then(|schema| self.model.resolve(schema, &reference.path));
        resolved.is_some_and(|resolved| resolved.optional)
    }

    pub fn binding(&mut self, binding: BindingId) -> Register {
        self.register(Holds::Binding(self.joined.get(&binding).copied().unwrap_or(binding)))
    }

    /// The register, which the instruction that is being compiled uses.
    pub fn register(&mut self, holds: Holds) -> Register {
        let register = match self.registers.numbers.get(&holds) {
            Some(register) => *register,
            None => {
                let vars = self.names.vars(self.width(holds));
                self.registers.vars.push(vars);
                self.registers.numbers.insert(holds, self.registers.vars.len() - 1);
                self.registers.vars.len() - 1
            }
        };
        self.keep(register);
        register
    }

    pub fn keep(&mut self, register: Register) {
        self.last_use.insert(register, self.handler.code.len());
    }

    fn width(&self, holds: Holds) -> usize {
        let payload = |effect| match self.model.payload_schema(effect) {
            Some(schema) => self.layouts[schema].len(),
            None => 1 + self.fixed_key_width(effect),
        };
        match holds {
            Holds::Payload(effect) => payload(effect),
            Holds::Reply(_) => 1,
            Holds::Binding(binding) => match self.model[binding].kind {
                BindingKind::Read(object) => self.layouts[self.model[object].schema].len(),
                BindingKind::Output(schema) => self.layouts[schema].len(),
                BindingKind::Intent(effect) => payload(effect),
                BindingKind::Handle(_) | BindingKind::Result(_) => 1,
            },
        }
    }

    pub fn first_var(&self, register: Register) -> Var {
        self.registers.vars[register].start
    }

    fn local(&self, register: Register, slot: usize) -> Leaf {
        Leaf::Local { register, slot, var: self.first_var(register) + slot }
    }

    /// The schema in which this handler reads a reference, and the slots that it covers there.
    pub fn located(&self, reference: &Ref) -> (Option<SchemaId>, Vec<usize>) {
        let schema = match reference.source {
            Source::Input(input) if input == self.handler.input => Some(self.handler.schema),
            source => self.model.source_schemas(source).first().copied(),
        };
        let slots = schema.map(|schema| self.layouts.slots(self.model, schema, &reference.path));
        (schema, slots.unwrap_or_default())
    }

    /// Never empty.
    pub fn leaves(&mut self, reference: &Ref) -> Vec<Leaf> {
        let (Some(schema), slots) = self.located(reference) else { return vec![Leaf::Const(Value::ABSENT)] };
        let leaf = |slot: usize| match reference.source {
            Source::Input(input) if input != self.handler.input => Leaf::Const(Value::ABSENT),
            Source::Input(_) => self.handler.payload_leaf(slot),
            Source::MachineSubject(machine) => {
                let head = Head::of(&self.layouts[schema][slot]);
                Leaf::Const(self.names.constant(Site::Subject(machine), slot, head))
            }
            Source::Read(binding) | Source::Output(binding) => {
                let register = self.binding(binding);
                self.local(register, slot)
            }
            Source::Effect(effect) => {
                let holds =
                    self.intents.get(&effect).map_or(Holds::Payload(effect), |&bind| Holds::Binding(bind));
                let register = self.register(holds);
                self.local(register, slot)
            }
            Source::ResultOk(result) | Source::ResultErr { result, .. } => {
                let register = self.binding(result);
                Leaf::Local { register, slot: slot + 1, var: self.first_var(register) }
            }
        };
        slots.into_iter().map(leaf).collect()
    }

    pub fn key(&mut self, key: &Key) -> Vec<Leaf> {
        key.components.iter().flat_map(|component| self.leaves(component)).collect()
    }

    pub fn payload(&self, paths: &[Path]) -> Vec<Leaf> {
        let slots = self.layouts.all_slots(self.model, self.handler.schema, paths);
        slots.into_iter().map(|slot| self.handler.payload_leaf(slot)).collect()
    }
}

impl Handler {
    pub fn payload_leaf(&self, slot: usize) -> Leaf {
        Leaf::Payload { slot, var: self.payload + slot }
    }
}
