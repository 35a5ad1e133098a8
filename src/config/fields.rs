//! Typed access to one JSON object of settings. Errors name the source and the key, never the value.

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
            let number = scalar(value)?
                .parse::<f64>()
                .ok()
                .filter(|n| n.fract() == 0.0 && *n >= 0.0)? as u64;
            range.contains(&number).then(|| number.try_into().ok())?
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
        Ok(self
            .read(key, "an object", |value| value.as_object().cloned())?
            .unwrap_or_default())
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
        let nested = |(index, item): (usize, &'a Value)| {
            Some(Self {
                values: item.as_object()?,
                prefix: format!("{key}[{index}]."),
                known: Vec::new(),
                ..*self
            })
        };
        let entries = value
            .as_array()
            .and_then(|items| items.iter().enumerate().map(nested).collect());
        entries.ok_or_else(|| self.wrong(key, "is not valid", "Set it to a list of objects."))
    }

    /// Replaces a whole-value `$NAME` with the caller's variable.
    pub fn expand(&self, key: &str, value: String) -> Result<String> {
        let Some(name) = variable_in(&value) else {
            return Ok(value);
        };
        let unset = || {
            self.wrong(
                key,
                &format!("refers to ${name}, which is not set"),
                "Export it, then restart Pi.",
            )
        };
        self.caller.var(name).map(str::to_owned).ok_or_else(unset)
    }

    pub fn wrong(&self, key: &str, problem: &str, fix: &str) -> Failure {
        let place = match self.overriding(key) {
            Some((variable, _)) => variable.to_owned(),
            None => format!("\"{}{key}\" in {}", self.prefix, self.file.path.display()),
        };
        Code::Config.with_fix(format!("{place} {problem}"), fix)
    }

    pub fn unknown_keys(&self) -> Vec<String> {
        let is_unknown = |key: &&String| {
            !self.known.contains(&key.as_str()) && !key.starts_with(['$', '_', '/'])
        };
        let warn = |key: &String| {
            let distance = |known: &&&str| {
                strsim::damerau_levenshtein(&known.to_lowercase(), &key.to_lowercase())
            };
            let meant = self
                .known
                .iter()
                .min_by_key(distance)
                .filter(|known| distance(known) <= 2);
            let hint = meant
                .map(|known| format!(" Did you mean \"{known}\"?"))
                .unwrap_or_default();
            format!(
                "Unknown key \"{}{}\" in {}.{hint}",
                self.prefix,
                one_line(key, 40),
                self.file.path.display()
            )
        };
        self.values.keys().filter(is_unknown).map(warn).collect()
    }

    fn overriding(&self, key: &str) -> Option<(&'static str, &str)> {
        let mut variables = OVERRIDES
            .iter()
            .filter(|(name, _)| self.prefix.is_empty() && *name == key);
        variables.find_map(|&(_, variable)| Some((variable, self.caller.var(variable)?)))
    }

    fn read<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        parse: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let overriding = self.overriding(key).map(|(_, value)| Value::from(value));
        let value = overriding
            .as_ref()
            .or_else(|| self.values.get(key))
            .filter(|value| !value.is_null());
        let invalid = || self.wrong(key, "is not valid", &format!("Set it to {expected}."));
        value
            .map(|value| parse(value).ok_or_else(invalid))
            .transpose()
    }
}

/// Variables are always text, and people quote numbers, so every scalar is read through its text.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
