//! The limits of a sketch's Python. Past the first group it is refused; past the second a search is `incomplete`.

/// Of one Python file, and of one constant text.
pub const FILE_BYTES: usize = 1 << 20;
/// Python and schema files of one sketch.
pub const FILES: usize = 100;
/// Statements and expressions inside each other.
pub const NESTING: usize = 100;
/// Of one statement.
pub const TOKENS: usize = 20_000;
pub const FUNCTIONS: usize = 1_000;
/// Of one function. Each loop and each `try` counts as a few.
pub const VARIABLES: usize = 2_000;
/// The longest `ttl`, `wait`, `backoff` or `sleep`: ten years.
pub const SECONDS: i64 = 3_650 * 86_400;

/// Turns of all loops between two pauses.
pub const TURNS: usize = 100_000;
/// Instructions run, and items copied or compared, between two pauses.
pub const WORK: usize = 10_000_000;
/// Of one list, tuple, set or dict.
pub const ITEMS: usize = 10_000;
/// Items at any depth in a value that is sent, stored or returned.
pub const WEIGHT: usize = 100_000;
pub const TEXT_BYTES: usize = 1 << 20;
/// Values inside each other.
pub const DEPTH: usize = 50;
/// Calls inside each other.
pub const FRAMES: usize = 200;
/// As in the default context of Python's `decimal`, which rounds beyond it.
pub const DECIMAL_DIGITS: u32 = 28;
