//! Installing the shim, with the manifest from which it learns all that is decided in Rust.

use std::path::Path;

use serde::Serialize;

use super::commands::SUBCOMMANDS;
use crate::{
    document::{DOCUMENT_EXTENSIONS, PICTURE_EXTENSIONS},
    error::{Failure, Result},
    integrations::{self, Binary, PI_SHIM},
    tools::{self, Definition},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    written_by: &'static str,
    binary: Binary,
    /// A pattern that any text with the name of an image matches.
    image_name: String,
    /// The same for a PDF, an SVG or a video.
    document_name: String,
    tools: Vec<Definition>,
    commands: Vec<(&'static str, &'static str)>,
}

pub fn install(folder: &Path) -> Result<()> {
    let manifest = Manifest {
        written_by: integrations::OWNER_MARK,
        binary: Binary::current().map_err(|error| Failure::storage(folder, error))?,
        image_name: format!("\\.({})", PICTURE_EXTENSIONS.join("|")),
        document_name: format!("\\.({})", DOCUMENT_EXTENSIONS.join("|")),
        tools: tools::definitions().into(),
        commands: SUBCOMMANDS.into(),
    };
    let json = serde_json::to_string_pretty(&manifest).expect("a manifest serialises");
    integrations::write(&PI_SHIM.manifest_in(folder), &json)?;
    PI_SHIM.install(folder)
}
