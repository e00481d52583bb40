//! Calls of functions.

use std::cmp::Ordering;

use super::coerce::{CONSTANT_INTERVALS, is_constant};
use super::expr::is_path;
use super::{Planner, Typed};
use crate::sketch::db::catalog::ADVISORY_LOCKS;
use crate::sketch::db::scalar::{Arithmetic, Function};
use crate::sketch::db::syntax::{Kind, Node, Span, Walk, joined_name};
use crate::sketch::db::tree::{Effect, Expr, Op, SubqueryForm};
use crate::sketch::db::types::Type;
use crate::sketch::value::Value;
use crate::source::nearest;

const NAMES: &str = "abs array_agg avg bool_and bool_or btrim cardinality ceil ceiling char_length character_length coalesce \
    concat count every floor gen_random_uuid greatest hashtext hashtextextended least left length lower ltrim make_interval max min \
    mod nextval now nullif num_nonnulls num_nulls pg_advisory_xact_lock pg_advisory_xact_lock_shared pg_try_advisory_xact_lock \
    pg_try_advisory_xact_lock_shared replace right round rtrim setval starts_with string_agg sum timezone \
    transaction_timestamp upper uuid_generate_v4";

/// The functions that take fixed types: their parameters, and their result.
fn plain(name: &str, count: usize) -> Option<(Function, Vec<Type>, Type)> {
    use Type::{Bool, Int, Numeric, Text};
    Some(match (name, count) {
        ("lower", 1) => (Function::Lower, vec![Text], Text),
        ("upper", 1) => (Function::Upper, vec![Text], Text),
        ("length" | "char_length" | "character_length", 1) => (Function::Length, vec![Text], Int),
        ("btrim" | "ltrim" | "rtrim", 1) => {
            (Function::Trim { start: name != "rtrim", end: name != "ltrim" }, vec![Text], Text)
        }
        ("left", 2) => (Function::Left, vec![Text, Int], Text),
        ("right", 2) => (Function::Right, vec![Text, Int], Text),
        ("replace", 3) => (Function::Replace, vec![Text, Text, Text], Text),
        ("starts_with", 2) => (Function::StartsWith, vec![Text, Text], Bool),
        ("round", 1) => (Function::Round, vec![Numeric], Numeric),
        ("round", 2) => (Function::Round, vec![Numeric, Int], Numeric),
        ("floor", 1) => (Function::Floor, vec![Numeric], Numeric),
        ("ceil" | "ceiling", 1) => (Function::Ceiling, vec![Numeric], Numeric),
        _ => return None,
    })
}

