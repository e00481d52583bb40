//! Whole checks of the sketches in `fixtures/sketches/systems`, and the wallet beside SPIN and stateright.

use std::env::current_exe;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use stateright::{Checker, Model};

use crate::race::{Contender, check_with, label, race, states_as_number, verdict};
use crate::wallet::Wallet;
use crate::{Arguments, Result, spin, two_phase};

const SYSTEMS: [&str; 5] = ["leases", "leases-unfenced", "tickets", "tickets-eager-sweeper", "wallet"];
const PROMELA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/wallet.pml");
/// The fewest transfers of which two take from one wallet.
const SIZE_OF_BUG: u32 = 4;
const PLANTED_BUG: [(&str, &str); 2] = [
    (r#"if scalar("select balance from wallets where id = :source") < amount:"#, "if balance < amount:"),
    (
        "        for wallet in sorted(",
        "        balance = scalar(\"select balance from wallets where id = :source\")\n        for wallet in sorted(",
    ),
];

/// A system with some of its text replaced, in `folder`.
fn edited(folder: &Path, system: &str, edits: &[(&str, &str)]) -> Result<PathBuf> {
    let mut text = std::fs::read_to_string(format!(
        "{}/fixtures/sketches/systems/{system}.py",
        env!("CARGO_MANIFEST_DIR")
    ))?;
    for (old, new) in edits {
        text = text
            .contains(old)
            .then(|| text.replace(old, new))
            .ok_or_else(|| format!("{system}.py has no `{old}`"))?;
    }
    let path = folder.join(format!("{}.py", std::fs::read_dir(folder)?.count()));
    std::fs::write(&path, text)?;
    Ok(path)
}

fn wallet(folder: &Path, transfers: u32, edits: &[(&str, &str)]) -> Result<PathBuf> {
    edited(folder, "wallet", &[&[("TRANSFERS = 3", &*format!("TRANSFERS = {transfers}"))], edits].concat())
}

fn check(name: &str, sketch: &Path, threads: u32, flags: &str) -> Contender {
    check_with(env!("CARGO_BIN_EXE_disproof").as_ref(), name, sketch, threads, flags)
}

fn stateright(transfers: u32, threads: u32) -> Result<Contender> {
    let mut command = Command::new(current_exe()?);
    command.args(["--child", "wallet", &threads.to_string(), "--transfers", &transfers.to_string()]);
    Ok(Contender { name: label("stateright BFS", threads), command, states_in: states_as_number })
}

pub fn run_child(threads: usize, transfers: u32) -> ! {
    two_phase::finish(
        Wallet { transfers: transfers as usize, has_bug: false }.checker().threads(threads).spawn_bfs(),
    )
}

pub fn against_peers(arguments: &Arguments) -> Result<()> {
    let (&Arguments { transfers, threads, .. }, folder) = (arguments, tempfile::tempdir()?);
    let (folder, has_spin) = (folder.path(), !arguments.no_peers && spin::is_installed());
    all_find_the_planted_bug(folder, has_spin)?;
    println!("wallet.py with {transfers} transfers, one crash and one duplicate");
    let sketch = wallet(folder, transfers, &[])?;
    let mut contenders = [threads, 1]
        .map(|threads| check(&label("disproof", threads), &sketch, threads, ""))
        .into_iter()
        .collect_vec();
    if !arguments.no_peers {
        contenders.push(stateright(transfers, threads)?);
    }
    if has_spin {
        // It stores about 1.1 million states with 7 transfers, and five times as many for each further one.
        let table_bits = (transfers * 7 / 3 + 6).max(20);
        contenders.push(spin_on_wallet(folder, &[&format!("-DN={transfers}")], table_bits)?);
    }
    let figures = race(&mut contenders, arguments.runs)?;
    figures[0].print_time_lead_over(&figures[1], (threads == 2).then_some(1.7));
    figures[2..].iter().for_each(|peer| figures[0].print_time_lead_over(peer, Some(5.0)));
    println!();
    Ok(())
}

/// On one thread, which is its best here: its parallel search stores seven times as many states.
fn spin_on_wallet(folder: &Path, defines: &[&str], table_bits: u32) -> Result<Contender> {
    spin::generate(folder, PROMELA, defines)?;
    spin::contender(folder, 1, table_bits, &[])
}

/// Otherwise the models might not be of one system, and the race would say nothing.
fn all_find_the_planted_bug(folder: &Path, has_spin: bool) -> Result<()> {
    let says = |mut contender: Contender, text: &str| -> Result<bool> {
        Ok(String::from_utf8(contender.command.output()?.stdout)?.contains(text))
    };
    let ours = says(
        check("", &wallet(folder, SIZE_OF_BUG, &PLANTED_BUG)?, 1, "--only never_overdrawn"),
        r#""outcome": "disproven""#,
    )?;
    let checker = Wallet { transfers: SIZE_OF_BUG as usize, has_bug: true }.checker().spawn_bfs().join();
    let spins = !has_spin
        || says(
            spin_on_wallet(folder, &[&format!("-DN={SIZE_OF_BUG}"), "-DBUG"], 20)?,
            "assertion violated",
        )?;
    if !ours || !spins || checker.discoveries().is_empty() {
        return Err("a checker misses the planted bug".into());
    }
    println!("Each checker finds the overdraft when the balance is read before the locks.");
    Ok(())
}

pub fn systems(arguments: &Arguments) -> Result<()> {
    let (threads, folder) = (arguments.threads, tempfile::tempdir()?);
    let folder = folder.path();
    println!("The five systems at the default bounds, with and without reductions");
    let mut contenders = Vec::new();
    for system in SYSTEMS {
        let sketch = edited(folder, system, &[])?;
        contenders.push(check(system, &sketch, threads, ""));
        contenders.push(check(&format!("{system} --no-reduce"), &sketch, threads, "--no-reduce"));
    }
    let figures = race(&mut contenders, arguments.runs)?;
    let ratios =
        figures.iter().tuples().map(|(reduced, plain)| (plain.states as f64 / reduced.states as f64).ln());
    let fewer = (ratios.sum::<f64>() / SYSTEMS.len() as f64).exp();
    println!("Reductions leave {fewer:.1} times fewer states (target 20: {})", verdict(fewer >= 20.0));
    let slowest = figures.iter().step_by(2).map(|row| row.seconds).fold(0.0, f64::max);
    println!("The slowest takes {slowest:.2} s (target 2: {})\n", verdict(slowest <= 2.0));

    println!("Larger systems (target: 60 s each)");
    let larger = [
        ("tickets, 3 buyers", edited(folder, "tickets", &[("BUYERS = 2", "BUYERS = 3")])?),
        ("wallet, 5 transfers", wallet(folder, 5, &[])?),
        (
            "leases, 3 workers and 3 tasks",
            edited(folder, "leases", &[("WORKERS = 2", "WORKERS = 3"), ("TASKS = 2", "TASKS = 3")])?,
        ),
    ];
    race(&mut larger.map(|(name, sketch)| check(name, &sketch, threads, "")), arguments.runs)?;

    println!("The speed of a state, without reductions");
    let plain = check("wallet, 5 transfers, --no-reduce", &wallet(folder, 5, &[])?, threads, "--no-reduce");
    let figures =
        race(&mut [plain, two_phase::child("disproof", threads, arguments.managers)?], arguments.runs)?;
    figures[0].print_lead_over(&figures[1], Some(0.25));
    figures[0].print_bytes_per_state(32.0);
    println!();
    Ok(())
}
