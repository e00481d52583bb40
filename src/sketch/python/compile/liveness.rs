//! Which variables may still be read.

use fixedbitset::FixedBitSet;

use crate::sketch::python::code::{Code, Label, Op};

/// Where an instruction may jump, and whether it may go on to the next.
fn exits(op: &Op) -> (&[Label], bool) {
    match op {
        Op::Jump(label) => (std::slice::from_ref(label), false),
        Op::JumpIf(_, label) | Op::JumpOrPop(_, label) | Op::Next(_, label) => {
            (std::slice::from_ref(label), true)
        }
        Op::Switch(labels) => (labels, false),
        Op::Return | Op::Raise => (&[], false),
        _ => (&[], true),
    }
}

/// For each instruction, the slots that may be read after it, whether it ends well or raises.
pub fn live_after(code: &Code) -> Vec<FixedBitSet> {
    let mut after = vec![FixedBitSet::with_capacity(code.variables.len()); code.instructions.len()];
    let (mut before, mut has_changed) = (after.clone(), true);
    while std::mem::take(&mut has_changed) {
        for (index, instruction) in code.instructions.iter().enumerate().rev() {
            let ((labels, goes_on), at) =
                (exits(&instruction.op), |label: &Label| code.labels[*label as usize] as usize);
            // Storing cannot raise, so the old value is not owed to the handler.
            let handler =
                instruction.handler.filter(|_| !matches!(instruction.op, Op::Store(_) | Op::Clear(_)));
            for next in labels.iter().chain(&handler).map(at).chain(goes_on.then_some(index + 1)) {
                after[index].union_with(&before[next]);
            }
            let mut live = after[index].clone();
            match instruction.op {
                Op::Store(variable) | Op::Clear(variable) => {
                    live.set(variable.slot as usize, variable.is_shared)
                }
                Op::Load(variable) => live.insert(variable.slot as usize),
                Op::Share(slot) | Op::Capture(slot) | Op::Next(slot, _) => live.insert(slot as usize),
                _ => {}
            }
            has_changed |= live != before[index];
            before[index] = live;
        }
    }
    after
}
