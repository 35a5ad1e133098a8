//! Which limit a provider's error names, and at what value.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::vision::protocol::{ProviderError, TokenLimit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refusal {
    pub kind: Kind,
    pub limit: Option<u64>,
    /// What the request came to, in the same unit.
    pub used: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    TokenField,
    Tokens,
    /// What the account's balance pays for.
    AffordableTokens,
    SystemRole,
    Images,
    ImageEdge,
    ImagePixels,
    ImageBytes,
    RequestBytes,
    Context,
    /// The room that was asked for the answer counts against the context too.
    SharedContext,
}

use Kind::*;

/// The first pattern that is in the lower-cased error decides. `LIMIT` and `USED` stand for
/// numbers, `UNIT` for one of bytes, and `~` for a few words.
#[rustfmt::skip]
const SIGNS: &[(Kind, &str)] = &[
    (AffordableTokens, "can only afford LIMIT"),                                  // OpenRouter

    (SystemRole, "incompatible with system message"),                             // Llama 3.2
    (SystemRole, "system (role|message|prompt)s? (is |are )?not (supported|allowed)"), // Gemma
    (SystemRole, "not support (the |a )?.?system"),                               // OpenAI
    (SystemRole, "developer instruction is not enabled"),                         // Gemini
    (SystemRole, "roles must alternate"),                                         // LLaVA

    (Images, "(up to|at most|maximum of|more than|limited to) LIMIT image"),      // Groq, vLLM
    (Images, "(number of images|too many images)~(max|limit)[^0-9]{0,30}LIMIT"),  // Mistral
    (Images, "maximum number of images[^0-9]{0,30}LIMIT"),                        // Azure
    (Images, "only~(a single|one|1) image|one image~only"),                       // Ollama
    (Images, "too many images|not support multiple images|multiple images~not supported"),

    (Context, r"request \(USED tokens\) exceeds the available context size \(LIMIT"), // llama.cpp
    (Context, "maximum context length is LIMIT.*?(requested|resulted in|has)( about)? USED"), // vLLM
    (Context, r"\(length USED\) is longer than the maximum model length of LIMIT"), // vLLM
    (Context, "prompt is too long: USED tokens . LIMIT"),                         // Anthropic
    (Context, "request too large.*limit LIMIT, requested USED"),                  // Groq, OpenAI
    (Context, "maximum context length is LIMIT"),
    (Context, "(exceed|max|overflow|greater than)~(context.(size|length|window)|model length)"),
    (Context, "context.(size|length|window)~(exceed|overflow)|prompt too long"),  // Ollama

    (ImagePixels, "(exceed|max|at most|larger than)~LIMIT( ?x ?[0-9]+)? ?(px|pixel)"), // Anthropic
    (ImagePixels, "image~(dimension|resolution|pixel)s?~(exceed|too (large|high|many))"),
    (ImageBytes, "image~(exceeds|larger than|at most|less than)[^0-9]{0,40}LIMIT ?UNIT"),
    (ImageBytes, "image~too (large|big)|image exceeds"),
    (RequestBytes, "(request|payload|body)~(exceed|limit|max)[^0-9]{0,40}LIMIT ?UNIT"), // Gemini
    (RequestBytes, "(request|payload|entity|body).too.large"),                    // nginx
];

/// Only a count of pixels is larger than this, and only a side is smaller.
const LONGEST_EDGE_PX: u64 = 20_000;
const ABOUT_THE_ANSWER: [&str; 5] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "in the completion",
];
const UNKNOWN_FIELD: [&str; 6] = [
    "unsupported",
    "not supported",
    "unknown",
    "unrecognized",
    "not permitted",
    "extra input",
];
/// Zhipu's code for any bad parameter. It does not always name the token limit.
const UNNAMED_PARAMETER: &str = "\"1210\"";

static PATTERNS: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
    let compiled = SIGNS.iter().map(|(kind, sign)| {
        let pattern = sign
            .replace("LIMIT", "(?<limit>[0-9]+(?:[,.][0-9]+)*)")
            .replace("USED", "(?<used>[0-9]+(?:,[0-9]+)*)")
            .replace("UNIT", "(?<unit>[km]i?b|bytes)")
            .replace('~', "[^.]{0,60}?");
        (*kind, Regex::new(&pattern).expect("a valid pattern"))
    });
    compiled.collect()
});

