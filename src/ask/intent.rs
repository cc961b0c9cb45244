//! The thirteen intents: the words that trigger each, and the roles of the variables that answer
//! it. A question's topic is the intent whose triggers score highest in it.

use super::words::{Word, has_any, starts_with};

/// Trigger phrases have spaces between them, and `_` between their words.
pub(crate) struct Intent {
    pub name: &'static str,
    /// What it is about, to follow "about".
    pub about: &'static str,
    /// A question that has it, with `{}` for the place.
    pub stock_question: &'static str,
    /// Words that all but settle it, and words that only hint at it.
    triggers: [&'static str; 2],
    /// Most telling first. For a hazard, `+` or `-` says whether a high value points to it or away.
    roles: &'static str,
    /// What such variables can never show.
    pub caveat: &'static str,
}

pub(crate) const FLOOD_RISK: Intent = Intent {
    name: "flood_risk",
    stock_question: "What is the flood risk near {}?",
    about: "flooding",
    triggers: [
        "flood floodplain floodwater inundat* deluge overflow storm_surge sea_level_rise \
         high_water under_water underwater submerg* waterlog* levee fema stormwater \
         burst_their_bank burst_its_bank rising_river rising_water river_rise water_pool \
         ponding washed_out washed_away swamped",
        "storm hurricane downpour",
    ],
    roles: "+precipitation +peak_precipitation +runoff +flow_accumulation -elevation -slope \
            +impervious +soil_moisture -water_distance +open_water +clay",
    caveat: "These are indicators, and not a flood hazard rating: they say nothing of river \
             levels, storm surge, defences or the height of a property above nearby water. Use \
             official flood maps for any decision.",
};

pub(crate) const DROUGHT: Intent = Intent {
    name: "drought",
    stock_question: "How prone to drought is {}?",
    about: "drought",
    triggers: [
        "drought arid aridity parched desertif* water_stress water_shortage water_scarc* \
         dry_spell moisture_stress moisture_deficit water_deficit dry_out run_out_of_water \
         dryness short_of_water lack_of_rain lack_of_water run_dry enough_water",
        "dry desert thirsty scarc* shortage dried",
    ],
    roles: "-precipitation -soil_moisture +day_temperature +temperature -evapotranspiration -ndvi \
            -water_capacity -runoff",
    caveat: "These are indicators of a dry setting, and not a drought hazard rating: drought is a \
             shortfall against a place's own normal, and groundwater, reservoirs and demand are \
             not known here.",
};

const VEGETATION: Intent = Intent {
    name: "vegetation",
    stock_question: "What is the vegetation like at {}?",
    about: "vegetation",
    triggers: [
        "vegetat* ndvi evi lai green greenery canopy tree_cover plant_cover forest_cover leaf \
         leaves foliage biomass lush flora deforest* verdant photosynth* primary_productiv* \
         grow_naturally grow_wild vegetative",
        "tree forest wood woodland plant grass grassland shrub ecosystem habitat prairie barren \
         brush scrub timber conifer* deciduous evergreen pine oak meadow rainforest jungle weed \
         botan* chlorophyll phenolog* ecolog*",
    ],
    roles: "ndvi evi tree_cover leaf_area peak_ndvi forest precipitation",
    caveat: "Yearly greenness and cover do not show species, the age of a stand or its state in \
             any one season.",
};

const AGRICULTURE: Intent = Intent {
    name: "agriculture",
    stock_question: "How good for farming is {}?",
    about: "farming",
    triggers: [
        "agricultur* agronom* farm crop cultivat* irrigat* arable harvest yield orchard \
         vineyard graze pasture ranch livestock cattle garden corn maize wheat soy soybean rice \
         cotton barley potato potatoes grape almond apple vegetable fruit tomato lettuce \
         sorghum oats canola citrus peach hay alfalfa growing_season growing_condition \
         rangeland dairy sheep goat poultry for_growing to_grow i_grow we_grow i_plant we_plant \
         to_plant planting tillage plough plow homestead berry blueberry strawberry cherry bean \
         peanut tobacco avocado olive onion",
        "grow farmland cropland wine sow thrive",
    ],
    roles: "precipitation temperature cropland soil_carbon soil_ph soil_moisture water_capacity \
            clay ndvi slope",
    caveat: "These are indicators, and not a rating of suitability for any crop: frost dates, \
             irrigation and drainage are not known here. Test the soil before planting.",
};

const CLIMATE: Intent = Intent {
    name: "climate",
    stock_question: "What is the climate of {}?",
    about: "the climate",
    triggers: [
        "climat* weather temperature precip* rainfall humid humidity dew_point snow snowfall",
        "rain hot warm cold cool wet heat mild chilly freeze frost sun summer winter muggy wind \
         cloud damp season tropical temperate degrees celsius fahrenheit heatwave scorching \
         thunderstorm",
    ],
    roles: "temperature precipitation peak_precipitation day_temperature night_temperature \
            dew_point evapotranspiration",
    caveat: "Yearly figures do not show seasons, extremes or the weather on any day, and are no \
             forecast.",
};

const TERRAIN: Intent = Intent {
    name: "terrain",
    stock_question: "What is the terrain like at {}?",
    about: "the terrain",
    triggers: [
        "terrain topograph* elevation altitude slope steep relief landform sea_level \
         mountainous hilly rugged gradient landslide geomorph* lay_of_the_land lie_of_the_land",
        "flat hill hillside mountain how_high high_up low_lying height aspect valley elevated \
         ridge rolling mile_high how_low ground_level land_level level_ground plateau canyon \
         cliff peak summit upland lowland incline undulat*",
    ],
    roles: "elevation slope aspect flow_accumulation",
    caveat: "A site's figures smooth over cliffs, gullies and anything else smaller than the site, \
             and are not a rating of slope stability.",
};

const HYDROLOGY: Intent = Intent {
    name: "hydrology",
    stock_question: "What is the hydrology of {}?",
    about: "water",
    triggers: [
        "hydrolog* runoff run_off soil_moisture evapo* transpir* watershed catchment streamflow \
         groundwater aquifer drain drainage water_balance water_cycle water_budget water_table \
         water_availab* water_resource infiltrat* flow_accumulation wet_is_the_soil wet_soil \
         soil_wet moist_is_the_soil snowmelt surface_water much_water",
        "water stream river lake wetland moist moisture creek pond saturat* marsh swamp bog \
         boggy soggy reservoir seep*",
    ],
    roles: "runoff soil_moisture evapotranspiration precipitation flow_accumulation water_capacity \
            open_water water_distance",
    caveat: "Yearly figures for the land surface do not show river flow, groundwater or water \
             quality.",
};

const URBAN: Intent = Intent {
    name: "urban",
    stock_question: "How urban is {}?",
    about: "urban development",
    triggers: [
        "urban* built_up imperv* pave pavement populat* nightlight night_light nighttime_light \
         light_pollution heat_island suburb* sprawl crowded rural concrete asphalt night_sky \
         human_footprint metropol*",
        "develop development building city bright lights people settled settlement housing road \
         infrastructure resident inhabit* built sealed remote industrial town neighborhood \
         neighbourhood traffic house",
    ],
    roles: "impervious population nightlights developed night_temperature tree_cover",
    caveat: "These figures do not show what buildings are for, who lives in them or what is \
             planned.",
};

const SOIL: Intent = Intent {
    name: "soil",
    stock_question: "What is the soil like at {}?",
    about: "the soil",
    triggers: [
        "soil topsoil subsoil clay loam silt ph organic_carbon organic_matter edaphic pedolog* \
         dirt humus",
        "sand acid acidic acidity alkalin* fertil* carbon erosion nutrient salty salin* rocky \
         stony gravel peat compact*",
    ],
    roles: "clay soil_carbon soil_ph water_capacity soil_moisture",
    caveat: "Soil varies within a field, so these figures are no substitute for a soil test.",
};

const LAND_USE: Intent = Intent {
    name: "land_use",
    stock_question: "What is the land use around {}?",
    about: "land use",
    triggers: [
        "land_use landuse land_cover landcover land_is_used land_being_used type_of_land \
         kind_of_land land_type zoning lulc use_the_land use_of_land use_of_the_land land_used \
         land_divided occupies_the_land",
        "classif* cover used_for residential commercial occupy",
    ],
    roles: "land_cover developed cropland forest open_water impervious tree_cover ndvi population \
            nightlights",
    caveat: "Cover as seen from above does not show ownership, zoning or how the land is managed.",
};

pub(crate) const PROFILE: Intent = Intent {
    name: "profile",
    stock_question: "What can you tell me about {}?",
    about: "the land",
    triggers: ["", ""],
    roles: "temperature precipitation elevation ndvi tree_cover impervious soil_moisture slope",
    caveat: "A site's yearly figures do not show seasons, or anything smaller than the site.",
};

/// This and [`CHANGE`] are about one of the other intents' subjects.
pub(crate) const COMPARISON: Intent = Intent {
    name: "comparison",
    stock_question: "Which places are similar to {}?",
    about: "which other places are like the land",
    triggers: [
        "similar* resembl* analog* comparable compar* alike twin match lookalike counterpart \
         equivalent place_like area_like location_like site_like region_like town_like \
         city_like somewhere_like anywhere_like where_else elsewhere same_as the_same most_like \
         other_area other_place other_region other_location other_site other_town there_another \
         nearest_neighb*",
        "",
    ],
    caveat: "Similarity is of the embeddings, which sum up how land looks from orbit over a year. \
             Places can look alike and differ in what cannot be seen.",
    ..PROFILE
};

pub(crate) const CHANGE: Intent = Intent {
    name: "change",
    stock_question: "What has changed over the years at {}?",
    about: "change over the years",
    triggers: [
        "change trend over_time over_the_year through_the_year across_the_year year_to_year \
         year_over_year time_series evolv* evolution increase decrease decline expand expansion \
         shrink shrunk shift transform* lost loss gained recover* regrow* deforest* degrad* \
         become became used_to getting drying warming greening browning history historical \
         recent_year all_year stable stability trajectory risen fallen than_before than_it_was \
         as_it_was in_the_past lately happened_to warmed cooled greened going_up going_down \
         worsen* improving which_year between_years interannual fluctuat* losing",
        "",
    ],
    caveat: "A change in the embedding shows that the land looks different, and not why: weather, \
             crops, fire and building can all cause it. So few years do not establish a trend in \
             climate.",
    ..PROFILE
};

/// A tie between subjects goes to the earlier.
pub(crate) const INTENTS: [&Intent; 13] = [
    &FLOOD_RISK,
    &DROUGHT,
    &LAND_USE,
    &AGRICULTURE,
    &URBAN,
    &HYDROLOGY,
    &SOIL,
    &VEGETATION,
    &TERRAIN,
    &CLIMATE,
    &PROFILE,
    &COMPARISON,
    &CHANGE,
];

/// How many of the first intents are topics that triggers can pick.
const TOPICS: usize = 10;

/// Three of these in one question, or a choice of two, ask how the land is shared among them.
const COVERS: [&str; 4] = [
    "forest wood woodland tree",
    "farm farmland crop cropland agricultur*",
    "urban city develop development built",
    "grassland wetland natural",
];

/// A trigger phrase that is found in a question.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Trigger {
    /// In words.
    length: usize,
    /// Whether it all but settles the intent.
    sure: bool,
}

