//! Whether an arm replays. Of a decision's arms, one class takes at most one that does.

use super::Stability;
use crate::conseqa::model::{BindingId, Condition, StepId, StepKind};
use crate::conseqa::prove::argument::Judgment;
use crate::conseqa::prove::flow::{Arm, step_text};
use crate::conseqa::prove::premise::Premise;

impl Stability<'_> {
    /// For an arm of a decision.
    pub fn replays(&self, arm: Arm) -> Judgment {
        match &self.model[arm.step].kind {
            StepKind::Branch { condition, .. } => self.stable_condition(&condition.value, arm.step),
            StepKind::Match { result, .. } => self.stable_result(*result, arm),
            _ => self.keyed_outcome(arm),
        }
    }

    fn stable_condition(&self, condition: &Condition, step: StepId) -> Judgment {
        Premise::ConditionSpecified
            .demand(is_specified(condition), || "its condition is `unspecified`".into())?;
        let tested = Premise::ConditionStable.judge(self.values(condition.refs(), step.into()))?;
        Ok(tested.with(format!(
            "The condition at {} tests only what attempts agree on.",
            step_text(self.model, step)
        )))
    }

    fn stable_result(&self, result: BindingId, arm: Arm) -> Judgment {
        self.variant(result, arm.index.checked_sub(1))
    }

    fn keyed_outcome(&self, arm: Arm) -> Judgment {
        let replay = self.replay(arm.step);
        let name = &self.model[replay.transaction].name;
        Premise::NotRejectedArm
            .demand(arm.index == 0, || format!("{name} may reject one attempt and commit another"))?;
        Premise::OutcomeKeyed
            .judge(replay.keyed.clone())
            .map_err(|doubt| format!("a second run may be rejected after a commit, since {doubt}"))
    }
}

fn is_specified(condition: &Condition) -> bool {
    match condition {
        Condition::Unspecified => false,
        Condition::Eq { .. } | Condition::Present(_) => true,
        Condition::And(parts) => parts.iter().all(is_specified),
        Condition::Not(inner) => is_specified(inner),
    }
}
