//! Gives classes colours that can be told apart, and that stay the same from one map to the next.
//!
//! A class's colour follows from its name: by convention for the common kinds of land cover, and
//! otherwise from a hash. Only if that is too like a colour that is taken does it try another.

use ahash::AHashSet;

use crate::raster::Class;

/// Red, green and blue.
type Colour = [u8; 3];

/// Words, and the colour that readers expect of a class whose name has one.
const CONVENTIONS: [(&[&str], Colour); 8] = [
    (&["water", "lake", "river", "sea"], [50, 115, 205]),
    (&["forest", "tree", "trees", "woodland"], [30, 105, 50]),
    (&["grass", "grassland", "pasture", "meadow"], [150, 205, 95]),
    (&["crop", "crops", "cropland", "agriculture"], [240, 200, 65]),
    (&["urban", "built", "developed", "settlement"], [205, 50, 45]),
    (&["bare", "barren", "fallow", "sand"], [190, 165, 145]),
    (&["wetland", "wetlands", "marsh"], [70, 185, 180]),
    (&["snow", "ice"], [225, 235, 250]),
];

/// How far apart colours should be, in levels of red, green and blue. Each failed attempt settles
/// for a little less.
const WANTED_DISTANCE: f64 = 70.0;
const DISTANCE_DECAY: f64 = 0.98;

/// No eye tells more colours apart than this. Any after them need only differ.
const MAX_SPACED_COLOURS: usize = 256;

pub(super) fn colour_classes(classes: &mut [Class]) {
    // Those with a convention choose first.
    let mut in_turn: Vec<&mut Class> = classes.iter_mut().collect();
    in_turn.sort_by_cached_key(|class| conventional_colour(&class.label()).is_none());

    let mut spaced: Vec<Colour> = Vec::new();
    let mut taken = AHashSet::new();
    for class in in_turn {
        let label = class.label();
        let needs_room = spaced.len() < MAX_SPACED_COLOURS;
        let mut wanted = WANTED_DISTANCE;
        for colour in conventional_colour(&label).into_iter().chain(hashed_colours(&label)) {
            let is_crowded =
                needs_room && spaced.iter().any(|&other| distance(colour, other) < wanted);
            if !is_crowded && taken.insert(colour) {
                class.colour = colour;
                break;
            }
            wanted *= DISTANCE_DECAY;
        }
        if needs_room {
            spaced.push(class.colour);
        }
    }
}

fn conventional_colour(label: &str) -> Option<Colour> {
    let label = label.to_lowercase();
    let mut words = label.split(|letter: char| !letter.is_alphabetic());
    // A name such as "non-forest" has the word, but not its meaning.
    if words.clone().any(|word| ["no", "non", "not"].contains(&word)) {
        return None;
    }
    words.find_map(|word| Some(CONVENTIONS.iter().find(|(known, _)| known.contains(&word))?.1))
}

/// An endless series, the same on every machine, with nothing near black, white or grey.
fn hashed_colours(label: &str) -> impl Iterator<Item = Colour> + use<> {
    // FNV-1a seeds a linear congruential generator, whose high bytes are the well-mixed ones.
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let mut state = label.bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
    let colours = std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let [red, green, blue, ..] = state.to_be_bytes();
        [red, green, blue].map(|level| 30 + (u16::from(level) * 215 / 255) as u8)
    });
    colours.filter(|&[red, green, blue]| red.max(green).max(blue) - red.min(green).min(blue) >= 60)
}

fn distance(first: Colour, second: Colour) -> f64 {
    let squares = first.into_iter().zip(second).map(|(a, b)| f64::from(a.abs_diff(b)).powi(2));
    squares.sum::<f64>().sqrt()
}
