//! A trace as a concrete schedule.

use std::collections::{BTreeMap, HashMap};

use super::file::{Action, Answers, Mark, Message, Point, Schedule, Until};
use super::seed::{Seeds, steering_paths};
use super::values::{Palette, is_constant};
use super::{UnderTest, flow};
use crate::conseqa::model::{Disposition, InputId, Model, ObjectId, Path, StepKind};
use crate::finding::trace::{Ending, Event, Fields, Step, StepKind as TraceStep, Trace};

/// Something that an attempt of the trace sent.
struct Sent<'a> {
    /// Who sent it through which effect, unless it comes from outside the scope.
    source: Option<(&'a str, &'a str, usize)>,
    effect: Option<&'a str>,
    payload: &'a Fields,
    delivered_to: Vec<InputId>,
}

struct Translation<'a> {
    model: &'a Model,
    trace: &'a Trace,
    palette: Palette<'a>,
    sent: Vec<Sent<'a>>,
    /// The index in `sent` of each delivery of the trace.
    deliveries: HashMap<u32, usize>,
    /// By index in `sent`, which is the order of publication.
    messages: BTreeMap<usize, Message>,
    stimuli: Vec<(InputId, &'a Fields)>,
    /// How often each attempt in scope has passed each mark.
    passed: HashMap<&'a str, HashMap<Mark, usize>>,
    actions: Vec<Action>,
}

pub fn schedule(model: &Model, trace: &Trace, scope: &UnderTest) -> Schedule {
    let mut translation = Translation {
        model,
        trace,
        palette: Palette::new(model),
        sent: Vec::new(),
        deliveries: HashMap::new(),
        messages: BTreeMap::new(),
        stimuli: Vec::new(),
        passed: HashMap::new(),
        actions: Vec::new(),
    };
    for (index, step) in trace.steps.iter().enumerate() {
        if step.name.kind == TraceStep::Wait {
            translation.wait(&step.actor, &trace.steps[index..]);
        }
        step.events.iter().for_each(|event| translation.take(&step.actor, event, scope));
    }
    let Translation { mut palette, messages, stimuli, actions, .. } = translation;
    let mut seeds = found_rows(model, trace);
    seeds.serve(&stimuli);
    Schedule {
        name: "the trace".into(),
        needs_dispatch: false,
        unsteered: race_winner(model, trace).map(|effect| format!("{effect} wins a race")),
        rows: seeds.rows(&mut palette),
        messages: messages.into_values().collect(),
        actions,
    }
}

fn events(trace: &Trace) -> impl Iterator<Item = (&str, &Event)> {
    trace.steps.iter().flat_map(|step| step.events.iter().map(|event| (step.actor.as_str(), event)))
}

/// An effect whose result the trace takes from a `race`.
fn race_winner<'a>(model: &Model, trace: &'a Trace) -> Option<&'a String> {
    let handles = model.steps.iter().flat_map(|step| match &step.kind {
        StepKind::Race { handles, bind: Some(_) } => &handles[..],
        _ => &[],
    });
    let raced: Vec<_> =
        handles.filter_map(|&handle| Some(&model[model.bound_effect(handle)?].name)).collect();
    events(trace).find_map(|(_, event)| match event {
        Event::Joined { effect, .. } => raced.contains(&effect).then_some(effect),
        _ => None,
    })
}

fn mark(event: &Event) -> Option<Mark> {
    Some(match event.clone() {
        Event::Locked { transaction, object, .. } => Mark::Locked { transaction, object },
        Event::Read { transaction, object, .. } => Mark::Read { transaction, object },
        Event::Wrote { transaction, object, .. } => Mark::Wrote { transaction, object },
        Event::Committed { transaction, .. } => Mark::Committed { transaction },
        Event::Recovered { transaction, .. } => Mark::Recovered { transaction },
        Event::Rejected { transaction, .. } => Mark::Rejected { transaction },
        Event::Published { effect: Some(effect), .. }
        | Event::Requested { effect, .. }
        | Event::Called { effect, .. } => Mark::Effect { effect },
        _ => return None,
    })
}

