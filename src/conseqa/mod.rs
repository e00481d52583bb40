//! Conseqa models: how they are read, proven, searched and repaired.

pub mod decide;
pub mod fix;
#[cfg(test)]
pub mod generate;
pub mod model;
mod outline;
pub mod playback;
pub mod prove;
pub mod read;
pub mod system;
