//! Draws SQL from patterns. In a pattern, `<int>` stands for any pattern of the rule `int`.

use fastrand::Rng;

use super::schemas::{Design, TableDesign};
use crate::sketch::db::tests::step::Command;

/// The patterns of a rule are parted by ` ¦ `. From some depth on, only those before ` ‖ ` are taken.
/// `@` is the row at hand, and `?1` is a parameter with that value.
const RULES: &[(&str, &str)] = &[
    ("small", "0 ¦ 1 ¦ 1 ¦ 2 ¦ 2 ¦ 3 ¦ ?1 ¦ ?2"),
    ("word", "'a' ¦ 'A' ¦ 'b' ¦ 'ab' ¦ ?'c' ¦ ?'a'"),
    ("label", "'low' ¦ 'mid' ¦ 'high' ¦ 'high' ¦ ?'mid'"),
    ("cmp", "= ¦ = ¦ <> ¦ < ¦ <= ¦ > ¦ >= ¦ !="),
    ("not", " ¦  ¦ not"),
    ("dir", " ¦ asc ¦ desc ¦ nulls first ¦ desc nulls last"),
    ("strength", "for update ¦ for update ¦ for no key update ¦ for share ¦ for key share"),
    ("patience", " ¦  ¦  ¦  ¦ skip locked ¦ nowait"),
    ("lock", "<strength> <patience>"),
    // Conditions that cannot fail, and that no index serves.
    (
        "test",
        "@.n <cmp> <small> ¦ @.n <cmp> <small> ¦ @.n = <small> ¦ @.k + 0 <cmp> <small> ¦ coalesce(@.p, 0) = <id> ¦ @.b ¦ @.b is not true ¦ \
         @.s || '' <cmp> <word> ¦ @.m::text = <label> ¦ @.k + 0 is <not> null ¦ @.d > 1 ¦ @.n <not> in (<small>, <small>) ¦ @.at < now() ¦ \
         @.at > now() - interval '1 hour' ¦ @.n = any(?[0,1]) ¦ @.n is distinct from @.k ‖ \
         (<test> or <test>) ¦ <test> and <test> ¦ not (<test>)",
    ),
    (
        "nested",
        "<not> exists (select from <other> o where o.id = @.p) ¦ <not> exists (select 1 from <other> o where o.n = @.n and o.id <> @.id) ¦ \
         @.n <not> in (select n from <other> o where <o.test>) ¦ @.id in (select p from <other> o) ¦ \
         @.n <cmp> (select <fold>(n) from <other> o) ¦ (select count(*) from <other> o where o.p = @.id) <cmp> <small> ¦ \
         <not> exists (select from <other> o where <o.test>) ¦ @.n <cmp> all (select k from <other> o) ¦ \
         (@.n, @.k + 0) in (select n, k from <other> o)",
    ),
    ("fold", "min ¦ max ¦ sum ¦ count"),
    (
        "set",
        "n = @.n + 1 ¦ n = @.n + 1 ¦ n = @.n - 1 ¦ n = <small> ¦ n = @.n ¦ k = <id> ¦ k = null ¦ k = @.k + 1 ¦ k = @.k ¦ id = <id> ¦ id = @.id + 3 ¦ \
         p = <id> ¦ p = <id> ¦ p = null ¦ p = default ¦ s = <word> ¦ s = @.s || 'xy' ¦ m = <label> ¦ b = not @.b, n = <small> ¦ \
         d = @.d * 7.77 ¦ at = now() ¦ (n, k) = (@.k, @.n) ¦ n = (select <fold>(n) from <other> o) ¦ n = nextval('ticket') % 3 ¦ \
         n = 2 / @.n ¦ n = case when <test> then 0 else @.n + 1 end",
    ),
    ("returning", " ¦ returning @.id, @.n ¦ returning @.id, @.k, @.p, @.s, @.at = now()"),
    (
        "int",
        "@.n ¦ @.k ¦ @.id ¦ <small> ¦ -3 ¦ 2147483647 ¦ ?300 ¦ ?40000 ¦ null::int ‖ <int> + <int> ¦ <int> - <int> ¦ <int> * <int> ¦ (<int>) / 2 ¦ \
         (<int>) % 3 ¦ - (<int>) ¦ abs(<int>) ¦ coalesce(<int>, <int>) ¦ nullif(<int>, <int>) ¦ greatest(<int>, <int>) ¦ least(<int>, <int>, <int>) ¦ \
         length(<text>) ¦ (<number>)::int ¦ cast(<int> as bigint) ¦ (<int>)::smallint ¦ (<bool>)::int ¦ case when <bool> then <int> else <int> end ¦ \
         case <int> when 1 then <int> when <int> then 7 end ¦ (select <fold>(o.n) from <other> o where o.id <= @.id)",
    ),
    (
        "number",
        "@.d ¦ 1.5 ¦ 0.125 ¦ -2.50 ¦ 12345.678 ¦ ?0.10 ¦ 1e3 ‖ <number> + <int> ¦ <number> - <number> ¦ <number> * <number> ¦ (<number>) / 7 ¦ \
         (<int>) / 0.03 ¦ (<number>) % 0.7 ¦ round(<number>, 1) ¦ round(<number>) ¦ floor(<number>) ¦ ceil(<number>) ¦ abs(<number>) ¦ \
         (<number>)::numeric(4, 1) ¦ coalesce(<number>, <int>) ¦ greatest(<int>, <number>) ¦ nullif(<number>, <int>)",
    ),
    (
        "text",
        "@.s ¦ @.s ¦ 'a b '::text ¦ ''::text ¦ @.m::text ¦ null::text ‖ <text> || <word> ¦ <text> || (<int>) ¦ (<number>)::text ¦ lower(<text>) ¦ upper(<text>) ¦ \
         trim(<text>) ¦ left(<text>, <small> - 1) ¦ right(<text>, <small> - 1) ¦ replace(<text>, <word>, 'zz') ¦ concat(<text>, <int>, <bool>) ¦ \
         coalesce(<text>, <word>) ¦ (<text>)::varchar(2) ¦ (<bool>)::text",
    ),
    (
        "bool",
        "@.b ¦ true ¦ ?false ¦ null::boolean ¦ @.m <cmp> <label> ¦ @.u is null ¦ @.at + interval '1 day' > now() ¦ now() - @.at < interval '10 min' ‖ \
         <int> <cmp> <int> ¦ <number> <cmp> <int> ¦ <text> <cmp> <text> ¦ <bool> and <bool> ¦ <bool> or <bool> ¦ not <bool> ¦ (<bool>) is <not> true ¦ \
         (<bool>) is unknown ¦ <int> is <not> null ¦ (<int> is <not> distinct from <int>) ¦ <int> <not> between <int> and <int> ¦ \
         <int> <not> in (<int>, <number>) ¦ <text> <not> like 'a%' ¦ <text> ilike '_B%' ¦ (<int>, <text>) <cmp> (<int>, <text>) ¦ \
         <int> <cmp> any(array[<int>, <int>]) ¦ <text> <> all(?['a','b']) ¦ <nested> ¦ (<bool>) = (<bool>)",
    ),
    ("value", "<int> ¦ <number> ¦ <text> ¦ <bool> ¦ <bool>"),
];

