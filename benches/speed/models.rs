//! Whole checks of Conseqa models, and their largest searches, in the `disproof` binary.

use std::path::Path;

use itertools::Itertools;

use crate::race::{Contender, Figures, check_with, label, race, verdict};
use crate::{Arguments, Result, grow};

const MARKETPLACE: &str = "fixtures/bench/marketplace.yaml";
const FLASH_SALE: &str = "models/flash_sale_fixed.yaml";

/// Reduced searches that find nothing, each with its model and flags.
const LONG_SEARCHES: [(&str, &str); 4] = [
    (MARKETPLACE, "--only accrue_sale.idempotency"),
    (MARKETPLACE, "--only warn_low_stock.idempotency --requests 3"),
    (MARKETPLACE, "--only accrue_sale.accrue.transaction_serializability"),
    (MARKETPLACE, "--only track_parcel.scan.transaction_ordering --requests 3 --crashes 0"),
];

fn check(name: &str, model: impl AsRef<Path>, threads: u32, flags: &str) -> Contender {
    check_with(env!("CARGO_BIN_EXE_disproof").as_ref(), name, model.as_ref(), threads, flags)
}

fn print_seconds(row: &Figures, target: f64) {
    println!("{}: {:.2} s (target {target}: {})", row.name, row.seconds, verdict(row.seconds <= target));
}

pub fn whole_checks(arguments: &Arguments) -> Result<()> {
    let (threads, folder) = (arguments.threads, tempfile::tempdir()?);
    let grown = |name: &str, text: String, flags: &str| -> Result<Contender> {
        let path = folder.path().join(format!("{name}.yaml"));
        std::fs::write(&path, text)?;
        Ok(check(name, path, threads, flags))
    };
    println!("Whole checks of Conseqa models");
    let mut contenders = [
        check("flash_sale", "models/flash_sale.yaml", threads, ""),
        check("marketplace", MARKETPLACE, threads, ""),
        check("marketplace --cross-check", MARKETPLACE, threads, "--cross-check"),
        grown("10 marketplaces", grow::copies(10), "")?,
        grown("100 marketplaces", grow::copies(100), "")?,
        grown("chain of 200 operations", grow::chain(200), "--no-hazards")?,
        grown("24 branches", grow::branches(24, true), "")?,
    ];
    let figures = race(&mut contenders, arguments.runs)?;
    let [.., cross_check, ten, hundred, chain, branches] = &figures[..] else { unreachable!() };
    [(cross_check, 10.0), (chain, 10.0), (branches, 1.0)]
        .into_iter()
        .for_each(|(row, most)| print_seconds(row, most));
    let (time, memory) = (hundred.seconds / ten.seconds, hundred.peak_bytes as f64 / ten.peak_bytes as f64);
    let met = verdict(time.max(memory) <= 12.0);
    println!(
        "Ten times the model takes {time:.1} times the time and {memory:.1} times the memory (target 12: {met})\n"
    );
    Ok(())
}

pub fn long_searches(arguments: &Arguments) -> Result<()> {
    let threads = arguments.threads;
    println!("Long reduced searches of a Conseqa model");
    for (model, flags) in LONG_SEARCHES {
        println!("{model} {flags}");
        let flags = format!("--no-proof --no-hazards {flags}");
        let ours = [threads, 1].map(|threads| check(&label("disproof", threads), model, threads, &flags));
        let other = arguments.beside.iter().map(|binary| {
            check_with(binary, &label("the other build", threads), model.as_ref(), threads, &flags)
        });
        let figures = race(&mut ours.into_iter().chain(other).collect_vec(), arguments.runs)?;
        figures[0].print_time_lead_over(&figures[1], (threads == 2).then_some(1.7));
        figures[2..].iter().for_each(|other| figures[0].print_time_lead_over(other, Some(2.0)));
        println!();
    }
    Ok(())
}

/// Without reductions, which is the only way to a search so large that the engine shows.
pub fn on_both_engines(arguments: &Arguments) -> Result<()> {
    // With no faults, nearly all the states are those of one search, whose memory is the peak.
    let flags = "--only charge_card.idempotency --no-proof --no-reduce --no-hazards --requests 3 --crashes 0 --duplicates 0";
    println!("{FLASH_SALE} {flags}");
    let on = |engine, threads| {
        check(&label(engine, threads), FLASH_SALE, threads, &format!("{flags} --engine {engine}"))
    };
    let mut contenders = vec![on("native", arguments.threads), on("native", 1)];
    contenders.extend((!arguments.no_peers).then(|| on("stateright", arguments.threads)));
    let figures = race(&mut contenders, arguments.runs)?;
    if !figures.iter().map(|row| row.states).all_equal() {
        return Err("the searches found different numbers of states".into());
    }
    figures[0].print_lead_over(&figures[1], (arguments.threads == 2).then_some(1.7));
    figures[2..].iter().for_each(|stateright| figures[0].print_lead_over(stateright, None));
    Ok(())
}
