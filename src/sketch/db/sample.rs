//! A row to start from, for a table that is all that we know of a system.

use super::Schema;
use super::types::Type;

impl Schema {
    /// Each column that an insert must give, with a literal of its type. Constraints may still refuse the row.
    pub fn required_columns(&self, table: usize) -> Vec<(&str, String)> {
        let literal = |kind: &Type| match kind {
            Type::Bool => "true".into(),
            Type::Uuid => "'00000000-0000-4000-8000-000000000001'".into(),
            Type::Interval => "'1 hour'".into(),
            Type::Enum(declared) => {
                format!("'{}'", declared.labels.first().map_or("", |label| label).replace('\'', "''"))
            }
            Type::Array(_) => "'{}'".into(),
            Type::Other(name) if name.starts_with("json") || name.ends_with("[]") => "'{}'".into(),
            Type::Other(name) if &**name == "date" => "'2030-01-01'".into(),
            Type::Other(name) if &**name == "inet" => "'192.0.2.1'".into(),
            Type::Other(_) => "'1'".into(),
            _ if kind.is_number() => "1".into(),
            _ if kind.is_time() => "now()".into(),
            _ => "'a'".to_owned(),
        };
        let columns = self.catalog.tables[table].columns.iter();
        let required = columns
            .filter(|column| column.not_null && column.default.is_none() && column.generated.is_none());
        required.map(|column| (&*column.name, literal(&column.kind))).collect()
    }
}
