//! Values that may be written in two ways. Serde's untagged enums would do, but their errors name
//! neither the wrong key nor its line.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OrList<T> {
    One(T),
    List(Vec<T>),
}

#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum OrTable<Short, Table> {
    Short(Short),
    Table(Table),
}

impl<T> OrList<T> {
    pub fn items(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::List(items) => items,
        }
    }
}

impl<T> Default for OrList<T> {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

/// An array of tables, for which one pair of brackets is a common slip.
pub fn tables<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    match OrTable::deserialize(deserializer)? {
        OrTable::Short(tables) => Ok(tables),
        OrTable::Table(IgnoredAny) => Err(Error::custom("this table needs double brackets, as in [[case]]")),
    }
}

struct Form<T>(PhantomData<T>);

/// The visitor's methods for single values, which `$wrap` holds.
macro_rules! visit_scalars {
    ($wrap:path) => {
        visit_scalars!($wrap, visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);
    };
    ($wrap:path, $($method:ident $scalar:ty),+) => {
        $(fn $method<E: Error>(self, scalar: $scalar) -> Result<Self::Value, E> {
            Deserialize::deserialize(scalar.into_deserializer()).map($wrap)
        })+
    };
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Form<OrList<T>> {
    type Value = OrList<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("one value or a list")
    }

    visit_scalars!(OrList::One);

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(OrList::List)
    }
}

impl<'de, Short: Deserialize<'de>, Table: Deserialize<'de>> Visitor<'de> for Form<OrTable<Short, Table>> {
    type Value = OrTable<Short, Table>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value, a list or a table")
    }

    visit_scalars!(OrTable::Short);

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Short::deserialize(SeqAccessDeserializer::new(items)).map(OrTable::Short)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(entries)).map(OrTable::Table)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Form::<Self>(PhantomData))
    }
}

impl<'de, Short: Deserialize<'de>, Table: Deserialize<'de>> Deserialize<'de> for OrTable<Short, Table> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Form::<Self>(PhantomData))
    }
}