impl<'a> Translation<'a> {
    fn take(&mut self, actor: &'a str, event: &'a Event, scope: &UnderTest) {
        let point = mark(event).zip(self.passed.get_mut(actor)).map(|(mark, passed)| {
            let nth = passed.entry(mark.clone()).or_default();
            *nth += 1;
            Point { mark, nth: *nth }
        });
        let nth = point.as_ref().map(|point| point.nth);
        let mut send = |effect: Option<&'a str>, payload| {
            let source = effect.zip(nth).map(|(effect, nth)| (actor, effect, nth));
            self.sent.push(Sent { source, effect, payload, delivered_to: Vec::new() });
        };
        match event {
            Event::Published { effect, payload, .. } => send(effect.as_deref(), payload),
            Event::Requested { effect, payload, .. } => send(Some(effect), payload),
            Event::Started { input, schema, payload, delivery, .. } => {
                let input = self.model.input_ids().find(|&id| self.model[id].name == *input);
                if let Some(input) = input.filter(|&input| scope.has(self.model[input].operation)) {
                    self.start(actor, input, schema, payload, *delivery);
                }
            }
            _ if !self.passed.contains_key(actor) => {}
            Event::Ended { how: Ending::Crashed } => {
                self.actions.push(Action::Crash { attempt: actor.into() })
            }
            Event::Ended { .. } | Event::Returned { .. } => self.run(actor, Until::End),
            _ => {}
        }
        if let Some(point) = point {
            self.run(actor, Until::After(point));
        }
    }

    /// Sends the attempt on to its next statement, where the lock stops it.
    fn wait(&mut self, actor: &str, rest: &[Step]) {
        let Some(passed) = self.passed.get(actor) else { return };
        let mut ahead = rest.iter().filter(|step| step.actor == actor).flat_map(|step| &step.events);
        let point = |mark| Point { nth: passed.get(&mark).map_or(1, |times| times + 1), mark };
        let until = ahead.find_map(mark).map(point).map_or(Until::End, Until::After);
        self.run(actor, until);
    }

    /// Of several steps in a row by one attempt, only the last is a place to pause.
    fn run(&mut self, actor: &str, until: Until) {
        if let Some(Action::Run { attempt, until: earlier, expect }) = self.actions.last_mut()
            && attempt == actor
        {
            // Running to the end checks nothing by itself, so it keeps the work that it must pass.
            if let Until::After(Point {
                mark: Mark::Committed { transaction: site } | Mark::Effect { effect: site },
                ..
            }) = earlier
            {
                expect.insert(site.clone());
            }
            *earlier = until;
        } else {
            self.actions.push(Action::Run { attempt: actor.into(), until, expect: Default::default() });
        }
    }

    fn start(&mut self, actor: &'a str, input: InputId, schema: &str, payload: &'a Fields, delivery: u32) {
        let index = match self.deliveries.get(&delivery) {
            Some(&index) => index,
            None => self.deliver(input, payload),
        };
        self.deliveries.insert(delivery, index);
        let name = format!("message {}", index + 1);
        let message = match self.sent[index].source {
            Some((attempt, effect, nth)) => {
                Message::Attempt { name: name.clone(), attempt: attempt.into(), effect: effect.into(), nth }
            }
            None => {
                let model = self.model;
                let declared = model.schema_ids().find(|&id| model[id].name == schema);
                let concrete =
                    declared.map(|id| self.palette.payload(id, payload, schema)).unwrap_or_default();
                self.stimuli.push((input, payload));
                Message::Outside { name: name.clone(), schema: schema.into(), payload: concrete }
            }
        };
        self.messages.insert(index, message);
        self.passed.insert(actor, HashMap::new());
        let (input, answers) = (self.model[input].name.clone(), self.answers(actor, input));
        self.actions.push(Action::Start { attempt: actor.into(), input, message: name, answers });
    }

    /// Finds what was sent with this payload and has not yet reached the input.
    fn deliver(&mut self, input: InputId, payload: &'a Fields) -> usize {
        let model = self.model;
        let reaches = |name: &str| {
            let effect = model.effect_ids().find(|&id| model[id].name == name);
            effect.is_some_and(|effect| model.receivers(effect).contains(&input))
        };
        let waiting = self.sent.iter().position(|sent| {
            sent.payload == payload && !sent.delivered_to.contains(&input) && sent.effect.is_none_or(reaches)
        });
        let index = waiting.unwrap_or_else(|| {
            self.sent.push(Sent { source: None, effect: None, payload, delivered_to: Vec::new() });
            self.sent.len() - 1
        });
        self.sent[index].delivered_to.push(input);
        index
    }

    /// The attempt's own answers. For a call that it makes after the trace ends, another attempt's final one.
    fn answers(&self, actor: &str, input: InputId) -> Answers {
        let model = self.model;
        let mut answers = Answers::new();
        for effect in flow::effects(model, model[input].operation) {
            let calls = events(self.trace).filter_map(|(caller, event)| match event {
                Event::Called { effect: name, variant: Some(variant), .. } if *name == model[effect].name => {
                    Some((caller, variant))
                }
                _ => None,
            });
            let errors = model.result_type(effect).map_or(&[][..], |result| &result.errors);
            let is_final = |variant: &String| {
                !errors
                    .iter()
                    .any(|error| error.class == *variant && error.disposition.value == Disposition::Retryable)
            };
            let usable = calls.filter(|(caller, variant)| *caller == actor || is_final(variant));
            if let Some((_, variant)) = usable.min_by_key(|(caller, _)| *caller != actor) {
                answers.insert(model[effect].name.clone(), variant.clone());
            }
        }
        answers
    }
}

