//! The clauses of a `select`.

use std::sync::Arc;

use squawk_syntax::ast::{self, AstNode};
use squawk_syntax::column_name::ColumnName;

use super::expr::is_path;
use super::query::TAIL;
use super::{Heading, Planner, Typed};
use crate::sketch::db::catalog::{Touch, bit};
use crate::sketch::db::syntax::{Kind, Node, Walk};
use crate::sketch::db::transaction::RowLock;
use crate::sketch::db::tree::{Expr, Grouping, Locking, Patience, Relation, Rows, Select, SortKey};
use crate::sketch::db::types::{Coercion, Type};
use crate::sketch::value::Value;

#[derive(Clone)]
pub struct Output {
    pub name: Arc<str>,
    pub value: Typed,
}

pub fn split(outputs: Vec<Output>) -> (Vec<Expr>, Heading) {
    outputs.into_iter().map(|output| (output.value.expr, (output.name, output.value.kind))).unzip()
}

impl Planner<'_> {
    pub(super) fn select(&mut self, node: &Node, tail: &[Node]) -> (Select, Heading) {
        let clauses = [
            Kind::WITH_CLAUSE,
            Kind::SELECT_CLAUSE,
            Kind::FROM_CLAUSE,
            Kind::WHERE_CLAUSE,
            Kind::GROUP_BY_CLAUSE,
            Kind::HAVING_CLAUSE,
        ];
        self.expect_only(node, &[&clauses[..], &TAIL].concat());
        let from = self.relation(None, &node.list(Kind::FROM_CLAUSE), node);
        self.scope().aggregates = Some(Vec::new());
        let outputs = node.child(Kind::SELECT_CLAUSE).map_or_else(Vec::new, |clause| self.outputs(&clause));
        self.finish_select(node, from, outputs, tail)
    }

    /// The list of a `select` or a `returning`.
    pub(super) fn outputs(&mut self, clause: &Node) -> Vec<Output> {
        let mut outputs = Vec::new();
        for target in clause.list(Kind::TARGET_LIST) {
            let span = target.span();
            let fields = match target.expr() {
                None if self.scope().bindings.is_empty() && !self.scope().is_broken => {
                    self.mistake(span, "`*` needs a `from`");
                    Vec::new()
                }
                None => self.scope().fields.clone(),
                Some(star)
                    if star.kind() == Kind::FIELD_EXPR
                        && star.has(Kind::STAR)
                        && star.expr().is_some_and(|table| is_path(&table)) =>
                {
                    self.find_binding(&star.path(), span).map_or_else(Vec::new, |binding| binding.fields)
                }
                Some(value) => {
                    let name = ast::Target::cast(target)
                        .and_then(ColumnName::from_target)
                        .and_then(|(name, _)| name.to_string());
                    outputs.push(Output {
                        name: name.as_deref().unwrap_or("?column?").into(),
                        value: self.expr(&value),
                    });
                    continue;
                }
            };
            outputs.extend(
                fields
                    .iter()
                    .map(|field| Output { name: field.name.clone(), value: self.use_field(field, span) }),
            );
        }
        outputs
    }

    /// All that follows the list of outputs.
    pub(super) fn finish_select(
        &mut self,
        node: &Node,
        from: Relation,
        mut outputs: Vec<Output>,
        tail: &[Node],
    ) -> (Select, Heading) {
        let clause =
            |kinds: &'static [Kind]| tail.iter().filter(move |clause| kinds.contains(&clause.kind()));
        for kinds in
            [&[Kind::ORDER_BY_CLAUSE][..], &[Kind::OFFSET_CLAUSE], &[Kind::LIMIT_CLAUSE, Kind::FETCH_CLAUSE]]
        {
            if let Some(second) = clause(kinds).nth(1) {
                self.mistake(second.span(), "a query can have only one such clause");
            }
        }
        let having = node
            .child(Kind::HAVING_CLAUSE)
            .map(|clause| Typed::new(self.condition(&clause), Type::Bool, clause.span()));
        let mut used = Vec::from_iter(having.clone());
        let mut order = Vec::new();
        for key in clause(&[Kind::ORDER_BY_CLAUSE]).flat_map(|clause| clause.list(Kind::SORT_BY_LIST)) {
            let value = self.output_or_expr(key.expr(), &key, &outputs, true);
            used.push(value.clone());
            order.push(self.sort_key(&key, value));
        }
        let distinct = node.child(Kind::SELECT_CLAUSE).and_then(|clause| clause.child(Kind::DISTINCT_CLAUSE));
        let distinct = distinct.map(|clause| self.distinct(&clause, &mut outputs, &mut order, &mut used));
        let aggregates = self.scope().aggregates.take().unwrap_or_default();
        let keys = node.child(Kind::GROUP_BY_CLAUSE).map(|clause| self.group_keys(&clause, &outputs));
        let grouping = (keys.is_some() || having.is_some() || !aggregates.is_empty()).then(|| Grouping {
            keys: keys.unwrap_or_default(),
            aggregates,
            having: having.map(|having| having.expr),
        });
        if let Some(grouping) = &grouping {
            for value in outputs.iter().map(|output| &output.value).chain(&used) {
                self.check_grouped(&value.expr, &grouping.keys, value.span);
            }
            if grouping
                .keys
                .iter()
                .flat_map(Expr::parts)
                .any(|part| grouping.aggregates.iter().any(|(slot, _)| *part == Expr::slot(*slot)))
            {
                self.mistake(node.span(), "an aggregate is not allowed in `group by`");
            }
        }
        let mut locks = Vec::new();
        for clause in clause(&[Kind::LOCKING_CLAUSE]) {
            if grouping.is_some() || distinct.is_some() || node.kind() != Kind::SELECT {
                let problem = self.problem(
                    clause.span(),
                    "rows cannot be locked in a query with aggregates, `group by`, `distinct` or `union`",
                );
                self.report(problem.help("lock them in a subquery"));
            } else {
                self.locking(clause, &mut locks);
            }
        }
        // A count cannot use the query's own columns.
        *self.scope() = Default::default();
        let offset = clause(&[Kind::OFFSET_CLAUSE]).next().and_then(|clause| self.count(clause));
        let limit =
            clause(&[Kind::LIMIT_CLAUSE, Kind::FETCH_CLAUSE]).next().and_then(|clause| self.count(clause));
        let (outputs, heading) = split(outputs);
        (Select { from, grouping, outputs, distinct, order, locks, offset, limit }, heading)
    }

    /// A number or a bare name can stand for an output. In `group by`, a column of that name comes first.
    fn output_or_expr(
        &mut self,
        node: Option<Node>,
        clause: &Node,
        outputs: &[Output],
        prefers_output: bool,
    ) -> Typed {
        let Some(node) = node.map(|node| if node.query().is_some() { node } else { node.bare() }) else {
            return self.expr_in(clause);
        };
        let span = node.span();
        let found: Vec<_> = match node.kind() {
            Kind::LITERAL if node.has(Kind::POSITIONAL_PARAM) => {
                return self.refuse(span, "a parameter cannot name a column to sort or group by", "");
            }
            Kind::LITERAL => match node
                .to_string()
                .parse::<usize>()
                .ok()
                .and_then(|number| outputs.get(number.checked_sub(1)?))
            {
                Some(output) => vec![output],
                None => return self.mistake(span, "this is not the number of a column of the result"),
            },
            Kind::NAME_REF
                if prefers_output || !self.scope().fields.iter().any(|field| *field.name == node.name()) =>
            {
                outputs.iter().filter(|output| *output.name == node.name()).collect()
            }
            _ => Vec::new(),
        };
        let value = match found.first() {
            Some(first) if found.iter().any(|other| other.value.expr != first.value.expr) => {
                self.mistake(span, format_args!("the result has more than one column `{}`", first.name))
            }
            Some(first) => Typed { span, ..first.value.clone() },
            None => self.expr(&node),
        };
        self.repeated(value)
    }

    pub(super) fn sort_key(&mut self, node: &Node, value: Typed) -> SortKey {
        self.expect_only(node, &[Kind::SORT_ASC, Kind::SORT_DESC, Kind::NULLS_FIRST, Kind::NULLS_LAST]);
        let (value, descending) = (self.comparable(value), node.has(Kind::SORT_DESC));
        SortKey {
            value: value.expr,
            kind: value.kind,
            descending,
            nulls_first: node.has(Kind::NULLS_FIRST) || descending && !node.has(Kind::NULLS_LAST),
        }
    }

    /// The keys of `distinct on`, or none for the whole row.
    fn distinct(
        &mut self,
        clause: &Node,
        outputs: &mut [Output],
        order: &mut Vec<SortKey>,
        used: &mut Vec<Typed>,
    ) -> Vec<Expr> {
        let Some(on) = clause.child(Kind::DISTINCT_ON) else {
            outputs.iter_mut().for_each(|output| output.value = self.comparable(output.value.clone()));
            if order.iter().any(|key| outputs.iter().all(|output| output.value.expr != key.value))
                && self.problems.all.is_empty()
            {
                self.mistake(clause.span(), "with `distinct`, `order by` can only use columns of the result");
            }
            return Vec::new();
        };
        let mut keys = Vec::new();
        for key in on.exprs() {
            let value = self.output_or_expr(Some(key), &on, outputs, true);
            let value = self.comparable(value);
            if order.iter().all(|key| key.value != value.expr) {
                order.push(SortKey {
                    value: value.expr.clone(),
                    kind: value.kind.clone(),
                    descending: false,
                    nulls_first: false,
                });
            }
            keys.push(value.expr.clone());
            used.push(value);
        }
        if order.iter().skip_while(|key| keys.contains(&key.value)).any(|key| keys.contains(&key.value)) {
            self.mistake(on.span(), "`order by` must start with the expressions of `distinct on`");
        }
        keys
    }

    fn group_keys(&mut self, clause: &Node, outputs: &[Output]) -> Vec<Expr> {
        let mut keys = Vec::new();
        for item in clause.list(Kind::GROUP_BY_LIST) {
            let nodes = match item.expr() {
                _ if item.kind() != Kind::GROUPING_EXPR => vec![None],
                Some(row) if row.kind() == Kind::TUPLE_EXPR => row.exprs().into_iter().map(Some).collect(),
                node => vec![node],
            };
            for node in nodes {
                let value = match node {
                    Some(_) => self.output_or_expr(node, &item, outputs, false),
                    None => self.unsupported(item.span(), format_args!("`{}`", item.opening()), ""),
                };
                keys.push(self.comparable(value).expr);
            }
        }
        keys
    }

    fn count(&mut self, clause: &Node) -> Option<Expr> {
        self.expect_only(clause, &[Kind::ALL, Kind::FETCH_ONLY]);
        match clause.expr() {
            Some(count) => {
                let count = self.expr(&count);
                Some(self.convert(count, &Type::BigInt, None, Coercion::Assignment))
            }
            None => (clause.kind() == Kind::FETCH_CLAUSE).then(|| Expr::constant(Value::Int(1))),
        }
    }

    fn locking(&mut self, clause: &Node, locks: &mut Vec<Locking>) {
        let modes = [
            (Kind::FOR_KEY_SHARE, RowLock::KeyShare),
            (Kind::FOR_SHARE, RowLock::Share),
            (Kind::FOR_NO_KEY_UPDATE, RowLock::NoKeyUpdate),
        ];
        let mode =
            modes.into_iter().find(|(kind, _)| clause.has(*kind)).map_or(RowLock::Update, |(_, mode)| mode);
        let waits = [(Kind::NOWAIT, Patience::NoWait), (Kind::SKIP_LOCKED, Patience::SkipLocked)];
        let patience = waits
            .into_iter()
            .find(|(kind, _)| clause.has(*kind))
            .map_or(Patience::Wait, |(_, patience)| patience);
        let (named, mut bindings) = (clause.list(Kind::LOCKING_OF), self.scope().bindings.clone());
        if !named.is_empty() {
            let outer = self.scopes.drain(..self.scopes.len() - 1).collect::<Vec<_>>();
            bindings = named.iter().filter_map(|name| self.find_binding(&name.path(), name.span())).collect();
            self.scopes.splice(..0, outer);
        }
        for binding in bindings {
            let name = &binding.name;
            match self.statement.sources[binding.source].rows {
                Rows::Table(_) if binding.is_nullable => {
                    let problem = self.problem(
                        clause.span(),
                        format_args!(
                            "`{name}` is on the nullable side of an outer join, so its rows cannot be locked"
                        ),
                    );
                    self.report(problem.help("name the tables to lock, as in `for update of t`"));
                }
                Rows::Table(table) => {
                    self.facts.writes |= bit(table);
                    self.facts.touches.push((table, Touch::Locks));
                    match locks.iter_mut().find(|lock| lock.source == binding.source) {
                        Some(lock) => {
                            (lock.mode, lock.patience) = (lock.mode.max(mode), lock.patience.max(patience))
                        }
                        None => locks.push(Locking { source: binding.source, mode, patience }),
                    }
                }
                // PostgreSQL passes over a `with` query and a function.
                Rows::Query(query) if !self.with_queries.iter().any(|with| with.query == Some(query)) => {
                    self.unsupported(
                        clause.span(),
                        format_args!("locking the rows of the subquery `{name}` from outside"),
                        "move the clause into it, or name the tables with `of`",
                    );
                }
                _ if !named.is_empty() => {
                    _ = self.mistake(
                        clause.span(),
                        format_args!("`{name}` is not a table, so its rows cannot be locked"),
                    )
                }
                _ => {}
            }
        }
    }
}
