//! Points of the compass, as in "eastern Oregon" and "50 km north of Denver".

/// Steps east and north, each -1, 0 or 1.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Compass {
    pub east: i8,
    pub north: i8,
}

impl Compass {
    pub const CENTRAL: Self = Self { east: 0, north: 0 };

    pub fn named(word: &str) -> Option<Self> {
        let (east, north) = match word.strip_suffix("ern").unwrap_or(word) {
            "north" => (0, 1),
            "south" => (0, -1),
            "east" => (1, 0),
            "west" => (-1, 0),
            "northeast" => (1, 1),
            "northwest" => (-1, 1),
            "southeast" => (1, -1),
            "southwest" => (-1, -1),
            "central" => (0, 0),
            _ => return None,
        };
        Some(Self { east, north })
    }

    /// Such as `northeast`.
    pub fn name(self) -> String {
        if self == Self::CENTRAL {
            return "central".into();
        }
        let north = ["south", "", "north"][(self.north + 1) as usize];
        let east = ["west", "", "east"][(self.east + 1) as usize];
        format!("{north}{east}")
    }

    /// In radians, clockwise from north.
    pub fn bearing(self) -> f64 {
        f64::from(self.east).atan2(self.north.into())
    }
}