impl Intent {
    /// The topic that the words point to most.
    pub fn topic_of(words: &[&Word]) -> &'static Self {
        let topics = &INTENTS[..TOPICS];
        let mut scores = [0; TOPICS];
        let mut start = 0;
        while start < words.len() {
            // Only the longest phrase counts: "soil moisture" is about water, and not about soil.
            let triggers: Vec<_> =
                topics.iter().map(|topic| topic.trigger(&words[start..])).collect();
            let longest =
                triggers.iter().flatten().map(|trigger| trigger.length).max().unwrap_or(1);
            for ((score, topic), trigger) in scores.iter_mut().zip(topics).zip(triggers) {
                if let Some(trigger) = trigger
                    && trigger.length == longest
                {
                    *score += topic.weight(trigger);
                }
            }
            start += longest;
        }

        let names_hazard =
            topics.iter().zip(scores).any(|(topic, score)| topic.is_hazard() && score > 0);
        let covers = COVERS.iter().filter(|cover| has_any(words, cover)).count();
        if !names_hazard && covers + usize::from(has_any(words, "or")) >= 3 {
            return &LAND_USE;
        }

        // `max_by_key` gives the last of equals, so the order is reversed.
        let best = (0..TOPICS).rev().max_by_key(|&index| scores[index]);
        best.filter(|&index| scores[index] > 0).map_or(&PROFILE, |index| INTENTS[index])
    }

    /// A hazard, and then a purpose such as farming, outweighs the conditions that are asked about
    /// for its sake.
    fn weight(&self, trigger: Trigger) -> u32 {
        if !trigger.sure {
            2
        } else if self.is_hazard() {
            20
        } else if self.is(&LAND_USE) || self.is(&AGRICULTURE) {
            11
        } else {
            5
        }
    }

    /// Its longest trigger at the start of the words.
    fn trigger(&self, words: &[&Word]) -> Option<Trigger> {
        let found = self.triggers.iter().zip([true, false]).flat_map(|(phrases, sure)| {
            let lengths =
                phrases.split_whitespace().filter_map(|phrase| starts_with(words, phrase));
            lengths.map(move |length| Trigger { length, sure })
        });
        found.max()
    }

    pub fn is_triggered_by(&self, words: &[&Word]) -> bool {
        has_any(words, self.triggers[0])
    }

    /// Whether a word is a trigger of any intent, by itself or as a part of one.
    pub fn knows(word: &Word) -> bool {
        let phrases = INTENTS.iter().flat_map(|intent| intent.triggers);
        phrases
            .flat_map(|phrases| phrases.split([' ', '_']))
            .any(|part| !part.is_empty() && word.matches(part))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn is_hazard(&self) -> bool {
        self.roles.starts_with(['+', '-'])
    }

    /// Its roles, each with 1 if a high value points to the hazard, or else -1.
    pub fn roles(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let signed = |role: &'static str| {
            (role.trim_start_matches(['+', '-']), if role.starts_with('+') { 1.0 } else { -1.0 })
        };
        self.roles.split_whitespace().map(signed)
    }
}
