//! A PDF page's own text, which needs no model.

use crate::{ocr::Transcript, picture::View};

/// `None` for a picture that is no PDF page.
pub(super) fn transcript_of(view: &View) -> Option<Transcript> {
    let picture = view.picture();
    Some(Transcript::of_print(
        picture.print()?,
        picture.size(),
        view.area(),
    ))
}

/// With the page's remarks. `None` if there is neither.
pub(super) fn text_of(view: &View) -> Option<String> {
    let text = with_remarks(transcript_of(view)?.to_text(), view);
    Some(text).filter(|text| !text.is_empty())
}

pub(super) fn with_remarks(mut text: String, view: &View) -> String {
    let print = view.picture().print().filter(|_| view.crop().is_none());
    for remark in print.iter().flat_map(|print| &print.remarks) {
        text += &format!("\n\n[{remark}]");
    }
    text
}
