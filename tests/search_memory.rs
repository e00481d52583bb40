//! The memory limit against the process's real peak, which needs a process with no other test.
#![cfg(target_os = "linux")]

use std::thread;

use disproof::search::{End, Engine, Settings, Stop, TransitionSystem, search};

/// Its states are wide, so that few of them fill the memory.
struct EndlessTree;

impl TransitionSystem for EndlessTree {
    type State = [u64; 32];
    type Worker = ();

    fn worker(&self) {}
    fn initial(&self, _: &mut (), out: &mut Vec<Self::State>) {
        out.push([1; 32]);
    }
    fn successors(&self, _: &mut (), [node, ..]: Self::State, out: &mut Vec<Self::State>) {
        out.extend([[2 * node; 32], [2 * node + 1; 32]]);
    }
    fn violates(&self, _: Self::State) -> bool {
        false
    }
}

fn peak_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    let kibibytes: u64 = rest.split_whitespace().next().unwrap().parse().unwrap();
    kibibytes << 10
}

#[test]
fn searches_stop_within_a_tenth_of_the_limit() {
    // The peak never falls, so the limits rise.
    let runs = [(Engine::Native, 1, 40), (Engine::Native, 3, 60), (Engine::Stateright, 1, 90)];
    for (engine, side_by_side, mebibytes) in runs {
        let limit = mebibytes << 20;
        let mut settings = Settings::default();
        (settings.engine, settings.threads) = (engine, 2);
        settings.memory_limit = Some(limit);
        thread::scope(|scope| {
            for _ in 0..side_by_side {
                scope.spawn(|| {
                    let end = search(&EndlessTree, &settings).end;
                    assert_eq!(end, End::Stopped(Stop::Memory));
                });
            }
        });
        let peak = peak_bytes();
        let near = limit / 2..limit + limit / 10;
        assert!(near.contains(&peak), "{engine:?}: {peak} of {limit}");
    }
}
