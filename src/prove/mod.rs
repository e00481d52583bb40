//! The static rules.
