//! Pipes, signals and runs that go on.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;
use crate::support::{Run, Scratch};

#[test]
fn a_closed_pipe_keeps_the_verdict_and_the_files() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    for mode in ["--verbose", "--json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run =
            here.command(&["model.yaml", mode, "--report", "report.json"]).stdout(writer).output().unwrap();
        assert_eq!(Run::from(run).exits(1).stderr, "");
        assert_eq!(here.json("report.json")["obligations"][0]["status"], "disproven");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_lost_is_an_error() {
    let here = Scratch::new();
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    let full = std::fs::File::create("/dev/full").unwrap();
    Run::from(here.command(&["model.yaml", "--json"]).stdout(full).output().unwrap())
        .exits(2)
        .complains("cannot be written");
}

/// A run that is still going, and is killed if the test fails.
struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    fn start(here: &Scratch, line: &str) -> Self {
        let mut command = here.command(&line.split(' ').collect::<Vec<_>>());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn next_line_with(&mut self, text: &str) -> String {
        self.stdout.by_ref().lines().map(Result::unwrap).find(|line| line.contains(text)).expect(text)
    }

    /// Sends Ctrl-C, and gives the exit code and the rest of the output.
    #[cfg(unix)]
    fn interrupt(&mut self) -> (Option<i32>, String) {
        let script = format!("kill -INT {}", self.child.id());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
        let rest = std::io::read_to_string(&mut self.stdout).unwrap();
        (self.child.wait().unwrap().code(), rest)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_disproof_is_shown_once_while_the_search_goes_on_and_ctrl_c_writes_what_is_known() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER), ("ship", Deduplicated, BY_ORDER)]);
    let endless = "--no-proof --no-reduce --requests 8 --crashes 4 --duplicates 4 --threads 1";
    let mut run = Running::start(&here, &format!("model.yaml {endless} --report report.json"));
    run.next_line_with("DISPROVEN");
    let (code, rest) = run.interrupt();
    assert_eq!(code, Some(1));
    assert!(rest.contains("The run was interrupted") && !rest.contains("DISPROVEN"), "{rest}");
    let report = here.json("report.json");
    assert_eq!([0, 1].map(|index| &report["obligations"][index]["status"]), ["disproven", "unknown"]);
}

#[cfg(unix)]
#[test]
fn watch_checks_again_after_each_save() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    let mut run = Running::start(&here, "check model.yaml --watch");
    assert!(run.next_line_with("Gate:").contains("failed"));
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    assert!(run.next_line_with("Gate:").contains("passed"));
    assert_eq!(run.interrupt().0, Some(0));
}

#[cfg(unix)]
#[test]
fn watch_follows_a_sketchs_imports_and_schema() {
    let here = Scratch::new();
    let sketch = "from disproof import *\nfrom limits import MOST\nschema(file='db/schema.sql')\n\
        @always\ndef small():\n    assert scalar('select n from t') <= MOST\n\
        @request\ndef look():\n    sql('select n from t')\n@scenario\ndef one():\n    start(look)\n";
    let schema =
        |n: u32| here.write("db/schema.sql", format!("create table t (n int); insert into t values ({n});"));
    here.write("shop.py", sketch);
    here.write("limits.py", "MOST = 1\n");
    schema(2);
    let mut run = Running::start(&here, "check shop.py --watch");
    assert!(run.next_line_with("Gate:").contains("failed"));
    here.write("limits.py", "MOST = 20\n");
    assert!(run.next_line_with("Gate:").contains("passed"));
    schema(300);
    assert!(run.next_line_with("Gate:").contains("failed"));
}
