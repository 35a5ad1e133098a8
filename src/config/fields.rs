//! Typed access to an object of settings. Errors name the source and the key, never the value.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::{Caller, ConfigFile, JsonObject, file::variable_in};
use crate::{
    error::{Code, Failure, Result},
    text::one_line,
};

/// Top-level keys and the variables that override them; the first one set wins.
const OVERRIDES: &[(&str, &str)] = &[
    ("enabled", "VISION_ENABLED"),
    ("provider", "VISION_PROVIDER"),
    ("model", "VISION_MODEL"),
    ("baseUrl", "VISION_BASE_URL"),
    ("baseUrl", "VISION_API_BASE"),
    ("apiKey", "VISION_API_KEY"),
    ("maxTokens", "VISION_MAX_TOKENS"),
    ("timeout", "VISION_TIMEOUT"),
    ("cacheEnabled", "VISION_CACHE_ENABLED"),
    ("maxImageBytes", "VISION_MAX_IMAGE_BYTES"),
    ("maxImagePixels", "VISION_MAX_IMAGE_PIXELS"),
    ("maxImagesPerTurn", "VISION_MAX_IMAGES_PER_TURN"),
    ("maxConcurrentRequests", "VISION_MAX_CONCURRENT_REQUESTS"),
    ("allowPathsOutsideCwd", "VISION_ALLOW_PATHS_OUTSIDE_CWD"),
    ("toolImageAllowlist", "VISION_TOOL_IMAGE_ALLOWLIST"),
    ("cacheNamespace", "VISION_CACHE_NAMESPACE"),
    ("ocrModelDir", "VISION_OCR_MODEL_DIR"),
    ("ocrModelUrl", "VISION_OCR_MODEL_URL"),
];

