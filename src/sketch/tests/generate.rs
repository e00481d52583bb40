//! Seeded sketches that are small enough to search without reductions, and that use every part of the world.

use fastrand::Rng;
use itertools::Itertools;

const PRELUDE: &str = r#"from disproof import *

schema("""
    create table t (id int primary key, n int not null check (n < 4));
    create table c (id int primary key, parent int references t on delete cascade);
    create table log (what text, at timestamptz);
    insert into t values (1, 0), (2, 0);
""")

class Declined(Error): pass
"#;

pub struct Generator {
    rng: Rng,
    /// The handlers so far, which later ones may send or call.
    jobs: Vec<String>,
    requests: Vec<String>,
    /// The kinds of step that this sketch uses, so that they meet each other.
    themes: Vec<u32>,
}

pub fn sketch(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let themes = (0..rng.usize(1..=3)).map(|_| rng.u32(0..10)).collect();
    Generator { rng, jobs: Vec::new(), requests: Vec::new(), themes }.sketch()
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("    {line}")).collect()
}

impl Generator {
    fn any<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn sketch(mut self) -> String {
        let mut text = PRELUDE.to_owned();
        let mut starts = Vec::new();
        for index in 0..self.rng.usize(1..=3) {
            let name = format!("h{index}");
            let decorator = self.any(&[
                "request",
                "request(attempts=2)",
                "request(retry='always', attempts=2)",
                "request(retry='never')",
                "request(retry='never')",
                "job(attempts=1)",
                "job(attempts=2, backoff=5)",
                "job(attempts=2, delivery='at_most_once')",
                "job(attempts=1, order_by='k')",
                "timer",
            ]);
            let dead_letter = self
                .jobs
                .first()
                .filter(|_| decorator == "job(attempts=1)")
                .map(|job| format!("job(attempts=1, dead_letter={job})"));
            let count = self.rng.usize(1..=2);
            let body = indented(self.steps(count, 0, false)).join("\n");
            text += &format!(
                "\n@{}\ndef {name}(k):\n    x = 0\n{body}\n    return x\n",
                dead_letter.as_deref().unwrap_or(decorator)
            );
            match &decorator[..3] {
                "job" => self.jobs.push(name.clone()),
                "req" => self.requests.push(name.clone()),
                _ => {}
            }
            starts.push(name);
        }
        let webhook =
            self.jobs.first().filter(|_| self.rng.u32(..3) == 0 && !text.contains("pay(k)\n    return"));
        let webhook = webhook.filter(|job| {
            !text.split("\n@").any(|part| part.contains(&format!("def {job}(")) && part.contains("pay("))
        });
        let send =
            webhook.cloned().map(|job| format!("    send({job}, {})\n", self.any(&["k", "k, wait=5"])));
        let (decorator, answer) = (
            self.any(&["service", "service(key='k')", "service(key='k')"]),
            self.any(&[
                "return choose(0, 1)",
                "return k",
                "if choose(False, True):\n        raise Declined()",
            ]),
        );
        text += &format!("\n@{decorator}\ndef pay(k):\n{}    {answer}\n", send.unwrap_or_default());
        if self.rng.u32(..4) == 0 {
            // Calls under one key then differ.
            text = text.replace("def pay(k)", "def pay(key, k)").replace("key='k'", "key='key'");
            text = text.replace("pay(k)", "pay(1, k)").replace("pay(1)", "pay(1, 1)");
        }
        text += &self.properties(&starts);
        let bounds = self.any(&[
            "rounds=1",
            "rounds=1, crashes=0",
            "rounds=1, duplicates=0",
            "rounds=2, delays=0",
            "rounds=0",
        ]);
        text += &format!(
            "\n@scenario({bounds})\ndef all_of_it():\n    first = start({}, 1)\n",
            starts[starts.len() - 1]
        );
        for _ in 0..[1, 1, 1, 2][self.rng.usize(..4)] {
            let (handler, key) = (&starts[self.rng.usize(..starts.len())], self.rng.u32(1..=2));
            text += &format!("    start({handler}, {key}{})\n", self.any(&["", "", "", "", ", after=first"]));
        }
        text
    }

    fn properties(&mut self, handlers: &[String]) -> String {
        let calls = handlers
            .iter()
            .map(|handler| format!("sum(c.result or 0 for c in {handler}.calls) + len({handler}.calls)"));
        let mut measures = calls.collect_vec();
        measures.extend(
            [
                "scalar('select coalesce(sum(n), 0) from t')",
                "scalar('select count(*) from t') + scalar('select count(*) from c')",
                "scalar('select count(*) from log')",
                "scalar(\"select count(*) from log where at < now() - interval '10 seconds'\")",
                "cache.get('n') or 0",
                "len(pay.calls)",
            ]
            .map(String::from),
        );
        let mut property = |index: usize| {
            let (mode, measure) = (
                self.any(&["always", "eventually", "sometimes"]),
                &measures[self.rng.usize(..measures.len())],
            );
            let compare = if mode == "sometimes" { "==" } else { "!=" };
            let values = if mode == "sometimes" {
                vec![self.rng.u32(0..4)]
            } else {
                (u32::from(mode == "always")..5).collect()
            };
            let asserts = values.iter().map(|value| format!("    assert m {compare} {value}\n")).join("");
            format!("\n@{mode}\ndef p{index}():\n    m = {measure}\n{asserts}")
        };
        (0..4).map(&mut property).join("")
    }

