//! A PDF's pages: their own text, whether they also need to be looked at, and their pixels.

mod annotations;
mod blocks;
mod figures;
mod fonts;
mod form;
mod overlay;
mod strings;
mod survey;
mod words;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::Instant,
};

use hayro::{
    PixmapSettings, RenderCache, RenderSettings,
    hayro_interpret::{
        Context, InterpreterCache, InterpreterSettings, InterpreterWarning, TransformExt,
        interpret_page,
    },
    hayro_syntax::{DecryptionError, LoadPdfError, Pdf, object, page::Page},
    kurbo::{Affine, Rect},
    vello_cpu::color::palette::css::WHITE,
};
use memchr::memmem;

use self::{annotations::Annotations, fonts::StandIns, survey::Survey};
use super::{
    canvas,
    format::Format,
    outline::{Choice, Gap, Outline, Print, Raster, Sheet},
    pages::{Budget, Pages},
    process::{STACK_BYTES, TIME_FOR_SCANNING},
};
use crate::error::{Code, Result};

const MAX_PAGES: usize = 20_000;
/// 180 dpi, at which a letter page just fits the usual limit on an upload.
const PIXELS_PER_POINT: f32 = 2.5;

pub(super) fn outline(file: Vec<u8>, choice: &Choice, max_pixels: u64) -> Result<Outline> {
    let pdf = load(file)?;
    let count = pdf.pages().len() as u32;
    let wanted = Pages::among(choice.pages.as_ref(), count)?;

    // On a thread of its own, so that a page that never ends costs none of those before it.
    let (sender, receiver) = mpsc::channel();
    let listed = wanted.clone();
    let budget = choice.budget;
    let surveying = move || send_sheets(&pdf, &listed, budget, max_pixels, &sender);
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(surveying)
        .map_err(|_| Format::Pdf.crashed())?;
    let deadline = Instant::now() + TIME_FOR_SCANNING;
    let next = || receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    let first = next().map_err(|error| match error {
        RecvTimeoutError::Timeout => Format::Pdf.too_slow(),
        RecvTimeoutError::Disconnected => Format::Pdf.crashed(),
    })?;
    let sheets: Vec<Sheet> = std::iter::successors(Some(first), |_| next().ok()).collect();
    Ok(Outline::of_first(sheets, &wanted, count))
}

/// Until the budget is spent. The first page is always sent.
fn send_sheets(pdf: &Pdf, wanted: &Pages, budget: Budget, max_pixels: u64, sender: &Sender<Sheet>) {
    let cache = InterpreterCache::new();
    let mut pictures = 0;
    let mut characters = 0;
    for (index, number) in wanted.iter().take(budget.pages).enumerate() {
        let sheet = sheet_of(
            &pdf.pages()[number as usize - 1],
            number,
            &cache,
            max_pixels,
        );
        let print = sheet.print.as_ref().expect("a page has one");
        let texts = print.words().map(|word| &word.text).chain(&print.remarks);
        characters += texts.map(|text| text.chars().count() + 1).sum::<usize>();
        pictures += usize::from(!print.is_all);
        let is_over = pictures > budget.pictures || characters > budget.characters;
        if (is_over && index > 0) || sender.send(sheet).is_err() {
            return;
        }
    }
}

pub(super) fn render(file: Vec<u8>, number: u32, max_pixels: u64) -> Result<Raster> {
    let pdf = load(file)?;
    let page = &pdf.pages()[number as usize - 1];
    let Scale { x, y, size } = Scale::of(page, max_pixels);
    let warnings = Warnings::default();
    let scale = PixmapSettings {
        x_scale: x,
        y_scale: y,
        bg_color: WHITE,
    };
    let fonts = Arc::new(StandIns::default());
    let settings = InterpreterSettings {
        font_resolver: fonts.resolver(),
        ..warnings.settings()
    };
    let cache = RenderCache::new();
    let pixmap = hayro::render(page, &cache, &settings, &RenderSettings::default(), &scale);
    let mut gaps = Vec::from_iter(warnings.has_failed().then_some(Gap::Undecodable));
    if fonts.has_missed() && shows_more_than_ascii(page, max_pixels) {
        gaps.push(Gap::MissingFont);
    }
    Ok(Raster {
        gaps,
        ..Raster::of_rgba(size, pixmap.data_as_u8_slice().to_vec())
    })
}

