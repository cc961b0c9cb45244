//! The list beside a picture on a page, of what a reader would otherwise hunt for.

/// How many entries a list has.
pub(crate) const RANKED: usize = 10;

pub(crate) struct Ranking {
    pub heading: &'static str,
    pub entries: Vec<Ranked>,
}

pub(crate) struct Ranked {
    pub label: String,
    pub value: String,
    /// What choosing it shows: a chart's mark by its tooltip, or a map's site by its number.
    pub target: String,
}

impl Ranking {
    /// The items with the highest scores, of which none is NaN. Of equal ones the first wins. If
    /// there are none, there is no list.
    pub fn of<T>(
        heading: &'static str,
        scored: impl IntoIterator<Item = (f64, T)>,
        entry: impl Fn(T) -> Ranked,
    ) -> Option<Self> {
        let mut best: Vec<(f64, T)> = Vec::new();
        for (score, item) in scored {
            let place = best.partition_point(|(other, _)| *other >= score);
            if !score.is_nan() && place < RANKED {
                best.insert(place, (score, item));
                best.truncate(RANKED);
            }
        }
        let entries: Vec<Ranked> = best.into_iter().map(|(_, item)| entry(item)).collect();
        (!entries.is_empty()).then_some(Self { heading, entries })
    }
}
