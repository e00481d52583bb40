//! A value is used only where every path has made it. One walk of each program decides this.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::conseqa::model::{
    BindingId, BindingKind, Block, Deduplication, EffectId, EffectKind, Model, Operand, Operation,
    OperationId, Path, Ref, Source, StatementKind, Step, StepKind, Transaction, TransactionId, Values, Work,
};
use crate::conseqa::read::problems::Problems;
use crate::source::Diagnostic;
use crate::source::Origin;

pub fn check(model: &Model, incomplete: &FxHashSet<TransactionId>, problems: &mut Problems) {
    let summarise = |id| (!incomplete.contains(&id)).then(|| summarise(model, &model[id], problems));
    let summaries: Vec<Option<Summary<'_>>> = model.transaction_ids().map(summarise).collect();
    for operation in model.operation_ids() {
        let mut walk = Walk {
            model,
            operation,
            summaries: &summaries,
            problems,
            made: FxHashSet::default(),
            trail: Vec::new(),
            arms: Vec::new(),
        };
        walk.block(&model[operation].program);
        for key in requirement_refs(&model[operation]).filter(|key| matches!(key.source, Source::Read(_))) {
            problems.object(misplaced_read(model, key));
        }
    }
}

/// What a transaction takes from the program before it, and what its commit adds.
#[derive(Default)]
struct Summary<'m> {
    needs: Vec<&'m Ref>,
    makes: FxHashSet<BindingId>,
}

fn summarise<'m>(model: &'m Model, transaction: &'m Transaction, problems: &mut Problems) -> Summary<'m> {
    let mut summary = Summary { needs: opening_refs(transaction), ..Summary::default() };
    let mut reads: FxHashMap<BindingId, Option<&[Path]>> = FxHashMap::default();
    for statement in &transaction.statements {
        for used in statement_refs(model, &statement.kind) {
            match used.source {
                Source::Output(output) if summary.makes.contains(&output) => {}
                Source::Read(read) if reads.contains_key(&read) => {
                    let was_read =
                        reads[&read].is_none_or(|fields| fields.iter().any(|it| used.path.starts_with(it)));
                    let message = format_args!("`{}` does not read `{}`", model[read].name, used.path);
                    problems.require(was_read, used.origin, message);
                }
                _ => summary.needs.push(used),
            }
        }
        match &statement.kind {
            StatementKind::Read { bind, fields, .. } => reads.extend([(*bind, fields.as_deref())]),
            StatementKind::EstablishIntent { bind, .. } | StatementKind::EstablishOutput { bind, .. } => {
                summary.makes.insert(*bind);
            }
            StatementKind::Transition { intents, .. } => {
                summary.makes.extend(intents.iter().filter_map(|it| it.bind))
            }
            _ => {}
        }
    }
    // Reads are judged here, since no step need name a transaction of a catalog.
    summary.needs.retain(|used| match used.source {
        Source::Read(read) => {
            if model[read].operation == transaction.operation {
                problems.object(misplaced_read(model, used));
            }
            false
        }
        source => matches!(source, Source::Output(_) | Source::ResultOk(_) | Source::ResultErr { .. }),
    });
    summary
}

fn misplaced_read(model: &Model, used: &Ref) -> Diagnostic {
    let name = model.source_name(used.source);
    Diagnostic::new(
        used.origin,
        format_args!("the read `{name}` can be used only by later statements of its transaction"),
    )
    .help("hand a value on with `establish_transaction_output`")
}

struct Walk<'a, 'm> {
    model: &'m Model,
    operation: OperationId,
    /// `None` for a transaction that lost a statement to an error.
    summaries: &'a [Option<Summary<'m>>],
    problems: &'a mut Problems,
    made: FxHashSet<BindingId>,
    /// What is in `made`, in order, so that an arm can be undone.
    trail: Vec<BindingId>,
    /// What the match arms around the current step give access to.
    arms: Vec<Source>,
}

impl Walk<'_, '_> {
    /// Says whether control can reach the block's end.
    fn block(&mut self, block: &Block) -> bool {
        block.iter().all(|step| self.step(&self.model[*step]))
    }

