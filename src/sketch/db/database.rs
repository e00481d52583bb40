//! What has been committed.

use std::sync::Arc;

use super::catalog::Catalog;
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
