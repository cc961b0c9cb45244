//! Turns what travels between a client and its workers into bytes, and back.

use landql_core::{Error, Result};
use landql_engine::exec::{Expr, Op};
use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};

/// Every message starts with this, as its layout may change from one version to the next.
const VERSION: &str = concat!("LandQL ", env!("CARGO_PKG_VERSION"), "\n");

/// Anything that derives rkyv's three traits. A `usize` keeps only 32 bits, so counts are `u64`.
pub(crate) trait Message: Sized + 'static {
    fn to_bytes(&self) -> Option<AlignedVec>;
    fn from_bytes(bytes: &AlignedVec) -> Option<Self>;
}

impl<T> Message for T
where
    T: Archive + for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>> + 'static,
    T::Archived:
        for<'a> CheckBytes<HighValidator<'a, Failure>> + Deserialize<T, HighDeserializer<Failure>>,
{
    fn to_bytes(&self) -> Option<AlignedVec> {
        rkyv::to_bytes::<Failure>(self).ok()
    }

    fn from_bytes(bytes: &AlignedVec) -> Option<Self> {
        rkyv::from_bytes::<T, Failure>(bytes).ok()
    }
}

pub(crate) fn encode(message: &impl Message) -> Result<Vec<u8>> {
    let bytes = message.to_bytes().ok_or_else(|| {
        Error::invalid(
            "a message to or from a shard is over 2 GiB, or has a path that is not UTF-8",
        )
    })?;
    Ok([VERSION.as_bytes(), &bytes].concat())
}

pub(crate) fn decode<T: Message>(bytes: &[u8]) -> Result<T> {
    let mismatch =
        || Error::invalid("the workers and their client run different versions of LandQL");
    let body = bytes.strip_prefix(VERSION.as_bytes()).ok_or_else(mismatch)?;

    let mut aligned = AlignedVec::new();
    aligned.extend_from_slice(body);
    T::from_bytes(&aligned).ok_or_else(mismatch)
}

/// Fails if any of some expressions has a principal component, which cannot be sent to a shard.
pub(crate) fn require_sendable<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
    for part in exprs.into_iter().flat_map(Expr::parts) {
        if matches!(part.op, Op::Component(..)) {
            let message = "a principal component cannot pick or order a sharded table's rows";
            return Err(Error::invalid(message).at(part.span));
        }
    }
    Ok(())
}
