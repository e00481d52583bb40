//! The methods of strings.

use super::heap::{fits, text_fits};
use super::{Arguments, Class, Datum, Heap, Kind, Outcome, mistake, type_error, unsupported};
use crate::sketch::value::fresh;

pub fn is_space(letter: char) -> bool {
    letter.is_whitespace() || ('\x1c'..='\x1f').contains(&letter)
}

/// At runs of white space, into at most `most` pieces.
fn words(mut text: &str, most: usize, from_right: bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        text = if from_right { text.trim_end_matches(is_space) } else { text.trim_start_matches(is_space) };
        let cut = if from_right {
            text.rsplit_once(is_space).map(|(rest, word)| (word, rest))
        } else {
            text.split_once(is_space)
        };
        match cut {
            Some((word, rest)) if pieces.len() + 1 < most => {
                pieces.push(word);
                text = rest;
            }
            _ => return pieces.into_iter().chain(Some(text).filter(|last| !last.is_empty())).collect(),
        }
    }
}

impl Heap<'_> {
    pub fn text_of<'d>(&self, datum: &'d Datum) -> Outcome<&'d str> {
        datum.as_text().map_or_else(
            || type_error(format!("must be str, not {}", self.type_name(datum))),
            |text| Ok(&**text),
        )
    }

    pub fn join(&self, separator: &str, parts: &[Datum]) -> Outcome {
        let mut whole = String::new();
        for (index, part) in parts.iter().enumerate() {
            let Some(part) = part.as_text() else {
                return type_error(format!(
                    "sequence item {index}: expected str instance, {} found",
                    self.type_name(part)
                ));
            };
            whole.extend([if index == 0 { "" } else { separator }, part]);
            text_fits(whole.len())?;
        }
        self.text(&whole)
    }

    pub fn text_method(&mut self, text: &str, name: &str, arguments: &Arguments) -> Outcome {
        self.charge(text.len() / 8)?;
        let from_right = name.starts_with('r');
        let is_split = matches!(name, "split" | "rsplit");
        if name == "format" {
            return self.fill(text, arguments);
        }
        if fresh::is_in(text) && matches!(name, "upper" | "isdigit" | "isalpha" | "isalnum") {
            return unsupported(format!("`.{name}` depends on the letters of a fresh id, which has none"));
        }
        match (name, &arguments.positional[..]) {
            (_, [] | [_] | [_, _]) if is_split => self.split(text, from_right, arguments),
            _ if !arguments.keywords.is_empty() => {
                type_error(format!("str.{name}() takes no keyword arguments"))
            }
            ("lower", []) => self.text(&text.to_lowercase()),
            ("upper", []) => self.text(&text.to_uppercase()),
            ("strip" | "lstrip" | "rstrip", given @ ([] | [_])) => {
                let letters = given
                    .first()
                    .filter(|letters| !letters.is_none())
                    .map(|letters| self.text_of(letters))
                    .transpose()?;
                self.charge(text.len() * letters.map_or(0, str::len) / 64)?;
                let goes =
                    |letter: char| letters.map_or(is_space(letter), |letters| letters.contains(letter));
                let text = if name == "rstrip" { text } else { text.trim_start_matches(goes) };
                self.text(if name == "lstrip" { text } else { text.trim_end_matches(goes) })
            }
            ("partition" | "rpartition", [separator]) => {
                let separator = self.separator(separator)?;
                let parts =
                    match if from_right { text.rsplit_once(separator) } else { text.split_once(separator) } {
                        Some((before, after)) => [before, separator, after],
                        None if from_right => ["", "", text],
                        None => [text, "", ""],
                    };
                self.tuple(parts.map(Datum::from).into())
            }
            ("startswith" | "endswith", [wanted]) => {
                for part in
                    if self.kind(wanted) == Kind::Tuple { self.items(wanted)? } else { vec![wanted.clone()] }
                {
                    let part = self.text_of(&part)?;
                    if if name == "startswith" { text.starts_with(part) } else { text.ends_with(part) } {
                        return Ok(true.into());
                    }
                }
                Ok(false.into())
            }
            ("removeprefix", [part]) => self.text(text.strip_prefix(self.text_of(part)?).unwrap_or(text)),
            ("removesuffix", [part]) => self.text(text.strip_suffix(self.text_of(part)?).unwrap_or(text)),
            ("replace", [old, new, most @ ..]) if most.len() < 2 => {
                let (old, new) = (self.text_of(old)?, self.text_of(new)?);
                let most =
                    most.first().map_or(Ok(-1), |most| self.index(most))?.try_into().unwrap_or(usize::MAX);
                text_fits(text.matches(old).take(most).count() * new.len())?;
                self.text(&text.replacen(old, new, most))
            }
            ("find" | "rfind" | "index", [part]) => {
                let part = self.text_of(part)?;
                match if from_right { text.rfind(part) } else { text.find(part) } {
                    Some(at) => Ok(text[..at].chars().count().into()),
                    None if name == "index" => mistake(Class::ValueError, "substring not found"),
                    None => Ok((-1_i64).into()),
                }
            }
            ("count", [part]) => Ok(text.matches(self.text_of(part)?).count().into()),
            ("zfill", [width]) => {
                let zeros = (self.index(width)?.max(0) as usize).saturating_sub(text.chars().count());
                text_fits(zeros)?;
                let (sign, rest) = text.split_at(usize::from(text.starts_with(['+', '-'])));
                self.text(&format!("{sign}{}{rest}", "0".repeat(zeros)))
            }
            ("isdigit" | "isalpha" | "isalnum", []) if !text.is_ascii() => {
                unsupported(format!("`.{name}` is supported on ASCII text only"))
            }
            ("isdigit" | "isalpha" | "isalnum", []) => {
                let fits = |byte: u8| {
                    (name != "isalpha" && byte.is_ascii_digit())
                        || (name != "isdigit" && byte.is_ascii_alphabetic())
                };
                Ok((!text.is_empty() && text.bytes().all(fits)).into())
            }
            ("startswith" | "endswith" | "find" | "rfind" | "index" | "count", [_, _] | [_, _, _]) => {
                unsupported(format!("`.{name}` takes one argument in a sketch; search a slice"))
            }
            _ => type_error(format!("str.{name}() cannot take these arguments")),
        }
    }

    fn separator<'d>(&self, datum: &'d Datum) -> Outcome<&'d str> {
        match self.text_of(datum)? {
            "" => mistake(Class::ValueError, "empty separator"),
            separator => Ok(separator),
        }
    }

    fn split(&mut self, text: &str, from_right: bool, arguments: &Arguments) -> Outcome {
        let mut given = [arguments.positional.first(), arguments.positional.get(1)];
        for (keyword, value) in &arguments.keywords {
            let place = ["sep", "maxsplit"].iter().position(|name| *name == &**keyword);
            if place.is_none_or(|place| given[place].replace(value).is_some()) {
                return type_error(format!("split() cannot take the keyword argument '{keyword}'"));
            }
        }
        let most = usize::try_from(given[1].map_or(Ok(-1), |cuts| self.index(cuts))?)
            .map_or(usize::MAX, |cuts| cuts + 1);
        let mut pieces = match given[0].filter(|separator| !separator.is_none()) {
            None => words(text, most, from_right),
            Some(separator) if from_right => text.rsplitn(most, self.separator(separator)?).collect(),
            Some(separator) => text.splitn(most, self.separator(separator)?).collect(),
        };
        if from_right {
            pieces.reverse();
        }
        fits(pieces.len())?;
        self.list(pieces.into_iter().map(Datum::from).collect())
    }
}
