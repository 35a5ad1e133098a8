//! Finds the answers that format version 1 stored.
//!
//! Its variants are digests of settings that the rows do not hold, so no migration could compute
//! their keys. A row takes today's key when it is first asked for. The spellings here are frozen,
//! and pinned by tests/e2e/stored.test.ts.

use serde_json::json;

use crate::{
    reading::{Model, Query, Subject},
    secret::digest_of,
    vision::Question,
};

/// The variants under which version 1 may have filed this model's answer.
pub(super) fn variants(query: &Query) -> Vec<String> {
    if query.model.is_local() || !query.subjects.iter().all(Subject::is_first_page) {
        return Vec::new();
    }
    let mut variants = vec![variant(query, &query.model)];
    if query.stands_in() {
        // It was filed as the main model's, and the migration added who really answered.
        let of_main = variant(query, query.chain.main());
        variants.push(format!("{of_main} {}", query.model.label()));
    }
    variants
}

fn variant(query: &Query, model: &Model) -> String {
    let profile = &model.profile;
    let profile = json!([
        profile.label,
        profile.address,
        profile.image_detail,
        profile.extra_body
    ]);
    let asked = [
        &question(&query.question),
        &profile.to_string(),
        &query.chain.namespace,
    ];
    let max_edge = query.chain.max_edge_px;
    let crop = query.subjects[0].crop.map(|crop| crop.to_string());
    let mut others = Vec::new();
    for other in &query.subjects[1..] {
        let crop = other.crop.map(|crop| crop.to_string()).unwrap_or_default();
        others.push(format!("{} {crop} {max_edge}", other.sha256));
    }
    digest_of(&(asked, max_edge, crop, others))
}

fn question(question: &Question) -> String {
    let earlier = match &question.follows_up {
        Some(earlier) => format!("Some(({:?}, {:?}))", earlier.question, earlier.answer),
        None => "None".into(),
    };
    let language = question.language.name();
    format!(
        "1 ({:?}, {language}, Library {{ earlier: {earlier} }})",
        question.text
    )
}