/// The rows that the trace finds in the store, and those that it finds missing.
fn found_rows<'a>(model: &'a Model, trace: &Trace) -> Seeds<'a> {
    let mut seeds = Seeds::initial(model);
    let mut written = Vec::new();
    for (_, event) in events(trace) {
        let (Event::Read { object, selector, .. }
        | Event::Wrote { object, selector, .. }
        | Event::Locked { object, selector, .. }) = event
        else {
            continue;
        };
        let Some(object) = model.object_ids().find(|&id| model[id].name == *object) else { continue };
        if let Event::Wrote { values, .. } = event {
            written.extend(values.keys().map(|name| (object, name)));
        }
        match event {
            Event::Locked { missed: true, .. } | Event::Wrote { missed: true, .. } => {
                seeds.forbid(object, selector.clone())
            }
            Event::Read { rows, .. } if rows.is_empty() => seeds.forbid(object, selector.clone()),
            Event::Read { rows, .. } => {
                for row in rows {
                    let Some(mut fields) = steering(model, object, selector, row) else { continue };
                    // A branch may have gone by these.
                    let decided = row
                        .iter()
                        .filter(|(name, text)| is_constant(text) && !written.contains(&(object, *name)));
                    fields.extend(decided.map(|(name, text)| (name.clone(), text.clone())));
                    seeds.add(object, fields);
                }
            }
            Event::Wrote { statement, values, .. } if creates(model, object, statement, values) => {
                let identity = model[object].identity.iter().map(Path::to_string);
                let given =
                    |name: String| Some((name.clone(), selector.get(&name).or(values.get(&name))?.clone()));
                seeds.forbid(object, identity.filter_map(given).collect());
            }
            Event::Wrote { .. } => {
                if let Some(row) = steering(model, object, selector, &Fields::new()) {
                    seeds.add(object, row);
                }
            }
            _ => {}
        }
    }
    seeds
}

/// An upsert has the identity among its values only when it inserts.
fn creates(model: &Model, object: ObjectId, statement: &str, values: &Fields) -> bool {
    let has_identity = model[object].identity.iter().any(|path| values.contains_key(&path.to_string()));
    statement == "insert" || (statement == "upsert" && has_identity)
}

/// The fields of a row that steer a run, if its whole identity is known.
fn steering(model: &Model, object: ObjectId, selector: &Fields, row: &Fields) -> Option<Fields> {
    let known = |path: &Path| Some((path.to_string(), row.get(&path.to_string())?.clone()));
    let mut fields: Fields = steering_paths(model, object).filter_map(known).collect();
    fields.extend(selector.clone());
    model[object].identity.iter().all(|path| fields.contains_key(&path.to_string())).then_some(fields)
}
