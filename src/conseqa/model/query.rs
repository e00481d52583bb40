//! Questions about a model that several parts ask.

use itertools::Itertools;

use super::{
    BindingId, BindingKind, Block, EffectId, EffectKind, ExternalIdempotency, InputId, InputKind, Key, Model,
    OperationId, Path, Ref, ResultType, SchemaId, Source, StepId, StepKind, TransactionId, Work,
};

impl Model {
    /// Every step of a block, depth first: a step comes before its arms.
    pub fn steps_in(&self, block: &Block) -> Vec<StepId> {
        let mut found = Vec::new();
        let mut pending: Vec<StepId> = block.iter().rev().copied().collect();
        while let Some(step) = pending.pop() {
            found.push(step);
            pending.extend(self[step].kind.arms().into_iter().flatten().rev());
        }
        found
    }

    /// The transactions that the operation's program runs, each once, in program order.
    pub fn transactions_of(&self, operation: OperationId) -> Vec<TransactionId> {
        let run = |step: StepId| match self[step].kind {
            StepKind::Transaction { transaction, .. } => Some(transaction),
            _ => None,
        };
        self.steps_in(&self[operation].program).into_iter().filter_map(run).unique().collect()
    }

    /// The effect behind an intent, a handle or a result.
    pub fn bound_effect(&self, binding: BindingId) -> Option<EffectId> {
        match self[binding].kind {
            BindingKind::Intent(effect) | BindingKind::Handle(effect) | BindingKind::Result(effect) => {
                Some(effect)
            }
            BindingKind::Read(_) | BindingKind::Output(_) => None,
        }
    }

    pub fn effect_of(&self, work: &Work) -> EffectId {
        match work {
            Work::Effect { effect, .. } => *effect,
            Work::Intent(intent) => self.bound_effect(*intent).expect("an intent names an effect"),
        }
    }

    pub fn is_side_effect_free(&self, effect: EffectId) -> bool {
        matches!(&self[effect].kind,
            EffectKind::External(call) if call.idempotency.value == ExternalIdempotency::SideEffectFree)
    }

    /// The inputs that get what an effect sends.
    pub fn receivers(&self, effect: EffectId) -> Vec<InputId> {
        match self[effect].kind {
            EffectKind::Request { target, .. } => vec![target],
            EffectKind::External(_) => Vec::new(),
            EffectKind::Message { channel, schema } => self
                .input_ids()
                .filter(|&input| self[input].message().is_some_and(|message| message.channel == channel))
                .filter(|&input| self[input].schemas.contains(&schema))
                .collect(),
        }
    }

    pub fn result_type(&self, effect: EffectId) -> Option<&ResultType> {
        match &self[effect].kind {
            EffectKind::Message { .. } => None,
            EffectKind::Request { target, .. } => self[*target].request().map(|request| &request.result),
            EffectKind::External(external) => external.result.as_ref(),
        }
    }

    pub fn bound_result_type(&self, result: BindingId) -> Option<&ResultType> {
        self.result_type(self.bound_effect(result)?)
    }

    /// The schema of a message or request effect.
    pub fn payload_schema(&self, effect: EffectId) -> Option<SchemaId> {
        match self[effect].kind {
            EffectKind::Message { schema, .. } | EffectKind::Request { schema, .. } => Some(schema),
            EffectKind::External(_) => None,
        }
    }

    /// Every schema in which a path of this source is read.
    pub fn source_schemas(&self, source: Source) -> Vec<SchemaId> {
        let only = match source {
            Source::Input(input) => return self[input].schemas.clone(),
            Source::Effect(effect) => self.payload_schema(effect),
            Source::Read(binding) | Source::Output(binding) => match self[binding].kind {
                BindingKind::Read(object) => Some(self[object].schema),
                BindingKind::Output(schema) => Some(schema),
                _ => None,
            },
            Source::ResultOk(result) => self.bound_result_type(result).map(|ty| ty.ok),
            Source::ResultErr { result, class } => {
                self.bound_result_type(result).and_then(|ty| ty.errors.get(class)).map(|error| error.schema)
            }
            Source::MachineSubject(machine) => Some(self[self[machine].object].schema),
        };
        only.into_iter().collect()
    }

    /// The fields that identify a payload of `schema` at this input, if an identity is declared.
    pub fn input_identity(&self, input: InputId, schema: SchemaId) -> Option<&[Path]> {
        match &self[input].kind {
            InputKind::Request(request) => request.identity.value.as_deref(),
            InputKind::Message(message) => self[message.channel].identity.value.as_ref()?.get(schema),
        }
    }

    /// The one input that all of a key comes from.
    pub fn trigger(&self, key: &Key) -> Option<InputId> {
        match key.components.iter().map(|component| component.source).all_equal_value() {
            Ok(Source::Input(input)) => Some(input),
            _ => None,
        }
    }

    pub fn source_name(&self, source: Source) -> &str {
        match source {
            Source::Input(input) => &self[input].name,
            Source::Effect(effect) => &self[effect].name,
            Source::MachineSubject(machine) => &self[machine].name,
            Source::Read(binding)
            | Source::Output(binding)
            | Source::ResultOk(binding)
            | Source::ResultErr { result: binding, .. } => &self[binding].name,
        }
    }

    /// A reference as `ID.path`.
    pub fn ref_text(&self, reference: &Ref) -> String {
        format!("{}.{}", self.source_name(reference.source), reference.path)
    }

    pub fn key_text(&self, key: &Key) -> String {
        key.components.iter().map(|component| self.ref_text(component)).join(", ")
    }
}