impl Refusal {
    pub fn in_error(error: &ProviderError, asked: TokenLimit) -> Option<Self> {
        let text = format!("{}\n{}", error.message, error.body).to_lowercase();
        let is_about_answer = ABOUT_THE_ANSWER.iter().any(|it| text.contains(it));
        let by_sign = PATTERNS
            .iter()
            .find_map(|(kind, pattern)| Some(Self::stated(*kind, &pattern.captures(&text)?)));
        if let Some(mut refusal) = by_sign {
            match refusal.kind {
                Context if is_about_answer => refusal.kind = SharedContext,
                ImagePixels if refusal.limit.is_some_and(|it| it <= LONGEST_EDGE_PX) => {
                    refusal.kind = ImageEdge;
                }
                _ => {}
            }
            return Some(refusal);
        }
        let is_unknown = UNKNOWN_FIELD.iter().any(|it| text.contains(it));
        match error.status {
            413 => Some(Self::unstated(RequestBytes)),
            // These may well mention tokens, but waiting is the cure.
            0 | 429 | 500.. => None,
            _ if is_unknown && text.contains(asked.field.name()) => {
                Some(Self::unstated(TokenField))
            }
            _ if is_about_answer || text.contains(UNNAMED_PARAMETER) => Some(Self {
                limit: stated_cap(&error.message, asked.tokens),
                ..Self::unstated(Tokens)
            }),
            _ => None,
        }
    }

    /// A server whose other requests have filled its context says the same, and not for long.
    pub fn may_be_transient(self, status: u16) -> bool {
        self.kind == Context && self.limit.is_none() && status >= 500
    }

    fn unstated(kind: Kind) -> Self {
        Self {
            kind,
            limit: None,
            used: None,
        }
    }

    fn stated(kind: Kind, found: &Captures) -> Self {
        let unit = match found.name("unit").map(|unit| unit.as_str()) {
            Some("kb" | "kib") => 1e3,
            Some("mb" | "mib") => 1e6,
            _ => 1.0,
        };
        let number = |name| {
            let value: f64 = found.name(name)?.as_str().replace(',', "").parse().ok()?;
            Some(u64::from((value * unit) as u32))
        };
        Self {
            kind,
            limit: number("limit"),
            used: number("used"),
        }
    }
}

/// The largest number in a message that could be a cap below what was asked for.
fn stated_cap(message: &str, asked: u32) -> Option<u64> {
    let numbers = message
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok());
    numbers
        .filter(|number: &u32| (128..asked).contains(number) && number.is_multiple_of(4))
        .max()
        .map(u64::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config;

    fn refusal(status: u16, message: &str) -> Option<Refusal> {
        let error = ProviderError {
            status,
            message: message.into(),
            body: String::new(),
        };
        let asked = TokenLimit {
            field: config::TokenField::MaxTokens,
            tokens: 4096,
        };
        Refusal::in_error(&error, asked)
    }

    #[test]
    fn a_limit_is_read_with_its_value() {
        #[rustfmt::skip]
        let cases = [
            ("Too many images provided. This model supports up to 3 images", Images, Some(3)),
            ("11 images provided, but the model supports a maximum of 10 images.", Images, Some(10)),
            ("At most 1 image(s) may be provided in one prompt", Images, Some(1)),
            ("vision model only supports a single image per message", Images, None),
            ("image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes", ImageBytes, Some(5_000_000)),
            ("Request payload size exceeds the limit: 20971520 bytes.", RequestBytes, Some(20_971_520)),
            ("image dimensions exceed max allowed size: 2000 pixels", ImageEdge, Some(2000)),
            ("Image 2000x1250 exceeds 1024x1024 px", ImageEdge, Some(1024)),
            ("images can contain at most 33,177,600 pixels", ImagePixels, Some(33_177_600)),
            ("prompt too long; exceeded max context length by 90 tokens", Context, None),
            ("maximum context length is 3744 tokens. However, you requested 254457 tokens \
              (254201 in the messages, 256 in the completion)", SharedContext, Some(3744)),
        ];
        for (message, kind, limit) in cases {
            let found = refusal(400, message).map(|it| (it.kind, it.limit));
            assert_eq!(found, Some((kind, limit)), "{message}");
        }
    }

    #[test]
    fn other_errors_name_no_limit() {
        for (status, message) in [
            (
                429,
                "Rate limit reached on tokens per min: Limit 6000, Used 5900, Requested 800",
            ),
            (429, "Reduce max_tokens, or slow down"),
            (504, "context deadline exceeded"),
            (400, "This image format is not supported"),
            (404, "The model does not exist"),
        ] {
            assert_eq!(refusal(status, message), None, "{message}");
        }
    }

    #[test]
    fn any_number_is_read_without_overflow() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let length = random.usize(1..40);
            let number: String = (0..length).map(|_| random.digit(10)).collect();
            let found = refusal(400, &format!("can only afford {number}.")).unwrap();
            assert_eq!(found.limit, Some(number.parse().unwrap_or(u32::MAX).into()));
        }
    }
}
