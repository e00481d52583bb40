//! Sequences, also those of `serial` and identity columns.

use super::{Read, Reader};
use crate::sketch::db::catalog::{Sequence, TableExpr, Timing};
use crate::sketch::db::plan::resolve_type;
use crate::sketch::db::syntax::{Kind, Node, Walk, joined_name};
use crate::sketch::db::tree::{Effect, Expr, Op};
use crate::sketch::db::types::Type;
use crate::source::Diagnostic;

impl Reader<'_> {
    fn new_sequence(&mut self, name: String, kind: Type, owner: Option<(usize, usize)>) -> usize {
        let sequences = &mut self.draft.catalog.sequences;
        sequences.push(Sequence {
            name,
            kind,
            start: None,
            restart: None,
            increment: 1,
            min: None,
            max: None,
            cycles: false,
            owner,
            refusal: None,
        });
        sequences.len() - 1
    }

    pub(super) fn create_sequence(&mut self, node: &Node) -> Read {
        let name = self.part(node, node.child(Kind::SEQUENCE))?.object_name();
        if self.is_taken(&name) {
            return if node.has(Kind::IF_NOT_EXISTS) {
                Ok(())
            } else {
                Err(self.problem(node, format_args!("`{name}` is declared twice")))
            };
        }
        let sequence = self.new_sequence(name, Type::BigInt, None);
        self.sequence_options(sequence, node)
    }

    pub(super) fn alter_sequence(&mut self, node: &Node) -> Read {
        let name = self.part(node, node.child(Kind::SEQUENCE_REF))?.object_name();
        match self.draft.catalog.sequence(&name) {
            Some(sequence) => {
                let is_spent = self.draft.seeds.iter().any(|seed| !seed.is_plain_read);
                if is_spent
                    && node.children().any(|option| {
                        !matches!(option.kind(), Kind::SEQUENCE_REF | Kind::IF_EXISTS | Kind::OPTION_OWNED_BY)
                    })
                {
                    return Err(self
                        .problem(node, "a sequence cannot be altered after rows are inserted")
                        .help("use `select setval(...)`"));
                }
                // Only `restart` moves a sequence that exists.
                let declared = &mut self.draft.catalog.sequences[sequence];
                declared.restart = Some(declared.first());
                self.sequence_options(sequence, node)
            }
            None if node.has(Kind::IF_EXISTS) => Ok(()),
            None => Err(self.problem(node, format_args!("there is no sequence `{name}`"))),
        }
    }

    /// Gives a `serial` or identity column its sequence.
    pub(super) fn number_column(&mut self, table: usize, column: usize, options: Option<Node>) -> Read {
        let declared = &self.draft.catalog.tables[table];
        let kind = declared.columns[column].kind.clone();
        let schema = declared.name.strip_suffix(declared.bare_name()).unwrap_or_default();
        let name = format!("{schema}{}", self.free_name(table, &declared.columns[column].name, "seq"));
        let sequence = self.new_sequence(name, kind.clone(), Some((table, column)));
        let expr = Expr::new(Op::Cast(kind), [Expr::new(Op::Effect(Effect::NextValue(sequence)), [])]);
        let column = &mut self.draft.catalog.tables[table].columns[column];
        (column.not_null, column.default) = (true, Some(Ok(TableExpr { expr, timing: Timing::default() })));
        options.map_or(Ok(()), |options| self.sequence_options(sequence, &options))
    }

    fn sequence_options(&mut self, index: usize, node: &Node) -> Read {
        for option in node.children() {
            let number = option.expr().map(|number| {
                let written: String = number.to_string().split_whitespace().collect();
                written.parse::<i64>().map_err(|_| self.problem(&number, "an integer is needed here"))
            });
            let number = number.transpose()?;
            let problem = self.problem(&option, "this option of a sequence is not supported");
            let kind = option.type_name().map(|name| resolve_type(&self.draft.catalog, &name).0);
            let owner = option.path().split_last().and_then(|(column, table)| {
                let table = self.draft.catalog.table(&joined_name(table))?;
                Some((table, self.draft.catalog.tables[table].column(column)?))
            });
            let sequence = &mut self.draft.catalog.sequences[index];
            match option.kind() {
                Kind::OPTION_AS_TYPE if let Some(kind) = kind.filter(Type::is_integer) => {
                    sequence.kind = kind
                }
                Kind::OPTION_INCREMENT if let Some(step) = number.filter(|step| *step != 0) => {
                    sequence.increment = step
                }
                Kind::OPTION_START => sequence.start = number,
                Kind::OPTION_RESTART => sequence.restart = number,
                Kind::OPTION_MIN_VALUE | Kind::OPTION_NO_MIN_VALUE => sequence.min = number,
                Kind::OPTION_MAX_VALUE | Kind::OPTION_NO_MAX_VALUE => sequence.max = number,
                Kind::OPTION_CYCLE | Kind::OPTION_NO_CYCLE => {
                    sequence.cycles = option.kind() == Kind::OPTION_CYCLE
                }
                Kind::OPTION_SEQUENCE_NAME => sequence.name = option.object_name(),
                Kind::OPTION_OWNED_BY => sequence.owner = owner,
                Kind::OPTION_CACHE if number == Some(1) => sequence.refusal = None,
                Kind::OPTION_CACHE => {
                    let message = format!(
                        "the sequence `{}` has a cache, so its numbers depend on the connection",
                        sequence.name
                    );
                    sequence.refusal =
                        Some(Diagnostic { message, ..problem }.help("declare it with `cache 1`"));
                }
                Kind::SEQUENCE
                | Kind::SEQUENCE_REF
                | Kind::IF_NOT_EXISTS
                | Kind::IF_EXISTS
                | Kind::UNLOGGED
                | Kind::OPTION_LOGGED
                | Kind::OPTION_UNLOGGED => {}
                _ => return Err(problem),
            }
        }
        Ok(())
    }
}
