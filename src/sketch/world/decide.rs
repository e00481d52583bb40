//! The choices within a step, and how to try them all.

use crate::sketch::value::Value;

#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    Choose(&'a [Value]),
    /// 0 retries, and 1 gives up.
    Retry,
    /// 1 is a serialization failure that no cycle forces.
    HarmlessFailure,
    /// 1 crashes in place of a step that would otherwise be fused with the one before.
    CrashInstead,
}

impl Question<'_> {
    pub fn options(self) -> usize {
        match self {
            Self::Choose(options) => options.len(),
            _ => 2,
        }
    }
}

pub trait Decider {
    /// The index of an option.
    fn pick(&mut self, question: Question<'_>) -> usize;
}

/// Follows a list of picks, and takes the first option beyond its end.
#[derive(Clone, Debug, Default)]
pub struct Picks {
    /// Each with the number of its options.
    made: Vec<(usize, usize)>,
    asked: usize,
}

impl Picks {
    pub fn following(picks: &[usize]) -> Self {
        Self { made: picks.iter().map(|&pick| (pick, pick + 1)).collect(), asked: 0 }
    }

    pub fn asked(&self) -> usize {
        self.asked
    }

    pub fn since(&self, asked: usize) -> Vec<usize> {
        self.made[asked..self.asked].iter().map(|&(pick, _)| pick).collect()
    }

    /// Moves on to the next way through the same code. False once all have been taken.
    pub fn advance(&mut self) -> bool {
        self.asked = 0;
        while let Some((pick, options)) = self.made.pop() {
            if pick + 1 < options {
                self.made.push((pick + 1, options));
                return true;
            }
        }
        false
    }
}

impl Decider for Picks {
    fn pick(&mut self, question: Question<'_>) -> usize {
        if self.asked == self.made.len() {
            self.made.push((0, question.options()));
        }
        self.asked += 1;
        self.made[self.asked - 1].0.min(question.options() - 1)
    }
}