    fn step(&mut self, step: &Step) -> bool {
        match &step.kind {
            StepKind::Transaction { transaction, rejected } => {
                return self.transaction(*transaction, rejected.as_ref());
            }
            StepKind::Execute { work, bind } => {
                self.work(work, step.origin);
                self.make(*bind);
            }
            StepKind::Launch { work, handle } => {
                self.work(work, step.origin);
                self.make([*handle]);
            }
            StepKind::JoinAll { handles } => {
                handles.iter().for_each(|joined| self.need(joined.handle, step.origin));
                self.make(handles.iter().filter_map(|joined| joined.bind));
            }
            StepKind::Race { handles, bind } => {
                handles.iter().for_each(|handle| self.need(*handle, step.origin));
                self.make(*bind);
            }
            StepKind::Match { result, ok, errors } => {
                return self.match_result(*result, ok, errors, step.origin);
            }
            StepKind::Branch { condition, then, otherwise } => {
                condition.value.refs().into_iter().for_each(|used| self.reference(used));
                let ends = [then, otherwise].map(|arm| self.arm(arm));
                return self.join(ends.into());
            }
            StepKind::Return { values, .. } => roots(values).for_each(|used| self.reference(used)),
            StepKind::Complete | StepKind::Abandon => {}
        }
        !step.kind.is_terminal()
    }

    fn transaction(&mut self, id: TransactionId, rejected: Option<&Block>) -> bool {
        let Some(summary) = &self.summaries[id.index()] else { return false };
        summary.needs.iter().for_each(|used| self.reference(used));
        let committed = Some(summary.makes.iter().copied().collect());
        let ends = vec![committed, rejected.and_then(|arm| self.arm(arm))];
        self.join(ends)
    }

    fn match_result(&mut self, result: BindingId, ok: &Block, errors: &[Block], origin: Origin) -> bool {
        self.need(result, origin);
        let errors = errors.iter().enumerate().map(|(class, arm)| (Source::ResultErr { result, class }, arm));
        let walk = |(source, arm)| {
            self.arms.push(source);
            let end = self.arm(arm);
            self.arms.pop();
            end
        };
        let ends = std::iter::once((Source::ResultOk(result), ok)).chain(errors).map(walk).collect();
        self.join(ends)
    }

    /// What an arm adds, if control reaches its end. It is not kept.
    fn arm(&mut self, block: &Block) -> Option<Vec<BindingId>> {
        let before = self.trail.len();
        let goes_on = self.block(block);
        let added = self.trail.split_off(before);
        for binding in &added {
            self.made.remove(binding);
        }
        goes_on.then_some(added)
    }

    /// Keeps what all arms that go on have made, and says whether there are any.
    fn join(&mut self, ends: Vec<Option<Vec<BindingId>>>) -> bool {
        let going_on = ends.iter().flatten().count();
        let counts = ends.into_iter().flatten().flatten().counts();
        self.make(counts.into_iter().filter(|(_, count)| *count == going_on).map(|(binding, _)| binding));
        going_on > 0
    }

    fn make(&mut self, bindings: impl IntoIterator<Item = BindingId>) {
        self.trail.extend(bindings.into_iter().filter(|binding| self.made.insert(*binding)));
    }

    fn need(&mut self, id: BindingId, origin: Origin) {
        let binding = &self.model[id];
        if self.made.contains(&id) || self.problems.is_doubtful(&binding.name) {
            return;
        }
        let (noun, made) = match binding.kind {
            BindingKind::Intent(_) => ("intent", "established"),
            BindingKind::Handle(_) => ("handle", "launched"),
            BindingKind::Result(_) => ("result", "bound"),
            BindingKind::Read(_) | BindingKind::Output(_) => ("output", "established"),
        };
        let message = format!("the {noun} `{}` is not {made} on every path to here", binding.name);
        self.problems.object(Diagnostic::new(origin, message).related(binding.origin, "declared here"));
    }

    fn work(&mut self, work: &Work, origin: Origin) {
        match work {
            Work::Intent(intent) => self.need(*intent, origin),
            Work::Effect { effect, values } => {
                roots(values).chain(effect_refs(self.model, *effect)).for_each(|used| self.reference(used));
            }
        }
    }