pub struct Writer<'a> {
    pub design: &'a Design,
    pub rng: &'a mut Rng,
    /// The table that `<t>` stands for.
    pub table: &'a TableDesign,
}

impl Writer<'_> {
    pub fn command(&mut self, patterns: &str) -> Command {
        let text = self.expand(patterns, "x", 0);
        let (mut parts, mut arguments) = (text.split('?'), Vec::new());
        let mut sql = parts.next().unwrap().to_owned();
        for part in parts {
            let end = part
                .find(']')
                .filter(|_| part.starts_with('['))
                .map(|end| end + 1)
                .or(part.find([' ', ',', ')', ']']))
                .unwrap_or(part.len());
            arguments.push(&part[..end]);
            sql += &format!("${}{}", arguments.len(), &part[end..]);
        }
        let sql = sql.split_whitespace().collect::<Vec<_>>().join(" ");
        Command::parse(&if arguments.is_empty() { sql } else { format!("{sql} <- {}", arguments.join(";")) })
    }

    fn expand(&mut self, patterns: &str, row: &str, depth: u8) -> String {
        let (leaves, branches) = patterns.split_once(" ‖ ").unwrap_or((patterns, ""));
        let patterns = if branches.is_empty() || self.rng.u8(..5) < depth + 1 { leaves } else { branches };
        let pattern =
            self.rng.choice(patterns.split('¦').collect::<Vec<_>>()).unwrap().trim().replace('@', row);
        let (mut text, mut rest) = (String::new(), pattern.as_str());
        while let Some((before, after)) = rest.split_once('<') {
            text += before;
            rest = match after.split_once('>').filter(|(name, _)| name.starts_with(char::is_alphabetic)) {
                Some((name, after)) => {
                    let (row, name) = name.split_once('.').unwrap_or((row, name));
                    text += &self.rule(name, row, depth + 1);
                    after
                }
                None => {
                    text.push('<');
                    after
                }
            };
        }
        text + rest
    }

    fn rule(&mut self, name: &str, row: &str, depth: u8) -> String {
        let table = self.table;
        let patterns = match name {
            "t" => &table.name,
            "other" => &self.rng.choice(&self.design.tables).unwrap().name,
            "id" => {
                return format!(
                    "{}{}",
                    if self.rng.u8(..6) == 0 { "?" } else { "" },
                    self.rng.u32(1..=self.design.ids)
                );
            }
            "target" => self.rng.choice(&table.conflict_targets).unwrap(),
            "newid" if table.is_numbered => "default ¦ default ¦ <id>",
            "newid" => "<id> ¦ <id> + 2",
            "one" if table.has_unique_k && self.rng.u8(..4) == 0 => "@.k = <id>",
            "one" => "@.id = <id> ¦ @.id = <id> ¦ @.id = <id> and <test> ¦ @.id = <id> and <nested>",
            // The condition on `id` makes PostgreSQL scan in the order of the primary key.
            "some" if table.has_primary_key => {
                "<one> ¦ <one> ¦ @.id > 0 ¦ @.id > 0 and <test> ¦ @.id > 0 and <test> ¦ @.id in (<id>, <id>)"
            }
            "some" => "<one>",
            _ => {
                RULES
                    .iter()
                    .find(|(rule, _)| *rule == name)
                    .unwrap_or_else(|| panic!("there is no rule {name}"))
                    .1
            }
        };
        self.expand(patterns, row, depth)
    }
}