impl Planner<'_> {
    pub(super) fn call(&mut self, node: &Node) -> Typed {
        let span = node.span();
        let Some(callee) = node.first_child() else { return self.unsupported(span, "this call", "") };
        let name = match callee.kind() {
            Kind::EXISTS_FN if let Some(query) = callee.query() => {
                return self.subquery(&query, SubqueryForm::Exists);
            }
            Kind::EXTRACT_FN => return self.extract(&callee),
            Kind::TRIM_FN if let [text] = &callee.list(Kind::TRIM_EXPRS)[..] => {
                let name = if callee.has(Kind::TRIM_LEADING) {
                    "ltrim"
                } else if callee.has(Kind::TRIM_TRAILING) {
                    "rtrim"
                } else {
                    "btrim"
                };
                let text = self.expr(text);
                return self.function(name, vec![text], span);
            }
            _ if is_path(&callee) => callee.object_name(),
            _ => return self.unsupported(span, format_args!("`{}(...)` in this form", callee.opening()), ""),
        };
        if let Some(window) = node.child(Kind::OVER_CLAUSE) {
            return self.unsupported(window.span(), "a window function", "use a subquery");
        }
        if self.catalog.functions.contains(&name)
            && !["gen_random_uuid", "uuid_generate_v4"].contains(&&*name)
        {
            return self.refuse(
                callee.span(),
                format_args!("`{name}` is a function of the schema, which cannot be run"),
                "write out what it does",
            );
        }
        if let Some(value) = self.aggregate(&name, node) {
            return value;
        }
        if !NAMES.split(' ').any(|known| known == name) {
            return self.unknown_function(&name, callee.span());
        }
        self.expect_only(node, &[Kind::ARG_LIST]);
        let arguments = node.list(Kind::ARG_LIST);
        match (&*name, &arguments[..]) {
            ("make_interval", _) => self.make_interval(&arguments, span),
            ("nextval", [sequence]) => self.sequence_call(Effect::NextValue, sequence, &[]),
            ("setval", [sequence, rest @ ..]) if matches!(rest.len(), 1 | 2) => {
                self.sequence_call(Effect::SetValue, sequence, rest)
            }

            _ => {
                let arguments = self.arguments(node);
                self.function(&name, arguments, span)
            }
        }
    }

    pub(super) fn arguments(&mut self, call: &Node) -> Vec<Typed> {
        let mut values = Vec::new();
        if let Some(list) = call.child(Kind::ARG_LIST) {
            self.expect_only(&list, &[Kind::ARG]);
            if list.has(Kind::STAR) {
                self.mistake(list.span(), "only `count` takes `*`");
            }
            for argument in list.all(Kind::ARG) {
                if argument.has(Kind::VARIADIC_KW) || argument.has(Kind::ORDER_BY_CLAUSE) {
                    self.unsupported(argument.span(), "this form of argument", "");
                }
                values.push(self.expr_in(&argument));
            }
        }
        values
    }

    fn unknown_function(&mut self, name: &str, span: Span) -> Typed {
        let help = match name {
            "clock_timestamp" | "statement_timestamp" => "use `now()`".to_owned(),
            "random" => "pass a value from `choose(...)`".to_owned(),
            "currval" | "lastval" => "use `returning`".to_owned(),
            "unnest" | "generate_series" => "call it in `from`".to_owned(),
            "pg_sleep" => "use `sleep(...)`".to_owned(),
            _ if name.contains("advisory") && !name.contains("xact") => {
                "a lock that outlasts its transaction is not modelled: use `pg_advisory_xact_lock`".to_owned()
            }
            _ => nearest(name, NAMES.split(' '))
                .map(|near| format!("did you mean `{near}`?"))
                .unwrap_or_default(),
        };
        self.unsupported(span, format_args!("the function `{name}`"), &help)
    }

    fn function(&mut self, name: &str, mut arguments: Vec<Typed>, span: Span) -> Typed {
        let typed = |expr, kind| Typed::new(expr, kind, span);
        let first = arguments.first().map_or(Type::Unknown, |first| first.kind.clone());
        match (name, arguments.len()) {
            ("round" | "floor" | "ceil" | "ceiling", 1) if first.is_integer() => self.refuse(
                span,
                format_args!("`{name}` of an integer gives a float, which is not supported"),
                "cast it with `::numeric`",
            ),
            (_, count) if let Some((function, parameters, result)) = plain(name, count) => {
                let arguments: Vec<_> = arguments
                    .into_iter()
                    .zip(&parameters)
                    .map(|(value, kind)| self.coerce(value, kind))
                    .collect();
                typed(Expr::new(Op::Call(function), arguments), result)
            }
            ("now" | "transaction_timestamp", 0) => self.now(Type::TimestampTz, span),
            ("timezone", 2) => self.at_time_zone(arguments.remove(1), &arguments[0]),
            ("gen_random_uuid" | "uuid_generate_v4", 0) => {
                typed(Expr::new(Op::Effect(Effect::FreshId), []), Type::Uuid)
            }
            ("coalesce", 1..) => {
                let (arguments, kind) = self.unify(arguments);
                typed(Expr::new(Op::Coalesce, arguments), kind)
            }
            ("greatest" | "least", 1..) => {
                let (arguments, kind) = self.unify_compared(arguments);
                let wanted = if name == "least" { Ordering::Less } else { Ordering::Greater };
                typed(Expr::new(Op::Extreme(wanted, kind.clone()), arguments), kind)
            }
            ("nullif", 2) => {
                let (arguments, kind) = self.unify_compared(arguments);
                // Integers of two widths are compared as they are.
                typed(
                    Expr::new(Op::NullIf(kind.clone()), arguments),
                    if first.is_integer() && kind.is_integer() { first } else { kind },
                )
            }
            ("num_nulls" | "num_nonnulls", 1..=100) => {
                let count = arguments.into_iter().fold(Expr::constant(Value::Int(0)), |sum, value| {
                    let is_null = Expr::new(Op::IsNull, [value.expr]);
                    let one = Expr::new(
                        Op::Cast(Type::Int),
                        [if name == "num_nulls" { is_null } else { is_null.negated() }],
                    );
                    Expr::new(Op::Call(Function::Arithmetic(Arithmetic::Add, Type::Int)), [sum, one])
                });
                typed(count, Type::Int)
            }
            ("hashtext", 1) => typed(self.coerce(arguments.remove(0), &Type::Text), Type::Hash),
            ("hashtextextended", 2) if is_constant(&arguments[1].expr) => {
                // Another function, or another seed, gives other locks.
                let Op::Constant(Value::Int(seed)) = arguments[1].expr.op else {
                    return self.mistake(span, "the seed must be an integer");
                };
                let parts = [
                    self.coerce(arguments.remove(0), &Type::Text),
                    Expr::constant(Value::text(&format!(" with seed {seed}"))),
                ];
                typed(Expr::new(Op::Call(Function::Concatenate), parts), Type::Hash)
            }
            (_, 1 | 2) if name.contains("advisory") => self.advisory_lock(name, arguments, span),
            _ if let Some(other) = arguments.iter().find(|value| !value.kind.is_comparable()) => {
                self.refuse_computing(&other.kind, other.span)
            }
            ("concat", 1..)
                if arguments.iter().all(|value| {
                    !matches!(value.kind, Type::Array(_) | Type::Record(_) | Type::Interval)
                }) =>
            {
                typed(
                    Expr::new(Op::Concat, arguments.into_iter().map(|value| value.expr).collect::<Vec<_>>()),
                    Type::Text,
                )
            }
            ("abs", 1) if first.is_number() || first == Type::Any => {
                typed(Expr::new(Op::Call(Function::Abs(first.clone())), [arguments.remove(0).expr]), first)
            }
            ("mod", 2) => {
                self.arithmetic(Arithmetic::Remainder, arguments.remove(0), arguments.remove(0), span)
            }
            ("cardinality", 1) if matches!(first, Type::Array(_) | Type::Any) => {
                typed(Expr::new(Op::Call(Function::Cardinality), [arguments.remove(0).expr]), Type::Int)
            }
            _ => self.unsupported(span, format_args!("`{name}` with these arguments"), ""),
        }
    }

    fn advisory_lock(&mut self, name: &str, keys: Vec<Typed>, span: Span) -> Typed {
        self.facts.writes |= ADVISORY_LOCKS;
        let width = if keys.len() == 1 { Type::BigInt } else { Type::Int };
        let keys: Vec<_> = keys
            .into_iter()
            .map(|key| if key.kind == Type::Hash { key.expr } else { self.coerce(key, &width) })
            .collect();
        let waits = !name.contains("try");
        self.facts.upheaval.shares_advisory_locks |= name.ends_with("shared");
        let kind = if waits { Type::Other("void".into()) } else { Type::Bool };
        Typed::new(
            Expr::new(Op::Effect(Effect::AdvisoryLock { shared: name.ends_with("shared"), waits }), keys),
            kind,
            span,
        )
    }

    fn extract(&mut self, node: &Node) -> Typed {
        let value = self.expr_in(node);
        let is_epoch = node
            .first_child()
            .is_some_and(|field| field.to_string().trim_matches('\'').eq_ignore_ascii_case("epoch"));
        if !is_epoch || !matches!(value.kind, Type::Interval | Type::Any) {
            return self.refuse(
                node.span(),
                "`extract` can only take the `epoch` of a difference of times",
                "",
            );
        }
        Typed::new(Expr::new(Op::Call(Function::Epoch), [value.expr]), Type::Numeric, node.span())
    }

    fn make_interval(&mut self, arguments: &[Node], span: Span) -> Typed {
        let part = |argument: &Node| {
            let named = argument.child(Kind::NAMED_ARG)?;
            let count = named
                .expr()
                .filter(|count| count.has(Kind::INT_NUMBER) || count.has(Kind::NUMERIC_NUMBER))?;
            Some(format!("{count} {} ", named.first_child()?.name()))
        };
        match arguments.iter().map(part).collect::<Option<String>>() {
            Some(text) => {
                let text = Typed::new(Expr::constant(Value::text(&text)), Type::Unknown, span);
                Typed::new(self.coerce(text, &Type::Interval), Type::Interval, span)
            }
            None => self.refuse(span, "an interval must be a constant", CONSTANT_INTERVALS),
        }
    }

    fn sequence_call(&mut self, effect: fn(usize) -> Effect, sequence: &Node, rest: &[Node]) -> Typed {
        let span = sequence.span();
        let Some(name) = sequence.expr().and_then(|name| self.sequence_name(&name)) else {
            return self.refuse(span, "a sequence must be named by a constant", "");
        };
        let Some(index) = self.catalog.sequence(&name) else {
            let near = nearest(&name, self.catalog.sequences.iter().map(|sequence| &*sequence.name));
            self.report(self.problem(span, format_args!("there is no sequence `{name}`")).suggest(near));
            return Typed::broken(span);
        };
        let mut arguments = Vec::new();
        for (argument, kind) in rest.iter().zip([Type::BigInt, Type::Bool]) {
            let value = self.expr_in(argument);
            arguments.push(self.coerce(value, &kind));
        }
        let expr = Expr::new(Op::Effect(effect(index)), arguments);
        self.note_effects(&expr, span);
        Typed::new(expr, Type::BigInt, span)
    }

    fn sequence_name(&self, node: &Node) -> Option<String> {
        let unquoted = |name: &str| {
            name.strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'))
                .map_or_else(|| name.to_ascii_lowercase(), str::to_owned)
        };
        let object =
            |node: &Node| Some(joined_name(&node.string()?.split('.').map(unquoted).collect::<Vec<_>>()));
        match (node.kind(), &node.list(Kind::ARG_LIST)[..]) {
            (Kind::CAST_EXPR | Kind::PAREN_EXPR, _) => self.sequence_name(&node.expr()?),
            (Kind::CALL_EXPR, [table, column])
                if node.first_child()?.object_name() == "pg_get_serial_sequence" =>
            {
                let table = self.catalog.table(&object(&table.expr()?)?)?;
                let owner = Some((table, self.catalog.tables[table].column(&column.expr()?.string()?)?));
                self.catalog
                    .sequences
                    .iter()
                    .find(|sequence| sequence.owner == owner)
                    .map(|sequence| sequence.name.clone())
            }
            _ => object(node),
        }
    }
}