/// Otherwise a font is only for a scanner's invisible text, or for letters that any font has.
fn shows_more_than_ascii(page: &Page, max_pixels: u64) -> bool {
    let sheet = sheet_of(page, 1, &InterpreterCache::new(), max_pixels);
    let mut words = sheet.print.iter().flat_map(Print::words);
    words.any(|word| !word.text.is_ascii())
}

fn load(file: Vec<u8>) -> Result<Pdf> {
    // hayro would repair it, and show the pages that are left as if they were all.
    let last_end = memmem::rfind(&file, b"%%EOF").or_else(|| memmem::rfind(&file, b"startxref"));
    if last_end.is_none_or(|at| memmem::find(&file[at..], b" 0 obj").is_some()) {
        return Err(Format::Pdf.damaged("its end is missing"));
    }
    let pdf = Pdf::new(file).map_err(|error| match error {
        LoadPdfError::Decryption(DecryptionError::InvalidEncryption) | LoadPdfError::Invalid => {
            Format::Pdf.damaged("its pages cannot be found")
        }
        LoadPdfError::Decryption(_) => Code::UnsupportedFormat.with_fix(
            "The PDF is encrypted, and needs a password",
            "Save a copy without one: `qpdf --decrypt --password=… FILE out.pdf`.",
        ),
    })?;
    match pdf.pages().len() {
        0 => Err(Format::Pdf.damaged("its pages cannot be found")),
        count if count > MAX_PAGES => Err(Code::ImageTooLarge.with_fix(
            format!("The PDF has {count} pages, over the limit of {MAX_PAGES}"),
            "Save the part that matters as a file of its own.",
        )),
        _ => Ok(pdf),
    }
}

/// From a page's points to its pixels.
struct Scale {
    x: f32,
    y: f32,
    size: (u32, u32),
}

impl Scale {
    fn of(page: &Page, max_pixels: u64) -> Self {
        let (width, height) = page.render_dimensions();
        let size = canvas::size_for((width, height), PIXELS_PER_POINT, max_pixels);
        // hayro rounds down, so a hair more makes sure of the last pixel.
        Self {
            x: (size.0 as f32 + 0.01) / width,
            y: (size.1 as f32 + 0.01) / height,
            size,
        }
    }
}

/// Notes when a picture or a font cannot be decoded.
#[derive(Default)]
struct Warnings(Arc<AtomicBool>);

impl Warnings {
    /// Settings that send their warnings here.
    fn settings(&self) -> InterpreterSettings {
        use InterpreterWarning::{ImageDecodeFailure, UnsupportedFont};
        let has_failed = self.0.clone();
        InterpreterSettings {
            warning_sink: Arc::new(move |warning| {
                if matches!(warning, ImageDecodeFailure | UnsupportedFont) {
                    has_failed.store(true, Ordering::Relaxed);
                }
            }),
            ..Default::default()
        }
    }

    fn has_failed(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn sheet_of<'a>(
    page: &Page<'a>,
    number: u32,
    cache: &InterpreterCache<'a>,
    max_pixels: u64,
) -> Sheet {
    let Scale { x, y, size } = Scale::of(page, max_pixels);
    let area = Rect::new(0.0, 0.0, size.0.into(), size.1.into());
    let to_pixels =
        Affine::scale_non_uniform(x.into(), y.into()) * page.initial_transform(true).to_kurbo();
    let warnings = Warnings::default();
    let mut survey = Survey::within(area);
    interpret_page(
        page,
        &mut Context::new(to_pixels, area, cache, page.xref(), warnings.settings()),
        &mut survey,
    );

    let has_content = page.raw().get::<object::Stream>("Contents").is_some();
    let is_damaged = warnings.has_failed() || (has_content && page.page_stream().is_none());
    let mut print = survey.finish(Annotations::of(page, to_pixels));
    print.is_all &= !is_damaged;
    Sheet {
        print: Some(print),
        gaps: Vec::from_iter(is_damaged.then_some(Gap::Undecodable)),
        ..Sheet::new(number, size)
    }
}
