//! A scratch folder as a git repository.

use super::{Run, Scratch};

#[track_caller]
pub fn git(here: &Scratch, line: &str) {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    Run::from(here.program("git").args(identity).args(line.split(' ')).output().unwrap()).exits(0);
}

pub fn repository() -> Scratch {
    let here = Scratch::new();
    git(&here, "init -b main");
    here
}

pub fn commit(here: &Scratch) {
    git(here, "add -A");
    git(here, "commit -m work");
}