    fn steps(&mut self, count: usize, depth: usize, in_transaction: bool) -> Vec<String> {
        (0..count).flat_map(|_| self.step(depth, in_transaction)).collect()
    }

    fn block(&mut self, head: &str, depth: usize, in_transaction: bool) -> Vec<String> {
        let count = self.rng.usize(1..=if head.starts_with("with") { 3 } else { 1 });
        [vec![head.to_owned()], indented(self.steps(count, depth + 1, in_transaction))].concat()
    }

    fn step(&mut self, depth: usize, in_transaction: bool) -> Vec<String> {
        match self.rng.u32(..if depth < 2 { 12 } else { 1 }) {
            7..=9 if !in_transaction => {
                let level = self.any(&["", "", "", "'repeatable read'", "'serializable'"]);
                self.block(&format!("with transaction({level}):"), depth, true)
            }
            9 => self.block("with transaction():", depth, true),
            10 => {
                let head = self.any(&["if x:", "if not x:", "if k == 1:", "if choose(True, False):"]);
                self.block(head, depth, in_transaction)
            }
            11 => {
                [self.block("try:", depth, in_transaction), vec!["except Error:".into(), "    x = 2".into()]]
                    .concat()
            }
            _ => self.simple_step(in_transaction).lines().map(String::from).collect(),
        }
    }

    fn simple_step(&mut self, in_transaction: bool) -> String {
        let theme = self.themes[self.rng.usize(..self.themes.len())];
        let (job, request) =
            (self.rng.choice(self.jobs.iter()).cloned(), self.rng.choice(self.requests.iter()).cloned());
        match (if self.rng.bool() { theme } else { 0 }, job, request) {
            (1, ..) => self.any(&[
                "sql('select 1 from t where id = :k for update')",
                "sql('select 1 from t where id = 3 - :k for share')",
                "x = len(sql('select 1 from t for update skip locked'))",
                "sql('select 1 from t where id = 1 for update nowait')",
                "sql('select pg_advisory_xact_lock(1)')",
                "sql('select pg_advisory_xact_lock_shared(:k)')",
                "x = int(scalar('select pg_try_advisory_xact_lock(:k)'))",
            ]),
            (2, ..) => self.any(&[
                "x = sql('insert into t values (3, 0) on conflict do nothing')",
                "sql('insert into t values (:k, 1) on conflict (id) do update set n = t.n + 1')",
                "sql('insert into c values (:k, 1)')",
                "x = sql('delete from t where id = :k')",
                "x = scalar('select count(*) from c')",
                "try:\n    with transaction():\n        sql('select 1 from t where id = 1 for update')\n        \
                 cache.set('n', 1)\n        sql('insert into t values (2, 0)')\nexcept Error:\n    \
                 x = scalar('select n from t where id = 1') or 0",
            ]),
            (3, ..) => self.any(&[
                "x = cache.get('n') or 0",
                "cache.set('n', x + 1)",
                "cache.set('n', 1, ttl=10)",
                "x = int(cache.delete('n'))",
                "with cache.atomic():\n    cache.set('n', min(2, cache.incr('n')))",
            ]),
            (4, ..) => {
                self.any(&["x = pay(k) or 0", "pay(1)", "if x:\n    raise Declined()", "assert x != 2"])
            }
            (5, Some(job), _) => {
                let verb = if in_transaction && self.rng.bool() { "outbox" } else { "send" };
                return format!("{verb}({job}, {})", self.any(&["k", "1", "k, wait=5"]));
            }
            (5 | 6, _, Some(request)) => return format!("x = call({request}, k)"),
            (6, ..) => {
                self.any(&["x = scalar('select coalesce(sum(n), 0) from t', replica=True)", "sleep(5)"])
            }
            (7, ..) => self.any(&[
                "sql('insert into log values (:w, null)', w=fresh())",
                "sql(\"insert into log values ('a', now())\")",
                "x = sql(\"delete from log where at < now() - interval '10 seconds'\")",
                "x = scalar('select count(*) from log where at < now()')",
            ]),
            // Its first statement reads the clock, so its wait is a state of its own.
            (9, ..) => {
                let last = self.any(&["1", "2", ":k"]);
                return format!(
                    "with transaction():\n    x = scalar('select n from t where id = {} for update') or 0\n    \
                     sql('update t set n = :x + 1 where id = {last} and now() is not null')",
                    self.any(&["1", "1", ":k"])
                );
            }
            (8, ..) => self.any(&[
                "while not cache.set('lock', 1, nx=True):\n    pass\ncache.delete('lock')",
                "while not cache.set('lock', 1, nx=True, ttl=10):\n    sleep(5)",
                "while not scalar('select max(n) from t'):\n    sleep(5)",
                "while choose(False, True):\n    x = cache.get('n') or 0",
            ]),
            _ => self.any(&[
                "x = scalar('select n from t where id = :k') or 0",
                "x = scalar('select n from t where id = 1 for update') or 0",
                "sql('update t set n = n + 1 where id = :k')",
                "sql('update t set n = :x + 1 where id = 3 - :k')",
                "x = sql('update t set n = 1 where n = 0')",
                "sql('update t set n = :x + 1 where id = 1')",
            ]),
        }
        .to_owned()
    }
}
