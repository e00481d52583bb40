//! `insert`, and `on conflict`.

use super::query::TAIL;
use super::write::Written;
use super::{Planner, Purpose, Typed};
use crate::sketch::db::catalog::{UniqueIndex, bit};
use crate::sketch::db::scalar::{Comparison, RowContext, evaluate, holds};
use crate::sketch::db::syntax::{Kind, Node, Span, Walk};
use crate::sketch::db::tree::{
    Action, Body, ConflictUpdate, Expr, Input, OnConflict, Op, Relation, Rows, Write,
};
use crate::sketch::db::types::{Coercion, Type};
use crate::sketch::value::Value;
use crate::source::nearest;

impl Planner<'_> {
    pub(super) fn insert(&mut self, node: &Node, table: usize, alias: Option<String>, span: Span) -> Write {
        use Kind::*;
        let source = node.query();
        let clauses = [
            WITH_CLAUSE,
            RELATION_NAME_REF,
            REQUIRED_AS_ALIAS,
            COLUMN_TARGET_LIST,
            OVERRIDING_SYSTEM_VALUE,
            ON_CONFLICT_CLAUSE,
            RETURNING_CLAUSE,
        ];
        self.expect_only(
            node,
            &[&clauses[..], &[source.as_ref().map_or(DEFAULT_VALUES, Node::kind)]].concat(),
        );
        let width = self.catalog.tables[table].columns.len();
        let columns = match node.has(COLUMN_TARGET_LIST) {
            true => self.target_columns(table, &node.list(COLUMN_TARGET_LIST), &[]),
            false => (0..width).map(Some).collect(),
        };
        let (from, given): (_, Vec<(Vec<Written>, Span)>) = match source {
            None => (Relation::Unit(Vec::new()), vec![(Vec::new(), span)]),
            Some(values)
                if values.kind() == VALUES
                    && !values
                        .children()
                        .any(|clause| TAIL.contains(&clause.kind()) || clause.kind() == WITH_CLAUSE) =>
            {
                let rows = values
                    .list(ROW_LIST)
                    .iter()
                    .map(|row| (row.exprs().iter().map(|value| self.written(value)).collect(), row.span()))
                    .collect();
                (Relation::Unit(Vec::new()), rows)
            }
            Some(query) => {
                let (from, row) = self.inserted_query(&query, table, &columns);
                (from, vec![(row, query.span())])
            }
        };
        let length = if node.has(COLUMN_TARGET_LIST) {
            columns.len()
        } else {
            given.first().map_or(0, |(row, _)| row.len().min(width))
        };
        let mut rows = Vec::new();
        for (values, row_span) in given {
            if values.len() != length {
                self.mistake(
                    row_span,
                    format_args!("there are {} values for {length} columns", values.len()),
                );
            }
            let mut row: Vec<Written> = vec![(None, span); width];
            for (column, value) in columns.iter().zip(values) {
                if let Some(column) = column {
                    row[*column] = value;
                }
            }
            let overrides = node.has(OVERRIDING_SYSTEM_VALUE);
            rows.push(
                row.into_iter()
                    .enumerate()
                    .map(|(column, value)| self.column_value(table, column, value, overrides))
                    .collect(),
            );
        }
        self.reach_by_insert(table, span);
        // The target is not scanned.
        let target = self.enter_table(table, alias, span);
        self.statement.sources[target].rows = Rows::Values(Vec::new());
        let on_conflict = node.child(ON_CONFLICT_CLAUSE).map(|clause| self.on_conflict(&clause, table, span));
        Write { table, target, from, action: Action::Insert { rows, on_conflict }, returning: Vec::new() }
    }

    /// A bare literal or parameter among the query's outputs takes the type of its column.
    fn inserted_query(
        &mut self,
        node: &Node,
        table: usize,
        columns: &[Option<usize>],
    ) -> (Relation, Vec<Written>) {
        let (span, (query, heading)) = (node.span(), self.query(node, false));
        let mut kinds: Vec<_> = heading.into_iter().flatten().map(|(_, kind)| kind).collect();
        for (at, (kind, column)) in kinds.iter_mut().zip(columns).enumerate() {
            if let (Type::Unknown, Some(column), Body::Select(select)) =
                (&*kind, column, &self.statement.queries[query].body)
            {
                *kind = self.catalog.tables[table].columns[*column].kind.clone();
                let value = self.convert(
                    Typed::new(select.outputs[at].clone(), Type::Unknown, span),
                    kind,
                    None,
                    Coercion::Assignment,
                );
                if let Body::Select(select) = &mut self.statement.queries[query].body {
                    select.outputs[at] = value;
                }
            }
        }
        self.statement.queries[query].readers = 1;
        let source = self.new_source(Rows::Query(query), kinds.len(), span);
        let slots = self.statement.sources[source].slots.clone();
        (
            Relation::Source(source),
            slots
                .zip(kinds)
                .map(|(slot, kind)| (Some(Typed::new(Expr::slot(slot), kind, span)), span))
                .collect(),
        )
    }

    fn on_conflict(&mut self, clause: &Node, table: usize, span: Span) -> OnConflict {
        use Kind::*;
        self.expect_only(
            clause,
            &[CONFLICT_ON_INDEX, CONFLICT_ON_CONSTRAINT, CONFLICT_DO_NOTHING, CONFLICT_DO_UPDATE_SET],
        );
        self.facts.reads |= bit(table);
        let (indexes, action) = (&self.catalog.tables[table].unique, clause.child(CONFLICT_DO_UPDATE_SET));
        let arbiters = if let Some(target) = clause.child(CONFLICT_ON_INDEX) {
            self.inferred_indexes(&target, table)
        } else if let Some(target) = clause.child(CONFLICT_ON_CONSTRAINT) {
            let name = target.object_name();
            let found = indexes.iter().position(|index| index.is_constraint && index.name == name);
            if found.is_none() {
                let near = nearest(
                    &name,
                    indexes.iter().filter(|index| index.is_constraint).map(|index| &*index.name),
                );
                self.report(
                    self.problem(target.span(), format_args!("the table has no unique constraint `{name}`"))
                        .suggest(near),
                );
            }
            Vec::from_iter(found)
        } else {
            if action.is_some() {
                self.mistake(clause.span(), "`do update` needs to know the key, as in `on conflict (id)`");
            }
            (0..indexes.len()).collect()
        };
        let update = action.map(|action| {
            let heading = self.table_heading(table);
            let excluded = self.new_source(Rows::Values(Vec::new()), heading.len(), span);
            let fields = self.scope().fields.clone();
            self.bind("excluded".to_owned(), excluded, heading, span);
            let assignments = self.assignments(table, &action, span);
            let condition = action.child(WHERE_CLAUSE).map(|clause| self.condition(&clause));
            self.scope().bindings.pop();
            self.scope().fields = fields;
            ConflictUpdate {
                excluded: self.statement.sources[excluded].slots.clone(),
                assignments,
                condition,
            }
        });
        OnConflict { arbiters, update }
    }

    /// The unique indexes with just these keys, whose predicates follow from the `where`.
    fn inferred_indexes(&mut self, target: &Node, table: usize) -> Vec<usize> {
        let mut plan = |node: Option<Node>, purpose| {
            let mut planner = Planner::new(self.catalog, self.script, &[]);
            let node = node?;
            if node.descendants().any(|part| part.has(Kind::POSITIONAL_PARAM)) {
                return Some(
                    self.unsupported(
                        node.span(),
                        "a parameter in the key of `on conflict`",
                        "write the value itself",
                    )
                    .expr,
                );
            }
            let expr = planner.table_expr(&node, table, purpose);
            self.problems.all.append(&mut planner.problems.all);
            Some(expr)
        };
        let keys: Vec<_> = target
            .list(Kind::CONFLICT_INDEX_ITEM_LIST)
            .iter()
            .filter_map(|item| plan(item.expr(), Purpose::IndexKey))
            .collect();
        let known =
            plan(target.child(Kind::WHERE_CLAUSE).and_then(|clause| clause.expr()), Purpose::IndexPredicate)
                .map_or_else(Vec::new, Expr::conjuncts);
        let has_keys = |index: &UniqueIndex| {
            index.keys.iter().all(|key| keys.contains(key)) && keys.iter().all(|key| index.keys.contains(key))
        };
        let applies = |index: &UniqueIndex| {
            index
                .predicate
                .iter()
                .cloned()
                .flat_map(Expr::conjuncts)
                .all(|term| known.iter().any(|known| implies(known, &term)))
        };
        let indexes = &self.catalog.tables[table].unique;
        let found: Vec<_> = (0..indexes.len())
            .filter(|&index| has_keys(&indexes[index]) && applies(&indexes[index]))
            .collect();
        if found.is_empty() && self.problems.all.is_empty() {
            let problem =
                self.problem(target.span(), "no unique constraint or index matches this `on conflict`");
            self.report(if indexes.iter().any(has_keys) {
                problem.help("repeat the `where` of the partial index after the key")
            } else {
                problem
            });
        }
        found
    }
}

