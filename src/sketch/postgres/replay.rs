//! Runs a schedule on the server, up to the first answer that differs from the trace's.

use std::collections::HashMap;
use std::time::Duration;

use postgres::Client;

use super::Trouble;
use super::compare::{Likeness, compare};
use super::connect::reason;
use super::definitions::Need;
use super::freedom::{Freedom, picks_by_order, takes_numbers};
use super::literals;
use super::schedule::{Action, Answer, DEADLOCK, Ending, OBSERVER, Schedule, SessionId, Victim, set_clock};
use super::scratch::Scratch;
use super::sessions::{Sessions, ask};
use crate::sketch::db::Reply;
use crate::sketch::python::FunctionId;
use crate::sketch::spelling::Speller;
use crate::sketch::world::{Judged, Query, Report, judge_with};

const SERIALIZATION_FAILURE: &str = "40001";
/// With these, rows tend to come in the order of the primary key, as they do in a trace.
const PREFER_INDEXES: &str = "set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashagg = off; set enable_hashjoin = off;";
/// In the first run, a deadlock's victim looks for it after this long.
const FIRST_DEADLOCK_CHECK: Duration = Duration::from_millis(250);

/// Where PostgreSQL leaves the trace.
#[derive(Debug)]
pub struct Difference {
    /// Counted from 1.
    pub step: usize,
    /// If not, it comes after that step: in work that the trace leaves out, or in the property.
    pub is_in_step: bool,
    pub actor: String,
    pub statement: String,
    pub in_trace: String,
    pub on_server: String,
    /// `None` if it is our fault.
    pub freedom: Option<Freedom>,
}

enum Stop {
    Differs(Box<Difference>),
    Trouble(Trouble),
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        Self::Trouble(trouble)
    }
}

/// `None` if the trace happens. Where PostgreSQL was free to do otherwise, it gets a few more chances.
pub fn replay(scratch: &mut Scratch, schedule: &Schedule<'_>) -> Result<Option<Difference>, Trouble> {
    let mut runs = 0;
    loop {
        let difference = run(scratch, schedule, runs)?;
        runs += 1;
        let most_runs = match difference.as_ref().and_then(|difference| difference.freedom) {
            Some(Freedom::WaiterOrder) => 8,
            Some(Freedom::DeadlockVictim) => 3,
            Some(Freedom::RowOrder | Freedom::SerializationFailure) => 2,
            Some(Freedom::ClockReadings) | None => 1,
        };
        if runs >= most_runs {
            return Ok(difference);
        }
    }
}

fn run(
    scratch: &mut Scratch,
    schedule: &Schedule<'_>,
    earlier_runs: u32,
) -> Result<Option<Difference>, Trouble> {
    let mut observer = scratch.emptied()?;
    load(scratch, &mut observer, schedule)?;
    let deadlock_check = FIRST_DEADLOCK_CHECK * 3u32.pow(earlier_runs.min(2));
    let mut settings = if earlier_runs % 2 == 1 { PREFER_INDEXES } else { "" }.to_owned();
    let later_check = set_deadlock_check(deadlock_check * 4);
    let timer = if observer.batch_execute(&later_check).is_ok() {
        settings += &later_check;
        DeadlockTimer::Ours(deadlock_check)
    } else {
        let row = observer
            .query_one("select setting::int from pg_settings where name = 'deadlock_timeout'", &[])?;
        DeadlockTimer::Fixed(Duration::from_millis(row.try_get::<_, i32>(0)?.unsigned_abs().into()))
    };
    let sessions = Sessions::new(scratch, observer, settings);
    let mut run =
        Run { scratch, schedule, sessions, timer, turn: 0, is_race: false, sent: Default::default() };
    let difference = match run.all() {
        Ok(()) => None,
        Err(Stop::Differs(difference)) => Some(*difference),
        Err(Stop::Trouble(trouble)) => return Err(trouble),
    };
    run.sessions.close()?;
    Ok(difference)
}

fn set_deadlock_check(after: Duration) -> String {
    format!("set deadlock_timeout = {}", after.as_millis())
}

fn load(scratch: &Scratch, client: &mut Client, schedule: &Schedule<'_>) -> Result<(), Trouble> {
    let mut skipped = String::new();
    for definition in &schedule.definitions {
        scratch.connector.heed_interrupt()?;
        // Unlike a simple query, this takes no second statement.
        let Err(error) = client.execute(&definition.text, &[]) else { continue };
        let refusal = format!("{}\nin: {}", reason(&error), textwrap::wrap(&definition.text, 200)[0]);
        match &definition.need {
            _ if error.as_db_error().is_none() => return Err(error.into()),
            Need::ForTable(name) if !schedule.names.contains(name) => {}
            Need::Optional if skipped.is_empty() => skipped = format!("\nEarlier, it refused: {refusal}"),
            Need::Optional => {}
            _ => {
                return Err(Trouble::Server(format!(
                    "PostgreSQL {} refuses the schema: {refusal}{skipped}",
                    scratch.version
                )));
            }
        }
    }
    Ok(())
}

