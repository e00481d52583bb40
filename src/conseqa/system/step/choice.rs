//! Choices within a step. The step is run once for each sequence of answers.

use super::{Halt, Step, Stepper};
use crate::conseqa::system::fact::FactRef;
use crate::finding::trace::Choice;

#[derive(Clone, Copy)]
struct Pick {
    taken: usize,
    count: usize,
}

#[derive(Default)]
pub struct Picks {
    /// The answers of this run, which count up like an odometer.
    script: Vec<Pick>,
    used: usize,
    /// The answers that a step must give again when it starts over.
    given: Vec<Pick>,
    repeated: usize,
}

impl Picks {
    pub fn reset(&mut self) {
        self.script.clear();
    }

    pub fn begin(&mut self) {
        self.given.clear();
        (self.used, self.repeated) = (0, 0);
    }

    /// The last answer has become part of the state, so its question will not be asked again.
    pub fn rewind(&mut self) {
        self.given.pop();
        self.repeated = 0;
    }

    pub fn advance(&mut self) -> bool {
        while let Some(last) = self.script.last_mut() {
            last.taken += 1;
            if last.taken < last.count {
                return true;
            }
            self.script.pop();
        }
        false
    }

    fn next(&mut self, count: usize) -> usize {
        if self.used == self.script.len() {
            self.script.push(Pick { taken: 0, count });
        }
        self.used += 1;
        self.script[self.used - 1].taken
    }
}

impl Stepper<'_> {
    /// The texts are made only for a trace. They name no opaque value, so they fit an edited model too.
    pub fn choose(
        &mut self,
        count: usize,
        question: impl FnOnce(&mut Self) -> String,
        answer: impl Fn(&Self, usize) -> String,
    ) -> Step<usize> {
        self.picks.repeated += 1;
        if let Some(given) = self.picks.given.get(self.picks.repeated - 1) {
            return if given.count == count { Ok(given.taken) } else { Err(Halt::Inconsistent) };
        }
        let mut taken = self.picks.next(count);
        if let Some(asked) = self.log.as_ref().map(|log| log.choices.clone()) {
            let question = question(self);
            let earlier = asked.iter().filter(|choice| choice.question == question).count();
            let wanted = self.guide.iter().filter(|choice| choice.question == question).nth(earlier);
            let first =
                wanted.and_then(|wanted| (0..count).find(|&option| answer(self, option) == wanted.answer));
            taken = (taken + first.unwrap_or(0)) % count;
            let choice = Choice { question, answer: answer(self, taken) };
            self.log.iter_mut().for_each(|log| log.choices.push(choice.clone()));
        }
        self.picks.given.push(Pick { taken, count });
        Ok(taken)
    }

    pub fn flip(&mut self, question: impl FnOnce(&mut Self) -> String) -> Step<bool> {
        Ok(self.choose(2, question, |_, option| ["no", "yes"][option].to_owned())? == 1)
    }

    /// Whether an unspecified fact goes the bad way this time.
    pub fn goes_badly(&mut self, fact: FactRef, what: &str) -> Step<bool> {
        let bad =
            self.may_assume(fact) && self.flip(|me| format!("{} {what}", fact.owner.name(me.code.model)))?;
        if bad {
            self.assume(fact)?;
        }
        Ok(bad)
    }
}
