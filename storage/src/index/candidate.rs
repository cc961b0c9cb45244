//! A distance and an id in one integer, so that heaps and sorts compare them in one instruction.

/// A row or a node, with its distance from the query. Orders by distance, then by id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate(u64);

impl Candidate {
    #[inline]
    pub fn new(distance: f32, id: u32) -> Self {
        // Flipping the sign of a positive float, and every bit of a negative one, gives integers in
        // the order of the floats.
        let bits = distance.to_bits();
        let ordered = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
        Self(u64::from(ordered) << 32 | u64::from(id))
    }

    #[inline]
    pub fn distance(self) -> f32 {
        let ordered = (self.0 >> 32) as u32;
        f32::from_bits(ordered ^ ((!ordered as i32 >> 31) as u32 | 1 << 31))
    }

    #[inline]
    pub fn id(self) -> u32 {
        self.0 as u32
    }
}

#[cfg(test)]
mod tests {
    use super::Candidate;

    #[test]
    fn keys_keep_their_order_and_their_parts() {
        let distances = [f32::NEG_INFINITY, -2.5, -1e-9, 0.0, 1e-9, 3.0, f32::INFINITY];
        let keys = distances.map(|distance| Candidate::new(distance, 7));
        assert!(keys.is_sorted());
        assert_eq!(keys.map(Candidate::distance), distances);
        assert_eq!(keys[1].id(), 7);
    }
}
