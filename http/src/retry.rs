//! Repeats a request whose failure may pass.
//!
//! The waits are the truncated exponential backoff that Google Cloud Storage and S3 ask for. They
//! double up to a ceiling, and each is shortened at random so that parallel requests do not all
//! come back at once.
//!
//! How long to go on depends on what is known of the server. One that has served a request, or
//! that asks us to wait, is the right server having a bad minute, and giving up could lose an
//! hour's work. Any other may be a mistyped name, and no work is lost by saying so soon.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use landql_core::background::POLL_INTERVAL;
use landql_core::words::counted;
use landql_core::{Error, Progress, Result, locked};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use ureq::http::{HeaderMap, StatusCode};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(32);

/// The attempts that an unknown server gets, and the fewest that a known one does.
const ATTEMPTS: u32 = 5;

/// A shorter delay is not worth the user's attention.
const NOTABLE_DELAY: Duration = Duration::from_secs(1);

/// Parallel requests fail together, so waits are announced no more often than this.
const ANNOUNCEMENT_INTERVAL: Duration = Duration::from_secs(30);

/// Whether the same request may fare better later. 501 and 505 say that it never will.
pub fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 506..=599)
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?;
    match value.trim().parse::<f64>() {
        // A number too large for a Duration is still a request to wait.
        Ok(seconds) => Duration::try_from_secs_f64(seconds.min(1e9)).ok(),
        Err(_) => {
            let date = httpdate::parse_http_date(value).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        }
    }
}

/// Why one attempt failed.
pub enum AttemptError {
    /// It may pass. `asked` is the least that the server wants us to wait, if it asks us to.
    Passing { why: String, asked: Option<Duration> },
    /// Nothing came in time.
    Silence(String),
    /// Trying again would not help.
    Lasting(Error),
}

impl AttemptError {
    pub fn passing(why: String) -> Self {
        Self::Passing { why, asked: None }
    }

    /// For a status that [may pass](is_transient). 429 asks for a wait even if it names none.
    pub fn busy(why: String, status: StatusCode, asked: Option<Duration>) -> Self {
        let implied = (status == StatusCode::TOO_MANY_REQUESTS).then_some(Duration::ZERO);
        Self::Passing { why, asked: asked.or(implied) }
    }
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// What one try at a request gives.
pub type Attempt<T> = std::result::Result<T, AttemptError>;

/// The time, which tests can make pass at once.
trait Clock {
    fn now(&self) -> Instant;
    fn sleep(&self, duration: Duration);
}

struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// What all the requests to one server share.
pub struct Retries {
    /// How long an outage of a known server is waited out.
    patience: Duration,
    has_served: AtomicBool,
    last_announced: Mutex<Option<Instant>>,
}

impl Retries {
    pub fn new(patience: Duration) -> Self {
        Self { patience, has_served: AtomicBool::new(false), last_announced: Mutex::default() }
    }

    /// Makes attempts until one succeeds. `progress` is told of waits, and can end them.
    /// `gave_up` makes an error of the reason for making no more.
    pub fn run<T>(
        &self,
        progress: &dyn Progress,
        attempt: impl FnMut() -> Attempt<T>,
        gave_up: impl FnOnce(String) -> Error,
    ) -> Result<T> {
        // Each process must wait differently, and a hasher's keys come from the system.
        let seed = RandomState::new().hash_one(());
        self.run_with(&SystemClock, seed, progress, attempt, gave_up)
    }

