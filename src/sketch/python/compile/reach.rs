//! What code can do, read off its instructions.

use std::collections::BTreeSet;

use crate::sketch::python::code::{CacheVerb, CodeId, Instruction, Op};
use crate::sketch::python::library::{Effect, Verb};
use crate::sketch::python::object::{Address, Datum, Generator, Object};
use crate::sketch::python::program::{Program, Reach};
use crate::sketch::python::role::{FunctionId, Role};
use crate::source::Origin;

/// What some instructions do themselves.
#[derive(Default)]
pub struct Facts {
    /// Its `helpers` are empty, and its lists are not sorted.
    direct: Reach,
    pub effects: Vec<(Effect, Origin)>,
    /// The plain functions and closures that it names.
    pub callees: Vec<(CodeId, Origin)>,
    /// The functions of any role, and the closures, that it takes as values. They may be used anywhere.
    pub loose: Vec<CodeId>,
    /// It reads `.calls` of what could be any function.
    reads_any_calls: bool,
}

/// The functions and closures in a top-level value.
pub fn codes_in(program: &Program, datum: &Datum) -> Vec<CodeId> {
    let (mut found, mut seen, mut waiting) = (Vec::new(), BTreeSet::new(), vec![datum.clone()]);
    while let Some(datum) = waiting.pop() {
        match datum {
            Datum::Function(code) => found.push(code),
            Datum::Object(Address::Frozen(index)) if seen.insert(index) => {
                let mut object = program.image.frozen[index as usize].clone();
                match &object {
                    Object::Closure(code, _) => found.push(*code),
                    Object::Generator(Generator::Waiting(frame)) => found.push(frame.code),
                    _ => {}
                }
                object.for_each_datum(&mut |inner| waiting.push(std::mem::take(inner)));
            }
            _ => {}
        }
    }
    found
}

fn role(program: &Program, code: CodeId) -> &Role {
    program.functions.get(code as usize).map_or(&Role::Plain, |function| &function.role)
}

impl Facts {
    /// `in_globals` has [`codes_in`] each global.
    pub fn of(program: &Program, instructions: &[Instruction], in_globals: &[Vec<CodeId>]) -> Self {
        let mut facts = Self::default();
        for instruction in instructions {
            if let Op::Global(index) = instruction.op {
                facts.take_as_values(
                    program,
                    in_globals.get(index as usize).map_or(&[], |codes| codes),
                    instruction.origin,
                );
            }
            let effect = facts.read(program, instruction);
            facts.effects.extend(effect.map(|effect| (effect, instruction.origin)));
        }
        facts
    }

    pub fn take_as_values(&mut self, program: &Program, codes: &[CodeId], origin: Origin) {
        self.loose.extend(codes);
        self.callees.extend(
            codes.iter().filter(|code| *role(program, **code) == Role::Plain).map(|code| (*code, origin)),
        );
    }

    fn read(&mut self, program: &Program, Instruction { op, origin, .. }: &Instruction) -> Option<Effect> {
        match op {
            Op::Constant(Datum::Function(code)) if *role(program, *code) == Role::Plain => {
                self.callees.push((*code, *origin))
            }
            Op::Constant(Datum::Function(target)) => {
                self.direct.targets.push(*target);
                return matches!(role(program, *target), Role::Service { .. }).then_some(Effect::Service);
            }
            Op::Closure { code, is_loose } => {
                self.callees.push((*code, *origin));
                self.loose.extend(is_loose.then_some(*code));
            }
            Op::Sql(query) => {
                self.direct.statements.push(query.statement);
                self.direct.reads_replica |= query.replica.is_some();
                return Some(match query.replica {
                    Some(_) => Effect::Replica,
                    None if query.is_plain_read => Effect::Read,
                    None => Effect::Write,
                });
            }
            Op::Cache { verb, .. } => {
                // Each operation gives something that depends on what the cache holds.
                self.direct.reads_cache = true;
                self.direct.writes_cache |= *verb != CacheVerb::Get;
                return Some(if *verb == CacheVerb::Get { Effect::CacheRead } else { Effect::CacheWrite });
            }
            Op::Calls(function) => {
                self.direct.calls_read.push(*function);
                return Some(Effect::Calls);
            }
            Op::Attribute(name) => self.reads_any_calls |= &**name == "calls",
            Op::Fail(_) => self.direct.asserts = true,
            Op::Turn { is_while } => self.direct.loops |= is_while,
            Op::Begin(_) => return Some(Effect::Transaction),
            Op::BeginAtomic => return Some(Effect::Atomic),
            Op::Hand { verb, .. } => {
                self.direct.calls_request |= *verb == Verb::Call;
                return Some(Effect::Hand(*verb));
            }
            Op::Choose => return Some(Effect::Choose),
            Op::Fresh => return Some(Effect::Fresh),
            Op::Sleep(_) => return Some(Effect::Sleep),
            _ => {}
        }
        None
    }
}

/// The facts of each piece of code. Those of the prelude are empty.
pub struct Graph(pub Vec<Facts>);

impl Graph {
    /// The code that these can lead to, themselves included.
    pub fn from(&self, starts: impl IntoIterator<Item = CodeId>) -> BTreeSet<CodeId> {
        let (mut seen, mut waiting) = (BTreeSet::new(), Vec::from_iter(starts));
        while let Some(code) = waiting.pop() {
            if seen.insert(code) {
                waiting.extend(self.0[code as usize].callees.iter().map(|(callee, _)| *callee));
            }
        }
        seen
    }

    /// The code that `own` leads to, and the facts of all of it.
    pub fn behind<'g>(&'g self, own: &'g Facts) -> (BTreeSet<CodeId>, Vec<&'g Facts>) {
        let codes = self.from(own.callees.iter().map(|(callee, _)| *callee));
        let facts = codes.iter().map(|code| &self.0[*code as usize]).chain([own]).collect();
        (codes, facts)
    }

    pub fn reach(&self, program: &Program, own: &Facts, only_reads: bool) -> Reach {
        let (codes, all) = self.behind(own);
        let sorted = |list: fn(&Facts) -> &Vec<u32>| {
            all.iter().flat_map(|facts| list(facts)).copied().collect::<BTreeSet<_>>()
        };
        let any = |flag: fn(&Facts) -> bool| all.iter().any(|facts| flag(facts));
        let named: Vec<FunctionId> = sorted(|facts| &facts.loose)
            .into_iter()
            .filter(|code| role(program, *code).has_calls())
            .collect();
        let with_named = |mut list: BTreeSet<u32>, adds: bool| {
            list.extend(named.iter().filter(|_| adds));
            Vec::from_iter(list)
        };
        Reach {
            statements: Vec::from_iter(sorted(|facts| &facts.direct.statements)),
            helpers: codes.into_iter().filter(|code| (*code as usize) < program.functions.len()).collect(),
            targets: with_named(sorted(|facts| &facts.direct.targets), !only_reads),
            calls_read: with_named(
                sorted(|facts| &facts.direct.calls_read),
                any(|facts| facts.reads_any_calls),
            ),
            asserts: any(|facts| facts.direct.asserts),
            loops: any(|facts| facts.direct.loops),
            reads_cache: any(|facts| facts.direct.reads_cache),
            writes_cache: any(|facts| facts.direct.writes_cache),
            reads_replica: any(|facts| facts.direct.reads_replica),
            calls_request: any(|facts| facts.direct.calls_request),
        }
    }
}
