//! Learns a type from its derived `Deserialize`, by answering whatever that asks for.

use std::any::type_name;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_json::Error;

use crate::agent::codex::wire::lenient::{Variant, is_flattened};

/// The key of the one entry in a sampled map.
pub const MAP_KEY: &str = "key";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Field(&'static str),
    Variant(&'static str),
    Element,
    MapValue,
}

/// What a type expects at the end of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Any,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

pub struct Samples<T> {
    /// Values that between them have every variant, and each `Option` both ways.
    pub values: Vec<T>,
    /// Every place that the type reads.
    pub places: BTreeSet<(Vec<Step>, Kind)>,
}

pub fn sample<T: Deserialize<'static>>() -> Samples<T> {
    let state = RefCell::new(State::default());
    let mut values = Vec::new();
    loop {
        let before = state.borrow().put_off;
        let value = T::deserialize(Sampler { state: &state, path: Vec::new() });
        values.push(value.unwrap_or_else(|error| panic!("{}: {error}", type_name::<T>())));
        if state.borrow().put_off == before {
            return Samples { values, places: state.into_inner().places };
        }
    }
}

#[derive(Default)]
struct State {
    places: BTreeSet<(Vec<Step>, Kind)>,
    /// How many branches of each enum or `Option` have been explored in full.
    explored: HashMap<(Vec<Step>, &'static str), usize>,
    /// Counts the times that a branch was left for a later value.
    put_off: usize,
}

#[derive(Clone)]
struct Sampler<'s> {
    state: &'s RefCell<State>,
    path: Vec<Step>,
}

impl<'s> Sampler<'s> {
    fn after(&self, step: Step) -> Sampler<'s> {
        let mut next = self.clone();
        if !matches!(step, Step::Field(name) if is_flattened(name)) {
            next.path.push(step);
        }
        next
    }

    fn record(&self, kind: Kind) {
        self.state.borrow_mut().places.insert((self.path.clone(), kind));
    }

    /// Takes the first of `count` branches that still has something unexplored in it.
    fn branch<T>(&self, count: usize, take: impl FnOnce(usize) -> T) -> T {
        let key = (self.path.clone(), type_name::<T>());
        let explored = self.state.borrow().explored.get(&key).copied().unwrap_or(0);
        let before = self.state.borrow().put_off;
        let value = take(explored.min(count - 1));
        let mut state = self.state.borrow_mut();
        let explored = explored + usize::from(state.put_off == before);
        state.explored.insert(key, explored);
        state.put_off += usize::from(explored < count);
        value
    }
}

impl IntoDeserializer<'static, Error> for Sampler<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Deserializer<'static> for Sampler<'_> {
    type Error = Error;

    /// Only a `Value` accepts the null. A type that the lenient reader lacks fails here.
    fn deserialize_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::Any);
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::Boolean);
        visitor.visit_bool(true)
    }

    fn deserialize_i64<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::Integer);
        visitor.visit_u64(1)
    }

    fn deserialize_f64<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::Number);
        visitor.visit_f64(0.5)
    }

    fn deserialize_str<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::String);
        visitor.visit_borrowed_str("sample")
    }

    fn deserialize_string<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.branch(2, |index| match index {
            0 => visitor.visit_some(self.clone()),
            _ => visitor.visit_none(),
        })
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::Array);
        visitor.visit_seq(SeqDeserializer::new(std::iter::once(self.after(Step::Element))))
    }

    fn deserialize_tuple<V: Visitor<'static>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self, len)))
    }

    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.record(Kind::Object);
        // A JSON object is passed on as it came, so it has no entries of ours to check.
        let is_json =
            type_name::<V::Value>() == type_name::<serde_json::Map<String, serde_json::Value>>();
        let entry = (!is_json).then(|| (MAP_KEY, self.after(Step::MapValue)));
        visitor.visit_map(MapDeserializer::new(entry.into_iter()))
    }

    fn deserialize_struct<V: Visitor<'static>>(
        self,
        _name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(Kind::Object);
        let entries = fields.iter().map(|&name| (name, self.after(Step::Field(name))));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        _name: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record(Kind::Any);
        self.branch(variants.len(), |index| {
            let name = variants[index];
            let content = self.after(Step::Variant(name));
            if !name.eq_ignore_ascii_case("unknown") {
                content.record(Kind::Any);
            }
            visitor.visit_enum(Variant { name, content })
        })
    }

    forward_to_deserialize_any! {
        <W: Visitor<'static>>
        i8 i16 i32 u8 u16 u32 f32 char bytes byte_buf unit unit_struct newtype_struct tuple_struct
        identifier ignored_any
    }
}