    fn run_with<T>(
        &self,
        clock: &impl Clock,
        seed: u64,
        progress: &dyn Progress,
        mut attempt: impl FnMut() -> Attempt<T>,
        gave_up: impl FnOnce(String) -> Error,
    ) -> Result<T> {
        let mut random = Pcg64::seed_from_u64(seed);
        let started = clock.now();
        let mut failing_since = None;
        let mut was_asked_to_wait = false;
        let mut attempts = 0;
        let mut backoff = FIRST_WAIT;

        loop {
            attempts += 1;
            let outcome = attempt();
            let is_known = was_asked_to_wait || self.has_served.load(Relaxed);
            let (why, asked) = match outcome {
                Ok(done) => {
                    self.has_served.store(true, Relaxed);
                    return Ok(done);
                }
                Err(AttemptError::Lasting(error)) => return Err(error),
                // The time-out has been wait enough for a server that may not exist.
                Err(AttemptError::Silence(why)) if !is_known => return Err(gave_up(why)),
                Err(AttemptError::Silence(why)) => (why, None),
                Err(AttemptError::Passing { why, asked }) => (why, asked),
            };
            was_asked_to_wait |= asked.is_some();
            let is_known = is_known || was_asked_to_wait;
            let asked = asked.unwrap_or_default();

            // Give up if the server asks too much, or if attempts and patience have run out.
            if asked > self.patience {
                let seconds = asked.as_secs();
                return Err(gave_up(format!("{why}, and asks for a wait of {seconds} s")));
            }
            let now = clock.now();
            let outage = now - *failing_since.get_or_insert(now);
            if attempts >= ATTEMPTS && (!is_known || outage >= self.patience) {
                let made = counted(attempts as usize, "attempt");
                return Err(gave_up(format!("{why}, after {made} in {} s", outage.as_secs())));
            }

            // Wait, for no less than the server asks.
            let wait = backoff.mul_f64(random.random_range(0.5..1.0)).max(asked);
            backoff = (2 * backoff).min(LONGEST_WAIT);
            if is_known && now + wait - started >= NOTABLE_DELAY {
                self.announce(&why, now, progress);
            }
            sleep_until(now + wait, clock, progress)?;
        }
    }

    fn announce(&self, why: &str, now: Instant, progress: &dyn Progress) {
        let mut last = locked(&self.last_announced);
        if last.is_none_or(|last| now >= last + ANNOUNCEMENT_INTERVAL) {
            *last = Some(now);
            let minutes = counted((self.patience.as_secs() / 60) as usize, "minute");
            progress.announce(&format!("{why}; waiting and trying again, for about {minutes}"));
        }
    }
}

fn sleep_until(end: Instant, clock: &impl Clock, progress: &dyn Progress) -> Result<()> {
    while !progress.cancelled() {
        let left = end.saturating_duration_since(clock.now());
        if left.is_zero() {
            return Ok(());
        }
        clock.sleep(left.min(POLL_INTERVAL));
    }
    Err(Error::cancelled())
}

#[cfg(test)]
mod tests {
    use landql_core::ErrorKind;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(300);

    /// A clock that sleeping moves on at once, and a user who may cancel at a set time.
    struct Simulation {
        start: Instant,
        elapsed: Mutex<Duration>,
        cancel_at: f64,
        announcements: Mutex<Vec<String>>,
        /// When each attempt was made, in seconds.
        attempts: Mutex<Vec<f64>>,
    }

    impl Clock for Simulation {
        fn now(&self) -> Instant {
            self.start + *locked(&self.elapsed)
        }

        fn sleep(&self, duration: Duration) {
            *locked(&self.elapsed) += duration;
        }
    }

    impl Progress for Simulation {
        fn announce(&self, note: &str) -> bool {
            locked(&self.announcements).push(note.into());
            true
        }

        fn cancelled(&self) -> bool {
            self.seconds() >= self.cancel_at
        }
    }

    impl Simulation {
        fn new() -> Self {
            Self {
                start: Instant::now(),
                elapsed: Mutex::default(),
                cancel_at: f64::INFINITY,
                announcements: Mutex::default(),
                attempts: Mutex::default(),
            }
        }

        fn seconds(&self) -> f64 {
            locked(&self.elapsed).as_secs_f64()
        }

        /// One request to a server that fails until `back_at`.
        fn request(
            &self,
            retries: &Retries,
            seed: u64,
            back_at: f64,
            failure: impl Fn() -> AttemptError,
        ) -> Result<()> {
            let attempt = || {
                locked(&self.attempts).push(self.seconds());
                if self.seconds() >= back_at { Ok(()) } else { Err(failure()) }
            };
            retries.run_with(self, seed, self, attempt, Error::invalid)
        }

        fn waits(&self) -> Vec<f64> {
            locked(&self.attempts).windows(2).map(|pair| pair[1] - pair[0]).collect()
        }
    }

    fn down() -> AttemptError {
        AttemptError::passing("it is down".into())
    }