/// A waiter looks for a deadlock once, this long after it began to wait. The first to find one is its victim.
#[derive(Clone, Copy)]
enum DeadlockTimer {
    /// The role may set it. This is the victim's, and the others' is longer.
    Ours(Duration),
    Fixed(Duration),
}

struct Run<'a> {
    scratch: &'a Scratch,
    schedule: &'a Schedule<'a>,
    sessions: Sessions<'a>,
    timer: DeadlockTimer,
    turn: usize,
    /// Several statements have waited at once, and some still wait or have just gone on.
    is_race: bool,
    /// The last statement of each session.
    sent: HashMap<SessionId, usize>,
}

impl Run<'_> {
    fn all(&mut self) -> Result<(), Stop> {
        for (index, turn) in self.schedule.turns.iter().enumerate() {
            self.turn = index;
            self.is_race |= self.sessions.busy().len() > 1;
            match &turn.action {
                Action::Control(text) => self.control(turn.session, text)?,
                Action::Run(statement, expected) => {
                    self.expect_no_news()?;
                    self.is_race &= !self.sessions.busy().is_empty();
                    self.send(turn.session, *statement)?;
                    self.expect(turn.session, expected.as_ref())?;
                }
                Action::Resume(_, expected) => {
                    self.sessions.settle(
                        Some(turn.session)
                            .filter(|_| expected.as_ref().is_some_and(|answer| *answer != Answer::Waits)),
                    )?;
                    self.expect(turn.session, expected.as_ref())?;
                }
                Action::Inspect(text, expected) => {
                    let answer = ask(&mut self.sessions.observer, text)?;
                    if let Likeness::Other = compare(&mut self.sessions.observer, text, expected, &answer)? {
                        return Err(self.differs(turn.session, text, expected, &answer, self.leeway()));
                    }
                }
                Action::Disconnect => self.sessions.disconnect(turn.session)?,
            }
        }
        self.turn = self.schedule.turns.len();
        match &self.schedule.ending {
            Ending::Step => Ok(()),
            Ending::Stuck => self.expect_no_news(),
            Ending::Property { function, assertion } => self.test(*function, assertion),
        }
    }

    fn control(&mut self, session: SessionId, text: &str) -> Result<(), Stop> {
        self.sessions.send(session, text)?;
        match self.sessions.take_answer(session) {
            answer @ (Answer::Error { .. } | Answer::Waits) => {
                Err(self.differs(session, text, &Answer::Count(0), &answer, None))
            }
            _ => Ok(()),
        }
    }

    fn send(&mut self, session: SessionId, index: usize) -> Result<(), Stop> {
        let statement = &self.schedule.statements[index];
        if let Some(text) = statement.preparation() {
            self.control(session, &text)?;
        }
        // The setting goes when the victim's work is rolled back.
        match (statement.victim, self.timer) {
            (Some(_), DeadlockTimer::Ours(after)) => self.control(session, &set_deadlock_check(after))?,
            (Some(Victim::ClosesCycle), DeadlockTimer::Fixed(after)) => {
                self.let_pass(after + FIRST_DEADLOCK_CHECK)?
            }
            _ => {}
        }
        self.sent.insert(session, index);
        Ok(self.sessions.send(session, &statement.text)?)
    }

    /// Lets those that wait spend their one look for a deadlock before there is one.
    fn let_pass(&self, time: Duration) -> Result<(), Trouble> {
        const SLICE: Duration = Duration::from_millis(50);
        const LONGEST: Duration = Duration::from_secs(15);
        (0..time.min(LONGEST).as_millis() / SLICE.as_millis()).try_for_each(|_| {
            std::thread::sleep(SLICE);
            self.scratch.connector.heed_interrupt()
        })
    }

    /// Whoever waits in the trace has not answered on the server.
    fn expect_no_news(&mut self) -> Result<(), Stop> {
        match self.sessions.answers.keys().next() {
            Some(&session) => self.expect(session, Some(&Answer::Waits)),
            None => Ok(()),
        }
    }

    fn expect(&mut self, session: SessionId, expected: Option<&Answer>) -> Result<(), Stop> {
        let Some(expected) = expected else { return Ok(()) };
        let (statement, answer) =
            (&self.schedule.statements[self.sent[&session]], self.sessions.take_answer(session));
        // The server may end a deadlock that the trace has, but sooner or with another victim.
        let has_struck = self.sessions.answers.values().chain([&answer]).any(|each| each.is_error(DEADLOCK));
        let is_doomed = |index: &usize| self.schedule.statements[*index].victim.is_some();
        let is_other_victim = has_struck && self.sent.values().any(is_doomed);
        let freedom = match compare(&mut self.sessions.observer, &statement.text, expected, &answer)? {
            Likeness::Same => return Ok(()),
            Likeness::Reordered(_) => Some(Freedom::RowOrder),
            Likeness::Misordered => None,
            _ if is_other_victim => Some(Freedom::DeadlockVictim),
            _ if statement.is_serializable
                && (answer.is_error(SERIALIZATION_FAILURE) || statement.fails_by_choice) =>
            {
                Some(Freedom::SerializationFailure)
            }
            Likeness::Other => self.leeway(),
        };
        Err(self.differs(session, &statement.text, expected, &answer, freedom))
    }

    /// An earlier choice that can show in any way now.
    fn leeway(&self) -> Option<Freedom> {
        let by_order =
            self.schedule.statements.iter().any(|statement| statement.order_matters.contains(&self.turn));
        let step = self.schedule.turns.get(self.turn).map_or(self.schedule.steps, |turn| turn.step);
        let is_renumbered = self.schedule.renumbered_at.is_some_and(|first| first <= step);
        let choices = [
            (self.is_race, Freedom::WaiterOrder),
            (by_order, Freedom::RowOrder),
            (self.may_have_other_numbers(), Freedom::SerializationFailure),
            (is_renumbered, Freedom::ClockReadings),
        ];
        choices.into_iter().find_map(|(is_open, freedom)| is_open.then_some(freedom))
    }

    /// A statement may fail at any of its rows, and keeps the numbers that it drew until then.
    fn may_have_other_numbers(&self) -> bool {
        self.schedule.turns[..self.turn].iter().any(|turn| {
            let Action::Run(index, _) = turn.action else { return false };
            let statement = &self.schedule.statements[index];
            statement.fails_by_choice && takes_numbers(&statement.text)
        })
    }

    fn differs(
        &self,
        session: SessionId,
        text: &str,
        ours: &dyn ToString,
        theirs: &dyn ToString,
        freedom: Option<Freedom>,
    ) -> Stop {
        let turn = self.schedule.turns.get(self.turn);
        Stop::Differs(Box::new(Difference {
            step: turn.map_or(self.schedule.steps, |turn| turn.step),
            is_in_step: turn.is_some_and(|turn| turn.is_shown),
            actor: self.schedule.sessions[session].clone(),
            statement: text.to_owned(),
            in_trace: ours.to_string(),
            on_server: theirs.to_string(),
            freedom,
        }))
    }

    /// Runs the property on the server's rows, in the server's order.
    fn test(&mut self, property: FunctionId, assertion: &str) -> Result<(), Stop> {
        let (schedule, mut stop, mut is_reordered) = (self.schedule, None, false);
        let mut source = |query: Query<'_>, reply: Reply| {
            if stop.is_some() {
                return reply;
            }
            let real = self.query(&query, &reply).unwrap_or_else(|error| {
                stop = Some(error);
                reply.clone()
            });
            is_reordered |= real != reply;
            real
        };
        let judged =
            judge_with(schedule.sketch, property, &schedule.world, &mut Report::default(), &mut source);
        match (stop, judged) {
            (Some(stop), _) => Err(stop),
            (None, Judged::Fails(failure)) if failure.text == assertion => Ok(()),
            _ => Err(self.differs(
                OBSERVER,
                assertion,
                &"fails",
                &"does not fail",
                is_reordered.then_some(Freedom::RowOrder),
            )),
        }
    }

    /// The server's reply, in our values.
    fn query(&mut self, query: &Query<'_>, ours: &Reply) -> Result<Reply, Stop> {
        let (plan, speller) = (
            self.schedule.sketch.schema.statement(query.plan),
            Speller { elapsed: self.schedule.world.elapsed },
        );
        let (session, expected) = (OBSERVER, Answer::of(speller, plan, ours));
        let text = literals::statement(speller, plan, query.arguments, expected.is_error("22003"));
        if plan.reads_clock {
            self.control(session, &set_clock(&literals::time(speller, query.now)))?;
        }
        self.sessions.send(session, &text)?;
        let answer = self.sessions.take_answer(session);
        let freedom = match (compare(&mut self.sessions.observer, &text, &expected, &answer)?, ours) {
            (Likeness::Same, _) => return Ok(ours.clone()),
            (Likeness::Reordered(order), Reply::Done { rows, count }) => {
                return Ok(Reply::Done {
                    rows: order.iter().map(|&at| rows[at].clone()).collect(),
                    count: *count,
                });
            }
            (Likeness::Other, _) if picks_by_order(&text) => Some(Freedom::RowOrder),
            _ if self.may_have_other_numbers() => Some(Freedom::SerializationFailure),
            _ => self.schedule.renumbered_at.map(|_| Freedom::ClockReadings),
        };
        Err(self.differs(session, &text, &expected, &answer, freedom))
    }
}
