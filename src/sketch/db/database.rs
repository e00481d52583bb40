//! What has been committed.

use std::sync::Arc;

use super::catalog::{Catalog, bit};
use crate::sketch::value::{HoldsSymbols, Value};

/// The values of one version of a row.
pub(super) type Tuple = Arc<[Value]>;

/// Committed rows and sequences. Clones share unchanged tables.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Database {
    /// In the order of the primary key, or else of insertion.
    pub(super) tables: Vec<Arc<Vec<Tuple>>>,
    /// What each sequence gives next, which may lie past its bounds.
    pub(super) sequences: Vec<i128>,
}

impl Database {
    pub(super) fn empty(catalog: &Catalog) -> Self {
        Self {
            tables: vec![Arc::default(); catalog.tables.len()],
            sequences: catalog.sequences.iter().map(|sequence| sequence.first().into()).collect(),
        }
    }

    /// Without the other tables and the sequences.
    pub fn only(&self, wanted: u64) -> Self {
        let table = |(index, rows): (usize, &Arc<_>)| {
            if wanted & bit(index) != 0 { Arc::clone(rows) } else { Arc::default() }
        };
        Self { tables: self.tables.iter().enumerate().map(table).collect(), sequences: Vec::new() }
    }

    /// In the default order.
    pub fn rows(&self, table: usize) -> Vec<Vec<Value>> {
        self.tables[table].iter().map(|row| row.to_vec()).collect()
    }
}

impl HoldsSymbols for Tuple {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        if self.iter().any(Value::has_symbols) {
            Arc::make_mut(self).iter_mut().for_each(|value| value.visit_symbols(visit));
        }
    }
}

impl HoldsSymbols for Database {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        for table in &mut self.tables {
            if table.iter().any(|row| row.iter().any(Value::has_symbols)) {
                Arc::make_mut(table).visit_symbols(visit);
            }
        }
    }
}
