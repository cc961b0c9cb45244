//! The kinds of index, and the choices for each.

use rkyv::{Archive, Deserialize, Serialize};

use crate::{Error, Result};

/// The highest recall that an index's calibration can vouch for. Above it, searches are exact.
pub const MAX_RECALL: f64 = 0.999;

/// A kind of index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub enum IndexKind {
    /// Inverted lists: rows grouped round their nearest centres.
    Ivf,
    /// A graph of near neighbours.
    Hnsw,
    /// One of the FAISS library's, with the `faiss` feature. It is used only when asked for.
    Faiss,
}

/// An index's kind and the choices made for it.
#[derive(Debug, Clone, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub enum IndexSpec {
    /// An IVF index.
    Ivf {
        /// The average number of rows in a list.
        list_rows: u32,
    },
    /// An HNSW index.
    Hnsw {
        /// A node's links in the upper layers; the lowest has about twice as many.
        links: u32,
        /// How many candidates are considered for a new node's links.
        beam: u32,
    },
    /// A FAISS index.
    Faiss {
        /// A description for FAISS's index factory.
        factory: String,
        /// How many lists it probes, if it has lists.
        probes: u32,
    },
}

impl IndexKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Ivf, Self::Hnsw, Self::Faiss];

    /// The kinds that are LandQL's own, which every build has and which hold to a set recall.
    pub const OWN: [Self; 2] = [Self::Ivf, Self::Hnsw];

    /// Its name in the language.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ivf => "ivf",
            Self::Hnsw => "hnsw",
            Self::Faiss => "faiss",
        }
    }

    /// Fails unless this build has it.
    pub fn require(self) -> Result<()> {
        if self == Self::Faiss && !cfg!(feature = "faiss-system") {
            return Err(Error::Invalid(
                "this build lacks FAISS; add it with cargo build --release --features faiss".into(),
            ));
        }
        Ok(())
    }

    /// The highest recall that it can vouch for. A graph may have a few nodes that no walk reaches.
    pub(crate) fn max_recall(self) -> f64 {
        match self {
            Self::Ivf => MAX_RECALL,
            Self::Hnsw => 0.995,
            Self::Faiss => 0.0,
        }
    }
}

impl IndexSpec {
    /// An index of this kind with the usual choices.
    pub fn new(kind: IndexKind) -> Self {
        match kind {
            IndexKind::Ivf => Self::Ivf { list_rows: 96 },
            IndexKind::Hnsw => Self::Hnsw { links: 16, beam: 36 },
            IndexKind::Faiss => Self::Faiss { factory: "IVF3500,Flat".into(), probes: 64 },
        }
    }

    /// Its kind.
    pub fn kind(&self) -> IndexKind {
        match self {
            Self::Ivf { .. } => IndexKind::Ivf,
            Self::Hnsw { .. } => IndexKind::Hnsw,
            Self::Faiss { .. } => IndexKind::Faiss,
        }
    }
}
