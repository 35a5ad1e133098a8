//! `pi-vision measure`.

use std::{fs::File, io::BufReader, path::Path};

use anyhow::Result;
use image::RgbImage;
use serde::Serialize;

use super::{arguments::Measure, describe::input_named, terminal::Terminal};
use crate::{
    error::{Code, Failure},
    files::Draft,
    measure::{Canvas, Layout, drawing, find::Match},
    picture::Rect,
    reading::report,
    tools::{
        Toolbox,
        measure::{self, Measurement, Request, Sample},
    },
};

/// In each drawing, which tells it from a picture of the user's.
const SOFTWARE: &str = "pi-vision measure";

#[derive(Serialize)]
struct MeasurementJson<'a> {
    sha256: &'a str,
    size: (u32, u32),
    crop: Option<Rect>,
    page: Option<u32>,
    #[serde(flatten)]
    layout: &'a Layout,
    matches: &'a [Match],
    colors: &'a [Sample],
    notes: &'a [String],
}

pub async fn run(toolbox: &Toolbox, arguments: Measure, terminal: Terminal) -> Result<()> {
    let output = arguments
        .output
        .map(|name| toolbox.context.caller.resolve(name));
    if let Some(file) = &output {
        check_output(file)?;
    }
    let mut input = input_named(toolbox, arguments.image).await;
    input.crop = arguments.crop;
    input.pages = arguments.pages;
    let request = Request {
        input,
        find: arguments.find,
        at: arguments.at,
        needs_layout: output.is_some(),
    };
    let measurement = measure::run(toolbox, request).await?;
    let Measurement {
        view,
        matches,
        survey,
        ..
    } = &measurement;
    let unmeasured = Layout::empty(view.area());
    let layout = survey.as_ref().map_or(&unmeasured, |survey| &survey.layout);
    if let Some(file) = output {
        let drawn = drawing::draw(&Canvas::of(view).await?, layout, matches);
        save(&drawn, &file).map_err(|error| Failure::storage(&file, error))?;
        terminal.warn(&[format!("Drew {} ({}).", file.display(), drawing::LEGEND)]);
    }

    let json = MeasurementJson {
        sha256: view.picture().sha256(),
        size: view.picture().size(),
        crop: view.crop(),
        page: view.picture().page().map(|page| page.number),
        layout,
        matches,
        colors: &measurement.colours,
        notes: &measurement.notes,
    };
    let mut text = measurement.to_text();
    if !terminal.is_read_by_person() {
        text = report::observation(&text);
    }
    terminal.print(&text, &json);
    Ok(())
}

fn check_output(file: &Path) -> Result<(), Failure> {
    let extension = file.extension().unwrap_or_default();
    if !extension.eq_ignore_ascii_case("png") {
        return Err(Code::BadArgument.because("The drawing is a PNG, so its name must end in .png"));
    }
    if file.exists() && !is_drawing(file).unwrap_or(false) {
        let cause = format!("{} exists, and is no earlier drawing", file.display());
        return Err(Code::BadArgument.with_fix(cause, "Choose another name."));
    }
    Ok(())
}

fn is_drawing(file: &Path) -> Result<bool> {
    let reader = png::Decoder::new(BufReader::new(File::open(file)?)).read_info()?;
    let texts = &reader.info().uncompressed_latin1_text;
    Ok(texts.iter().any(|chunk| chunk.text == SOFTWARE))
}

fn save(pixels: &RgbImage, file: &Path) -> Result<()> {
    let mut draft = Draft::of(file.to_owned())?;
    let mut encoder = png::Encoder::new(draft.file(), pixels.width(), pixels.height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.add_text_chunk("Software".into(), SOFTWARE.into())?;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(draft.replace()?)
}