    fn reference(&mut self, used: &Ref) {
        let (binding, arm) = match used.source {
            Source::Input(_) | Source::Effect(_) | Source::MachineSubject(_) => return,
            Source::Read(_) => return self.problems.object(misplaced_read(self.model, used)),
            Source::Output(output) => (output, None),
            Source::ResultOk(result) => (result, Some("the `ok` arm")),
            Source::ResultErr { result, .. } => (result, Some("an error arm")),
        };
        match arm {
            // A transition can name values of each operation that applies it.
            _ if self.model[binding].operation != self.operation => {}
            None => self.need(binding, used.origin),
            Some(arm) => {
                let message = format_args!(
                    "this can be read only inside {arm} of a match on `{}`",
                    self.model[binding].name
                );
                self.problems.require(self.arms.contains(&used.source), used.origin, message);
            }
        }
    }
}

fn roots(values: &Values) -> impl Iterator<Item = &Ref> {
    values.from.iter().flatten()
}

fn effect_refs(model: &Model, effect: EffectId) -> impl Iterator<Item = &Ref> {
    let identity = match &model[effect].kind {
        EffectKind::External(external) => external.identity.value.as_ref(),
        _ => None,
    };
    let links = model[effect].links.value.iter().flat_map(|link| [&link.source, &link.target]);
    links.chain(identity).flat_map(|key| &key.components)
}

fn requirement_refs(operation: &Operation) -> impl Iterator<Item = &Ref> {
    let idempotency = operation.idempotency.iter().map(|fact| &fact.value.key);
    let recoverability = operation.recoverability.iter().map(|fact| &fact.value.key);
    let single = operation.serialization.iter().chain(&operation.ordering).map(|fact| &fact.value);
    idempotency.chain(recoverability).flat_map(|key| &key.components).chain(single)
}

/// What a transaction needs before its first statement.
fn opening_refs(transaction: &Transaction) -> Vec<&Ref> {
    let mut refs: Vec<&Ref> = transaction.serializability.iter().map(|fact| &fact.value).collect();
    refs.extend(transaction.ordering.iter().flat_map(|fact| [&fact.value.key, &fact.value.position]));
    if let Deduplication::By(key) = &transaction.deduplication.value {
        refs.extend(&key.components);
    }
    refs
}

fn statement_refs<'m>(model: &'m Model, statement: &'m StatementKind) -> Vec<&'m Ref> {
    let compared = statement.target().into_iter().flat_map(|it| &it.equalities).chain(statement.compare());
    let operands =
        compared.filter_map(|it| if let Operand::Value(value) = &it.value { Some(value) } else { None });
    let mut refs: Vec<&Ref> = operands.collect();
    let mut send = |effect: Option<EffectId>, values: &'m Values| {
        refs.extend(roots(values).chain(effect.into_iter().flat_map(|effect| effect_refs(model, effect))));
    };
    match statement {
        StatementKind::Insert { values, .. }
        | StatementKind::Update { values, .. }
        | StatementKind::CompareAndSet { values, .. }
        | StatementKind::EstablishOutput { values, .. } => send(None, values),
        StatementKind::Upsert { insert_values, update_values, .. } => {
            send(None, insert_values);
            send(None, update_values);
        }
        StatementKind::EstablishIntent { bind, values } => send(model.bound_effect(*bind), values),
        StatementKind::WriteOutbox { effect, values } => send(Some(*effect), values),
        StatementKind::Transition { intents, outbox_writes, .. } => {
            intents.iter().for_each(|intent| send(Some(intent.effect), &intent.values));
            outbox_writes.iter().for_each(|(effect, values)| send(Some(*effect), values));
        }
        StatementKind::AdvanceCursor { incoming: value, .. }
        | StatementKind::Fence { token: value, .. }
        | StatementKind::ValidateVersion { expected: value, .. } => refs.push(value),
        StatementKind::Read { .. }
        | StatementKind::Delete { .. }
        | StatementKind::Lock { .. }
        | StatementKind::BumpVersion { .. } => {}
    }
    refs
}
