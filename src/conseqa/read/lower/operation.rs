//! Operations: their inputs, then their programs and requirements.

use rustc_hash::FxHashMap;

use super::names::{Declared, Kind};
use super::runtime::{delivery, limit};
use super::{Lowering, all, set};
use crate::conseqa::model::{
    Batching, ChannelId, Delivery, Dispatch, Disposition, ErrorClass, Fact, Generation,
    IdempotencyRequirement, Input, InputId, InputKind, LaneRouting, MessageInput, Operation, OperationId,
    Order, RecoverabilityRequirement, Ref, RequestInput, ResultType, SchemaId, ServiceId, Source,
};
use crate::conseqa::read::place::Place;
use crate::source::Diagnostic;

impl<'a> Lowering<'a> {
    pub(super) fn interfaces(&mut self) {
        self.fill(&[Kind::Operation], |model| &mut model.operations, Self::operation);
        self.fill(&[Kind::Input], |model| &mut model.inputs, Self::input);
        for input in self.model.input_ids() {
            let operation = self.model[input].operation;
            self.model.operations[operation.index()].inputs.push(input);
        }
        if self.model.generation >= Generation::Dsl(2) {
            self.check_outbox_consumers();
        }
    }

    fn operation(&mut self, declared: Declared<'a>) -> Option<Operation> {
        let body = declared.body;
        Some(Operation {
            name: declared.name.into(),
            origin: declared.origin,
            // Nothing here looks at the service, so the rest can be checked without it.
            service: ServiceId(self.id(body.get("service"), Kind::Service).unwrap_or_default()),
            description: body.get("description").text().map(str::to_owned),
            inputs: Vec::new(),
            program: Vec::new(),
            concurrency: body.get("execution").get("concurrency").given().map(limit),
            invocation_lock: None,
            serialization: Vec::new(),
            ordering: Vec::new(),
            idempotency: Vec::new(),
            recoverability: Vec::new(),
        })
    }

    fn input(&mut self, declared: Declared<'a>) -> Option<Input> {
        let Declared { name, origin, body, .. } = declared;
        let (schemas, kind) = match body.kind() {
            "request" => self.request_input(body)?,
            "subscription" => self.message_input(declared, body.get("topic"), Kind::Topic)?,
            _ => self.message_input(declared, body.get("outbox"), Kind::Outbox)?,
        };
        let dispatch = body.get("dispatch").given().map_or(Fact { value: Dispatch::Absent, origin }, lanes);
        let operation = OperationId(self.owner_id(declared)?);
        Some(Input { name: name.into(), origin, operation, schemas, kind, dispatch })
    }

    fn request_input(&mut self, body: Place<'a>) -> Option<(Vec<SchemaId>, InputKind)> {
        let result = self.result_type(body.get("result"));
        let schema = self.schema(body.get("schema"))?;
        let identity = body.get("identity");
        let fields =
            identity.get("fields").given().map(|it| self.tuple(it, schema, "an identity's `fields`"));
        Some((
            vec![schema],
            InputKind::Request(RequestInput { identity: identity.fact(fields), result: result? }),
        ))
    }

    /// Facts that only `runtime` can state are absent so far, and have the input as their origin.
    fn message_input(
        &mut self,
        input: Declared<'a>,
        name: Place<'a>,
        kind: Kind,
    ) -> Option<(Vec<SchemaId>, InputKind)> {
        let Declared { origin, body, .. } = input;
        let channel = self.id(name, kind).map(ChannelId);
        let admitted = body.get("messages");
        let schemas = match admitted.kind() {
            "only" => set(all(admitted.get("schemas").items().map(|it| self.message_schema(it, channel)))?),
            "" if kind == Kind::Topic => return None,
            _ => self.model[channel?].messages.clone(),
        };
        let redrives = kind == Kind::Outbox && self.model.generation >= Generation::Dsl(2);
        let implied = if redrives { Delivery::AtLeastOnce } else { Delivery::Unspecified };
        let message = MessageInput {
            channel: channel?,
            delivery: body.get("delivery").given().map_or(Fact { value: implied, origin }, delivery),
            grouping: Fact { value: None, origin },
            order: Fact { value: Order::Unspecified, origin },
            batching: Fact { value: Batching::None, origin },
        };
        Some((schemas, InputKind::Message(message)))
    }

    pub(super) fn result_type(&mut self, place: Place<'a>) -> Option<ResultType> {
        let ok = self.schema(place.get("ok"));
        let classes = match self.model.generation >= Generation::Dsl(4) {
            true => place.get("errors").entries().into_iter().map(|(class, it)| (class.word(), it)).collect(),
            false => vec![("err", place.get("err"))],
        };
        let errors = all(classes.into_iter().map(|(class, error)| {
            let written = error.get("disposition");
            let disposition = written.fact(match written.word() {
                "terminal" => Disposition::Terminal,
                "retryable" => Disposition::Retryable,
                _ => Disposition::Unspecified,
            });
            let schema = self.schema(if error.is_map() { error.get("schema") } else { error })?;
            Some(ErrorClass { class: class.into(), schema, disposition })
        }));
        // With a class missing, each of its arms would be blamed.
        self.problems.is_intact(place.origin).then_some(ResultType { ok: ok?, errors: errors? })
    }

