//! Reading JSON into derived types so that a bad field costs only itself.
//!
//! - A field that is missing, null or of another type is empty, zero or false.
//! - An `Option` is `None` in those cases. It must be read with [`or_none`].
//! - An enum is named by a string, or by an object's `type`. Its last variant is `Unknown`, marked
//!   `#[serde(other)]`. Serde's own `tag`, `untagged` and `flatten` would bypass this reader.
//! - A field whose name is given a leading dot is read from its parent's object.
//! - Each member of a tuple is read from the same value.

use serde::de::value::{EnumAccessDeserializer, MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, EnumAccess, IntoDeserializer, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Value};

pub fn is_flattened(field: &str) -> bool {
    field.starts_with('.')
}

pub fn read<'a, T: Deserialize<'a> + Default>(json: &'a Value) -> T {
    T::deserialize(Reader::new(json)).unwrap_or_default()
}

/// Reads an enum whose variants are named after methods and hold their params.
pub fn read_method<'a, T: Deserialize<'a>>(
    method: &str,
    params: impl Deserializer<'a, Error = Error>,
) -> Result<T, Error> {
    T::deserialize(EnumAccessDeserializer::new(Variant { name: method, content: params }))
}

pub fn or_none<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(field).unwrap_or(None))
}

/// A field together with what was sent, for where something unreadable must still be noticed.
#[derive(Default, Deserialize)]
#[serde(from = "(T, Value)")]
pub struct WithJson<T> {
    pub value: T,
    pub json: Value,
}

impl<T> From<(T, Value)> for WithJson<T> {
    fn from((value, json): (T, Value)) -> WithJson<T> {
        WithJson { value, json }
    }
}

/// An `Option` for where no attribute can name `or_none`, such as in a list.
#[derive(Deserialize)]
#[serde(transparent, bound = "T: Deserialize<'de>")]
pub struct Optional<T>(#[serde(deserialize_with = "or_none")] pub Option<T>);

impl<T> Default for Optional<T> {
    fn default() -> Optional<T> {
        Optional(None)
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    json: &'a Value,
    /// Whether a wrong type is an error, for `or_none` to catch.
    is_optional: bool,
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a Value) -> Reader<'a> {
        Reader { json, is_optional: false }
    }

    fn field(self, name: &str) -> Reader<'a> {
        Reader::new(if is_flattened(name) { self.json } else { &self.json[name] })
    }

    fn or_empty<T>(self, found: Option<T>, empty: T) -> Result<T, Error> {
        match found {
            None if self.is_optional => Err(serde::de::Error::custom("wrong type")),
            found => Ok(found.unwrap_or(empty)),
        }
    }
}

impl<'a> IntoDeserializer<'a, Error> for Reader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.json.deserialize_any(visitor)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.or_empty(self.json.as_bool(), false)?)
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i64(self.or_empty(self.json.as_i64(), 0)?)
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(self.or_empty(self.json.as_u64(), 0)?)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.or_empty(self.json.as_f64(), 0.0)?)
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.or_empty(self.json.as_str(), "")?)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.json {
            Value::Null => visitor.visit_none(),
            json => visitor.visit_some(Reader { json, is_optional: true }),
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let elements = self.or_empty(self.json.as_array().map(Vec::as_slice), &[])?;
        visitor.visit_seq(SeqDeserializer::new(elements.iter().map(Reader::new)))
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self, len)))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let object = self.or_empty(self.json.as_object().map(Some), None)?;
        let entries = object.into_iter().flatten();
        let entries = entries.map(|(key, json)| (key.as_str(), Reader::new(json)));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.or_empty(self.json.as_object().map(Some), None)?;
        let entries = fields.iter().map(|&name| (name, self.field(name)));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _name: &str,
        _variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let name = self.or_empty(self.json.as_str().or(self.json["type"].as_str()), "")?;
        visitor.visit_enum(Variant { name, content: Reader::new(self.json) })
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i32 u8 u16 u32 f32 char bytes byte_buf unit unit_struct newtype_struct tuple_struct
        identifier ignored_any
    }
}

/// A variant's name and content, however the two were found.
pub struct Variant<'n, D> {
    pub name: &'n str,
    pub content: D,
}

impl<'a, D: Deserializer<'a, Error = Error>> EnumAccess<'a> for Variant<'_, D> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(self.name))?, self))
    }
}

impl<'a, D: Deserializer<'a, Error = Error>> VariantAccess<'a> for Variant<'_, D> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.content)
    }

    fn tuple_variant<V: Visitor<'a>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.content.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.content.deserialize_struct("", fields, visitor)
    }
}
