//! Timing child processes in turn, and reporting their medians.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Seek, read_to_string};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Instant;

use itertools::Itertools;
use serde::Deserialize;

use crate::Result;

pub struct Contender {
    pub name: String,
    pub command: Command,
    /// Finds the number of states in the command's output, if the search finished.
    pub states_in: fn(&File) -> Option<u64>,
}

/// A run of `check`. A path that is not absolute starts at the repository.
pub fn check_with(binary: &Path, name: &str, model: &Path, threads: u32, flags: &str) -> Contender {
    let mut command = Command::new(binary);
    command.arg("check").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(model));
    command
        .args(["--json", "--time-limit", "1h", "--threads", &threads.to_string()])
        .args(flags.split_whitespace());
    Contender { name: name.to_owned(), command, states_in: states_of_check }
}

/// For a child that prints only its number of states.
pub fn states_as_number(output: &File) -> Option<u64> {
    read_to_string(output).ok()?.trim().parse().ok()
}

/// The claims of a sketch share one search, and each claim of a Conseqa model has its own.
fn states_of_check(output: &File) -> Option<u64> {
    #[derive(Deserialize)]
    struct Report {
        cutoff: Option<String>,
        bounds: HashMap<String, u32>,
        results: Vec<Claim>,
    }
    #[derive(Deserialize)]
    struct Claim {
        states: u64,
    }
    let report = serde_json::from_reader::<_, Report>(BufReader::new(output))
        .ok()
        .filter(|report| report.cutoff.is_none())?;
    let states = report.results.iter().map(|claim| claim.states);
    if report.bounds.contains_key("delays") { states.max() } else { Some(states.sum()) }
}

pub struct Figures {
    pub name: String,
    pub states: u64,
    pub seconds: f64,
    pub peak_bytes: u64,
}

impl Figures {
    pub fn states_per_second(&self) -> f64 {
        self.states as f64 / self.seconds
    }

    fn bytes_per_state(&self) -> f64 {
        self.peak_bytes as f64 / self.states as f64
    }

    pub fn print_lead_over(&self, other: &Self, target: Option<f64>) {
        self.print_ratio(other, self.states_per_second() / other.states_per_second(), target);
    }

    /// For checkers that take different numbers of states to decide one question.
    pub fn print_time_lead_over(&self, other: &Self, target: Option<f64>) {
        self.print_ratio(other, other.seconds / self.seconds, target);
    }

    fn print_ratio(&self, other: &Self, ratio: f64, target: Option<f64>) {
        let target = target
            .map_or(String::new(), |target| format!(" (target {target}: {})", verdict(ratio >= target)));
        println!("{} / {}: {ratio:.2} times{target}", self.name, other.name);
    }

    pub fn print_bytes_per_state(&self, target: f64) {
        let bytes = self.bytes_per_state();
        let verdict = verdict(bytes <= target);
        println!("{}: {bytes:.1} bytes a state (target {target}: {verdict})", self.name);
    }
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

pub fn label(checker: &str, threads: u32) -> String {
    let plural = if threads == 1 { "" } else { "s" };
    format!("{checker}, {threads} thread{plural}")
}

/// Runs the contenders in turn, `runs` times over, and prints a table. For each it returns the
/// median time and the highest peak of memory.
pub fn race(contenders: &mut [Contender], runs: u32) -> Result<Vec<Figures>> {
    let mut samples = contenders.iter().map(|_| Vec::new()).collect_vec();
    for run in 1..=runs {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            let sample = measure(contender)?;
            eprintln!("  run {run}: {}: {:.2} s", sample.name, sample.seconds);
            samples.push(sample);
        }
    }
    let medians = samples.into_iter().map(median).collect_vec();
    println!("\n| Checker | States | Seconds | Million states/s | Peak MiB | Bytes/state |");
    println!("|---|--:|--:|--:|--:|--:|");
    for row in &medians {
        println!(
            "| {} | {} | {:.2} | {:.2} | {} | {:.1} |",
            row.name,
            row.states,
            row.seconds,
            row.states_per_second() / 1e6,
            row.peak_bytes >> 20,
            row.bytes_per_state()
        );
    }
    println!();
    Ok(medians)
}

fn median(mut samples: Vec<Figures>) -> Figures {
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let last = samples.len() - 1;
    Figures {
        seconds: f64::midpoint(samples[last / 2].seconds, samples[last.div_ceil(2)].seconds),
        peak_bytes: samples.iter().map(|run| run.peak_bytes).fold(0, u64::max),
        ..samples.swap_remove(last / 2)
    }
}

fn measure(contender: &mut Contender) -> Result<Figures> {
    let name = contender.name.clone();
    // A child's peak starts at that of this process, which therefore must never hold a long output.
    let mut output = tempfile::tempfile()?;
    let start = Instant::now();
    let peak_bytes = wait_for_peak_bytes(contender.command.stdout(output.try_clone()?).spawn()?)?;
    let seconds = start.elapsed().as_secs_f64();
    output.rewind()?;
    let Some(states) = (contender.states_in)(&output) else {
        output.rewind()?;
        return Err(format!("{name} did not finish its search: {:.2000}", read_to_string(output)?).into());
    };
    Ok(Figures { name, states, seconds, peak_bytes })
}

fn wait_for_peak_bytes(child: Child) -> io::Result<u64> {
    // SAFETY: `rusage` is plain integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are valid to write, and nothing else waits for this child.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut 0, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok(usage.ru_maxrss as u64 * unit)
}
