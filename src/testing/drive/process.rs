//! A driver as a child process. However a run ends, its whole process group ends with it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{self, Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::protocol::{Command, Driver, DriverError, Event, Reply, Status};

const LONGEST_LINE: usize = 1 << 20;
const MOST_EVENTS: usize = 1000;
const TICK: Duration = Duration::from_millis(10);
/// How long a driver gets to clean up after its input closes.
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Process {
    child: Child,
    commands: Option<Sender<String>>,
    lines: Receiver<Vec<u8>>,
    timeout: Duration,
    interrupt: Arc<AtomicBool>,
}

impl Process {
    /// `script` is run by the shell. `timeout` is how long each reply may take.
    pub fn spawn(script: &str, timeout: Duration, interrupt: Arc<AtomicBool>) -> Result<Self, DriverError> {
        let mut child = shell(script)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| DriverError::Broken(format!("cannot be started: {error}")))?;
        let mut input = child.stdin.take().expect("it is piped");
        let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
        // Both pipes get a thread, so that a driver which stops reading or writing cannot block us.
        let (commands, to_write) = mpsc::channel::<String>();
        thread::spawn(move || to_write.iter().try_for_each(|line| input.write_all(line.as_bytes())));
        let (read, lines) = mpsc::sync_channel(16);
        thread::spawn(move || {
            loop {
                let mut line = Vec::new();
                let length = output.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line);
                if !matches!(length, Ok(1..)) || read.send(line).is_err() {
                    break;
                }
            }
        });
        Ok(Self { child, commands: Some(commands), lines, timeout, interrupt })
    }

    /// Closes the driver's input, and waits a moment for it to exit.
    pub fn dismiss(mut self) {
        self.commands = None;
        self.exit_within(FAREWELL);
    }

    fn exit_within(&mut self, time: Duration) -> Option<process::ExitStatus> {
        let deadline = Instant::now() + time;
        loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => thread::sleep(TICK),
                status => return status.ok().flatten(),
            }
        }
    }

    fn next_line(&mut self, command: &Command, deadline: Instant) -> Result<Vec<u8>, DriverError> {
        let mut exited = None;
        loop {
            if self.interrupt.load(Ordering::Relaxed) {
                return Err(DriverError::Interrupted);
            }
            if Instant::now() > deadline {
                let limit = humantime::format_duration(self.timeout);
                let advice = "does it flush after each line? --timeout allows more time";
                return Err(DriverError::Broken(format!(
                    "did not answer {command} within {limit}; {advice}"
                )));
            }
            // A worker that outlives the driver keeps the pipe open, so silence after an exit is the end too.
            let end = match self.lines.recv_timeout(if exited.is_some() { TICK * 25 } else { TICK }) {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Timeout) if exited.is_none() => {
                    exited = self.exit_within(Duration::ZERO);
                    continue;
                }
                Err(_) => self.exit_within(FAREWELL),
            };
            let how = end.map_or("closed its output".into(), |status| format!("exited ({status})"));
            return Err(DriverError::Broken(format!("{how} before it answered {command}")));
        }
    }
}

impl Driver for Process {
    fn ask(&mut self, command: &Command) -> Result<Reply, DriverError> {
        if let Some(commands) = &self.commands {
            // If the driver has gone, reading says how.
            let _ = commands.send(serde_json::to_string(command).expect("its keys are strings") + "\n");
        }
        let deadline = Instant::now() + self.timeout;
        let mut events = Vec::new();
        while events.len() <= MOST_EVENTS {
            let line = self.next_line(command, deadline)?;
            match parse(&line) {
                Ok(Line::Blank) => {}
                Ok(Line::Event(event)) => events.push(event),
                Ok(Line::Status(status)) => return Ok(Reply { events, status }),
                Err(flaw) => {
                    let start: String = String::from_utf8_lossy(&line).trim().chars().take(200).collect();
                    return Err(DriverError::Broken(format!(
                        "answered {command} with a line that {flaw}:\n{start}"
                    )));
                }
            }
        }
        Err(DriverError::Broken(format!("answered {command} with over {MOST_EVENTS} events and no status")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        #[cfg(unix)]
        // SAFETY: this only sends a signal, to the group that `shell` made for the child.
        unsafe {
            libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn shell(script: &str) -> process::Command {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = process::Command::new(program);
    command.args([flag, script]);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

#[derive(Debug, PartialEq)]
enum Line {
    Blank,
    Event(Event),
    Status(Status),
}

fn parse(line: &[u8]) -> Result<Line, String> {
    if line.len() > LONGEST_LINE {
        return Err("is over the limit of 1 MiB".into());
    }
    let text = str::from_utf8(line).map_err(|_| "is not UTF-8")?.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(Line::Blank);
    }
    let mut value: Value =
        serde_json::from_str(text).map_err(|_| "is not JSON (logs go to standard error)")?;
    normalize(&mut value);
    let line = match (value.get("event"), value.get("status")) {
        (Some(_), None) => serde_json::from_value(value).map(Line::Event),
        (None, Some(_)) => serde_json::from_value(value).map(Line::Status),
        _ => return Err("does not have exactly one of the keys `event` and `status`".into()),
    };
    line.map_err(|error| format!("breaks the protocol ({error})"))
}

/// Makes `2.0` equal to `2`, since many languages cannot tell them apart.
fn normalize(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => fields.values_mut().for_each(normalize),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|real| real.fract() == 0.0 && real.abs() < 9e15) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_as_any_language_writes_them() {
        let sent = |number: &str| {
            parse(format!(r#"{{"event":"sent","effect":"e","payload":[{number}]}}"#).as_bytes())
        };
        assert_eq!(sent("2.0").unwrap(), sent("2").unwrap());
        assert_ne!(sent("2.5").unwrap(), sent("2").unwrap());
        assert_eq!(
            parse("\u{feff}{\"status\":\"blocked\",\"x\":1}\r\n".as_bytes()),
            Ok(Line::Status(Status::Blocked))
        );
        assert_eq!(parse(b" \r\n"), Ok(Line::Blank));
        assert!(parse(br#"{"event":"committed"}"#).unwrap_err().contains("missing field `transaction`"));
    }
}
