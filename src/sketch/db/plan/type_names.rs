//! Types as they are written.

use crate::sketch::db::catalog::Catalog;
use crate::sketch::db::syntax::{Kind, Node, Walk};
use crate::sketch::db::types::{Modifier, Type};

/// A type that is not known to us is one that can only be stored.
pub fn resolve_type(catalog: &Catalog, node: &Node) -> (Type, Option<Modifier>) {
    let other = |name: &str| (Type::Other(name.into()), None);
    let arguments = if node.has(Kind::ARG_LIST) { node.list(Kind::ARG_LIST) } else { node.exprs() };
    let numbers: Option<Vec<u32>> =
        arguments.iter().map(|argument| argument.to_string().trim().parse().ok()).collect();
    let name = match node.kind() {
        Kind::ARRAY_TYPE => {
            return match node.type_name().map(|element| resolve_type(catalog, &element)) {
                Some((Type::Other(name), _)) => other(&format!("{name}[]")),
                Some((element, None)) if node.all(Kind::ARRAY_BOUND).count() <= 1 => {
                    (Type::array(element), None)
                }
                element => other(&format!("{}[]", element.map_or(Type::Unknown, |(kind, _)| kind))),
            };
        }
        Kind::PATH_TYPE => node.child(Kind::PATH_REF).map(|path| path.object_name()).unwrap_or_default(),
        Kind::VARCHAR_TYPE => "varchar".to_owned(),
        Kind::CHARACTER_TYPE => "character".to_owned(),
        Kind::DOUBLE_TYPE => "double precision".to_owned(),
        Kind::TIMESTAMP_TYPE => {
            (if node.has(Kind::WITH_TIMEZONE) { "timestamptz" } else { "timestamp" }).to_owned()
        }
        _ => node.opening(),
    };
    let time = if name == "timestamp" { Type::Timestamp } else { Type::TimestampTz };
    match (name.as_str(), numbers.as_deref()) {
        ("bool" | "boolean", Some([])) => (Type::Bool, None),
        ("smallint" | "int2", Some([])) => (Type::SmallInt, None),
        ("int" | "integer" | "int4", Some([])) => (Type::Int, None),
        ("bigint" | "int8", Some([])) => (Type::BigInt, None),
        ("numeric" | "decimal" | "dec", Some([])) => (Type::Numeric, None),
        ("numeric" | "decimal" | "dec", Some(&[precision])) => {
            (Type::Numeric, Some(Modifier::Digits { precision, scale: 0 }))
        }
        ("numeric" | "decimal" | "dec", Some(&[precision, scale @ ..=38])) => {
            (Type::Numeric, Some(Modifier::Digits { precision, scale }))
        }
        ("text" | "varchar", Some([])) => (Type::Text, None),
        ("varchar", Some(&[length])) => (Type::Text, Some(Modifier::Length(length as usize))),
        ("uuid", Some([])) => (Type::Uuid, None),
        ("timestamp" | "timestamptz", Some([])) => (time, None),
        ("timestamp" | "timestamptz", Some(&[digits @ (3..)])) => {
            (time, Some(Modifier::SecondDigits(digits)))
        }
        // Rounding so coarse would make readings of the clock equal that we keep apart.
        ("timestamp" | "timestamptz", Some(&[digits])) => other(&format!("{name}({digits})")),
        ("interval", Some([])) => (Type::Interval, None),
        ("bpchar", _) => other("character"),
        _ => match catalog.types.get(&name) {
            Some(declared) => (declared.clone(), None),
            None => other(&name),
        },
    }
}
