//! Runs the real binary in a scratch folder.
#![allow(dead_code, reason = "each test binary uses a different part")]

pub mod git;
pub mod shop;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The absolute path of a file of this repository, such as `fixtures/x.yaml`.
pub fn repo(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A sketch's verdicts, as `expected.json` has them: `disproven 1` has a trace with one fault.
pub fn verdicts_in(output: &Value) -> BTreeMap<String, String> {
    let verdict = |result: &Value| {
        let (outcome, trace) = (result["outcome"].as_str().unwrap(), &result["trace"]);
        let faults: u64 =
            ["crashes", "duplicates", "delays"].iter().filter_map(|kind| trace[kind].as_u64()).sum();
        let verdict = if outcome == "disproven" { format!("disproven {faults}") } else { outcome.to_owned() };
        (result["id"].as_str().unwrap().to_owned(), verdict)
    };
    output["results"].as_array().unwrap().iter().map(verdict).collect()
}

pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(TempDir::new().unwrap())
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Copies a file of this repository into the folder.
    pub fn copy(&self, from_repo: &str, name: &str) {
        self.write(name, fs::read(repo(from_repo)).unwrap());
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A program that runs here, without the variables of a CI job, of git or of colour.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let foreign = ["GIT", "CI_", "NO_COLOR", "CLICOLOR", "COLUMNS"];
        for (name, _) in std::env::vars_os() {
            if foreign.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.root());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_disproof"));
        command.args(args);
        command
    }

    /// Writes `model.yaml`.
    pub fn shop(&self, operations: &[shop::Operation]) {
        self.write("model.yaml", shop::model(operations));
    }

    /// Writes a model of `fixtures/faults` as `model.yaml`.
    pub fn fault(&self, name: &str) {
        self.copy(&format!("fixtures/faults/{name}.yaml"), "model.yaml");
    }

    /// Replaces text in a file, which must have it.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "no `{old}` in {name}");
        self.write(name, self.read(name).replace(old, new));
    }

    /// Writes a `.conseqa` folder with one operation, whose call has this `idempotency`.
    pub fn project(&self, idempotency: &str) {
        let operation = format!(
            "stage: ready_for_assembly
service: mail
inputs: {{signup: {{kind: subscription, topic: signups, messages: {{kind: all}}}}}}
program:
  steps:
  - kind: execute_effect
    effect_id: send
    effect: {{kind: external, name: smtp, identity: {{kind: unspecified}}, idempotency: {idempotency},
             result_replay: unspecified}}
    values: {{kind: deterministic, from: []}}
  - kind: complete
requirements:
  idempotency: [{{key: {{components: [{{source: 'input:signup', path: user}}]}}, result: unspecified}}]
  recoverability: []
"
        );
        self.write(".conseqa/project.yaml", "format: 10\ndsl: 6\nname: mail\n");
        for (name, text) in [
            ("services/mail", "kind: worker\n"),
            ("schemas/User", "kind: canonical\ncompleteness: complete\nfields: {user: uuid}\n"),
            (
                "topics/signups",
                "messages: [User]\nmessage_identity: {kind: keyed, mapping: {User: [user]}}\n",
            ),
            ("operations/greet", &operation),
        ] {
            self.write(&format!(".conseqa/spec/{name}.yaml"), text);
        }
    }

    /// Runs `disproof check model.yaml` with flags that are separated by spaces.
    pub fn check(&self, flags: &str) -> Run {
        self.run_line(&format!("check model.yaml {flags}"))
    }

    /// As [`Scratch::run`], for arguments that are separated by spaces.
    pub fn run_line(&self, line: &str) -> Run {
        self.run(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }
}

/// A finished run. `code` is -1 after a signal.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output has this text, wherever its lines break.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(squeeze(&self.stdout).contains(&squeeze(text)), "no `{text}` in stdout:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!squeeze(&self.stdout).contains(&squeeze(text)), "`{text}` in stdout:\n{}", self.stdout);
        self
    }

    /// As [`Run::says`], for standard error.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(squeeze(&self.stderr).contains(&squeeze(text)), "no `{text}` in stderr:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
