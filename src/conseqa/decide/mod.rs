//! Conseqa's side of the seam: its claims, their proofs and searches, and the replay of a trace.

mod claim_search;
mod probe;
mod replay;
mod target;
#[cfg(test)]
mod tests;
mod verdict;
mod walks;

use rustc_hash::FxHashMap;

use self::claim_search::ClaimSearch;
use self::target::Target;
use self::walks::ClaimWalks;
use crate::check::walk::Walks;
use crate::check::{CheckError, Checkable, Claims, Compiled, Edition, Job, Method, Options};
use crate::conseqa::model::{Generation, Model, Obligation};
use crate::conseqa::system::code::Code;
use crate::conseqa::{outline, prove};
use crate::finding::outline::Outline;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{ClaimId, Evidence, Finding, Outcome, Replay};
use crate::source::Sources;

impl Checkable for Model {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn edition(&self) -> Edition {
        let dsl = if let Generation::Dsl(dsl) = self.generation { Some(dsl) } else { None };
        Edition { revision: self.revision, dsl }
    }

    fn requirements(&self) -> Vec<Finding> {
        self.obligations().iter().map(|obligation| target::undecided(self, obligation)).collect()
    }

    fn compile(&self) -> Result<Box<dyn Compiled + '_>, CheckError> {
        let (code, obligations) = (Code::new(self).map_err(CheckError::Usage)?, self.obligations());
        let mut targets = target::obligations(&code, &obligations);
        targets.extend(target::hazards(&code, true));
        Ok(Box::new(CompiledModel { code, obligations, targets }))
    }

    fn replay(&self, trace: &Trace) -> Result<Replay, CheckError> {
        replay::replay(self, trace)
    }

    fn outline(&self) -> Outline {
        outline::outline(self)
    }
}

struct CompiledModel<'m> {
    code: Code<'m>,
    obligations: Vec<Obligation>,
    /// The obligations, then the hazards.
    targets: Vec<Target>,
}

impl Compiled for CompiledModel<'_> {
    fn claims(&self, options: &Options) -> Claims {
        let mut findings: Vec<_> = self.targets.iter().map(|target| target.finding.clone()).collect();
        let notes = match options.method {
            Method::SearchOnly => prove::notes(self.code.model),
            _ => self.add_proofs(&mut findings),
        };
        let bounds = Bounds { delays: None, ..options.bounds };
        Claims { findings, notes, bounds: bounds.with_most_faults(bounds.most_faults()) }
    }

    fn jobs<'a>(&'a self, selected: &mut [Finding], options: &'a Options) -> Vec<Box<dyn Job + 'a>> {
        let targets: FxHashMap<_, _> =
            self.targets.iter().map(|target| (&target.finding.id, target)).collect();
        let mut jobs: Vec<Box<dyn Job>> = Vec::new();
        for finding in selected {
            let proven = finding.outcome == Outcome::Proven;
            let Target { goal, screen, .. } = targets[&finding.id];
            match goal {
                Ok(goal) if !proven || options.method == Method::CrossCheck => {
                    jobs.push(Box::new(ClaimSearch::new(
                        &self.code,
                        goal,
                        screen.as_ref(),
                        options,
                        finding.clone(),
                    )));
                }
                Err(why) if !proven => verdict::nothing_to_search(finding, why),
                _ => {}
            }
        }
        jobs
    }

    fn walks<'a>(
        &'a self,
        watched: &[ClaimId],
        options: &Options,
    ) -> Result<Box<dyn Walks + 'a>, CheckError> {
        let target = self.targets.iter().find(|target| watched == std::slice::from_ref(&target.finding.id));
        let target =
            target.ok_or_else(|| CheckError::Usage("a walk watches one claim of a Conseqa model".into()))?;
        Ok(Box::new(ClaimWalks::new(&self.code, target, options)?))
    }
}

impl CompiledModel<'_> {
    /// Gives the model-wide notes.
    fn add_proofs(&self, findings: &mut [Finding]) -> Vec<Evidence> {
        let proofs = prove::prove(self.code.model, &self.obligations);
        for (finding, proof) in findings.iter_mut().zip(proofs.verdicts) {
            if proof.scope.is_some() {
                finding.outcome = Outcome::Proven;
            }
            (finding.scope, finding.remedy) = (proof.scope, proof.remedy);
            (finding.assumptions, finding.obstacles) = (proof.assumptions, proof.evidence);
        }
        proofs.notes
    }
}
