//! What an endpoint takes. Each refusal that names a limit tightens one, for one more try.

mod refusal;
mod store;

pub(super) use refusal::{Kind, Refusal};
use serde::{Deserialize, Serialize};
pub(super) use store::LimitStore;

use super::protocol::TokenLimit;
use crate::{config::ModelChoice, picture::Fit};

/// What the most limited hosted models allow.
const SAFE_TOKENS: u32 = 1024;
/// Generous for our prompt and a question.
const TEXT_TOKENS: u64 = 400;
const TEXT_BYTES: u64 = 8000;
/// Below these no text survives, so a refusal must have another cause.
const FEWEST_TOKENS: u32 = 128;
const FEWEST_PIXELS: u64 = 200 * 200;
const FEWEST_BYTES: u64 = 10_000;
/// A guess below these would cost every later picture its small print, so it is not remembered.
const FEWEST_LASTING_PIXELS: u64 = 900 * 560;
const FEWEST_LASTING_BYTES: u64 = 60_000;
/// With one try, a limit that is not stated has to be undercut by a wide margin.
const BLIND_CUT: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    other_token_field: bool,
    tokens: Option<u32>,
    /// The instructions go in the user's turn.
    pub(super) no_system_role: bool,
    /// Past these, images go in separate requests.
    request_images: Option<u64>,
    request_bytes: Option<u64>,
    request_pixels: Option<u64>,
    /// Past these, an image is shrunk.
    image_edge: Option<u32>,
    image_bytes: Option<u64>,
    image_pixels: Option<u64>,
    /// Depends on this picture or on today's balance, so it is not remembered.
    #[serde(skip)]
    tokens_this_time: Option<u32>,
    #[serde(skip)]
    is_low_guess: bool,
}

/// The images of one request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub images: u64,
    pub bytes: u64,
    pub pixels: u64,
    longest_edge: u32,
    most_bytes: u64,
    most_pixels: u64,
}

impl Load {
    pub fn with(self, (width, height): (u32, u32), bytes: u64) -> Self {
        let pixels = u64::from(width) * u64::from(height);
        Self {
            images: self.images + 1,
            bytes: self.bytes + bytes,
            pixels: self.pixels + pixels,
            longest_edge: self.longest_edge.max(width).max(height),
            most_bytes: self.most_bytes.max(bytes),
            most_pixels: self.most_pixels.max(pixels),
        }
    }
}

/// The request that was refused.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub load: Load,
    pub tokens: u32,
}

/// Each is made at most once for a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Adjustment {
    TokenField,
    FewerTokens,
    NoSystemRole,
    FewerImages,
    LighterRequests,
    SmallerImages,
}

impl Limits {
    pub(super) fn token_limit(&self, choice: &ModelChoice, wanted: u32) -> TokenLimit {
        let usual_field = choice.max_tokens_field;
        let caps = [self.tokens, self.tokens_this_time].into_iter().flatten();
        TokenLimit {
            field: if self.other_token_field {
                usual_field.other()
            } else {
                usual_field
            },
            tokens: caps.fold(wanted, u32::min),
        }
    }

    pub(super) fn fit(&self) -> Fit {
        let any = Fit::ANY;
        any.and(Fit {
            long_side: self.image_edge.unwrap_or(any.long_side),
            pixels: self.image_pixels.unwrap_or(any.pixels),
            bytes: self.image_bytes.unwrap_or(any.bytes),
            ..any
        })
    }

    pub(super) fn allows(&self, load: Load, choice: &ModelChoice) -> bool {
        let is_within = |amount, limit: Option<u64>| limit.is_none_or(|limit| amount <= limit);
        is_within(load.images, choice.max_images_per_request)
            && is_within(load.images, self.request_images)
            && is_within(load.bytes, self.request_bytes)
            && is_within(load.pixels, self.request_pixels)
    }

    /// What is worth remembering, once a request within these limits has passed.
    pub(super) fn lasting(self) -> Option<Self> {
        (!self.is_low_guess).then_some(Self {
            tokens_this_time: None,
            ..self
        })
    }

    /// `None` if no smaller request could be expected to pass.
    pub(super) fn tighten(&mut self, refusal: Refusal, sent: Sent) -> Option<Adjustment> {
        let Refusal { kind, limit, .. } = refusal;
        let load = sent.load;
        match kind {
            Kind::TokenField => {
                self.other_token_field ^= true;
                Some(Adjustment::TokenField)
            }
            Kind::SystemRole if self.no_system_role => None,
            Kind::SystemRole => {
                self.no_system_role = true;
                Some(Adjustment::NoSystemRole)
            }
            Kind::Tokens => {
                self.tokens = Some(fewer_tokens(limit, sent)?);
                Some(Adjustment::FewerTokens)
            }
            Kind::AffordableTokens => {
                // Other calls spend from the same balance meanwhile.
                self.tokens_this_time = Some(fewer_tokens(limit.map(|it| it * 9 / 10), sent)?);
                Some(Adjustment::FewerTokens)
            }
            Kind::SharedContext if sent.tokens > SAFE_TOKENS => {
                let is_never_enough = limit.is_some_and(|it| it < u64::from(sent.tokens) * 3 / 2);
                if is_never_enough {
                    self.tokens = Some(SAFE_TOKENS);
                }
                self.tokens_this_time = Some(SAFE_TOKENS);
                Some(Adjustment::FewerTokens)
            }
            Kind::Images if load.images == 1 => None,
            Kind::Images => {
                let stated = limit.filter(|count| (1..load.images).contains(count));
                self.request_images = Some(stated.unwrap_or(1));
                Some(Adjustment::FewerImages)
            }
            Kind::Context | Kind::SharedContext => {
                let budget = pixels_that_fit(refusal, sent);
                self.limit_request_pixels(budget, load)
            }
            Kind::RequestBytes => self.limit_request_bytes(limit.map(without_encoding), load),
            Kind::ImageBytes => self.shrink_bytes(limit.map(without_encoding), load),
            Kind::ImageEdge => self.shrink_edge(limit, load),
            Kind::ImagePixels => self.shrink_pixels(limit, load),
        }
    }

