//! Makes a machine canonical.

use std::mem::{replace, take};

use super::Machine;
use crate::sketch::python::code::Image;
use crate::sketch::python::object::{Address, Cursor, Datum, Frame, Generator, Object};
use crate::sketch::python::program::Program;
use crate::sketch::value::{HoldsSymbols, Value};

fn drop_dead_variables(image: &Image, frame: &mut Frame) {
    let live = &image.codes[frame.code as usize].live[frame.next as usize - 1];
    live.zeroes().for_each(|slot| frame.slots[slot] = Datum::Unbound);
}

/// Moves the objects that can be reached, in the order in which they are met.
struct Mover<F> {
    old: Vec<Object>,
    moved_to: Vec<Option<u32>>,
    /// The old index of each new object, and how often it is referred to.
    met: Vec<(u32, u32)>,
    address: F,
}

impl<F: Fn(u32) -> Address> Mover<F> {
    fn new(old: Vec<Object>, address: F) -> Self {
        Self { moved_to: vec![None; old.len()], old, met: Vec::new(), address }
    }

    fn meet(&mut self, datum: &mut Datum) {
        if let Datum::Object(Address::Own(old)) = *datum {
            let new = *self.moved_to[old as usize].get_or_insert_with(|| {
                self.met.push((old, 0));
                self.met.len() as u32 - 1
            });
            self.met[new as usize].1 += 1;
            *datum = Datum::Object((self.address)(new));
        }
    }

    fn finish(&mut self, image: &Image) -> Vec<Object> {
        let mut new = Vec::with_capacity(self.met.len());
        while let Some((old, _)) = self.met.get(new.len()) {
            let mut object = replace(&mut self.old[*old as usize], Object::Cell(Datum::Unbound));
            if let Object::Generator(Generator::Waiting(frame)) = &mut object {
                drop_dead_variables(image, frame);
            }
            object.for_each_datum(&mut |datum| self.meet(datum));
            new.push(object);
        }
        new
    }
}

impl Machine {
    /// Makes a paused machine canonical. Only a machine that is to be stored needs it.
    pub fn settle(&mut self, program: &Program) {
        for frame in &mut self.frames {
            if self.has_ended {
                (frame.slots, frame.generator) = Default::default();
            } else {
                drop_dead_variables(&program.image, frame);
            }
        }
        while !self.objects.is_empty() {
            let mut mover = Mover::new(take(&mut self.objects), Address::Own);
            self.frames.iter_mut().for_each(|frame| frame.for_each_datum(&mut |datum| mover.meet(datum)));
            self.objects = mover.finish(&program.image);
            if !self.drop_passed_items(&mover.met) {
                break;
            }
        }
    }

    /// Of a list that only one loop can see, the items behind that loop are dead.
    fn drop_passed_items(&mut self, met: &[(u32, u32)]) -> bool {
        let mut dropped = false;
        for index in 0..self.objects.len() {
            if let Object::Cursor(Cursor {
                over: Datum::Object(Address::Own(list)),
                next: next @ 1..,
                is_reversed: false,
                ..
            }) = self.objects[index]
                && met[list as usize].1 == 1
                && let Ok([Object::Cursor(cursor), Object::List(items)]) =
                    self.objects.get_disjoint_mut([index, list as usize])
            {
                items.drain(..items.len().min(next as usize));
                cursor.next = 0;
                dropped = true;
            }
        }
        dropped
    }

    /// Moves the value that it has returned into the program.
    pub(super) fn freeze_result(mut self, image: &mut Image) -> Datum {
        let mut result = self.frames[0].slots.pop().expect("the result is on the stack");
        let first = image.frozen.len() as u32;
        let mut mover = Mover::new(self.objects, |index| Address::Frozen(first + index));
        mover.meet(&mut result);
        let objects = mover.finish(image);
        image.frozen.extend(objects);
        result
    }
}

impl HoldsSymbols for Datum {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        if let Self::Fixed(value) = self {
            value.visit_symbols(visit);
        }
    }
}

impl HoldsSymbols for Machine {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.frames.iter_mut().for_each(|frame| frame.slots.visit_symbols(visit));
        for object in &mut self.objects {
            object.for_each_datum(&mut |datum| datum.visit_symbols(visit));
            match object {
                Object::Set(members) => members.visit_symbols(visit),
                Object::Dict(entries) => entries.iter_mut().for_each(|(key, _)| key.visit_symbols(visit)),
                Object::Cursor(Cursor { guard: Some((_, last)), .. }) => last.visit_symbols(visit),
                _ => {}
            }
        }
    }
}
