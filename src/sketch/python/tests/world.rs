//! A planner and a world that answer by rote. `cpython.py` has the same world for CPython.

use std::sync::Arc;

use itertools::Itertools;

use crate::sketch::halt::Halt;
use crate::sketch::python::code::StatementId;
use crate::sketch::python::*;
use crate::sketch::snippet::Snippet;
use crate::sketch::value::{Decimal, Row, Value, fresh};
use crate::source::{LoadError, Origin, Sources};

const MOST_EFFECTS: i64 = 300;

pub struct Sketch {
    pub program: Program,
    pub sources: Sources,
    pub statements: Vec<Snippet>,
}

pub fn int(number: i64) -> Value {
    Value::Int(number)
}

fn spell(value: &Value) -> String {
    match value {
        Value::Text(text) => fresh::spelt(text, |number| format!("id{number}")),
        _ => "noon".into(),
    }
}

fn shown(values: &[Value]) -> String {
    values.iter().map(|value| repr(value, &spell)).join(", ")
}

struct Explaining;

impl Observer for Explaining {
    fn spell(&self) -> Option<&dyn Fn(&Value) -> String> {
        Some(&spell)
    }
}

pub fn signature(id: StatementId, snippet: &Snippet) -> Signature {
    let text = snippet.text.trim().to_lowercase();
    let parameter = |(at, mark): (usize, &str)| {
        let name: String = snippet.text[at + 1..]
            .chars()
            .take_while(|letter| letter.is_alphanumeric() || *letter == '_')
            .collect();
        let is_code =
            snippet.text[..at].matches('\'').count().is_multiple_of(2) && !snippet.text[..at].ends_with(':');
        let origin = snippet.origin(at as u32, (at + 1 + name.len()) as u32);
        let parameter = if mark == "$" { Err(name.parse::<usize>().ok()?.checked_sub(1)?) } else { Ok(name) };
        (is_code && parameter != Ok(String::new())).then_some((parameter, origin))
    };
    let is_select = text.starts_with("select") || text.starts_with("with");
    Signature {
        id,
        parameters: snippet.text.match_indices([':', '$']).filter_map(parameter).collect(),
        gives_rows: is_select || text.contains("returning"),
        is_plain_read: is_select && !text.contains(" for "),
    }
}

impl Sketch {
    pub fn parse(text: &str) -> Result<Self, LoadError> {
        Modules::parse("sketch.py", text).and_then(Self::of)
    }

    pub fn of((modules, sources): (Modules, Sources)) -> Result<Self, LoadError> {
        let mut statements = Vec::new();
        let compiled = modules.compile(&mut |snippet| {
            statements.push(snippet.clone());
            Some(signature(statements.len() as StatementId - 1, snippet))
        });
        match compiled {
            Ok(program) => Ok(Self { program, sources, statements }),
            Err(diagnostics) => Err(LoadError::new(sources, diagnostics)),
        }
    }

    pub fn id(&self, name: &str) -> FunctionId {
        self.program.functions.iter().position(|function| &*function.name == name).unwrap() as FunctionId
    }

    pub fn text(&self, origin: Origin) -> &str {
        &self.sources.files[origin.file as usize].text[origin.start as usize..origin.end as usize]
    }

    /// A line for each effect, and then for the end. The machine is settled at each pause.
    pub fn run(&self, function: FunctionId, arguments: &[Value], explains: bool) -> Vec<String> {
        let observer: &mut dyn Observer = if explains { &mut Explaining } else { &mut () };
        let (mut lines, mut machine) = (Vec::new(), Machine::default());
        let mut next =
            Machine::start(&self.program, function, arguments, observer).map(|(started, pause)| {
                machine = started;
                pause
            });
        for count in 1..=MOST_EFFECTS {
            match next {
                Ok(Pause::Asks(request)) => {
                    machine.settle(&self.program);
                    let mut again = machine.clone();
                    again.settle(&self.program);
                    assert_eq!(again, machine, "settling twice changes nothing");
                    lines.push(self.line(&request));
                    let origin = machine.place(&self.program).1;
                    let raise =
                        |class| Exception { class, arguments: Vec::new(), is_deliberate: false, origin };
                    next =
                        machine.resume(&self.program, self.answer(request, count).map_err(raise), observer);
                    continue;
                }
                Ok(Pause::Returned(value)) => lines.push(format!("returned {}", shown(&[value]))),
                Ok(Pause::Raised(exception)) => {
                    let name = self.program.class_name(exception.class);
                    lines.push(if exception.is_deliberate {
                        format!("raised {name}({})", shown(&exception.arguments))
                    } else {
                        format!("escaped {name}")
                    });
                }
                Ok(Pause::Failed(failure)) if explains => {
                    lines.extend([failure.text].into_iter().chain(failure.explanation))
                }
                Ok(Pause::Failed(_)) => lines.push("failed".into()),
                Err((Halt::Limit(why), _)) => lines.push(format!("limit: {why}")),
                Err((Halt::Unsupported(why), _)) => lines.push(format!("unsupported: {why}")),
            }
            return lines;
        }
        lines.push("limit: too many effects".into());
        lines
    }

