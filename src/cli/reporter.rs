//! Takes a run to its readers: the terminal, the files that were asked for, and the exit code.

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use itertools::Itertools;

use super::gating::GateFlags;
use super::guard::{Guard, PerClaim, is_stdout};
use super::{Exit, Failure, console, viz};
use crate::check::{Checkable, Options};
use crate::finding::Finding;
use crate::finding::run::{Run, Setup};
use crate::finding::trace::file::Saved;
use crate::gate::{Gate, Judgement, Standing};
use crate::output::report::{self, Report};
use crate::output::terminal::Terminal;
use crate::output::{json, junit, markdown, sarif};
use crate::source::files;

#[derive(Args, Clone)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Write Conseqa's report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The report's format, 2 to 10; each Conseqa viewer reads one
    #[arg(long, value_name = "N", default_value_t = report::DEFAULT_FORMAT,
          value_parser = value_parser!(u8).range(report::WRITTEN_FORMATS))]
    report_format: u8,
    /// Save each trace in this folder, for `disproof replay`
    #[arg(long, value_name = "DIR")]
    traces: Option<PathBuf>,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    /// Write one HTML page with the model, the verdicts and a trace player
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JUnit XML, with a failure for each thing that fails the gate
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write SARIF 2.1.0, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write Markdown, for a pull request or a job summary
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also print what each proof rests on, what stands in the way of one, and waived traces
    #[arg(long, short)]
    verbose: bool,
}

impl OutputFlags {
    fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.report, &self.html, &self.junit, &self.sarif, &self.markdown]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
    }

    /// How many formats go to standard output, in place of the text.
    fn printed_formats(&self) -> usize {
        self.files().filter(|path| is_stdout(path)).count() + usize::from(self.json)
    }

    /// Refuses an output that would replace an input or another output.
    fn require_own_files(&self, mut guard: Guard) -> Result<(), Failure> {
        if self.printed_formats() > 1 {
            return Err(Failure::Usage("only one format can go to standard output".into()));
        }
        self.files().try_for_each(|path| guard.writes(path))?;
        self.traces.iter().try_for_each(|folder| guard.fills(folder, PerClaim::Traces))
    }
}

/// A file that cannot be written is reported last, after all that can be said and saved has been.
pub struct Reporter<'a> {
    flags: &'a OutputFlags,
    gating: &'a GateFlags,
    gate: Gate,
    model: Option<&'a dyn Checkable>,
    terminal: Terminal,
    saved: Saved,
    failures: Vec<Failure>,
}

impl<'a> Reporter<'a> {
    /// `guard` knows the model, and any other input of the command.
    pub fn new(
        flags: &'a OutputFlags,
        gating: &'a GateFlags,
        mut guard: Guard,
        setup: &Setup,
        options: &Options,
    ) -> Result<Self, Failure> {
        gating.protect(&mut guard)?;
        flags.require_own_files(guard)?;
        let gate = gating.gate(setup, options)?;
        gate.require_bounds(options.bounds).map_err(Failure::Usage)?;
        Ok(Self {
            flags,
            gating,
            gate,
            model: None,
            terminal: Terminal::new(setup.model.clone(), console::width(), flags.verbose),
            saved: Saved::default(),
            failures: Vec::new(),
        })
    }

    /// Without this, `--html` reads the model again.
    pub fn with_model(self, model: &'a dyn Checkable) -> Self {
        Self { model: Some(model), ..self }
    }

    /// Shows disproofs while the search goes on. Hazards wait, since they come after all obligations.
    pub fn show_early(&mut self, found: &[Finding]) {
        // The end of the run saves every trace again, and reports what fails.
        drop(self.save_traces(found));
        if self.flags.printed_formats() == 0 {
            let is_news =
                |finding: &&Finding| !finding.id.is_hazard() && !self.gate.rule(finding).is_excused();
            console::print(&self.terminal.traces(found.iter().filter(is_news), &self.saved));
        }
    }

    pub fn finish(mut self, run: &Run) -> Result<Exit, Failure> {
        self.gating.require_a_subject(run)?;
        let mut judgement = self.gate.judge(run);
        let recorded = self.gating.record(run, &self.gate.today, &mut judgement);
        let saved = self.save_traces(&run.findings.results);
        self.failures.extend([recorded, saved].into_iter().filter_map(Result::err));
        self.write_files(run, &judgement);
        if self.flags.json {
            console::print_json(&json::document(run, &judgement, &self.saved));
        } else if self.flags.printed_formats() == 0 {
            console::print(&self.terminal.ending(run, &judgement, &self.saved));
        }
        self.failures.iter().for_each(Failure::report);
        match judgement.standing() {
            _ if !self.failures.is_empty() => Err(Failure::Reported),
            Standing::Passed | Standing::VerifiedWithDebt => Ok(Exit::Pass),
            Standing::Incomplete => Ok(Exit::Incomplete),
            Standing::Failed => Ok(Exit::Fail),
            Standing::NothingToCheck => Err(Failure::Usage(format!(
                "{} states no requirement, so the gate has nothing to check\n\
                 state one, or choose what fails with --fail-on, such as `--fail-on hazard`",
                run.setup.model.path
            ))),
        }
    }

    fn save_traces(&mut self, findings: &[Finding]) -> Result<(), Failure> {
        let Some(folder) = &self.flags.traces else { return Ok(()) };
        std::fs::create_dir_all(folder).map_err(|error| files::FileError::unwritable(folder, error))?;
        let results = findings.iter().map(|finding| self.saved.save(folder, &finding.traces)).collect_vec();
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    }

    fn write_files(&mut self, run: &Run, judgement: &Judgement) {
        let flags = self.flags;
        let mut write = |path: &Option<PathBuf>, render: &dyn Fn() -> String| match path {
            Some(path) if is_stdout(path) => console::print_data(&render()),
            Some(path) => self.failures.extend(files::write(path, render()).err().map(Failure::from)),
            None => {}
        };
        write(&flags.report, &|| files::json_text(&Report::new(run, flags.report_format)));
        write(&flags.junit, &|| junit::render(run, judgement));
        write(&flags.sarif, &|| sarif::render(run, judgement));
        write(&flags.markdown, &|| markdown::render(run, judgement));
        if let Some(path) = &flags.html {
            self.failures.extend(viz::write_run(path, run, self.model, &self.gate).err());
        }
    }
}
