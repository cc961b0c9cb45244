//! Sends work to shards as bytes, and reads the replies.

use std::path::PathBuf;
use std::sync::Arc;

use landql_core::{Context, Error, ErrorKind, Result};
use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::with::AsString;
use rkyv::{Archive, Deserialize, Serialize};

use super::Worker;

/// Every message starts with this, as its layout may change from one version to the next.
const VERSION: &str = concat!("LandQL ", env!("CARGO_PKG_VERSION"), "\n");

/// One piece of work for each of some shards or files.
pub struct Job {
    /// What kind of work it is, in a word.
    pub name: &'static str,
    /// What all the parts share.
    pub shared: Vec<u8>,
    /// Each part, after a number that is the same whenever the same files are read. Sending equal
    /// numbers to one machine keeps those files in its cache.
    pub parts: Vec<(usize, Vec<u8>)>,
    /// Whether replies are large, so that only a few should wait to be read.
    pub bulky: bool,
}

/// The replies to a job, in the order of its parts. `None` stands for a short wait with nothing to
/// show, in which the statement may be cancelled. Dropping it gives up the remaining parts.
pub type Replies = Box<dyn Iterator<Item = Result<Option<Vec<u8>>>> + Send>;

/// Processes that see the database's directory at the same path.
pub trait Workers: Send + Sync {
    /// Has each part passed to some [`Worker::serve`]. A part may be run any number of times, even
    /// at once, so one whose worker is lost can simply be run again.
    fn start(&self, job: Job) -> Result<Replies>;
}

/// Anything that derives rkyv's three traits. A `usize` keeps only 32 bits, so counts are `u64`.
pub(crate) trait Message:
    Sized
    + Archive<
        Archived: for<'a> CheckBytes<HighValidator<'a, Failure>>
                      + Deserialize<Self, HighDeserializer<Failure>>,
    > + for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>
{
}

impl<T> Message for T where
    T: Archive<
            Archived: for<'a> CheckBytes<HighValidator<'a, Failure>>
                          + Deserialize<Self, HighDeserializer<Failure>>,
        > + for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>
{
}

/// A kind of job. [`Worker::serve`] must list it.
pub(crate) trait Task: Message {
    const NAME: &'static str;
    /// What the progress bar says.
    const DOING: &'static str;
    type Part: Message;
    type Reply: Message + 'static;

    /// Whether its replies may be large.
    fn is_bulky(&self) -> bool {
        false
    }

    /// What its searches aim for.
    fn recall(&self) -> f64 {
        1.0
    }

    fn run(self, part: Self::Part, worker: &Worker, context: &Arc<Context>) -> Result<Self::Reply>;
}

/// Where a shard is, and how many rows it should have.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct Address {
    #[rkyv(with = AsString)]
    pub path: PathBuf,
    pub rows: u64,
}

/// A task's reply and its notes, or its error's kind, message and help.
type Outcome = std::result::Result<(Vec<u8>, Vec<String>), (ErrorKind, String, Option<String>)>;

pub(crate) fn encode(message: &impl Message) -> Result<Vec<u8>> {
    let bytes = rkyv::to_bytes::<Failure>(message).map_err(|_| {
        Error::invalid(
            "a message to or from a shard is over 2 GiB, or has a path that is not UTF-8",
        )
    })?;
    Ok([VERSION.as_bytes(), &bytes].concat())
}

pub(crate) fn decode<T: Message>(bytes: &[u8]) -> Result<T> {
    let mismatch =
        || Error::invalid("the workers and their client run different versions of LandQL");
    let mut aligned = AlignedVec::<16>::new();
    aligned.extend_from_slice(bytes.strip_prefix(VERSION.as_bytes()).ok_or_else(mismatch)?);
    rkyv::from_bytes::<T, Failure>(&aligned).map_err(|_| mismatch())
}

/// What goes back for one part of a job, be it a reply or an error.
pub(super) fn answer(context: &Context, reply: Result<Vec<u8>>) -> Result<Vec<u8>> {
    let outcome: Outcome = match reply {
        Ok(reply) => Ok((reply, context.notes())),
        Err(error) => Err((error.kind(), error.message().into(), error.advice().map(Into::into))),
    };
    encode(&outcome)
}

/// Who visits a table's shards.
#[derive(Clone, Default)]
pub(crate) struct Cluster {
    /// Other processes, if there are any.
    pub workers: Option<Arc<dyn Workers>>,
    /// Who does if there are none.
    local: Arc<Worker>,
}

impl Cluster {
    /// Starts a job, and gives its replies in the order of the parts.
    pub fn dispatch<T: Task>(
        &self,
        task: &T,
        parts: impl IntoIterator<Item = (usize, T::Part)>,
        context: &Arc<Context>,
    ) -> Result<Box<dyn Iterator<Item = Result<T::Reply>> + Send>> {
        let parts = parts.into_iter().map(|(home, part)| Ok((home, encode(&part)?)));
        let job = Job {
            name: T::NAME,
            shared: encode(task)?,
            parts: parts.collect::<Result<_>>()?,
            bulky: task.is_bulky(),
        };
        let replies = self.start(job, T::DOING, context)?;
        Ok(Box::new(replies.map(|reply| decode(&reply?))))
    }

    fn start(
        &self,
        job: Job,
        doing: &str,
        context: &Arc<Context>,
    ) -> Result<Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>> {
        let (context, count) = (context.clone(), job.parts.len());
        context.begin(doing, count as u64);
        let mut replies: Replies = match &self.workers {
            Some(workers) if count > 0 => workers.start(job)?,
            _ => {
                let (context, Job { name, shared, parts, .. }) = (context.clone(), job);
                let worker = self.local.clone();
                Box::new(parts.into_iter().map(move |(_, part)| {
                    worker.serve_in(name, &shared, &part, context.muted()).map(Some)
                }))
            }
        };
        let next = move |_| loop {
            context.check()?;
            let reply =
                replies.next().unwrap_or_else(|| Err(Error::invalid("a shard's reply is missing")));
            let Some(reply) = reply? else { continue };
            let (reply, notes) = decode::<Outcome>(&reply)?.map_err(|(kind, message, help)| {
                help.into_iter().fold(Error::new(kind, message), Error::help)
            })?;
            notes.into_iter().for_each(|note| context.note(note));
            context.advance(1)?;
            return Ok(reply);
        };
        Ok(Box::new((0..count).map(next)))
    }
}
