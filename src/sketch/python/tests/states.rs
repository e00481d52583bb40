//! What a search relies on: equal machines, symbols, reach and places.

use super::sketch;
use super::world::{Sketch, int};
use crate::sketch::python::{FunctionId, Machine, Observer, Pause, Request, Role};
use crate::sketch::value::{HoldsSymbols, Value, fresh};

/// The settled machine of `main` after these answers, and its pause.
fn after(sketch: &Sketch, answers: &[Value]) -> (Machine, Pause) {
    let (mut machine, mut pause) = Machine::start(&sketch.program, sketch.id("main"), &[], &mut ()).unwrap();
    for answer in answers {
        machine.settle(&sketch.program);
        pause = machine.resume(&sketch.program, Ok(answer.clone()), &mut ()).unwrap();
    }
    machine.settle(&sketch.program);
    (machine, pause)
}

#[test]
fn a_spin_loop_comes_back_to_an_equal_machine() {
    let sketch = sketch(
        "def pause(seen):\n  try: sleep(1)\n  finally: pass\n\
         def main():\n  kept = {'a': [1]}\n  while True:\n    seen = [cache.get('lock')]\n    \
         if all(not x for x in seen): return kept\n    pause(seen)",
    );
    assert_eq!(after(&sketch, &[]), after(&sketch, &[int(1), Value::None]));
    assert_eq!(after(&sketch, &[int(1)]), after(&sketch, &[int(1), Value::None, int(2)]));
}

#[test]
fn machines_differ_just_by_what_may_still_be_read() {
    for (rest, is_read) in [
        ("sleep(1)", false),
        ("sleep(1)\n x = 0\n return x", false),
        ("sleep(1)\n return x", true),
        ("try: x = cache.get(1)\n except Error: return x", true),
        ("try: sleep(1)\n except Error: x = 1\n else: x = 2\n return x", false),
        ("try: sleep(1)\n finally: send(log, x)", true),
        ("for y in [x, 0]:\n  if not y: sleep(1)", false),
        ("both = [x, 0]\n for y in both:\n  if not y: sleep(1)\n return both", true),
        ("lazy = (y for y in [x, 0])\n next(lazy)\n sleep(1)\n return list(lazy)", false),
        ("lazy = (x for y in [0])\n sleep(1)\n return list(lazy)", true),
        ("[x] * x\n made = []\n sleep(1)\n return made", false),
    ] {
        let sketch = sketch(&format!("def main():\n x = cache.get(0)\n {rest}"));
        assert_eq!(after(&sketch, &[int(1)]) != after(&sketch, &[int(2)]), is_read, "{rest}");
    }
}

#[test]
fn every_stored_symbol_is_visited() {
    let sketch = sketch(
        "def main():\n id = fresh()\n loop, lazy = iter({id: 1, 'z': 2}), (id for _ in [0])\n next(loop)\n \
         held = [id, (id, []), {id}, {id: id}, Declined(id).args, 'a' + id, id.count, Declined(id)]\n send(log, [id])\n \
         return held[:6], held[6](id), held[7].args, list(loop), list(lazy), id",
    );
    let (mut machine, mut pause) = after(&sketch, &[fresh::id(1)]);
    let mut renumber = |value: &mut Value| {
        let Value::Text(text) = value else { panic!("{value:?} is no symbol") };
        *value = Value::text(&text.replace(fresh::letter(1), &fresh::letter(2).to_string()));
    };
    machine.visit_symbols(&mut renumber);
    pause.visit_symbols(&mut renumber);
    assert_eq!((machine, pause), after(&sketch, &[fresh::id(2)]));
}

#[test]
fn explaining_does_not_tell_machines_apart() {
    struct Spelling;
    impl Observer for Spelling {
        fn spell(&self) -> Option<&dyn Fn(&Value) -> String> {
            Some(&|_| String::new())
        }
    }
    let sketch = sketch("def main():\n assert len([1]) == cache.get(1)");
    let start = |observer: &mut dyn Observer| {
        Machine::start(&sketch.program, sketch.id("main"), &[], observer).unwrap()
    };
    assert_eq!(start(&mut Spelling), start(&mut ()));
}

#[test]
fn reach_follows_plain_functions_and_those_passed_around() {
    let sketch = sketch(
        "def write(): sql('insert')\nSTEPS = [write]\n\
         def atomically(step):\n with transaction(): step()\n\
         @job(backoff=5, order_by='id')\ndef work(id):\n sql('select', replica=True)\n atomically(STEPS[0])\n while charge(1): send(log, 1, wait=5)\n\
         @timer\ndef sweep():\n sql('delete')\n with transaction(): cache.get(1)\n\
         def count(f): return len(f.calls)\n@always\ndef few(): assert count(work) < 2",
    );
    let ids = |names: &[&str]| Vec::from_iter(names.iter().map(|name| sketch.id(name)));
    let function = |name| &sketch.program.functions[sketch.id(name) as usize];
    let (work, few, blocks) = (&function("work").reach, &function("few").reach, &sketch.program.blocks);
    assert_eq!(
        (&work.statements, &work.helpers, &work.targets),
        (&vec![0, 1], &ids(&["write", "atomically"]), &ids(&["log", "charge"]))
    );
    assert!(work.loops && work.reads_replica && !work.asserts && !work.reads_cache);
    assert_eq!((&few.calls_read, few.asserts, few.targets.len()), (&ids(&["work"]), true, 0));
    assert!(function("work").calls_are_read && !function("charge").calls_are_read);
    assert_eq!(
        (&blocks[0].statements, &blocks[1].statements, blocks[1].reads_cache),
        (&vec![0], &vec![], true)
    );
    assert_eq!(sketch.program.durations, [5000, 5000]);
    assert_eq!(
        function("work").role,
        Role::Job { at_most_once: false, attempts: 3, backoff: 5000, dead_letter: None, order_by: Some(0) }
    );
}

#[test]
fn a_pause_has_its_place_lines_and_variables() {
    struct Lines(Vec<(FunctionId, usize)>);
    impl Observer for Lines {
        fn reached(&mut self, function: FunctionId, line: usize) {
            self.0.push((function, line));
        }
    }
    let sketch = sketch(
        "def inner(n):\n if not n:\n  return\n return sum(cache.incr(k) for k in [n])\ndef main():\n 'Docstring.'\n inner(4)",
    );
    let mut lines = Lines(Vec::new());
    let (machine, pause) = Machine::start(&sketch.program, sketch.id("main"), &[], &mut lines).unwrap();
    let (function, origin) = machine.place(&sketch.program);
    assert!(matches!(pause, Pause::Asks(Request::Cache(_))));
    assert_eq!((function, sketch.text(origin)), (sketch.id("inner"), "cache.incr(k)"));
    assert_eq!(machine.variables(&sketch.program), [("n".into(), int(4))]);
    let reached = lines
        .0
        .iter()
        .map(|(function, line)| sketch.text(sketch.program.functions[*function as usize].lines[*line]));
    assert_eq!(Vec::from_iter(reached), ["inner(4)", "if not n:", "return sum(cache.incr(k) for k in [n])"]);
}
