//! Format specs, `str.format` and `%`.

use super::heap::text_fits;
use super::{
    Arguments, Class, Datum, Heap, Kind, Outcome, Spell, Stop, decimal, mistake, type_error, unsupported,
};
use crate::sketch::value::Value;

/// `[[fill]align][sign][0][width][,][.precision][type]`
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    zero: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    style: Option<char>,
}

fn letter(rest: &mut &str, among: &str) -> Option<char> {
    let first = rest.chars().next().filter(|first| among.contains(*first))?;
    *rest = &rest[1..];
    Some(first)
}

fn number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

impl Spec {
    fn parse(mut rest: &str) -> Option<Self> {
        let (mut spec, rest) = (Self::default(), &mut rest);
        let mut letters = rest.chars();
        if let (Some(fill), Some('<' | '>' | '^' | '=')) = (letters.next(), letters.next()) {
            (spec.fill, *rest) = (Some(fill), &rest[fill.len_utf8()..]);
        }
        (spec.align, spec.sign) = (letter(rest, "<>^="), letter(rest, "+- "));
        spec.zero = letter(rest, "0").is_some();
        (spec.width, spec.grouping) = (number(rest).unwrap_or(0), letter(rest, ",_"));
        if letter(rest, ".").is_some() {
            spec.precision = Some(number(rest)?);
        }
        spec.style = letter(rest, "sdfxXob");
        let groups_plainly =
            !spec.zero && spec.align != Some('=') && matches!(spec.style, None | Some('d' | 'f'));
        (rest.is_empty() && (spec.grouping.is_none() || groups_plainly)).then_some(spec)
    }

    fn pad(&self, sign: &str, body: &str, usual: char) -> Outcome<String> {
        text_fits(self.width)?;
        let room = self.width.saturating_sub(sign.len() + body.chars().count());
        let fill =
            |count: usize| String::from(self.fill.unwrap_or(if self.zero { '0' } else { ' ' })).repeat(count);
        Ok(match self.align.unwrap_or(usual) {
            '<' => format!("{sign}{body}{}", fill(room)),
            '>' => format!("{}{sign}{body}", fill(room)),
            '^' => format!("{}{sign}{body}{}", fill(room / 2), fill(room - room / 2)),
            _ => format!("{sign}{}{body}", fill(room)),
        })
    }

    fn pad_number(&self, is_negative: bool, mut digits: String) -> Outcome<String> {
        if let Some(mark) = self.grouping {
            let whole = digits.find('.').unwrap_or(digits.len());
            (1..whole).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, mark));
        }
        let sign = if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        self.pad(&String::from_iter(sign), &digits, if self.zero { '=' } else { '>' })
    }
}