    fn asking(seconds: u64) -> AttemptError {
        AttemptError::Passing {
            why: "it is busy".into(),
            asked: Some(Duration::from_secs(seconds)),
        }
    }

    fn known_server() -> Retries {
        let retries = Retries::new(PATIENCE);
        Simulation::new().request(&retries, 0, 0.0, down).unwrap();
        retries
    }

    #[test]
    fn an_outage_of_a_known_server_is_waited_out_and_announced() {
        for seed in 0..20 {
            for outage in [60.0, 299.0] {
                let simulation = Simulation::new();
                simulation.request(&known_server(), seed, outage, down).unwrap();
                assert!(simulation.seconds() < outage + 32.0);

                let announcements = locked(&simulation.announcements);
                assert!((1..=1 + outage as usize / 30).contains(&announcements.len()));
                assert_eq!(
                    announcements[0],
                    "it is down; waiting and trying again, for about 5 minutes"
                );
            }
        }
    }

    #[test]
    fn waits_double_to_a_ceiling_with_jitter_until_patience_ends() {
        let mut fifth_waits = Vec::new();
        for seed in 0..20 {
            let simulation = Simulation::new();
            let error = simulation.request(&known_server(), seed, 1e9, down).unwrap_err();
            assert!(error.message().starts_with("it is down, after "), "{error}");
            assert!((300.0..332.0).contains(&simulation.seconds()));

            let waits = simulation.waits();
            for (nth, wait) in waits.iter().enumerate() {
                let ceiling = (0.25 * 2f64.powi(nth as i32)).min(32.0);
                assert!((ceiling / 2.0..=ceiling).contains(wait), "{waits:?}");
            }
            fifth_waits.push(waits[4]);
        }
        assert!(fifth_waits.iter().any(|&wait| wait < 2.7));
        assert!(fifth_waits.iter().any(|&wait| wait > 3.3));
    }

    #[test]
    fn an_unknown_server_is_given_up_on_soon() {
        let simulation = Simulation::new();
        let error = simulation.request(&Retries::new(PATIENCE), 0, 1e9, down).unwrap_err();
        assert!(error.message().contains("after 5 attempts"), "{error}");
        assert!(simulation.seconds() < 4.0);
    }

    #[test]
    fn silence_is_tried_again_only_if_the_server_is_known() {
        let silence = || AttemptError::Silence("it timed out".into());
        let simulation = Simulation::new();
        simulation.request(&Retries::new(PATIENCE), 0, 60.0, silence).unwrap_err();
        assert_eq!(locked(&simulation.attempts).len(), 1);

        Simulation::new().request(&known_server(), 0, 60.0, silence).unwrap();
    }

    #[test]
    fn a_time_out_is_announced_though_the_wait_after_it_is_short() {
        let simulation = Simulation::new();
        let silence = || {
            simulation.sleep(Duration::from_secs(30));
            AttemptError::Silence("it timed out".into())
        };
        simulation.request(&known_server(), 0, 10.0, silence).unwrap();
        assert_eq!(locked(&simulation.announcements).len(), 1);
    }

    #[test]
    fn a_server_that_asks_for_a_wait_gets_at_least_that() {
        let simulation = Simulation::new();
        simulation.request(&Retries::new(PATIENCE), 0, 200.0, || asking(45)).unwrap();
        assert_eq!(simulation.waits(), [45.0; 5]);

        // Asking for no wait does not turn the backoff off.
        let simulation = Simulation::new();
        simulation.request(&Retries::new(PATIENCE), 0, 60.0, || asking(0)).unwrap();
        assert!(simulation.waits().len() <= 10);

        let simulation = Simulation::new();
        let error = simulation.request(&known_server(), 0, 1e9, || asking(301)).unwrap_err();
        assert_eq!(error.message(), "it is busy, and asks for a wait of 301 s");
        assert_eq!(simulation.seconds(), 0.0);
    }

    #[test]
    fn cancelling_ends_a_wait() {
        let simulation = Simulation { cancel_at: 100.0, ..Simulation::new() };
        let error = simulation.request(&known_server(), 0, 1e9, down).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert!(simulation.seconds() < 100.1);
    }
}