pub(super) struct Fields<'a> {
    file: &'a ConfigFile,
    values: &'a JsonObject,
    caller: &'a Caller,
    /// Empty at the top level, else like `fallbacks[0].`.
    prefix: String,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn top_level(file: &'a ConfigFile, caller: &'a Caller) -> Self {
        Self {
            file,
            values: &file.values,
            caller,
            prefix: String::new(),
            known: Vec::new(),
        }
    }

    pub fn flag(&mut self, key: &'static str) -> Result<Option<bool>> {
        self.read(key, "true or false", |value| {
            match scalar(value)?.to_ascii_lowercase().as_str() {
                "true" | "1" | "yes" | "on" => Some(true),
                "false" | "0" | "no" | "off" => Some(false),
                _ => None,
            }
        })
    }

    pub fn number<N: TryFrom<u64>>(
        &mut self,
        key: &'static str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<N>> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.read(key, &expected, |value| {
            let number = whole_number(value).filter(|number| range.contains(number))?;
            number.try_into().ok()
        })
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        let text = self.read(key, "a string", |value| {
            Some(value.as_str()?.trim().to_owned())
        })?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub fn choice<T: Copy>(
        &mut self,
        key: &'static str,
        options: &[(&str, T)],
    ) -> Result<Option<T>> {
        let names: Vec<_> = options
            .iter()
            .map(|(name, _)| format!("\"{name}\""))
            .collect();
        self.read(key, &format!("one of {}", names.join(", ")), |value| {
            let given = value.as_str()?.trim();
            options
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(given))
                .map(|&(_, option)| option)
        })
    }

    pub fn list(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        self.read(key, "a list of strings", |value| match value {
            Value::Array(items) => items
                .iter()
                .map(|item| Some(item.as_str()?.trim().to_owned()))
                .collect(),
            value => Some(
                value
                    .as_str()?
                    .split(',')
                    .map(|item| item.trim().to_owned())
                    .collect(),
            ),
        })
    }

    pub fn object(&mut self, key: &'static str) -> Result<JsonObject> {
        let object = self.read(key, "an object", |value| value.as_object().cloned())?;
        Ok(object.unwrap_or_default())
    }

    pub fn text_pairs(&mut self, key: &'static str) -> Result<Vec<(String, String)>> {
        let pairs = self.read(key, "an object of strings", |value| {
            value
                .as_object()?
                .iter()
                .map(|(name, value)| Some((name.trim().to_owned(), scalar(value)?)))
                .collect()
        })?;
        Ok(pairs.unwrap_or_default())
    }

    pub fn objects(&mut self, key: &'static str) -> Result<Vec<Fields<'a>>> {
        self.known.push(key);
        let Some(value) = self.values.get(key).filter(|value| !value.is_null()) else {
            return Ok(Vec::new());
        };
        let invalid = self.wrong(key, "is not valid", "Set it to a list of objects.");
        let mut entries = Vec::new();
        for (index, item) in value.as_array().ok_or(invalid.clone())?.iter().enumerate() {
            entries.push(Self {
                values: item.as_object().ok_or(invalid.clone())?,
                prefix: format!("{key}[{index}]."),
                known: Vec::new(),
                ..*self
            });
        }
        Ok(entries)
    }

    /// Replaces a whole-value `$NAME` with the caller's variable.
    pub fn expand(&self, key: &str, value: &str) -> Result<String> {
        let Some(name) = variable_in(value) else {
            return Ok(value.to_owned());
        };
        match self.caller.var(name) {
            Some(value) => Ok(value.to_owned()),
            None => {
                let problem = format!("refers to ${name}, which is not set");
                Err(self.wrong(key, &problem, "Export it, then restart Pi."))
            }
        }
    }

    pub fn is_overridden(&self, key: &str) -> bool {
        self.overriding(key).is_some()
    }

    pub fn wrong(&self, key: &str, problem: &str, fix: &str) -> Failure {
        let place = match self.overriding(key) {
            Some((variable, _)) => variable.to_owned(),
            None => format!("\"{}{key}\" in {}", self.prefix, self.file.path.display()),
        };
        Code::Config.with_fix(format!("{place} {problem}"), fix)
    }

    /// A warning for each key that has not been asked for. `$schema` and `_comment` get none.
    pub fn unknown_keys(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for key in self.values.keys() {
            if self.known.contains(&key.as_str()) || key.starts_with(['$', '_', '/']) {
                continue;
            }
            let name = format!("{}{}", self.prefix, one_line(key, 40));
            let mut warning = format!("Unknown key \"{name}\" in {}.", self.file.path.display());
            if let Some(meant) = self.known_key_like(key) {
                warning.push_str(&format!(" Did you mean \"{meant}\"?"));
            }
            warnings.push(warning);
        }
        warnings
    }

    fn known_key_like(&self, key: &str) -> Option<&str> {
        let key = key.to_lowercase();
        let by_distance = self.known.iter().map(|&known| {
            let distance = strsim::damerau_levenshtein(&known.to_lowercase(), &key);
            (distance, known)
        });
        let (distance, nearest) = by_distance.min()?;
        (distance <= 2).then_some(nearest)
    }

    fn overriding(&self, key: &str) -> Option<(&'static str, &str)> {
        if !self.prefix.is_empty() {
            return None;
        }
        variables_for(key).find_map(|variable| Some((variable, self.caller.var(variable)?)))
    }

    fn read<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        parse: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let overriding = self.overriding(key).map(|(_, value)| Value::from(value));
        let value = overriding.as_ref().or_else(|| self.values.get(key));
        let Some(value) = value.filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        match parse(value) {
            Some(parsed) => Ok(Some(parsed)),
            None => Err(self.wrong(key, "is not valid", &format!("Set it to {expected}."))),
        }
    }
}

/// The variables that override a top-level key.
pub fn variables_for(key: &str) -> impl Iterator<Item = &'static str> {
    OVERRIDES
        .iter()
        .filter(move |(name, _)| *name == key)
        .map(|(_, variable)| *variable)
}

/// Variables are always text, and people quote numbers, so every scalar is read through its text.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn whole_number(value: &Value) -> Option<u64> {
    let number: f64 = scalar(value)?.parse().ok()?;
    (number.fract() == 0.0 && number >= 0.0).then_some(number as u64)
}
