//! Services, objects, channels and state machines.

use itertools::Itertools;

use super::names::{Declared, Kind};
use super::roles::Role;
use super::{Lowering, all, set};
use crate::conseqa::model::{
    Channel, ChannelId, DataModel, DataModelId, EffectId, EffectKind, Machine, MachineId, Mapping, Object,
    ObjectId, Path, Scalar, SchemaId, Service, Shape, Transition, Type,
};
use crate::conseqa::read::place::Place;
use crate::source::Origin;

impl<'a> Lowering<'a> {
    pub(super) fn data(&mut self) {
        let service = |_: &mut Self, it: Declared<'a>| {
            Some(Service { name: it.name.into(), origin: it.origin, kind: it.body.kind().into() })
        };
        let data_model =
            |_: &mut Self, it: Declared<'a>| Some(DataModel { name: it.name.into(), origin: it.origin });
        self.fill(&[Kind::Service], |model| &mut model.services, service);
        self.fill(&[Kind::DataModel], |model| &mut model.data_models, data_model);
        self.fill(&[Kind::Object], |model| &mut model.objects, Self::object);
        self.fill(&[Kind::Topic, Kind::Outbox], |model| &mut model.channels, Self::channel);
        self.fill(&[Kind::Machine], |model| &mut model.machines, Self::machine);
    }

    fn object(&mut self, declared: Declared<'a>) -> Option<Object> {
        let Declared { name, origin, body, .. } = declared;
        let data_model = DataModelId(self.owner_id(declared)?);
        let schema = self.schema(body.get("schema"))?;
        let is_canonical = matches!(self.model[schema].shape, Shape::Canonical { .. });
        let message = "an object's schema must be canonical, not a fragment";
        self.problems.require(is_canonical, body.get("schema").origin, message);
        let identity = self.tuple(body.get("identity"), schema, "an object's `identity`");
        let version =
            body.get("version").given().and_then(|it| self.version(it.get("field"), schema, &identity));
        // So that no statement is blamed for a version that was lost.
        if !self.problems.is_intact(body.origin) {
            self.problems.lose(origin);
        }
        Some(Object { name: name.into(), origin, data_model, schema, identity, version })
    }

    fn version(&mut self, place: Place<'a>, schema: SchemaId, identity: &[Path]) -> Option<Path> {
        let path = self.path(place, schema)?;
        let field = self.model.resolve(schema, &path)?;
        let is_counter = field.ty == Type::Scalar(Scalar::Int) && !field.optional;
        self.problems.require(is_counter, place.origin, "a version field must be a required `int`");
        let is_apart = identity.iter().all(|part| !part.overlaps(&path));
        self.problems.require(is_apart, place.origin, "a version field must not be part of the identity");
        let object = ObjectId(self.model.objects.len() as u32);
        self.roles.give(object, field.path, Role::Version, place.origin, self.problems);
        Some(path)
    }

    /// A list of paths that must not be empty.
    pub(super) fn tuple(&mut self, list: Place<'a>, schema: SchemaId, what: &str) -> Vec<Path> {
        let paths = self.paths(list, schema);
        self.problems.require(!paths.is_empty(), list.origin, format_args!("{what} must not be empty"));
        paths
    }

    fn channel(&mut self, declared: Declared<'a>) -> Option<Channel> {
        let listed = declared.body.get("messages").given()?;
        let messages = set(all(listed.items().map(|item| self.schema(item)))?);
        let mut channel = Channel {
            name: declared.name.into(),
            origin: declared.origin,
            outbox_of: self.owner_id(declared).map(DataModelId),
            messages,
            identity: listed.fact(None),
        };
        let identity = declared.body.get("message_identity");
        channel.identity =
            identity.fact(identity.get("mapping").given().map(|it| self.mapping(it, &channel, false)));
        Some(channel)
    }

    /// With `single`, each schema maps to one path and not to a list of them.
    pub(super) fn mapping(&mut self, map: Place<'a>, channel: &Channel, single: bool) -> Mapping {
        let mut tuples = Vec::new();
        for (name, tuple) in map.entries() {
            let Some(schema) = self.schema(name) else { continue };
            self.require_carried(channel, schema, name.origin);
            let paths = match single {
                true => self.path(tuple, schema).into_iter().collect(),
                false => self.tuple(tuple, schema, "a key"),
            };
            tuples.push((schema, paths));
        }
        let lined_up = tuples.iter().map(|(_, paths)| paths.len()).filter(|length| *length > 0).all_equal();
        self.problems.require(lined_up, map.origin, "the keys of a mapping must all have the same length");
        Mapping(tuples)
    }

    pub(super) fn require_carried(&mut self, channel: &Channel, schema: SchemaId, origin: Origin) {
        let carried = channel.messages.binary_search(&schema).is_ok();
        let (schema, channel) = (&self.model[schema].name, &channel.name);
        self.problems.require(
            carried,
            origin,
            format_args!("`{schema}` is not among the `messages` of `{channel}`"),
        );
    }

    /// A schema that is sent to, or taken from, a channel.
    pub(super) fn message_schema(
        &mut self,
        place: Place<'a>,
        channel: Option<ChannelId>,
    ) -> Option<SchemaId> {
        let schema = self.schema(place)?;
        if let Some(channel) = channel.filter(|id| self.model[*id].messages.binary_search(&schema).is_err()) {
            self.require_carried(&self.model[channel].clone(), schema, place.origin);
        }
        Some(schema)
    }

    fn machine(&mut self, declared: Declared<'a>) -> Option<Machine> {
        let Declared { name, origin, body, .. } = declared;
        let initial = self.state(body.get("initial"), Some(declared));
        let object = ObjectId(self.id(body.get("subject").get("object"), Kind::Object)?);
        let field = self.path(body.get("subject").get("state"), self.model[object].schema)?;
        let states = set(body.get("states").items().map(|state| state.word().to_owned()).collect());
        Some(Machine {
            name: name.into(),
            origin,
            object,
            field,
            states,
            initial: initial.unwrap_or_default(),
        })
    }

    fn state(&mut self, place: Place<'a>, machine: Option<Declared<'a>>) -> Option<String> {
        self.find_in(place, Kind::State, machine).map(|state| state.name.to_owned())
    }

    pub(super) fn transitions(&mut self) {
        self.fill(&[Kind::Transition], |model| &mut model.transitions, Self::transition);
    }

    fn transition(&mut self, declared: Declared<'a>) -> Option<Transition> {
        let Declared { name, body, .. } = declared;
        let from = set(body.get("from").items().filter_map(|state| self.state(state, self.owner)).collect());
        let to = self.state(body.get("to"), self.owner).unwrap_or_default();
        let [side_effects, outbox_writes] = ["side_effects", "effects"].map(|key| {
            all(body.get(key).entries().into_iter().map(|(id, _)| self.id(id, Kind::Effect).map(EffectId)))
        });
        let (machine, outbox_writes) = (MachineId(self.owner_id(declared)?), outbox_writes?);
        let home = self.model[self.model[machine].object].data_model;
        for (effect, written) in outbox_writes.iter().zip(body.get("effects").values()) {
            if let EffectKind::Message { channel, .. } = self.model[*effect].kind {
                let home_name = &self.model[home].name;
                let message =
                    format_args!("this outbox must be in `{home_name}`, with the state machine's object");
                self.problems.require(
                    self.model[channel].outbox_of == Some(home),
                    written.get("outbox").origin,
                    message,
                );
            }
        }
        body.get("side_effects").given()?;
        side_effects?;
        Some(Transition { name: name.into(), machine, from, to, outbox_writes })
    }
}
