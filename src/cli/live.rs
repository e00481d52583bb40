//! Runs a check while showing its progress, and its disproofs as they come.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::check::{self, CheckError, Checkable, Options, Progress};
use crate::finding::{Finding, Findings};
use crate::output::style::plain;

/// A run that ends sooner shows nothing early, so that all its traces are grouped by cause.
const QUIET_START: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

enum News {
    Status(String),
    Found(Box<Finding>),
}

/// `show` gets each disproof when it is found and when it is final, and none if the run is short.
pub fn check(
    model: &dyn Checkable,
    options: &Options,
    show: impl FnMut(&[Finding]) + Send,
) -> Result<Findings, CheckError> {
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || display(&receiver, show));
        let observer = move |progress: Progress<'_>| {
            // The display outlives the check unless it panics, which the scope passes on.
            let _ = sender.send(match progress {
                Progress::Found(finding) => News::Found(finding),
                Progress::Searching { decided, total, states, id } => News::Status(format!(
                    "{decided}/{total} decided, {} states, {}",
                    HumanCount(states),
                    plain(id)
                )),
            });
        };
        check::check_observed(model, options, &observer)
    })
}

/// Ends when the sender is dropped. The progress line draws itself only on a terminal.
fn display(receiver: &Receiver<News>, mut show: impl FnMut(&[Finding])) {
    let style =
        ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
    let line = ProgressBar::new_spinner().with_style(style);
    let (mut found, mut status) = (Vec::new(), String::new());
    let mut next_frame = Instant::now() + QUIET_START;
    loop {
        match receiver.recv_timeout(next_frame.saturating_duration_since(Instant::now())) {
            Ok(News::Found(finding)) => found.push(*finding),
            Ok(News::Status(text)) => status = text,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return line.finish_and_clear(),
        }
        if Instant::now() >= next_frame {
            if !found.is_empty() {
                line.suspend(|| show(&std::mem::take(&mut found)));
            }
            line.set_message(status.clone());
            line.tick();
            next_frame = Instant::now() + TICK;
        }
    }
}
