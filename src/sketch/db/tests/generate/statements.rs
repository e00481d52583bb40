//! The patterns of whole statements.

use fastrand::Rng;

use super::patterns::Writer;
use super::schemas::Design;
use crate::sketch::db::tests::step::Command;

/// Each kind with its usual weight.
pub const KINDS: &[(u32, &str)] = &[
    (
        12,
        "select x.id, x.n from <t> x where <some> ¦ select x.id, x.k, x.n from <t> x where x.id = <id> ¦ select count(*), sum(n) from <t> x where <test> ¦ \
         select x.id from <t> x where <nested> ¦ select 1 ¦ select exists (select from <t> x where <test>)",
    ),
    (3, "select <value> from <t> x where x.id = <id>"),
    (
        3,
        "select x.id, o.id from <t> x left join <other> o on o.p = x.id and <o.test> where <test> ¦ \
         select id, x.n, o.n from <t> x join <other> o using (id) order by id <dir> ¦ \
         select x.id, o.id from <t> x right join <other> o on o.n = x.n where x.id is null or <o.test> ¦ \
         select n, count(*), count(distinct p), avg(d), max(s), min(m), bool_or(b) from <t> x group by n having count(k) <cmp> <small> order by 1 <dir> ¦ \
         select sum(d) filter (where <test>), array_agg(k order by id <dir>), string_agg(s, '-' order by id), bool_and(b) from <t> x ¦ \
         select distinct n, b from <t> x order by n <dir>, b <dir> limit <small> offset <small> ¦ \
         select distinct on (p) p, id from <t> x order by p <dir>, m <dir>, id ¦ \
         select n from <t> x union select k from <other> o order by 1 <dir> ¦ select n from <t> x except all select p from <other> o ¦ \
         select n, b from <t> x intersect select n, b from <other> o where <o.test> ¦ \
         with w as (select n, count(*) c from <t> x group by 1) select w.n, v.c from w, w v where w.c <cmp> v.c ¦ \
         select x.id, l.c from <t> x, lateral (select count(*) c from <other> o where o.n <cmp> x.n) l",
    ),
    (
        12,
        "select x.id, x.n from <t> x where <some> <lock> ¦ select x.id, x.n from <t> x where <one> <lock> ¦ \
         select x.id, x.n from <t> x where <test> order by x.n <dir>, x.id limit <small> <lock> ¦ \
         select x.id, x.k from <t> x order by x.id desc limit 1 offset <small> <lock>",
    ),
    (
        3,
        "select x.id, x.n, o.id, o.n from <t> x join <other> o on o.id = x.p where x.id = <id> <lock> ¦ \
         select x.id, x.n, o.id, o.n from <t> x left join <other> o on o.id = x.n where x.id = <id> <strength> of x <patience> ¦ \
         select x.id, o.n from <t> x, <other> o where x.id = <id> and o.id = <id> and x.n <cmp> o.n <strength> of o ¦ \
         select count(*), sum(n) from (select n from <t> x where <some> <lock>) s",
    ),
    (24, "update <t> x set <set> where <some> <returning> ¦ update <t> x set <set> where <one> <returning>"),
    (
        5,
        "update <t> x set n = y.n + 1 from <other> y where x.id = <id> and y.id = x.p <returning> ¦ \
         update <t> x set n = x.n + y.n from <other> y where x.id = <id> and y.id = <id> and <y.test> returning x.n, y.n ¦ \
         update <t> x set n = x.n + 1 from <other> y where x.id = <id> and y.n >= 0 ¦ \
         update <t> x set <set> where x.id = (select id from <t> y where <y.test> order by id limit 1 <lock>) and x.id > 0 <returning> ¦ \
         update <t> x set <set> where x.id = (select min(id) from <t> y where <y.test>) <returning> ¦ \
         with w as materialized (select id from <t> y where <y.test> order by id limit 1 <lock>) update <t> x set <set> from w where x.id = w.id <returning> ¦ \
         delete from <t> x using <other> y where x.id = <id> and y.id = x.n <returning>",
    ),
    (7, "delete from <t> x where <some> <returning> ¦ delete from <t> x where <one> <returning>"),
    (
        12,
        "insert into <t> as x (id, k, p, n) values (<newid>, <id> + 1, <id>, <small>) <returning> ¦ \
         insert into <t> as x (id, k, s, m) values (<newid>, <id> + 2, <word>, <label>) <returning> ¦ \
         insert into <t> (id, p) values (<newid>, <id>), (<newid>, null) ¦ \
         insert into <t> (id, k, n) select <id> + 1, <id> + 3, <small> where not exists (select from <t> y where <y.test>) ¦ \
         insert into <t> (id, k, n) select coalesce(max(id), 0) + 1, max(k) + 1, count(*) from <other> ¦ \
         insert into <t> (id, k, p) select id + 2, k + 4, id from <other> y where <y.test> order by id",
    ),
    (
        10,
        "insert into <t> as x (id, k, p, n) values (<newid>, <id>, <id>, <small>) on conflict do nothing <returning> ¦ \
         insert into <t> as x (id, k, s, m) values (<newid>, <id> + 2, <word>, <label>) on conflict <target> do nothing <returning> ¦ \
         insert into <t> as x (id, k, n, s) values (<id>, <id> + 1, <small>, <word>) on conflict <target> do update set <set> <returning> ¦ \
         insert into <t> as x (id, k, n) values (<id>, <id> + 3, 1) on conflict (id) do update set n = x.n + excluded.n where <test> <returning> ¦ \
         insert into <t> as x (id, k, m) values (<newid>, <id>, <label>), (<id>, <id> + 3, 'low') on conflict <target> do update set k = excluded.k",
    ),
    (
        4,
        "with w as (delete from <t> x where <one> returning id, n) insert into <other> (id, k, n) select id + 2, id + 4, n from w ¦ \
         with w as (update <t> x set <set> where <some> returning id) select count(*), (select sum(n) from <t>) from w ¦ \
         with w as (update <t> x set <set> where <one>) update <t> x set <set> where <one> <returning> ¦ \
         with v as (delete from <t> x where <one>), w as (insert into <t> (id, k) values (<newid>, <id> + 2)) select 1 ¦ \
         with w as (insert into <t> (id, k) values (<id>, <id> + 3) on conflict do nothing returning id) select id from w union all select id from <t> x where <one>",
    ),
    (
        4,
        "select pg_advisory_xact_lock(<id> % 2) ¦ select pg_advisory_xact_lock_shared(<id> % 2) ¦ select pg_try_advisory_xact_lock(<id> % 2) ¦ \
         select pg_try_advisory_xact_lock_shared(<id> % 2) ¦ select pg_advisory_xact_lock(1, hashtext(<word>)) ¦ \
         select pg_advisory_xact_lock(x.n), x.id from <t> x where <one> ¦ select nextval('ticket')",
    ),
];

pub fn statement(design: &Design, rng: &mut Rng) -> Command {
    let mut lot = rng.u32(..design.weights.iter().sum::<u32>());
    let kind = design
        .weights
        .iter()
        .position(|weight| lot.checked_sub(*weight).map(|rest| lot = rest).is_none())
        .unwrap();
    let table = rng.choice(&design.tables).unwrap();
    Writer { design, rng, table }.command(KINDS[kind].1)
}