/// The column and the constants of `column = constant` or `column in (constants)`. A bare column equals `true`.
fn listed_values(term: &Expr) -> Option<(usize, Vec<Value>)> {
    let value = |expr: &Expr| {
        expr.inputs()
            .next()
            .is_none()
            .then(|| evaluate(expr, &mut RowContext { row: &[], now: None }).ok())?
    };
    let column = |expr: &Expr| if let Op::Input(Input::Slot(column)) = expr.op { Some(column) } else { None };
    match (&term.op, &term.arguments[..]) {
        (Op::Not, [operand]) => Some((column(operand)?, vec![Value::Bool(false)])),
        (Op::Compare(Comparison::Equal, _), [left, right] | [right, left])
            if let Some(column) = column(left) =>
        {
            Some((column, vec![value(right)?]))
        }
        (Op::Quantified { comparison: Comparison::Equal, all: false, .. }, [left, list])
            if let Value::List(items) = value(list)? =>
        {
            Some((column(left)?, items.to_vec()))
        }
        _ => Some((column(term)?, vec![Value::Bool(true)])),
    }
}

/// The same condition in another spelling counts, as does one that lists values for which `wanted` holds.
fn implies(known: &Expr, wanted: &Expr) -> bool {
    fn plain(expr: &Expr) -> Expr {
        let arguments: Vec<_> = expr.arguments.iter().map(plain).collect();
        match (&expr.op, &arguments[..]) {
            (
                Op::Not,
                [
                    Expr {
                        op: Op::Quantified { comparison: Comparison::Equal, kind, all: false },
                        arguments,
                    },
                ],
            ) => Expr::new(
                Op::Quantified { comparison: Comparison::NotEqual, kind: kind.clone(), all: true },
                arguments.clone(),
            ),
            _ => Expr::new(expr.op.clone(), arguments),
        }
    }
    plain(known) == plain(wanted)
        || listed_values(known).is_some_and(|(column, values)| {
            let holds_for = |value: Value| {
                holds(wanted, &mut RowContext { row: &vec![value; column + 1], now: None }).unwrap_or(false)
            };
            wanted.inputs().all(|input| input == Input::Slot(column)) && values.into_iter().all(holds_for)
        })
}
