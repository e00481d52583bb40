//! Stated limits, far above real use.

/// Of one statement's syntax tree. A chain such as `a or b or c` takes a level for each term.
pub const NESTING: usize = 120;
/// Tables, subqueries and `with` queries that one statement reads from.
pub const SOURCES: usize = 64;
/// Parts of one expression, after `between` and the like are written out.
pub const EXPRESSION_SIZE: usize = 20_000;
pub const TABLE_ROWS: usize = 1_000;
/// Rows that one statement looks at.
pub const VISITED_ROWS: usize = 2_000_000;
/// Rows that one statement holds at once, to sort, group or return them.
pub const HELD_ROWS: usize = 100_000;
pub const TEXT_BYTES: usize = 100_000;
/// Serializable transactions that write and commit while another stays open.
pub const OVERLAPPED_COMMITS: usize = 64;
