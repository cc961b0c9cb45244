//! Hands calls to a worker process, and holds it to the limits on time and memory.
//!
//! One worker serves call after call. It is killed when its time is up or the client cancels, and
//! it dies when it is refused memory. The next call then starts another. Killing it loses nothing:
//! it only reads the database, and a sort spills to files with no name, which end with it.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use landql_core::background::POLL_INTERVAL;
use landql_core::words::grouped;
use landql_mcp::{Call, CallResult};

use super::protocol;
use super::{bounded, memory};

pub(super) struct Supervisor {
    /// Starts a worker.
    command: Command,
    time_limit: Duration,
    /// In MiB.
    memory_limit: u32,
    /// The worker that answered the last call.
    idle: Option<WorkerProcess>,
}

/// Why a worker gave no result.
enum StopReason {
    OutOfTime,
    OutOfMemory,
    SpilledTooMuch,
    Cancelled,
    /// With its last words and its exit status.
    Died(String),
}

impl Supervisor {
    pub fn new(command: Command, time_limit: Duration, memory_limit: u32) -> Self {
        Self { command, time_limit, memory_limit, idle: None }
    }

    /// Runs one call, for as long as the limits allow and it is not `cancelled`.
    pub fn run(&mut self, call: &Call, cancelled: impl Fn() -> bool) -> CallResult {
        // The client may have changed its mind while the call waited for its turn.
        if cancelled() {
            return Err(self.explain(StopReason::Cancelled));
        }

        // An idle worker may have been killed from outside, which is no fault of this call.
        self.idle.take_if(|worker| !matches!(worker.process.try_wait(), Ok(None)));
        let mut worker = match self.idle.take() {
            Some(worker) => worker,
            None => WorkerProcess::start(&mut self.command).map_err(|error| {
                format!("the process that runs statements could not be started: {error}")
            })?,
        };

        // A worker that is not kept is dropped, which kills it.
        worker.send(call);
        let result =
            self.await_result(&mut worker, cancelled).map_err(|stop| self.explain(stop))?;
        self.idle = Some(worker);
        result
    }

    fn await_result(
        &self,
        worker: &mut WorkerProcess,
        cancelled: impl Fn() -> bool,
    ) -> Result<CallResult, StopReason> {
        let deadline = Instant::now() + self.time_limit;
        let mut last_words = Vec::new();

        loop {
            match worker.output.recv_timeout(POLL_INTERVAL) {
                Ok(line) => match protocol::decode(&line) {
                    Some(result) => return Ok(result),
                    None if memory::reports_refusal(&line) => return Err(StopReason::OutOfMemory),
                    None => last_words.push(line),
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    last_words.extend(worker.process.wait().ok().map(|status| status.to_string()));
                    return Err(StopReason::Died(last_words.join("\n")));
                }
            }

            if cancelled() {
                return Err(StopReason::Cancelled);
            }
            if Instant::now() >= deadline {
                return Err(StopReason::OutOfTime);
            }
            if memory::is_over_limit(&worker.process, self.memory_limit) {
                return Err(StopReason::OutOfMemory);
            }
            if memory::has_spilled_over(&worker.process, self.memory_limit) {
                return Err(StopReason::SpilledTooMuch);
            }
        }
    }

    fn explain(&self, stop: StopReason) -> String {
        match stop {
            StopReason::OutOfTime => format!(
                "the statement was stopped at its limit of {} s; narrow it with WHERE",
                self.time_limit.as_secs()
            ),
            StopReason::OutOfMemory => format!(
                "the statement was stopped at its limit of {} MiB of memory; narrow it with WHERE, \
                 or select fewer columns",
                grouped(self.memory_limit as usize)
            ),
            StopReason::SpilledTooMuch => format!(
                "the statement was stopped at its limit of {} MiB of temporary files; put a LIMIT \
                 after ORDER BY",
                grouped(self.memory_limit as usize)
            ),
            StopReason::Cancelled => "the statement was cancelled".into(),
            StopReason::Died(why) => {
                bounded::shortened(&format!("the statement failed unexpectedly: {why}"))
            }
        }
    }
}

/// The server's end of a worker process. Dropping it kills the process.
struct WorkerProcess {
    process: Child,
    input: ChildStdin,
    /// The lines of its standard output and its standard error, in the order they were written.
    output: Receiver<String>,
}

impl WorkerProcess {
    fn start(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (sender, output) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                if !line.is_empty() {
                    let _ = sender.send(String::from_utf8_lossy(&line).into_owned());
                }
            }
        })?;

        let spawned =
            command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn();
        // While the command holds the pipe's writing end, the worker's death would not close it.
        command.stdout(Stdio::null()).stderr(Stdio::null());

        let mut process = spawned?;
        let input = process.stdin.take().expect("it is piped");
        Ok(Self { process, input, output })
    }

    fn send(&mut self, call: &Call) {
        // This fails only if the worker has died, and then its output says why.
        let _ = self.input.write_all(protocol::encode(call).as_bytes());
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        // Waiting means that its memory is free again before another worker starts.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
