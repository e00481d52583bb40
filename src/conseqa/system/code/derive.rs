//! The rules that say which produced fields are copies of a root, and which are opaque.

use itertools::Itertools;

use super::ir::{Derivation, Leaf, Prepare, Produced, Var};
use super::lower::{Holds, Lowering};
use super::names::{Head, Site};
use crate::conseqa::model::{BindingKind, EffectId, EffectKind, ObjectId, Ref, SchemaId, Source, Values};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::finding::trace::PremiseKind;

struct Root {
    leaf: Leaf,
    name: String,
    sort: Option<usize>,
    /// The stored field that it was read from.
    stored: Option<(ObjectId, usize)>,
}

/// The fields that a derivation makes.
pub struct Target {
    pub schema: SchemaId,
    pub slots: Vec<(usize, Var)>,
    /// The object whose fields these overwrite.
    pub overwrites: Option<ObjectId>,
}

impl Lowering<'_> {
    pub fn derive(&mut self, site: Site, owner: Owner, values: &Values, target: Target) -> Derivation {
        let roots =
            values.from.as_ref().map(|from| from.iter().flat_map(|root| self.roots(root)).collect_vec());
        let produce = |&(slot, var): &(usize, Var)| {
            let field = &self.layouts[target.schema][slot];
            let overwritten = target.overwrites.map(|object| (object, slot));
            let counted =
                roots.iter().flatten().filter(|root| root.stored.is_none() || root.stored != overwritten);
            let leaves = |keep: &dyn Fn(&Root) -> bool| {
                counted.clone().filter(|root| keep(root)).map(|root| root.leaf).unique().collect_vec()
            };
            let mut copies = Vec::new();
            if self.layouts.sorts[field.sort].key {
                copies = leaves(&|root| field.names.contains(&root.name));
                let same_sort = leaves(&|root| root.sort == Some(field.sort));
                if copies.is_empty() && same_sort.len() == 1 {
                    copies = same_sort;
                }
            }
            Produced { slot, var, head: self.names.head(site, slot, Head::of(field)), copies, tag: None }
        };
        Derivation {
            fields: target.slots.iter().map(produce).collect(),
            roots: roots.map(|roots| roots.iter().map(|root| root.leaf).unique().collect()),
            fact: FactRef::new(PremiseKind::Derivation, owner, values.origin),
        }
    }

    pub fn derive_all(
        &mut self,
        site: Site,
        owner: Owner,
        values: &Values,
        schema: SchemaId,
        var: impl Fn(usize) -> Var,
    ) -> Derivation {
        let slots = (0..self.layouts[schema].len()).map(|slot| (slot, var(slot))).collect();
        self.derive(site, owner, values, Target { schema, slots, overwrites: None })
    }

    fn roots(&mut self, reference: &Ref) -> Vec<Root> {
        let (schema, slots) = self.located(reference);
        let object = match reference.source {
            Source::Read(binding) => match self.model[binding].kind {
                BindingKind::Read(object) => Some(object),
                _ => None,
            },
            _ => None,
        };
        let leaves = self.leaves(reference);
        let root = |(index, leaf): (usize, Leaf)| {
            let slot = slots.get(index).copied();
            let field = schema.zip(slot).map(|(schema, slot)| &self.layouts[schema][slot]);
            let name = match field {
                Some(field) if slots.len() > 1 => &field.names[0],
                _ => reference.path.last(),
            };
            Root {
                leaf,
                name: name.to_owned(),
                sort: field.map(|field| field.sort),
                stored: object.zip(slot),
            }
        };
        leaves.into_iter().enumerate().map(root).collect()
    }

    pub fn prepare_effect(&mut self, site: Site, holds: Holds, effect: EffectId, values: &Values) -> Prepare {
        let register = self.register(holds);
        let first = self.first_var(register);
        let values = match self.model.payload_schema(effect) {
            Some(schema) => {
                let mut made =
                    self.derive_all(site, Owner::Effect(effect), values, schema, |slot| first + slot);
                let propagated = self.propagate(effect, &mut made);
                self.tag_identity(effect, &propagated, &mut made);
                made
            }
            None => self.external_arguments(site, effect, values, first),
        };
        Prepare { register, values }
    }

    /// One opaque value for all that the call sends, then the parts of its key if the intent carries them.
    fn external_arguments(
        &mut self,
        site: Site,
        effect: EffectId,
        values: &Values,
        first: Var,
    ) -> Derivation {
        let roots = values.from.as_ref().map(|from| from.iter().flat_map(|root| self.leaves(root)).collect());
        let key = self.external_key(effect).filter(|_| self.fixed_key_width(effect) > 0);
        let carried = key.map(|key| self.key(key)).unwrap_or_default();
        let head = self.names.head(site, 0, Head::named("arguments"));
        let copies = std::iter::once(Vec::new()).chain(carried.into_iter().map(|leaf| vec![leaf]));
        let field = |(slot, copies)| Produced { slot, var: first + slot, head, copies, tag: None };
        let fact = FactRef::new(PremiseKind::Derivation, Owner::Effect(effect), values.origin);
        Derivation { roots, fields: copies.enumerate().map(field).collect(), fact }
    }

    /// Applies `idempotency_key_propagation`, and gives the slots that it targets.
    fn propagate(&mut self, effect: EffectId, made: &mut Derivation) -> Vec<usize> {
        let mut targeted = Vec::new();
        for link in &self.model[effect].links.value {
            let (sources, targets) = (&link.source.components, &link.target.components);
            for (index, target) in targets.iter().enumerate() {
                if target.source != Source::Effect(effect) {
                    continue;
                }
                let slots = self.located(target).1;
                targeted.extend(&slots);
                let paired = sources.len() == targets.len();
                let leaves = if paired { self.leaves(&sources[index]) } else { Vec::new() };
                let rooted =
                    made.roots.as_ref().is_none_or(|roots| leaves.iter().all(|leaf| roots.contains(leaf)));
                if rooted && leaves.len() == slots.len() {
                    slots
                        .into_iter()
                        .zip(leaves)
                        .for_each(|(slot, leaf)| made.fields[slot].copies = vec![leaf]);
                }
            }
        }
        targeted
    }

    /// Equal identities must be one message, so schemas that share an identity get different values for it.
    fn tag_identity(&mut self, effect: EffectId, propagated: &[usize], made: &mut Derivation) {
        let EffectKind::Message { channel, schema } = self.model[effect].kind else { return };
        let Some(mapping) = self.model[channel].identity.value.as_ref().filter(|mapping| mapping.0.len() > 1)
        else {
            return;
        };
        let identity = self.layouts.all_slots(self.model, schema, mapping.get(schema).unwrap_or_default());
        let mut tagged = identity.iter().copied().filter(|slot| propagated.contains(slot)).collect_vec();
        if tagged.is_empty() {
            tagged.extend(identity.last());
        }
        for slot in tagged {
            let head = Head::of(&self.layouts[schema][slot]);
            made.fields[slot].tag = Some(self.names.head(Site::Tag(schema), slot, head));
        }
    }
}