    fn limit_request_pixels(&mut self, budget: Option<u64>, load: Load) -> Option<Adjustment> {
        if load.images > 1 {
            let stated = budget.filter(|&budget| budget < load.pixels);
            self.request_pixels = Some(stated.unwrap_or(load.most_pixels));
            return Some(Adjustment::LighterRequests);
        }
        let adjustment = self.shrink_pixels(budget, load);
        self.request_pixels = self.image_pixels;
        adjustment
    }

    fn limit_request_bytes(&mut self, budget: Option<u64>, load: Load) -> Option<Adjustment> {
        if load.images > 1 {
            let stated = budget.filter(|&budget| budget < load.bytes);
            self.request_bytes = Some(stated.unwrap_or(load.most_bytes));
            return Some(Adjustment::LighterRequests);
        }
        let adjustment = self.shrink_bytes(budget, load);
        self.request_bytes = self.image_bytes;
        adjustment
    }

    fn shrink_edge(&mut self, stated: Option<u64>, load: Load) -> Option<Adjustment> {
        let stated = stated.filter(|&edge| edge < load.longest_edge.into());
        let edge = stated.map_or(load.longest_edge / 2, |edge| edge as u32);
        self.is_low_guess |= stated.is_none() && u64::from(edge).pow(2) < FEWEST_LASTING_PIXELS;
        if u64::from(edge) < FEWEST_PIXELS.isqrt() {
            return None;
        }
        self.image_edge = Some(edge);
        Some(Adjustment::SmallerImages)
    }

    fn shrink_pixels(&mut self, stated: Option<u64>, load: Load) -> Option<Adjustment> {
        let pixels = below(load.most_pixels, stated, FEWEST_PIXELS)?;
        self.image_pixels = Some(pixels);
        self.is_low_guess |= stated.is_none_or(|it| it > pixels) && pixels < FEWEST_LASTING_PIXELS;
        Some(Adjustment::SmallerImages)
    }

    fn shrink_bytes(&mut self, stated: Option<u64>, load: Load) -> Option<Adjustment> {
        let bytes = below(load.most_bytes, stated, FEWEST_BYTES)?;
        self.image_bytes = Some(bytes);
        self.is_low_guess |= stated.is_none_or(|it| it > bytes) && bytes < FEWEST_LASTING_BYTES;
        Some(Adjustment::SmallerImages)
    }

    /// One phrase for each limit, for a person.
    pub fn describe(&self, choice: &ModelChoice) -> Vec<String> {
        let field = self.token_limit(choice, 0).field.name();
        let megapixels = |pixels| format!("{:.2} megapixels", pixels as f64 / 1e6);
        let kilobytes = |bytes| format!("{} kB", bytes / 1000);
        let per_request = [
            self.request_images
                .map(|it| crate::text::count(it as usize, "image")),
            self.request_bytes.map(kilobytes),
            self.request_pixels.map(megapixels),
        ];
        let per_image = [
            self.image_edge.map(|edge| format!("{edge} px a side")),
            self.image_bytes.map(kilobytes),
            self.image_pixels.map(megapixels),
        ];
        let mut phrases = Vec::new();
        phrases.extend(self.other_token_field.then(|| format!("wants {field}")));
        phrases.extend(
            self.tokens
                .map(|it| format!("at most {it} tokens in an answer")),
        );
        phrases.extend(self.no_system_role.then(|| "no system message".into()));
        for amount in per_request.into_iter().flatten() {
            phrases.push(format!("at most {amount} in a request"));
        }
        for amount in per_image.into_iter().flatten() {
            phrases.push(format!("images shrunk to {amount}"));
        }
        phrases
    }
}

fn fewer_tokens(stated: Option<u64>, sent: Sent) -> Option<u32> {
    let tokens = stated.map_or(SAFE_TOKENS, |it| it.try_into().unwrap_or(u32::MAX));
    (FEWEST_TOKENS..sent.tokens)
        .contains(&tokens)
        .then_some(tokens)
}

/// A stated limit that the request was within is not the one that it broke.
fn below(refused: u64, stated: Option<u64>, least: u64) -> Option<u64> {
    let stated = stated.filter(|&limit| limit < refused);
    let amount = stated.unwrap_or(refused / BLIND_CUT).max(least);
    (amount < refused).then_some(amount)
}

/// A limit on the wire counts base64, and the text beside it.
fn without_encoding(bytes: u64) -> u64 {
    bytes.saturating_sub(TEXT_BYTES) / 4 * 3
}

/// Images cost tokens roughly in proportion to their pixels. The answer needs room too.
fn pixels_that_fit(refusal: Refusal, sent: Sent) -> Option<u64> {
    let context = refusal.limit?;
    let for_answer = u64::from(sent.tokens).min(context / 4);
    let for_images = context.saturating_sub(for_answer + TEXT_TOKENS.min(context / 2));
    let share = for_images as f64 / refusal.used? as f64;
    Some((sent.load.pixels as f64 * share) as u64)
}
