//! Divides an import's files into portions that workers can each import by themselves.

use landql_core::{Context, Options, Result};
use rkyv::{Archive, Deserialize, Serialize};

use super::Input;
use super::raster::{self, RasterFile};

#[derive(Clone, Archive, Serialize, Deserialize)]
pub enum Portion {
    File(Input),
    /// The GeoTIFFs that hold one scene's bands, and any that may win some of its pixels.
    Scene(Vec<RasterFile>),
}

impl Portion {
    /// Their paths hold in any directory.
    pub fn all(inputs: Vec<Input>, options: &Options, context: &Context) -> Result<Vec<Self>> {
        if inputs.len() > 1 && inputs.iter().all(|input| input.is(&raster::ENDINGS)) {
            let scenes = raster::divide(&inputs, options, context)?;
            return Ok(scenes.into_iter().map(Self::Scene).collect());
        }
        inputs.into_iter().map(|input| input.absolute().map(Self::File)).collect()
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        let input = match self {
            Self::File(input) => Some(input),
            Self::Scene(files) => files.iter().find_map(RasterFile::own_input),
        };
        input.map(|input| input.name.display().to_string()).unwrap_or_default()
    }
}
