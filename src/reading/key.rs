//! The one key under which every cache files an answer.
//!
//! It holds all that shapes an answer, and nothing else: a new API key or token limit must not make
//! anyone pay twice. Keys are stored, so each field is spelt out here and pinned by a test.

use serde_json::{Value, json};

use super::{
    chain::{Chain, Model},
    result::Subject,
};
use crate::{ocr, secret::digest_of, vision::Question};

/// Raising this bills every stored answer again.
const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// The first picture's hash.
    pub sha256: String,
    /// A digest of all the rest, so it is equal for pictures that were asked the same.
    pub variant: String,
}

impl Key {
    pub(super) fn new(
        subjects: &[Subject],
        question: &Question,
        model: &Model,
        chain: &Chain,
    ) -> Self {
        let others: Vec<&str> = subjects[1..]
            .iter()
            .map(|other| other.sha256.as_str())
            .collect();
        let mut fields = json!({
            "version": VERSION,
            "namespace": chain.namespace,
            "model": model.profile.label,
            "others": others,
            "crops": subjects.iter().map(|it| it.crop).collect::<Vec<_>>(),
            "pages": subjects.iter().map(Subject::page_number).collect::<Vec<_>>(),
        });
        // OCR reads the same text from the full pixels, whatever is asked.
        if model.is_local() {
            fields["ocr"] = ocr::VERSION.into();
        } else {
            fields["request"] = request_fields(question, model, chain);
        }
        fields.sort_all_objects();
        Self {
            sha256: subjects[0].sha256.clone(),
            variant: digest_of(&fields),
        }
    }

    /// The whole key as one string.
    pub fn digest(&self) -> String {
        digest_of(&[&self.sha256, &self.variant])
    }
}

fn request_fields(question: &Question, model: &Model, chain: &Chain) -> Value {
    let earlier = question.follows_up.as_ref();
    json!({
        "address": model.profile.address,
        "imageDetail": model.profile.image_detail,
        "extraBody": model.profile.extra_body,
        "maxImageEdge": chain.max_edge_px,
        "question": question.text,
        "language": question.language.name(),
        "summary": question.wants_summary,
        "earlier": earlier.map(|it| [&it.question, &it.answer]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    fn subject(sha256: &str, crop: Option<&str>) -> Subject {
        Subject {
            crop: crop.map(|crop| crop.parse().unwrap()),
            ..Subject::whole(sha256.into(), (9, 9))
        }
    }

    /// Resolving a model makes no request.
    async fn key(changes: Value, question: &str, subjects: &[Subject]) -> String {
        let mut world = World::new().await;
        world.settings =
            json!({"model": "m", "baseUrl": "https://a.test/v1", "extraBody": {"a": 1, "b": 2}});
        for (name, value) in changes.as_object().unwrap() {
            world.settings[name] = value.clone();
        }
        let context = world.context();
        let chain = context.chain().await;
        Key::new(
            subjects,
            &Question::new(question, None),
            chain.main(),
            chain,
        )
        .digest()
    }

    #[tokio::test]
    async fn stored_keys_never_change() {
        let pair = [subject("aa", Some("1,2,3,4")), subject("bb", None)];
        assert_eq!(
            key(json!({}), "Why?", &pair).await,
            "1a3f377e92445cb760ce762082d57f68905691daeb72d603a0d721054fcce52b"
        );
        assert_eq!(
            key(json!({"provider": "local"}), "", &pair[1..]).await,
            "b4985c50f7dde85e26197a39509dd2745126178a0ced934357aa75d52ab183bb"
        );
    }

    #[tokio::test]
    async fn a_key_changes_with_what_shapes_the_answer_and_with_nothing_else() {
        let whole = [subject("aa", None)];
        let usual = key(json!({}), "Why?", &whole).await;
        for same in [
            json!({"apiKey": "new", "headers": {"x": "y"}, "maxTokens": 9, "timeout": 9}),
            json!({"extraBody": {"b": 2, "a": 1}, "fallbacks": [{"provider": "local"}]}),
        ] {
            assert_eq!(key(same, "Why?", &whole).await, usual);
        }
        for other in [
            json!({"model": "n"}),
            json!({"baseUrl": "https://b.test/v1"}),
            json!({"imageDetail": "low"}),
            json!({"extraBody": {"a": 1}}),
            json!({"maxImageEdge": 500}),
            json!({"cacheNamespace": "other"}),
        ] {
            assert_ne!(key(other, "Why?", &whole).await, usual);
        }
        let second_page = Subject {
            page: Some(crate::picture::Page {
                number: 2,
                count: 3,
                millis: None,
            }),
            ..subject("aa", None)
        };
        let pair = vec![subject("aa", None), subject("bb", None)];
        for subjects in [
            vec![subject("bb", None)],
            vec![subject("aa", Some("0,0,1,1"))],
            vec![second_page],
            pair,
        ] {
            assert_ne!(key(json!({}), "Why?", &subjects).await, usual);
        }
        assert_ne!(key(json!({}), "How?", &whole).await, usual);
    }

    #[tokio::test]
    async fn ocr_has_one_key_for_every_question() {
        let whole = [subject("aa", None)];
        let ocr = json!({"provider": "local"});
        assert_eq!(
            key(ocr.clone(), "Why?", &whole).await,
            key(ocr, "How?", &whole).await
        );
    }
}
