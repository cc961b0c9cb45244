//! Which of a raster's bands are the axes of an embedding, and how their pixels become vectors.

use std::ops::Range;
use std::sync::LazyLock;

use landql_storage::{MAX_DIMENSION, lattice_value};

use crate::context::Context;
use crate::import::layout::RESERVED;
use crate::import::options::skips_faults;
use crate::import::tally::Tally;
use crate::import::vectors::{self, Verdict};
use crate::plan::{MOST_COLUMNS, Options};
use crate::raster::{Band, Block, NO_CODE, Raster, Sample};
use crate::words::{UniqueNames, counted, numbered};
use crate::{Error, Result};

/// Fewer bands than this are an ordinary raster, unless they are named as axes.
const FEWEST_UNNAMED: usize = 32;

const AS_VARIABLE: &str = "OPTIONS (column = 'name') samples a raster at a table's sites, \
    and OPTIONS (embedding = '*') takes all its bands as an embedding";

pub(in crate::import) struct Bands {
    /// The band of each axis.
    pub axes: Vec<usize>,
    /// The others, which become columns.
    pub columns: Vec<(String, usize)>,
    /// Both.
    pub all: Vec<usize>,
    pub are_codes: bool,
    skip_faults: bool,
}

/// The axis that a name such as `A07` or `2024_A07` stands for.
fn axis_of(name: &str) -> Option<usize> {
    numbered(name.rsplit('_').next().filter(|last| last.len() >= 3)?, "A")
}

impl Bands {
    /// `known` is the dimension of the table, if it exists.
    pub fn find(
        raster: &Raster,
        known: Option<u32>,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let (bands, count) = (&raster.metadata.bands, raster.level.bands);
        let mut named =
            Vec::from_iter((0..count).filter_map(|b| Some((axis_of(&bands[b].name)?, b))));
        named.sort_unstable();
        let given =
            options.get("embedding", "a pattern of bands' names, such as 'A*'", |value| {
                glob::Pattern::new(value.as_str()?).ok()
            })?;
        let axes = match given {
            Some(pattern) => {
                Vec::from_iter((0..count).filter(|&b| pattern.matches(&bands[b].name)))
            }
            None if named.windows(2).any(|pair| pair[0].0 == pair[1].0) => {
                return Err(Error::data("its bands hold several embeddings").help(
                    "import one at a time, as in OPTIONS (embedding = '2024_*', year = 2024)",
                ));
            }
            None if named.len() > 1 && named.iter().zip(0..).all(|(one, axis)| one.0 == axis) => {
                named.iter().map(|one| one.1).collect()
            }
            None if named.is_empty()
                && (count >= FEWEST_UNNAMED || known == Some(count as u32)) =>
            {
                if count != 64 {
                    context.note(format!("all {count} bands are taken as the embedding"));
                }
                (0..count).collect()
            }
            None => Vec::new(),
        };
        if axes.len() < 2 {
            let message = format!("no embedding was found in its {}", counted(count, "band"));
            return Err(Error::data(message).help(AS_VARIABLE));
        }
        if axes.len() > MAX_DIMENSION || count - axes.len() > MOST_COLUMNS {
            return Err(Error::data("it has more bands than a table can hold"));
        }
        if raster.level.sample == Sample::U8 && axes.len() == 64 && !bands[axes[0]].is_scaled() {
            return Err(Error::data(
                "its bands are unsigned bytes, and AlphaEarth's codes are signed",
            )
            .help("save it as Int8, which needs GDAL 3.7 or later, or as decoded floats"));
        }
        let mut taken = UniqueNames::default();
        for name in RESERVED {
            taken.claim(name);
        }
        let name = |band: usize| match &bands[band].name[..] {
            "" => format!("band_{}", band + 1),
            name if numbered(name, "A").is_some() => format!("band_{name}"),
            name => name.into(),
        };
        // Another year's axes are no variables.
        let others = (0..count).filter(|b| !axes.contains(b) && axis_of(&bands[*b].name).is_none());
        let mut columns = Vec::from_iter(others.map(|band| (taken.claim(&name(band)), band)));
        if raster.pooling > 1 && !columns.is_empty() {
            context.note(format!("only the embedding is pooled, so {} is left out", columns[0].0));
            columns.clear();
        }
        let skip_faults = skips_faults(options)?;
        let all = axes.iter().copied().chain(columns.iter().map(|column| column.1)).collect();
        Ok(Self { are_codes: raster.holds_codes(axes.len()), axes, columns, all, skip_faults })
    }

    pub fn is_alphaearth(&self) -> bool {
        self.axes.len() == 64
    }

    /// The vectors of some pixels of a row, end to end, with NaN for no data.
    pub fn read(
        &self,
        raster: &Raster,
        block: &Block,
        row: usize,
        columns: &Range<usize>,
    ) -> Vec<f32> {
        if self.are_codes {
            let mut codes = vec![[0; 64]; columns.len()];
            block.codes(&self.axes, row, columns, &mut codes);
            return decoded(codes.as_flattened());
        }
        let dimension = self.axes.len();
        let no_data = raster.no_data.unwrap_or(f64::NAN);
        let mut vectors = vec![0.0; columns.len() * dimension];
        for (axis, &band) in self.axes.iter().enumerate() {
            // A marker such as 0 is an axis's real value too, so it counts only in a whole pixel.
            let missing = if no_data.abs() > 1.0 { no_data } else { f64::NAN };
            let Band { scale, offset, .. } = raster.metadata.bands[band];
            block.values(band, row, columns, |pixel, value| {
                let value = if value == missing { f64::NAN } else { value * scale + offset };
                vectors[pixel * dimension + axis] = value as f32;
            });
        }
        vectors
    }

    /// Whether a pixel's vector can be stored. If not, it is counted.
    pub fn judge(
        &self,
        raster: &Raster,
        vector: &mut [f32],
        [column, row]: [usize; 2],
        tally: &mut Tally,
    ) -> Result<bool> {
        // Earth Engine fills masked pixels with 0 or an infinity, and may not say so.
        let first = vector[0];
        let fills = first == 0.0 || first.is_infinite() || raster.no_data == Some(first.into());
        let verdict = match fills && vector.iter().all(|&axis| axis == first) {
            true => Verdict::Absent,
            false => vectors::judge(vector),
        };
        match verdict {
            Verdict::Sound { .. } => return Ok(true),
            Verdict::Absent => tally.without_vector += 1,
            Verdict::Faulty(_, why) => {
                let fault = Error::data(format!("the pixel in row {row}, column {column}: {why}"));
                if !self.skip_faults {
                    return Err(fault.help(
                        "nothing was imported; OPTIONS (on_error = 'skip') leaves out such pixels",
                    ));
                }
                tally.faulty += 1;
                tally.first_fault.get_or_insert(raster.location.about(fault));
            }
        }
        Ok(false)
    }
}

/// The values that codes stand for.
pub(super) fn decoded(codes: &[i8]) -> Vec<f32> {
    static VALUES: LazyLock<[f32; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| match byte as i8 {
            NO_CODE => f32::NAN,
            code => lattice_value(code) as f32,
        })
    });
    let values = &*VALUES;
    codes.iter().map(|&code| values[usize::from(code as u8)]).collect()
}