    fn line(&self, request: &Request) -> String {
        let call = |verb: &str, id: &FunctionId, arguments: &[Value]| {
            format!("{verb} {}({})", self.program.functions[*id as usize].name, shown(arguments))
        };
        let one = |value: &Value| repr(value, &spell);
        match request {
            Request::Sql { statement, arguments, replica } => {
                let verb =
                    self.statements[*statement as usize].text.split_whitespace().next().unwrap_or_default();
                format!("{verb}({}){}", shown(arguments), if *replica { " on the replica" } else { "" })
            }
            Request::Begin { level, .. } => level.map_or("begin".into(), |level| format!("begin {level:?}")),
            Request::Leave { by_exception } => if *by_exception { "rollback" } else { "commit" }.into(),
            Request::BeginAtomic => "begin atomic".into(),
            Request::LeaveAtomic => "end atomic".into(),
            Request::Send { job, arguments, wait, outbox } => {
                format!("{} after {wait}", call(if *outbox { "outbox" } else { "send" }, job, arguments))
            }
            Request::Call { request, arguments } => call("call", request, arguments),
            Request::Service { service, arguments } => call("service", service, arguments),
            Request::Start { handler, arguments, after } => {
                format!("{} after {after:?}", call("start", handler, arguments))
            }
            Request::Choose { options } => format!("choose among {}", options.len()),
            Request::Fresh => "fresh".into(),
            Request::Sleep(milliseconds) => format!("sleep {milliseconds}"),
            Request::Cache(CacheOperation::Get { key }) => format!("get {}", one(key)),
            Request::Cache(CacheOperation::Incr { key, by }) => format!("incr {} by {by}", one(key)),
            Request::Cache(CacheOperation::Set { key, value, ttl, nx }) => format!(
                "set {} to {} for {}{}",
                one(key),
                one(value),
                ttl.unwrap_or(0),
                if *nx { " if absent" } else { "" }
            ),
            Request::Cache(CacheOperation::Delete { key, only_if }) => format!(
                "delete {}{}",
                one(key),
                only_if.iter().map(|value| format!(" if {}", one(value))).join("")
            ),
            Request::Calls(function) => call("calls of", function, &[]),
        }
    }

    /// The answer to the request with this number, which counts from 1.
    fn answer(&self, request: Request, count: i64) -> Result<Value, Class> {
        let rows = |extra: Option<&Value>| {
            let columns: Arc<[Arc<str>]> = ["id", "name", "price", "extra"].map(Into::into).into();
            let row = |id: i64| {
                let price = Value::Decimal(Decimal { digits: (id * 175 - 400).into(), scale: 2 });
                let values = vec![
                    int(id),
                    Value::text(["ann", "bob"][id as usize % 2]),
                    price,
                    extra.cloned().unwrap_or_default(),
                ];
                Value::Row(Arc::new(Row { columns: columns.clone(), values }))
            };
            Value::list((count..count + [0, 2, 1, 3, 2, 1, 2][count as usize % 7]).map(row).collect())
        };
        match request {
            Request::Sql { statement, arguments, .. }
                if signature(0, &self.statements[statement as usize]).gives_rows =>
            {
                Ok(rows(arguments.first()))
            }
            Request::Calls(_) => Ok(rows(None)),
            Request::Sql { .. } if count % 4 == 0 => Err(Class::UniqueViolation),
            Request::Leave { by_exception: false } if count % 5 == 0 => Err(Class::SerializationFailure),
            Request::Call { .. } | Request::Service { .. } if count % 6 == 0 => Err(Class::Timeout),
            Request::Call { arguments, .. } | Request::Service { arguments, .. } => {
                Ok(Value::list(arguments))
            }
            Request::Sql { .. }
            | Request::Cache(CacheOperation::Get { .. } | CacheOperation::Incr { .. }) => Ok(int(count)),
            Request::Cache(_) => Ok(Value::Bool(count % 2 == 1)),
            Request::Start { .. } => Ok(Value::Start(count as u32)),
            Request::Choose { options } => Ok(int(count % options.len() as i64)),
            Request::Fresh => Ok(fresh::id(count as u32)),
            _ => Ok(Value::None),
        }
    }
}
