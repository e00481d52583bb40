//! Finds the expressions in which PostgreSQL has something to work out while it plans.

use crate::sketch::db::tree::{
    Action, Body, Expr, Input, Op, Relation, Rows, Select, Statement, SubqueryForm, Write,
};

pub fn roots(statement: &Statement, parameters: usize) -> Vec<Expr> {
    let mut roots = Vec::new();
    for (index, query) in statement.queries.iter().enumerate() {
        match &query.body {
            Body::Write(write) => of_write(write, &mut roots),
            Body::Select(select) if query.readers > 0 || index + 1 == statement.queries.len() => {
                of_select(select, true, &mut roots)
            }
            Body::Select(_) => {}
        }
    }
    for source in &statement.sources {
        roots.extend(&source.filter);
        match &source.rows {
            Rows::Values(rows) => roots.extend(rows.iter().flatten()),
            Rows::Elements(arguments) | Rows::Series(arguments) => roots.extend(arguments),
            Rows::Combined { sides, .. } => sides.iter().for_each(|side| of_select(side, true, &mut roots)),
            Rows::Table(_) | Rows::Query(_) => {}
        }
    }
    for subquery in &statement.subqueries {
        of_select(&subquery.select, subquery.form != SubqueryForm::Exists, &mut roots);
    }
    let is_known = |part: &Expr| match part.op {
        Op::Input(Input::Slot(slot)) => slot < parameters,
        _ => matches!(part.op, Op::Constant(_)),
    };
    let starts_constant = |part: &Expr| match part.op {
        Op::Case | Op::Coalesce | Op::And | Op::Or => part.arguments.iter().any(is_known),
        _ => {
            !part.arguments.is_empty() && part.arguments.iter().all(is_known)
                || matches!(part.op, Op::Call(_)) && part.arguments.iter().any(is_known)
        }
    };
    roots.into_iter().filter(|root| root.parts().any(starts_constant)).cloned().collect()
}

fn of_relation<'a>(relation: &'a Relation, roots: &mut Vec<&'a Expr>) {
    match relation {
        Relation::Unit(filter) => roots.extend(filter),
        Relation::Source(_) => {}
        Relation::Join { left, right, filter, .. } => {
            of_relation(left, roots);
            of_relation(right, roots);
            roots.extend(filter);
        }
    }
}

fn of_select<'a>(select: &'a Select, has_outputs: bool, roots: &mut Vec<&'a Expr>) {
    if has_outputs {
        roots.extend(select.outputs.iter().chain(select.order.iter().map(|key| &key.value)));
    }
    if let Some(grouping) = &select.grouping {
        let aggregates = grouping
            .aggregates
            .iter()
            .flat_map(|(_, aggregate)| aggregate.arguments.iter().chain(&aggregate.filter));
        roots.extend(aggregates.chain(&grouping.keys).chain(&grouping.having));
    }
    of_relation(&select.from, roots);
    roots.extend(select.offset.iter().chain(&select.limit));
}

fn of_write<'a>(write: &'a Write, roots: &mut Vec<&'a Expr>) {
    match &write.action {
        Action::Insert { rows, on_conflict } => {
            roots.extend(rows.iter().flatten());
            if let Some(update) = on_conflict.as_ref().and_then(|on_conflict| on_conflict.update.as_ref()) {
                roots.extend(update.assignments.iter().map(|(_, value)| value).chain(&update.condition));
            }
        }
        Action::Update(assignments) => roots.extend(assignments.iter().map(|(_, value)| value)),
        Action::Delete => {}
    }
    roots.extend(&write.returning);
    of_relation(&write.from, roots);
}
