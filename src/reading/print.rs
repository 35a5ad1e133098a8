//! A PDF page's own text, which needs no model.

use crate::{ocr::Transcript, picture::View};

/// `None` for a picture that is no PDF page.
pub(super) fn transcript_of(view: &View) -> Option<Transcript> {
    let picture = view.picture();
    let blocks = &picture.print()?.blocks;
    Some(Transcript::of_print(blocks, picture.size(), view.area()))
}

/// A page's own words are exact, so OCR only adds to them.
pub(super) fn merged_with(mut read: Transcript, view: &View) -> Transcript {
    let picture = view.picture();
    let Some((print, mut own)) = picture.print().zip(transcript_of(view)) else {
        return read;
    };
    let behind = Transcript::of_print(&print.behind, picture.size(), view.area());
    read.fill_unread(&behind);
    own.add_missing(read);
    own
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
