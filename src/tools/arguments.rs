//! Telling a model what a tool takes, and reading what the model gives.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::error::{Code, Result};

/// Every word of it is sent with each request to the main model, so it is terse.
#[derive(Serialize)]
pub struct Definition {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Schema,
}

impl Definition {
    /// The doc comments on the fields of `Arguments` are what the model is told of them.
    pub(super) fn of<Arguments: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(simplify));
        settings.meta_schema = None;
        settings.inline_subschemas = true;
        let mut parameters = settings
            .into_generator()
            .into_root_schema_for::<Arguments>();
        parameters.remove("description");
        Self {
            name,
            description,
            parameters,
        }
    }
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

pub(super) fn parse<T: DeserializeOwned>(mut arguments: Value) -> Result<T> {
    // Models fill in what they mean to leave out.
    if let Some(given) = arguments.as_object_mut() {
        given.retain(|_, value| !value.is_null() && *value != "");
    }
    serde_path_to_error::deserialize(arguments).map_err(|error| Code::BadArgument.because(error))
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(source)? {
        Value::String(one) => Ok(vec![one]),
        many => serde_json::from_value(many).map_err(serde::de::Error::custom),
    }
}
