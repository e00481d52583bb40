//! The operation view: inputs and a program as a tree of short lines.

use itertools::Itertools;

use super::facts;
use crate::conseqa::model::{
    BindingId, BindingKind, Block, Comparison, Condition, EffectId, EffectKind, InputId, InputKind, Literal,
    Model, Operand, OperationId, Path, Statement, StatementKind, StepId, StepKind, TransactionId,
};
use crate::finding::outline::{Arm, Line, Program};
use crate::source::Origin;

pub fn program(model: &Model, operation: OperationId) -> Program {
    let (operation, writer) = (&model[operation], Writer(model));
    Program {
        operation: operation.name.clone(),
        inputs: operation.inputs.iter().map(|&input| writer.input(input)).collect(),
        steps: writer.block(&operation.program),
        ..Program::default()
    }
}

fn line(keyword: &'static str, subject: &str, detail: String) -> Line {
    Line { keyword, subject: subject.into(), detail, ..Line::default() }
}

struct Writer<'a>(&'a Model);

impl Writer<'_> {
    fn at(&self, origin: Origin, line: Line) -> Line {
        Line { location: self.0.sources.locate(origin), ..line }
    }

    fn input(&self, id: InputId) -> Line {
        let (model, input) = (self.0, &self.0[id]);
        let schemas = input.schemas.iter().map(|&schema| &model[schema].name).join(", ");
        let head = match &input.kind {
            InputKind::Request(_) => line("request", &input.name, schemas),
            InputKind::Message(message) => {
                line("message", &input.name, format!("{schemas} from {}", model[message.channel].name))
            }
        };
        self.at(input.origin, Line { facts: facts::of_input(model, input), ..head })
    }

    fn block(&self, block: &Block) -> Vec<Line> {
        block.iter().map(|&step| self.step(step)).collect()
    }

    fn step(&self, id: StepId) -> Line {
        let step = &self.0[id];
        let arms = self.arm_names(&step.kind).into_iter().zip(step.kind.arms());
        let arms = arms.map(|(name, block)| Arm { name, steps: self.block(block) }).collect();
        self.at(step.origin, Line { label: step.label.clone(), arms, ..self.step_head(&step.kind) })
    }

    fn arm_names(&self, step: &StepKind) -> Vec<String> {
        match step {
            StepKind::Branch { .. } => vec!["then".into(), "otherwise".into()],
            StepKind::Match { result, .. } => {
                let errors = self.0.bound_result_type(*result).into_iter().flat_map(|ty| &ty.errors);
                ["ok".into()].into_iter().chain(errors.map(facts::of_error)).collect()
            }
            _ => vec!["rejected".into()],
        }
    }

    fn step_head(&self, step: &StepKind) -> Line {
        let model = self.0;
        match step {
            StepKind::Transaction { transaction, .. } => self.transaction(*transaction),
            StepKind::Execute { work, .. } => self.effect("execute", model.effect_of(work)),
            StepKind::Launch { work, .. } => self.effect("launch", model.effect_of(work)),
            StepKind::JoinAll { handles } => {
                line("join all", "", self.names(handles.iter().map(|joined| joined.handle)))
            }
            StepKind::Race { handles, .. } => line("race", "", self.names(handles.iter().copied())),
            StepKind::Match { result, .. } => line("match", &model[*result].name, String::new()),
            StepKind::Branch { condition, .. } => line("if", "", self.condition(&condition.value)),
            StepKind::Return { request, error, .. } => {
                let class = model[*request].request().and_then(|it| it.result.errors.get((*error)?));
                line("return", "", class.map_or("ok".into(), facts::of_error))
            }
            StepKind::Complete => line("complete", "", String::new()),
            StepKind::Abandon => line("abandon", "", String::new()),
        }
    }

    fn names(&self, bindings: impl Iterator<Item = BindingId>) -> String {
        bindings.map(|binding| &self.0[binding].name).join(", ")
    }

    fn transaction(&self, id: TransactionId) -> Line {
        let (model, transaction) = (self.0, &self.0[id]);
        let store = transaction.data_model.map(|data| format!("on {}", model[data].name));
        Line {
            facts: facts::of_transaction(model, transaction),
            statements: transaction.statements.iter().map(|statement| self.statement(statement)).collect(),
            ..line("transaction", &transaction.name, store.unwrap_or_default())
        }
    }

    fn effect(&self, keyword: &'static str, id: EffectId) -> Line {
        let (model, effect) = (self.0, &self.0[id]);
        let detail = match &effect.kind {
            EffectKind::Message { channel, schema } => {
                format!("{} to {}", model[*schema].name, model[*channel].name)
            }
            EffectKind::Request { target, .. } => format!("request to {}", model[*target].name),
            EffectKind::External(external) => format!("call to {}", external.system),
        };
        Line { facts: facts::of_effect(model, &effect.kind), ..line(keyword, &effect.name, detail) }
    }

    fn statement(&self, statement: &Statement) -> Line {
        let (model, keyword) = (self.0, statement.kind.keyword());
        let head = match &statement.kind {
            StatementKind::WriteOutbox { effect, .. } => self.effect(keyword, *effect),
            StatementKind::EstablishIntent { bind, .. } | StatementKind::EstablishOutput { bind, .. } => {
                match model[*bind].kind {
                    BindingKind::Intent(effect) => {
                        line("intent", &model[*bind].name, format!("to run {}", model[effect].name))
                    }
                    _ => line("output", &model[*bind].name, String::new()),
                }
            }
            other => line(keyword, other.object().map_or("", |id| &model[id].name), self.clauses(other)),
        };
        self.at(statement.origin, head)
    }

    fn clauses(&self, statement: &StatementKind) -> String {
        let selector = statement.target().map_or(&[][..], |target| &target.equalities);
        let clauses =
            [self.tests("where", selector), self.tests("if", statement.compare()), self.action(statement)];
        clauses.into_iter().flatten().join(", ")
    }

    fn action(&self, statement: &StatementKind) -> Option<String> {
        let model = self.0;
        let set = |fields: &[Path]| (!fields.is_empty()).then(|| format!("set {}", fields.iter().join(", ")));
        match statement {
            StatementKind::Read { bind, .. } => Some(format!("as {}", model[*bind].name)),
            StatementKind::Update { fields, .. }
            | StatementKind::CompareAndSet { fields, .. }
            | StatementKind::Upsert { update_fields: fields, .. } => set(fields),
            StatementKind::Lock { exclusive, .. } => {
                Some(if *exclusive { "exclusive" } else { "shared" }.into())
            }
            StatementKind::Transition { transition, .. } => {
                Some(format!("{} → {}", model[*transition].from.join(" | "), model[*transition].to))
            }
            StatementKind::AdvanceCursor { field, incoming: value, .. }
            | StatementKind::Fence { field, token: value, .. } => {
                Some(format!("raise {field} to {}", model.ref_text(value)))
            }
            StatementKind::ValidateVersion { expected, .. } => {
                Some(format!("expect {}", model.ref_text(expected)))
            }
            _ => None,
        }
    }

    fn tests(&self, word: &str, comparisons: &[Comparison]) -> Option<String> {
        let mut tests =
            comparisons.iter().map(|test| format!("{} = {}", test.field, self.operand(&test.value)));
        (!comparisons.is_empty()).then(|| format!("{word} {}", tests.join(" and ")))
    }

    fn operand(&self, operand: &Operand) -> String {
        match operand {
            Operand::Value(reference) => self.0.ref_text(reference),
            Operand::Literal(Literal::String(text)) => format!("\"{text}\""),
            Operand::Literal(Literal::Bool(value)) => value.to_string(),
            Operand::Literal(Literal::Int(value)) => value.to_string(),
        }
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::Unspecified => "an unspecified condition".into(),
            Condition::Eq { value, equals } => {
                format!("{} = {}", self.0.ref_text(value), self.operand(equals))
            }
            Condition::Present(value) => format!("{} is present", self.0.ref_text(value)),
            Condition::And(parts) => parts.iter().map(|part| self.condition(part)).join(" and "),
            Condition::Not(inner) => format!("not ({})", self.condition(inner)),
        }
    }
}
