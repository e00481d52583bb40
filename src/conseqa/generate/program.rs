//! Programs: blocks of steps, with decisions and terminals.

use serde_json::{Value, json};

use super::values::{Call, InScope, kind, reference};
use super::{Generator, Port, Theme};

/// How a block ends.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Terminal,
    FallsThrough,
}

impl Generator {
    pub(super) fn program(&mut self, scope: &InScope) -> Value {
        self.budget = match self.theme {
            Theme::Repeats if self.inputs.len() == 1 => self.pick(&[1, 2, 2, 3, 3, 4]),
            Theme::Repeats => self.pick(&[1, 1, 2, 2, 3]),
            Theme::Topology => self.pick(&[1, 1, 2]),
            Theme::Storage if self.inputs.len() == 1 => self.pick(&[1, 1, 1, 1, 1, 1, 1, 2]),
            Theme::Storage => 1,
        };
        self.block(scope.clone(), usize::MAX, End::Terminal)
    }

    pub(super) fn block(&mut self, mut scope: InScope, length: usize, end: End) -> Value {
        let mut steps = Vec::new();
        for _ in 0..length {
            if self.budget == 0 {
                break;
            }
            self.budget -= 1;
            self.step(&mut scope, &mut steps);
        }
        if end == End::Terminal {
            // An intent that nothing runs tests nothing.
            if !scope.intents.is_empty() && self.chance(85) {
                self.run_effect(&mut scope, &mut steps);
            }
            steps.push(self.terminal(&scope));
        }
        json!({"steps": steps})
    }

    pub(super) fn arm(&mut self, scope: InScope, end: End) -> Value {
        let length = self.pick(&[0, 1, 1]);
        self.block(scope, length, end)
    }

    /// Ends for the arms of a decision. One falls through, since steps follow.
    fn ends(&mut self, arms: usize) -> Vec<End> {
        let open = self.rng.u8(..arms as u8) as usize;
        (0..arms)
            .map(|arm| if arm == open || self.chance(35) { End::FallsThrough } else { End::Terminal })
            .collect()
    }

    fn step(&mut self, scope: &mut InScope, steps: &mut Vec<Value>) {
        let branches = if scope.bound.is_empty() { 10 } else { 30 };
        if self.theme == Theme::Storage {
            steps.push(self.transaction_step(scope));
        } else if self.theme == Theme::Topology && self.is_layered() && self.chance(10) {
            steps.extend([self.launch(scope), self.transaction_step(scope)]);
        } else if !scope.handles.is_empty() && self.chance(50) {
            self.join(scope, steps);
        } else if self.chance(branches) {
            steps.push(self.branch(scope));
        } else if scope.intents.is_empty() && self.chance(50) {
            steps.push(self.transaction_step(scope));
        } else if self.is_layered() && self.chance(4) {
            steps.extend([self.launch(scope), self.launch(scope)]);
            self.join(scope, steps);
        } else {
            self.run_effect(scope, steps);
        }
    }

    fn run_effect(&mut self, scope: &mut InScope, steps: &mut Vec<Value>) {
        if self.is_layered() && self.chance(if self.theme == Theme::Topology { 20 } else { 8 }) {
            return steps.push(self.launch(scope));
        }
        let (mut step, result) = self.work(scope, "");
        let bound =
            result.filter(|_| self.chance(85)).map(|dispositions| (self.fresh("result"), dispositions));
        if let Some((name, _)) = &bound {
            step[if self.is_catalog() { "result" } else { "bind" }] = json!(name);
        }
        steps.push(step);
        steps.extend(bound.map(|(name, dispositions)| self.match_result(scope, &name, dispositions.len())));
    }

