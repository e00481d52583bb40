//! A forgiving view of a YAML tree: what is absent, null or of the wrong shape reads as nothing.

use crate::conseqa::model::Fact;
use crate::source::Origin;
use crate::source::yaml::{Node, Scalar};

#[derive(Clone, Copy)]
pub struct Place<'a> {
    node: Option<&'a Node>,
    /// Of the node, or of the nearest map around an absent one.
    pub origin: Origin,
}

impl<'a> Place<'a> {
    pub fn of(node: &'a Node) -> Self {
        Self { node: Some(node).filter(|node| !node.is_null()), origin: node.origin }
    }

    pub fn get(self, key: &str) -> Self {
        self.node.and_then(|node| node.get(key)).map_or(Self { node: None, ..self }, Self::of)
    }

    /// The value of `key`, or of the `older` spelling of it.
    pub fn either(self, key: &str, older: &str) -> Self {
        self.get(older).given().unwrap_or(self.get(key))
    }

    pub fn given(self) -> Option<Self> {
        self.node.map(|_| self)
    }

    pub fn is_given(self) -> bool {
        self.node.is_some()
    }

    pub fn is_map(self) -> bool {
        self.node.is_some_and(|node| node.entries().is_some())
    }

    pub fn scalar(self) -> Option<&'a Scalar> {
        self.node?.scalar()
    }

    pub fn text(self) -> Option<&'a str> {
        self.node?.text()
    }

    /// Its text, or `""`.
    pub fn word(self) -> &'a str {
        self.text().unwrap_or_default()
    }

    pub fn kind(self) -> &'a str {
        self.get("kind").word()
    }

    pub fn count(self) -> Option<u64> {
        self.scalar()?.integer()?.try_into().ok()
    }

    pub fn items(self) -> impl ExactSizeIterator<Item = Self> + Clone + use<'a> {
        self.node.and_then(Node::items).unwrap_or_default().iter().map(Self::of)
    }

    /// Keys and values, in byte order of the keys.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let entries = self.node.and_then(Node::entries).unwrap_or_default();
        let mut sorted: Vec<_> = entries.iter().map(|it| (Self::of(&it.key), Self::of(&it.value))).collect();
        sorted.sort_by_key(|(key, _)| key.word());
        sorted
    }

    pub fn values(self) -> impl Iterator<Item = Self> + use<'a> {
        self.entries().into_iter().map(|(_, value)| value)
    }

    pub fn fact<T>(self, value: T) -> Fact<T> {
        Fact { value, origin: self.origin }
    }
}