    fn check_outbox_consumers(&mut self) {
        let mut consumers = FxHashMap::default();
        for input in &self.model.inputs {
            let Some(channel) = input.message().map(|message| message.channel) else { continue };
            let first = *consumers.entry(channel).or_insert(input.origin);
            if first != input.origin && self.model[channel].outbox_of.is_some() {
                let message =
                    format!("the outbox `{}` must have exactly one consumer", self.model[channel].name);
                self.problems
                    .object(Diagnostic::new(input.origin, message).related(first, "another consumer"));
            }
        }
        let inputs_whole = self.names.of(&[Kind::Input]).len() == self.model.inputs.len();
        for id in self.model.channel_ids().filter(|id| inputs_whole && !consumers.contains_key(id)) {
            let channel = &self.model[id];
            if channel.outbox_of.is_some() && !self.problems.is_doubtful(&channel.name) {
                let message = format!("the outbox `{}` has no consumer", channel.name);
                let help = "give one operation an input of `kind: outbox` that names it";
                self.problems.object(Diagnostic::new(channel.origin, message).help(help));
            }
        }
    }

    /// A request input, named by `{operation, input}`.
    pub(super) fn boundary(&mut self, place: Place<'a>) -> Option<InputId> {
        let operation = self.find(place.get("operation"), Kind::Operation);
        self.request_of(place.get("input"), operation)
    }

    pub(super) fn request_of(&mut self, name: Place<'a>, operation: Option<Declared<'a>>) -> Option<InputId> {
        let input = InputId(self.id_in(name, Kind::Input, operation)?);
        if self.model[input].request().is_none() {
            self.problems.refuse(Diagnostic::new(
                name.origin,
                format_args!("`{}` is not a request input", name.word()),
            ));
            return None;
        }
        Some(input)
    }

    /// All that holds references, now that everything they can name is in the model.
    pub(super) fn bodies(&mut self) {
        for effect in self.names.of(&[Kind::Effect]).into_iter().filter(|effect| !effect.in_program) {
            self.owner = self.names.owner(effect);
            self.effect_keys(effect);
        }
        for transaction in self.names.of(&[Kind::Transaction]).into_iter().filter(|it| !it.in_program) {
            self.owner = self.names.owner(transaction);
            if let Some(id) = self.transaction(transaction.name, transaction.origin, transaction.body) {
                self.names.assign(transaction, id.0);
            }
        }
        for (operation, id) in self.names.of(&[Kind::Operation]).into_iter().zip(self.model.operation_ids()) {
            self.owner = Some(operation);
            self.model.operations[id.index()].program = self.block(operation.body.get("program"), id, "");
            self.requirements(id, operation.body.get("requirements"));
            self.invocation_lock(id, operation.body);
        }
        if self.problems.is_whole() {
            self.check_obligation_ids();
        }
    }

    fn requirements(&mut self, id: OperationId, place: Place<'a>) {
        let serialization = self.keyed_by_reference(place.get("serialization"));
        let ordering = self.keyed_by_reference(place.get("ordering"));
        let idempotency = place.get("idempotency").items().map(|item| {
            let replay_consistent = item.get("result").word() == "replay_consistent";
            item.fact(IdempotencyRequirement { key: self.key(item.get("key")), replay_consistent })
        });
        let idempotency = idempotency.collect();
        let recoverability = place.get("recoverability").items().map(|item| {
            let guaranteed = item.get("completion").word() == "guaranteed";
            item.fact(RecoverabilityRequirement { key: self.key(item.get("key")), guaranteed })
        });
        let recoverability = recoverability.collect();
        let operation = &mut self.model.operations[id.index()];
        (operation.serialization, operation.ordering) = (serialization, ordering);
        (operation.idempotency, operation.recoverability) = (idempotency, recoverability);
    }

    pub(super) fn keyed_by_reference(&mut self, list: Place<'a>) -> Vec<Fact<Ref>> {
        list.items().filter_map(|item| Some(item.fact(self.reference(item.get("key"))?))).collect()
    }

    fn invocation_lock(&mut self, id: OperationId, body: Place<'a>) {
        let Some(lock) = body.get("invocation_lock").given() else { return };
        let Some(key) = self.reference(lock.get("key")) else { return };
        let message = "an operation with an `invocation_lock` must have exactly one input";
        self.problems.require(body.get("inputs").entries().len() == 1, lock.origin, message);
        let message = "the key of an `invocation_lock` must come from the operation's input";
        self.problems.require(matches!(key.source, Source::Input(_)), key.origin, message);
        self.model.operations[id.index()].invocation_lock = Some(key);
    }

    /// Ids may hold dots, so operation `a.b` with transaction `c` would clash with `a` with `b.c`.
    fn check_obligation_ids(&mut self) {
        let mut seen = FxHashMap::default();
        for obligation in self.model.obligations() {
            if let Some(first) = seen.insert(obligation.id.clone(), obligation.origin) {
                let message = format!("two requirements would share the obligation id `{}`", obligation.id);
                let error = Diagnostic::new(obligation.origin, message).related(first, "the other one");
                self.problems.object(error.help("rename one of their operations or transactions"));
            }
        }
    }
}

fn lanes(dispatch: Place<'_>) -> Fact<Dispatch> {
    let written = dispatch.get("routing");
    let routing = written.fact(match written.word() {
        "unconstrained" => LaneRouting::Unconstrained,
        "single_lane" => LaneRouting::SingleLane,
        "by_topic_key" => LaneRouting::ByTopicKey,
        _ => LaneRouting::Unspecified,
    });
    dispatch.fact(Dispatch::Lanes { routing, concurrency: limit(dispatch.get("lane_concurrency")) })
}