    /// A step that runs a waiting intent or a new effect.
    fn work(&mut self, scope: &mut InScope, suffix: &str) -> (Value, Option<Vec<&'static str>>) {
        if let Some((intent, result)) = scope.intents.pop() {
            return (json!({"kind": format!("execute_effect_intent{suffix}"), "intent": intent}), result);
        }
        let mut step = kind(&format!("execute_effect{suffix}"));
        let name = self.fresh("effect");
        let (effect, result) = self.effect(&name, scope);
        if self.is_catalog() {
            self.list("effects", &name, effect);
            step["effect"] = json!(name);
        } else {
            step["effect_id"] = json!(name);
            step["effect"] = effect;
        }
        step["values"] = self.payload(scope);
        (step, result)
    }

    fn launch(&mut self, scope: &mut InScope) -> Value {
        let (mut step, result) = self.work(scope, "_async");
        let handle = self.fresh("handle");
        step["handle"] = json!(handle);
        scope.handles.push((handle, result));
        step
    }

    fn join(&mut self, scope: &mut InScope, steps: &mut Vec<Value>) {
        let handles: Vec<Call> = std::mem::take(&mut scope.handles);
        let (name, mut result) = (self.fresh("result"), handles[0].1.clone());
        if handles.len() > 1 && self.chance(60) {
            let mut step =
                json!({"kind": "race", "handles": handles.iter().map(|(name, _)| name).collect::<Vec<_>>()});
            result = result.filter(|_| handles.iter().all(|(_, other)| *other == handles[0].1));
            if result.is_some() {
                step["bind"] = json!(name);
            }
            steps.push(step);
        } else {
            let mut joined: Vec<Value> = handles.iter().map(|(name, _)| json!({"handle": name})).collect();
            if result.is_some() {
                joined[0]["bind"] = json!(name);
            }
            steps.push(json!({"kind": "join_all", "handles": joined}));
        }
        steps.extend(result.map(|dispositions| self.match_result(scope, &name, dispositions.len())));
    }

    fn match_result(&mut self, scope: &InScope, result: &str, errors: usize) -> Value {
        let mut step = json!({"kind": "match_result", "result": result});
        self.budget += usize::from(self.chance(30));
        for (index, end) in self.ends(errors + 1).into_iter().enumerate() {
            let mut inner = scope.clone();
            inner.bound.push(reference(
                if index == 0 { "effect_result_ok" } else { "effect_result_err" },
                result,
                "value",
            ));
            let arm = self.arm(inner, end);
            match index {
                0 => step["ok"] = arm,
                _ if self.since(4) => step["errors"][format!("e{}", index - 1)] = arm,
                _ => step["err"] = arm,
            }
        }
        step
    }

    fn branch(&mut self, scope: &mut InScope) -> Value {
        let mut step = json!({"kind": "branch", "condition": self.condition(scope)});
        if self.is_catalog() && self.chance(30) {
            let output = self.fresh("output");
            step["then"] = json!({"steps": [self.producer_step(scope, &output)]});
            step["otherwise"] = json!({"steps": [self.producer_step(scope, &output)]});
            scope.bound.push(reference("transaction_output", &output, "value"));
            return step;
        }
        self.budget += usize::from(self.chance(60));
        let ends = self.ends(2);
        step["then"] = self.arm(scope.clone(), ends[0]);
        if self.chance(70) {
            step["otherwise"] = self.arm(scope.clone(), ends[1]);
        }
        step
    }

    fn terminal(&mut self, scope: &InScope) -> Value {
        let input = self.pick(&self.own_inputs());
        let Port::Request(dispositions) = input.port else {
            return kind(if self.since(5) && self.chance(15) { "abandon" } else { "complete" });
        };
        if self.chance(6) {
            return kind("complete");
        }
        let mut outcome = kind("ok");
        if !dispositions.is_empty() && self.chance(30) {
            outcome = kind("err");
            if self.since(4) {
                outcome["error"] = json!(format!("e{}", self.rng.u8(..dispositions.len() as u8)));
            }
        }
        outcome["values"] = self.derivation(scope, Vec::new());
        json!({"kind": "return", "request": input.name, "outcome": outcome})
    }
}
