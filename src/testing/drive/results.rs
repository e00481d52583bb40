//! The file of test results that `drive` writes and `assure` reads.

use serde::{Deserialize, Serialize};

use crate::finding::ClaimId;
use crate::testing::cases::file::Tier;

pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub tier: Tier,
    pub results: Vec<TestResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    Failed,
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub obligation: ClaimId,
    pub outcome: TestOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Operations that the property covers, but the test did not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untested: Vec<String>,
    /// What the driver reported in the run that failed or was inconclusive.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
}

impl TestResult {
    pub fn new(obligation: &str, outcome: TestOutcome, reason: impl Into<String>) -> Self {
        let reason = Some(reason.into());
        Self { obligation: obligation.into(), outcome, reason, untested: Vec::new(), history: Vec::new() }
    }
}
