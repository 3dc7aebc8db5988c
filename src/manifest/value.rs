//! One value of an axis or of a model's field.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Value {
    Integer(i64),
    /// Always finite.
    Real(f64),
    Flag(bool),
    Text(String),
}

impl Value {
    /// A value from the command line. It is a number only if it would be written back the same,
    /// so that `007` and `1.10` keep their names.
    pub fn typed(text: &str) -> Self {
        let real = || text.parse().ok().filter(|real: &f64| real.is_finite()).map(Self::Real);
        let value = text.parse().ok().map(Self::Integer).or_else(real).or_else(|| text.parse().ok().map(Self::Flag));
        value.filter(|value| value.to_string() == text).unwrap_or_else(|| Self::Text(text.to_owned()))
    }

    /// Whether the two are one value, as `8`, `8.0` and `"8"` are.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(_), _) | (_, Self::Text(_)) => self.to_string() == other.to_string(),
            _ => self == other || self.whole().is_some_and(|whole| Some(whole) == other.whole()),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(*number as f64),
            Self::Real(number) => Some(*number),
            Self::Flag(flag) => Some(f64::from(*flag)),
            Self::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    pub fn whole(&self) -> Option<i64> {
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Self::Integer(number) => Some(*number),
            _ => {
                self.number().filter(|number| number.fract() == 0.0 && number.abs() <= EXACT).map(|whole| whole as i64)
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            // `1.0` stays `1.0`, in names and in a `#define`.
            Self::Real(number) => write!(f, "{number:?}"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Scalar)
    }
}

struct Scalar;

impl<'de> de::Visitor<'de> for Scalar {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number or a string")
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Integer(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(i64::try_from(number).map_or(Value::Real(number as f64), Value::Integer))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        if number.is_finite() { Ok(Value::Real(number)) } else { Err(E::custom("a number must be finite")) }
    }

    fn visit_map<A: de::MapAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        Err(de::Error::custom("expected a number or a string; put a date, or a key with a dot in it, in quotes"))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }
}
