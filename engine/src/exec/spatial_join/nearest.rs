//! Chooses the pixel that each plot takes in each year, in one pass over the pixels' coordinates.

use std::sync::Arc;

use ahash::AHashMap;
use landql_core::{Context, Result};
use landql_geo::join::PlotIndex;
use landql_geo::{Point, Rect};

use super::JoinSide;
use super::pixels::PixelBatch;

/// A site, and the bits of its year.
type PixelKey = ([u64; 2], u64);

/// The plots that have taken each pixel.
pub(super) struct Choices {
    plots_of_pixel: AHashMap<PixelKey, Vec<u32>>,
    /// Round those pixels, if there are any.
    pub extent: Option<Rect>,
}

/// The best that a plot has been offered in one year.
#[derive(Clone, Copy)]
struct Offer {
    plot: u32,
    year: u64,
    site: Point,
    km: f64,
}

impl Choices {
    pub fn make(plots: PlotIndex, pixels: JoinSide, context: &Arc<Context>) -> Result<Self> {
        let nothing = pixels.plan.needing([]);
        let pixels = pixels.clipped(plots.extent())?;
        let offers =
            pixels.map_pixels(&nothing, context, move |batch| Ok(offers(&plots, &batch)))?;

        let mut best: AHashMap<(u32, u64), Offer> = AHashMap::new();
        for of_batch in offers {
            for offer in of_batch? {
                let held = best.entry((offer.plot, offer.year)).or_insert(offer);
                if offer.km < held.km {
                    *held = offer;
                }
            }
        }

        let mut chosen: Vec<Offer> = best.into_values().collect();
        chosen.sort_unstable_by_key(|offer| offer.plot);
        let mut plots_of_pixel: AHashMap<PixelKey, Vec<u32>> = AHashMap::new();
        for offer in &chosen {
            plots_of_pixel.entry((offer.site.key(), offer.year)).or_default().push(offer.plot);
        }
        let extent = chosen.iter().map(|offer| Rect::at(offer.site)).reduce(Rect::union);
        Ok(Self { plots_of_pixel, extent })
    }

    /// Each pair of a pixel and a plot that has taken it, by their indexes, in order.
    pub fn pairs(&self, batch: &PixelBatch) -> Vec<(u32, u32)> {
        let mut pairs = Vec::new();
        for (row, (site, year)) in (0..).zip(batch.sites.iter().zip(&batch.years)) {
            if let Some(plots) = self.plots_of_pixel.get(&(site.key(), year.to_bits())) {
                pairs.extend(plots.iter().map(|&plot| (row, plot)));
            }
        }
        pairs
    }
}

/// The nearest pixel of a batch to each plot, for each year in it.
fn offers(plots: &PlotIndex, batch: &PixelBatch) -> Vec<Offer> {
    let mut rows: Vec<(u64, Point)> =
        batch.years.iter().map(|year| year.to_bits()).zip(batch.sites.iter().copied()).collect();
    rows.sort_by_key(|&(year, _)| year);

    let mut offers = Vec::new();
    for of_year in rows.chunk_by(|a, b| a.0 == b.0) {
        let year = of_year[0].0;
        let sites: Vec<Point> = of_year.iter().map(|&(_, site)| site).collect();
        for near in plots.nearest(&sites) {
            offers.push(Offer {
                plot: near.plot,
                year,
                site: sites[near.site as usize],
                km: near.km,
            });
        }
    }
    offers
}
