//! `disproof ledger`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use itertools::Itertools;

use super::{Exit, Failure, console};
use crate::gate::date::Date;
use crate::gate::ledger::entry::{Entry, Feature, Status};
use crate::gate::ledger::{History, Ledger, store};
use crate::output::ledger::{self as views, View};

const EXAMPLES: &str = "\
Examples:
  disproof check model.yaml --ledger .disproof/ledger/
  disproof ledger debt
  disproof ledger waive ID --actor payments --reason 'Keys ship in March' --expires 2031-03-31
  disproof ledger move --from old-branch --to '#42'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The ledger [default: .disproof/ledger/ if it exists, or else .disproof/ledger.jsonl]
    #[arg(long, global = true, value_name = "PATH")]
    ledger: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show the status of each obligation (the default)
    Status,
    /// Show what is pending or deferred, by feature
    Debt {
        /// Only the debt under this key
        #[arg(long, value_name = "KEY")]
        feature: Option<String>,
    },
    /// Show every entry of one obligation
    History(Target),
    /// Record a waiver, which settles debt; with --expires it also lets a disproof through the gate
    Waive {
        #[command(flatten)]
        target: Target,
        /// Who answers for it
        #[arg(long, value_parser = not_blank)]
        actor: String,
        /// Why it is acceptable
        #[arg(long, value_parser = not_blank)]
        reason: String,
        /// The last day on which it holds
        #[arg(long, value_name = "YYYY-MM-DD")]
        expires: Option<Date>,
    },
    /// Move debt to another feature key
    Move {
        /// The obligations to move
        #[arg(value_name = "ID", required_unless_present = "from", conflicts_with = "from")]
        ids: Vec<String>,
        /// Move all the debt under this key
        #[arg(long, value_name = "KEY")]
        from: Option<String>,
        /// The key to keep it under
        #[arg(long, value_name = "KEY", value_parser = not_blank)]
        to: String,
    },
}

#[derive(clap::Args)]
struct Target {
    /// The obligation
    id: String,
    /// Its requirement's key, if the id has had several
    #[arg(long)]
    key: Option<String>,
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it must say something") } else { Ok(text.to_owned()) }
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let today = &Date::today();
    let folder = Path::new(".disproof/ledger");
    let path = &args
        .ledger
        .unwrap_or_else(|| if folder.is_dir() { folder.into() } else { folder.with_extension("jsonl") });
    let ledger = store::read(path)?;
    let view = match args.action.unwrap_or(Action::Status) {
        Action::Status => views::status(&ledger.histories(), &ledger.tests(), today, console::width()),
        Action::Debt { feature } => {
            let mut debt = ledger.debt(today);
            debt.retain(|history| feature.is_none() || is_under(history, feature.as_ref()));
            views::debt(&debt, today, console::width())
        }
        Action::History(target) => {
            let all = target.matches([ledger.histories(), ledger.tests()].concat())?;
            views::entries(&entries_of(&all), console::width())
        }
        Action::Waive { target, actor, reason, expires } => {
            if let Some(day) = expires.as_ref().filter(|&day| day < today) {
                console::warning(format!("{day} is past, so this waiver has already expired"));
            }
            let status = Status::Waived { actor, reason, expires };
            add(path, |ledger| Ok(vec![waiver(target.one(ledger)?, status)?]))?
        }
        Action::Move { ids, from, to } => add(path, |ledger| moves(ledger, today, &ids, from, &to))?,
    };
    if args.json {
        console::print_data(&view.json)
    } else {
        console::print(&view.text)
    }
    Ok(Exit::Pass)
}

fn entries_of<'a>(histories: &[&'a History]) -> Vec<&'a Entry> {
    histories.iter().flat_map(|history| history.entries()).collect()
}

fn is_under(history: &History, key: Option<&String>) -> bool {
    history.feature().is_some_and(|feature| Some(&feature.key) == key)
}

/// Appends entries, and shows them as they were stored.
fn add(path: &Path, decide: impl FnOnce(&Ledger) -> Result<Vec<Entry>, Failure>) -> Result<View, Failure> {
    let mut added = 0;
    let ledger = store::append(path, |ledger| decide(ledger).inspect(|entries| added = entries.len()))?;
    let by_time = entries_of(&ledger.histories()).into_iter().sorted_by_key(|entry| &entry.time);
    Ok(views::entries(&by_time.tail(added).collect_vec(), console::width()))
}

impl Target {
    fn matches<'a>(&self, mut histories: Vec<&'a History>) -> Result<Vec<&'a History>, Failure> {
        histories.retain(|history| history.last().id == self.id);
        histories.retain(|history| self.key.as_ref().is_none_or(|key| *key == history.last().key));
        if histories.is_empty() {
            let with_key = self.key.as_ref().map(|key| format!(" with the key ({key})")).unwrap_or_default();
            return Err(Failure::Usage(format!(
                "the ledger has no {}{with_key}; `disproof ledger` lists its ids",
                self.id
            )));
        }
        Ok(histories)
    }

    fn one<'a>(&self, ledger: &'a Ledger) -> Result<&'a History, Failure> {
        match self.matches(ledger.histories())?[..] {
            [history] => Ok(history),
            ref several => {
                let keys = several.iter().map(|history| format!("\n--key '{}'", history.last().key)).join("");
                Err(Failure::Usage(format!(
                    "{} has named several requirements; choose one with{keys}",
                    self.id
                )))
            }
        }
    }
}

fn waiver(history: &History, status: Status) -> Result<Entry, Failure> {
    let last = history.last().clone();
    if matches!(last.status, Status::Discharged { .. }) {
        return Err(Failure::Usage(format!("{} is discharged, so there is nothing to waive", last.id)));
    }
    Ok(Entry { status, feature: None, run: None, model: None, note: None, ..last })
}

fn moves(
    ledger: &Ledger,
    today: &Date,
    ids: &[String],
    from: Option<String>,
    to: &str,
) -> Result<Vec<Entry>, Failure> {
    let mut debt = ledger.debt(today);
    debt.retain(|history| ids.iter().any(|id| history.last().id == *id) || is_under(history, from.as_ref()));
    if let Some(id) = ids.iter().find(|&id| debt.iter().all(|history| history.last().id != *id)) {
        return Err(Failure::Usage(format!("{id} is not debt; `disproof ledger debt` lists what is")));
    }
    if let Some(from) = from.filter(|_| debt.is_empty()) {
        return Err(Failure::Usage(format!("there is no debt under `{from}`")));
    }
    let moved = |history: &&History| Entry {
        feature: Some(Feature { key: to.to_owned(), inferred: false }),
        note: Some(
            history.feature().map_or("moved".to_owned(), |feature| format!("moved from {}", feature.key)),
        ),
        ..history.current(today).clone()
    };
    Ok(debt.iter().map(moved).collect())
}
