//! The viewer: one HTML file with the model, its verdicts and their traces. `viewer/` holds its source.

mod cards;
mod document;
pub mod explorer;
mod overlay;
mod player;

use std::path::Path;

use serde::Serialize;

use super::report::{Evidence, Report};
use crate::finding::outline::Outline;
use crate::finding::trace::Bounds;
use crate::finding::{Finding, Findings};
use crate::gate::date::Date;
use crate::gate::waivers::Waiver;
use crate::source::{Location, Sources};
use cards::Card;

/// The version of the page's data, which `viz --json` prints.
const FORMAT: u32 = 1;

/// All that the page shows. `viewer/src/types.d.ts` gives the same shapes.
#[derive(Serialize)]
pub struct Page<'a> {
    format: u32,
    title: &'a str,
    revision: u64,
    bounds: Option<Bounds>,
    pub warnings: Vec<String>,
    notes: Vec<Evidence>,
    #[serde(flatten)]
    outline: Outline,
    cards: Vec<Card<'a>>,
    sources: Vec<Source<'a>>,
    unreached: &'a [Location],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explorer: Option<explorer::Setting>,
}

#[derive(Serialize)]
struct Source<'a> {
    name: &'a str,
    text: &'a str,
}

impl<'a> Page<'a> {
    /// The model alone, with every obligation unchecked.
    pub fn new(
        title: &'a str,
        sources: &'a Sources,
        revision: u64,
        outline: Outline,
        requirements: &'a [Finding],
    ) -> Self {
        let sources = sources.files.iter().map(|file| Source { name: &file.name, text: &file.text });
        Self {
            format: FORMAT,
            title,
            revision,
            bounds: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            outline,
            cards: requirements.iter().map(Card::unchecked).collect(),
            sources: sources.collect(),
            unreached: &[],
            explorer: None,
        }
    }

    pub fn add_findings(&mut self, findings: &'a Findings) {
        (self.bounds, self.unreached) = (Some(findings.bounds), &findings.unreached);
        self.notes.extend(findings.notes.iter().map(Evidence::from));
        findings.results.iter().for_each(|finding| self.put(Card::of_finding(finding)));
    }

    pub fn add_report(&mut self, report: &'a Report) {
        self.warnings.extend(overlay::warnings(&self.outline, self.revision, report));
        report.obligations.iter().for_each(|entry| self.put(overlay::obligation_card(&self.outline, entry)));
        for note in &report.notes {
            match overlay::hazard_card(&self.outline, report, note) {
                Some(card) => self.put(card),
                None => self.notes.push(note.clone()),
            }
        }
    }

    pub fn add_waivers(&mut self, waivers: &'a [Waiver], today: &Date) {
        self.cards.iter_mut().for_each(|card| card.add_waivers(waivers, today));
    }

    /// Replaces the card with the same id, keeping what only the model knows.
    fn put(&mut self, card: Card<'a>) {
        match self.cards.iter_mut().find(|known| known.id == card.id) {
            Some(known) => *known = Card { key: known.key.take(), location: known.location.take(), ..card },
            None => self.cards.push(card),
        }
    }

    pub fn html(&self) -> String {
        let json = serde_json::to_string(self).expect("our types have string keys");
        document::document(self.title, &json, self.explorer.is_some())
    }
}

/// A model file's name without its extension, or the name of the project that holds a `.conseqa` folder.
pub fn default_title(model: &Path) -> String {
    let whole = std::path::absolute(model).unwrap_or_else(|_| model.into());
    let name = match whole.ends_with(".conseqa") {
        true => whole.parent().and_then(Path::file_name),
        false => whole.file_stem(),
    };
    name.map_or("model".into(), |name| name.to_string_lossy().into())
}
