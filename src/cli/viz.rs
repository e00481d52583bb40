//! `disproof viz`: the model as one HTML page, with verdicts from a report or from a check.

use std::path::{Path, PathBuf};

use super::flags::{ModelArg, SearchFlags};
use super::guard::Guard;
use super::limited::{self, Phase};
use super::{Exit, Failure, console};
use crate::check::{self, Checkable, Options};
use crate::conseqa::read::FOLDER;
use crate::finding::Finding;
use crate::finding::run::{ModelFile, Run};
use crate::gate::date::Date;
use crate::gate::{Gate, waivers};
use crate::language::{self, AnyModel};
use crate::output::html::{self, Page};
use crate::output::report::Report;
use crate::output::style::plain;
use crate::source::files;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// Where to write [default: the model's path with .html, or standard output for JSON]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show the verdicts of this report
    #[arg(long, value_name = "FILE", conflicts_with = "verify")]
    report: Option<PathBuf>,
    /// Check the model now, and show the verdicts and traces
    #[arg(long)]
    verify: bool,
    /// Show these waivers on their obligations
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// Write a report with every obligation unknown, to fill in by hand, and no page
    #[arg(long, conflicts_with_all = ["report", "verify", "json", "waivers"])]
    example_report: bool,
    /// Write the page's data as JSON, and no page
    #[arg(long)]
    json: bool,
    /// The page's title [default: the model's file name without its extension]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Draw an invalid model without printing its errors
    #[arg(long)]
    no_validate: bool,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let path = args.model.path()?;
    let out = args.out.clone().or_else(|| (!args.json && !args.example_report).then(|| default_out(&path)));
    let options = args.search.options();
    let (model, is_valid) = load(&path, &args, &options)?;
    let mut guard = Guard::of_model(&ModelFile::new(&path, model.sources()));
    guard.reads(args.report.iter().chain(&args.waivers));
    out.iter().try_for_each(|out| guard.writes(out))?;
    let text = match args.example_report {
        true => files::json_text(&Report::scaffold(model.edition().revision, &model.requirements())),
        false => page_text(&args, &options, &path, &*model, is_valid)?,
    };
    match out {
        Some(out) => {
            files::write(&out, text)?;
            console::eprint(&format!("Wrote {}\n", plain(out.display())));
        }
        None => console::print_data(&text),
    }
    Ok(Exit::Pass)
}

/// A model that breaks a rule can still be drawn, as long as its ids resolve. It cannot be checked.
fn load(path: &Path, args: &Args, options: &Options) -> Result<(AnyModel, bool), Failure> {
    let (path, verify) = (path.to_owned(), args.verify);
    let read = move || {
        if verify { language::load(&path).map(|model| (model, None)) } else { language::load_lenient(&path) }
    };
    let (model, broken_rules) = limited::run(options, Phase::Reading, read)??;
    let broken_rules = broken_rules.filter(|_| !args.no_validate).inspect(console::load_error);
    Ok((model, broken_rules.is_none()))
}

fn new_page<'a>(title: &'a str, model: &'a dyn Checkable, requirements: &'a [Finding]) -> Page<'a> {
    Page::new(title, model.sources(), model.edition().revision, model.outline(), requirements)
}

fn page_text(
    args: &Args,
    options: &Options,
    path: &Path,
    model: &dyn Checkable,
    is_valid: bool,
) -> Result<String, Failure> {
    let report = args
        .report
        .as_ref()
        .map(|path| Report::parse_any_format(path, &files::read_text(path)?))
        .transpose()?;
    let waivers = args.waivers.as_deref().map(waivers::read).transpose()?.unwrap_or_default();
    let findings = args.verify.then(|| check::check(model, options)).transpose()?;
    let title = args.title.clone().unwrap_or_else(|| html::default_title(path));
    let requirements = model.requirements();
    let mut page = new_page(&title, model, &requirements);
    if !is_valid {
        page.warnings.push("The model is invalid; `disproof check` lists its errors.".into());
    }
    if let Some(findings) = &findings {
        page.add_findings(findings);
    }
    if let Some(report) = &report {
        page.add_report(report);
    }
    page.add_waivers(&waivers, &Date::today());
    page.warnings.iter().for_each(console::warning);
    Ok(if args.json { files::json_text(&page) } else { page.html() })
}

/// The page of `check --html`. A merged run has no model at hand, so it is read again.
pub fn write_run(out: &Path, run: &Run, model: Option<&dyn Checkable>, gate: &Gate) -> Result<(), Failure> {
    let path = Path::new(&run.setup.model.path);
    let model = match model {
        Some(model) => model,
        None => &*ModelArg { model: Some(path.into()) }.load(&Options::default())?,
    };
    if ModelFile::new(path, model.sources()).digest != run.setup.model.digest {
        return Err(Failure::Usage(format!(
            "{} has changed since it was checked, so --html cannot draw it",
            path.display()
        )));
    }
    let title = html::default_title(path);
    let requirements = model.requirements();
    let mut page = new_page(&title, model, &requirements);
    page.add_findings(&run.findings);
    page.add_waivers(&gate.waivers, &gate.today);
    Ok(files::write(out, page.html())?)
}

/// A folder's page goes beside it, since `.conseqa.html` would be hidden.
fn default_out(model: &Path) -> PathBuf {
    let model = model.parent().filter(|folder| folder.ends_with(FOLDER)).unwrap_or(model);
    if model.is_dir() { model.with_file_name("model.html") } else { model.with_extension("html") }
}