impl Heap<'_> {
    /// One field of an f-string.
    pub fn format(
        &self,
        value: &Datum,
        conversion: Option<char>,
        written: &str,
        spell: Option<Spell>,
    ) -> Outcome<String> {
        match conversion {
            Some('r') => return self.format(&self.text(&self.repr(value, spell)?)?, None, written, spell),
            Some(_) => return self.format(&self.text(&self.str(value, spell)?)?, None, written, spell),
            None if written.is_empty() => return self.str(value, spell),
            None => {}
        }
        let (kind, name) = (self.kind(value), self.type_name(value));
        if !matches!(kind, Kind::Text | Kind::Bool | Kind::Int | Kind::Decimal | Kind::Time) {
            return type_error(format!("unsupported format string passed to {name}.__format__"));
        }
        let refused =
            || unsupported(format!("the format `{written}` is not supported on a value of type `{name}`"));
        let (Some(spec), Datum::Fixed(fixed)) = (Spec::parse(written), value) else { return refused() };
        let invalid = || {
            mistake(
                Class::ValueError,
                format!("Invalid format specifier '{written}' for object of type '{name}'"),
            )
        };
        match (fixed, value.as_int(), spec.style) {
            (Value::Text(text), _, None | Some('s'))
                if spec.sign.or(spec.grouping).is_none() && spec.align != Some('=') =>
            {
                spec.pad(
                    "",
                    &text.chars().take(spec.precision.unwrap_or(usize::MAX)).collect::<String>(),
                    '<',
                )
            }
            (Value::Text(_), ..) | (_, Some(_), Some('s')) => invalid(),
            // CPython makes a float of the integer, which is exact up to here.
            (_, Some(whole), Some('f')) if whole.unsigned_abs() < 1 << 53 => {
                let number = decimal::of(fixed).expect("it is a number");
                spec.pad_number(
                    whole < 0,
                    decimal::plain(decimal::rounded(number, spec.precision.unwrap_or(6).min(99) as u32)?),
                )
            }
            (_, Some(_), Some('f')) => refused(),
            (_, Some(_), _) if spec.precision.is_some() => invalid(),
            (_, Some(whole), style) => {
                let size = whole.unsigned_abs();
                let digits = match style {
                    Some('x') => format!("{size:x}"),
                    Some('X') => format!("{size:X}"),
                    Some('o') => format!("{size:o}"),
                    Some('b') => format!("{size:b}"),
                    _ => size.to_string(),
                };
                spec.pad_number(whole < 0, digits)
            }
            (Value::Decimal(_), _, Some('s' | 'd' | 'x' | 'X' | 'o' | 'b')) => invalid(),
            (Value::Decimal(_), ..) if spec.grouping == Some('_') || (spec.zero && spec.align.is_some()) => {
                refused()
            }
            (Value::Decimal(number), _, Some('f')) => {
                let places = spec.precision.map_or(number.scale, |places| places.min(99) as u32);
                spec.pad_number(number.digits < 0, decimal::plain(decimal::rounded(*number, places)?))
            }
            (Value::Decimal(number), _, None) if spec.precision.is_none() => {
                spec.pad_number(number.digits < 0, decimal::text(*number).trim_start_matches('-').to_owned())
            }
            _ => refused(),
        }
    }

    /// `template.format(...)`, for fields that are empty, a number or a name.
    pub fn fill(&self, template: &str, arguments: &Arguments) -> Outcome {
        let (mut out, mut rest, mut automatic, mut numbered) = (String::new(), template, 0, false);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out += &rest[..at];
            if let Some(after) = after.strip_prefix(brace) {
                out += brace;
                rest = after;
                continue;
            }
            let Some((field, after)) = after.split_once('}').filter(|_| brace == "{") else {
                return mistake(Class::ValueError, format!("Single '{brace}' encountered in format string"));
            };
            let (name, spec) = field.split_once(':').unwrap_or((field, ""));
            let (name, conversion) =
                name.split_once('!').map_or((name, None), |(name, conversion)| (name, Some(conversion)));
            if spec.contains('{')
                || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
                || !matches!(conversion, None | Some("r" | "s"))
            {
                return unsupported(format!(
                    "the field `{{{field}}}` is not supported by `.format`; use an f-string"
                ));
            }
            let index = if name.is_empty() { Some(automatic) } else { name.parse().ok() };
            automatic += usize::from(name.is_empty());
            numbered |= index.is_some() && !name.is_empty();
            if numbered && automatic > 0 {
                return mistake(
                    Class::ValueError,
                    "cannot mix automatic field numbering and manual field specification",
                );
            }
            let value = match index {
                Some(index) if index < arguments.positional.len() => &arguments.positional[index],
                Some(index) => {
                    return mistake(
                        Class::IndexError,
                        format!("Replacement index {index} out of range for positional args tuple"),
                    );
                }
                None => {
                    &arguments
                        .keywords
                        .iter()
                        .find(|(keyword, _)| **keyword == *name)
                        .ok_or_else(|| Stop::Mistake(Class::KeyError, name.into()))?
                        .1
                }
            };
            out += &self.format(value, conversion.and_then(|letter| letter.chars().next()), spec, None)?;
            text_fits(out.len())?;
            rest = after;
        }
        self.text(&(out + rest))
    }

    /// `template % values`, for `%s`, `%r`, `%d` and `%%`.
    pub fn percent(&mut self, template: &str, values: &Datum) -> Outcome {
        let kind = self.kind(values);
        let mut values =
            if matches!(kind, Kind::Tuple | Kind::Row) { self.items(values)? } else { vec![values.clone()] }
                .into_iter();
        let (mut out, mut letters) = (String::new(), template.chars());
        while let Some(letter) = letters.next() {
            match if letter == '%' { letters.next() } else { Some('%') } {
                Some('%') => out.push(letter),
                Some(style @ ('s' | 'r' | 'd')) => {
                    let Some(value) = values.next() else {
                        return type_error("not enough arguments for format string");
                    };
                    out += &match style {
                        'd' if value.as_text().is_some() => {
                            return type_error("%d format: a real number is required, not str");
                        }
                        'd' => self.str(&self.int(&value)?, None)?,
                        _ => self.format(&value, Some(style), "", None)?,
                    };
                    text_fits(out.len())?;
                }
                _ => return unsupported("`%` supports only `%s`, `%r` and `%d`; use an f-string"),
            }
        }
        // CPython takes whatever can be indexed for a mapping, which need not be used.
        if values.next().is_some() && !matches!(kind, Kind::Dict | Kind::List | Kind::Range) {
            return type_error("not all arguments converted during string formatting");
        }
        self.text(&out)
    }
}
