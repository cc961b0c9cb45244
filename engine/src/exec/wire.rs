//! Lets rkyv write a bound expression, so that it can be sent to another process.
//!
//! Most of an expression derives that. A part that cannot, such as a function, is written as a
//! stand-in of plain data from which it can be made again.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::Arc;

use landql_core::Result;
use landql_geo::{Area, StoredArea};
use rkyv::rancor::{Fallible, Source};
use rkyv::with::{ArchiveWith, DeserializeWith, SerializeWith};
use rkyv::{Archive, Deserialize, Place, Serialize};

/// Plain data from which a `T` can be made again.
pub trait StandIn<T>: Sized {
    fn of(value: &T) -> Result<Self>;
    fn restore(self) -> Result<T>;
}

/// For `#[rkyv(with = Via<S>)]`: writes a field as its stand-in `S`.
pub struct Via<S>(PhantomData<S>);

impl<T, S: StandIn<T> + Archive> ArchiveWith<T> for Via<S> {
    type Archived = S::Archived;
    type Resolver = (S, S::Resolver);

    fn resolve_with(_: &T, (stand_in, resolver): Self::Resolver, out: Place<S::Archived>) {
        stand_in.resolve(resolver, out);
    }
}

impl<T, S, W> SerializeWith<T, W> for Via<S>
where
    S: StandIn<T> + Serialize<W>,
    W: Fallible<Error: Source> + ?Sized,
{
    fn serialize_with(value: &T, writer: &mut W) -> std::result::Result<Self::Resolver, W::Error> {
        let stand_in = S::of(value).map_err(Source::new)?;
        let resolver = stand_in.serialize(writer)?;
        Ok((stand_in, resolver))
    }
}

impl<T, S, R> DeserializeWith<S::Archived, T, R> for Via<S>
where
    S: StandIn<T> + Archive<Archived: Deserialize<S, R>>,
    R: Fallible<Error: Source> + ?Sized,
{
    fn deserialize_with(
        archived: &S::Archived,
        reader: &mut R,
    ) -> std::result::Result<T, R::Error> {
        archived.deserialize(reader)?.restore().map_err(Source::new)
    }
}

impl StandIn<Arc<Area>> for StoredArea {
    fn of(area: &Arc<Area>) -> Result<Self> {
        Ok(Self::from(&**area))
    }

    fn restore(self) -> Result<Arc<Area>> {
        Ok(Arc::new(Area::from(&self)))
    }
}

impl StandIn<Ordering> for i8 {
    fn of(order: &Ordering) -> Result<Self> {
        Ok(*order as i8)
    }

    fn restore(self) -> Result<Ordering> {
        Ok(self.cmp(&0))
    }
}
