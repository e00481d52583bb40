//! What a rule gathers on its way to a verdict.

use itertools::Itertools;

use super::Proof;
use crate::conseqa::model::InputId;
use crate::finding::{Evidence, ProofScope, Remedy};
use crate::search::checkpoint;

/// The declared facts behind one judgment.
#[derive(Clone, Debug, Default)]
pub struct Support {
    pub facts: Vec<String>,
    /// The inputs whose own proof of the same property is relied on.
    pub leans: Vec<InputId>,
}

/// The support for a claim, or a clause that says what stands against it.
pub type Judgment = Result<Support, String>;

impl Support {
    pub fn fact(fact: String) -> Self {
        Self { facts: vec![fact], leans: Vec::new() }
    }

    pub fn and(mut self, other: Self) -> Self {
        checkpoint();
        // Without this, a chain of values that share roots would double at each link.
        self.facts = self.facts.into_iter().chain(other.facts).unique().collect();
        self.leans = self.leans.into_iter().chain(other.leans).unique().collect();
        self
    }

    pub fn with(self, fact: String) -> Self {
        self.and(Self::fact(fact))
    }
}

/// The support of all of them, or the first doubt.
pub fn all(judgments: impl IntoIterator<Item = Judgment>) -> Judgment {
    judgments.into_iter().try_fold(Support::default(), |so_far, next| Ok(so_far.and(next?)))
}

/// It is a proof as long as it has no obstacle.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    assumptions: Vec<String>,
    /// Assumptions that are reported with or without a proof.
    lineage: Vec<String>,
    obstacles: Vec<Evidence>,
    remarks: Vec<Evidence>,
    blames_application: bool,
    pub uses_runtime: bool,
    pub leans: Vec<InputId>,
}

pub fn evidence(subject: &str, message: String) -> Evidence {
    Evidence { subject: Some(subject.to_string()), message }
}

impl Argument {
    pub fn assuming(fact: String) -> Self {
        Self { assumptions: vec![fact], ..Self::default() }
    }

    pub fn is_proof(&self) -> bool {
        self.obstacles.is_empty()
    }

    pub fn assume(&mut self, fact: String) {
        checkpoint();
        self.assumptions.push(fact);
    }

    pub fn assume_runtime(&mut self, fact: String) {
        self.uses_runtime = true;
        self.assume(fact);
    }

    pub fn trace_lineage(&mut self, fact: String) {
        self.lineage.push(fact);
    }

    pub fn rest_on(&mut self, support: Support) {
        self.assumptions.extend(support.facts);
        self.leans.extend(support.leans);
    }

    /// Adds an obstacle that only a change to the application removes.
    pub fn object(&mut self, subject: &str, message: String) {
        checkpoint();
        self.blames_application = true;
        self.obstacles.push(evidence(subject, message));
    }

    pub fn remark(&mut self, subject: &str, message: String) {
        self.remarks.push(evidence(subject, message));
    }

    /// Rests on the judgment, or objects with `claim` and the doubt.
    pub fn require(&mut self, judgment: Judgment, subject: &str, claim: impl FnOnce() -> String) {
        match judgment {
            Ok(support) => self.rest_on(support),
            Err(doubt) => self.object(subject, format!("{}: {doubt}.", claim())),
        }
    }

    /// Rests on a runtime fact, or objects that it is not there. Both are whole sentences.
    pub fn require_runtime(&mut self, judgment: Judgment, subject: &str) {
        self.uses_runtime = true;
        match judgment {
            Ok(support) => self.rest_on(support),
            Err(message) => self.obstacles.push(evidence(subject, message)),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.assumptions.extend(other.assumptions);
        self.lineage.extend(other.lineage);
        self.obstacles.extend(other.obstacles);
        self.remarks.extend(other.remarks);
        self.leans.extend(other.leans);
        self.blames_application |= other.blames_application;
        self.uses_runtime |= other.uses_runtime;
    }

    /// This argument if it is a proof, else the other if that is one, else the obstacles of both.
    pub fn or(mut self, other: impl FnOnce() -> Self) -> Self {
        if self.is_proof() {
            return self;
        }
        let other = other();
        if other.is_proof() {
            return other;
        }
        self.absorb(other);
        self
    }

    pub fn conclude(self) -> Proof {
        let proven = self.is_proof();
        let scope = if self.uses_runtime { ProofScope::RuntimeDependent } else { ProofScope::L0Only };
        let remedy = if self.blames_application { Remedy::Application } else { Remedy::Runtime };
        let assumptions = if proven { self.assumptions } else { Vec::new() };
        Proof {
            scope: proven.then_some(scope),
            remedy: (!proven).then_some(remedy),
            assumptions: assumptions
                .into_iter()
                .chain(self.lineage)
                .inspect(|_| checkpoint())
                .unique()
                .collect(),
            evidence: self
                .obstacles
                .into_iter()
                .chain(self.remarks)
                .inspect(|_| checkpoint())
                .unique()
                .collect(),
        }
    }
}
