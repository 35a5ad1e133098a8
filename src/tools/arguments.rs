//! Telling a model what a tool takes, and reading what the model gives.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    document::Pages,
    error::{Code, Result},
};

/// Every word of it is sent with each request to the main model, so it is terse.
#[derive(Serialize)]
pub struct Definition {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Schema,
    #[serde(skip)]
    pub effect: Effect,
}

/// What a call can change, for clients that ask their user before some.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// Nothing but our cache.
    None,
    AddsToLibrary,
    WritesFiles,
}

impl Definition {
    /// The doc comments on the fields of `Arguments` are what the model is told of them.
    pub(super) fn of<Arguments: JsonSchema>(
        name: &'static str,
        description: &'static str,
        effect: Effect,
    ) -> Self {
        Self {
            name,
            description,
            parameters: schema_of::<Arguments>(),
            effect,
        }
    }
}

fn schema_of<Arguments: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(simplify));
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<Arguments>();
    schema.remove("description");
    schema
}

/// Leaves what every provider accepts. A model omits an argument instead of sending null.
fn simplify(schema: &mut Schema) {
    for keyword in ["title", "format", "default", "minimum"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(kinds)) = schema.get("type") {
        schema.insert("type".into(), kinds[0].clone());
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}

pub(super) fn parse<T: DeserializeOwned + JsonSchema>(mut arguments: Value) -> Result<T> {
    if let Some(given) = arguments.as_object_mut() {
        // Models fill in what they mean to leave out.
        given.retain(|_, value| !value.is_null() && *value != "");
        let schema = schema_of::<T>().to_value();
        for (name, value) in given {
            let expected_type = schema["properties"][name]["type"].as_str();
            unquote(value, expected_type.unwrap_or_default());
        }
    }
    serde_path_to_error::deserialize(arguments).map_err(|error| Code::BadArgument.because(error))
}

/// Some models and clients send a list, a number or a flag as JSON in a string.
fn unquote(value: &mut Value, expected_type: &str) {
    let inner = value.as_str().and_then(|it| serde_json::from_str(it).ok());
    match (inner, expected_type) {
        (Some(inner @ Value::Array(_)), "array")
        | (Some(inner @ Value::Bool(_)), "boolean")
        | (Some(inner @ Value::Number(_)), "integer") => *value = inner,
        _ => {}
    }
}

/// Models write pages as text, as a number, or as a list.
pub(super) fn pages<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Pages>, D::Error> {
    let given = Value::deserialize(source)?
        .to_string()
        .replace(['"', '[', ']'], "");
    let pages = Some(given).filter(|it| !it.is_empty()).map(|it| it.parse());
    pages.transpose().map_err(serde::de::Error::custom)
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(source)? {
        Value::String(one) => Ok(vec![one]),
        many => serde_json::from_value(many).map_err(serde::de::Error::custom),
    }
}
