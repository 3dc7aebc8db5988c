//! Arithmetic over named values, as in `ceil_div(tokens * hidden_size, 256)`.

mod syntax;

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::value::Value;
use super::variables::Variables;
use syntax::{Node, Operator};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
pub struct Expression {
    text: String,
    #[schemars(skip)]
    tree: Node,
}

impl Expression {
    pub fn of_name(name: &str) -> Self {
        Self { text: name.into(), tree: Node::Name(name.into()) }
    }

    /// In whole numbers, where `/` rounds towards zero as it does in C.
    pub fn integer(&self, variables: &Variables) -> Result<i64> {
        let leaf = |value: &Value| value.whole().ok_or_else(|| anyhow!("`{value}` is not a whole number"));
        self.evaluate(&leaf, &|name| leaf(variables.get(name)?).with_context(|| format!("`{name}`")), whole)
    }

    /// In floating point, over a case's axes and its model's fields.
    pub fn number(&self, variables: &Variables) -> Result<f64> {
        self.evaluate(&numeric, &|name| numeric(variables.get(name)?).with_context(|| format!("`{name}`")), fractional)
    }

    /// In floating point, over any names. The result is finite.
    pub fn real(&self, lookup: impl Fn(&str) -> Option<f64>) -> Result<f64> {
        self.evaluate(&numeric, &|name| lookup(name).ok_or_else(|| anyhow!("`{name}` has no value")), fractional)
    }

    /// The names that it uses, from left to right.
    pub fn names(&self) -> Vec<&str> {
        self.tree.names()
    }

    fn evaluate<T: Copy>(
        &self,
        literal: &dyn Fn(&Value) -> Result<T>,
        named: &dyn Fn(&str) -> Result<T>,
        apply: fn(Operator, T, T) -> Result<T>,
    ) -> Result<T> {
        self.tree.fold(literal, named, apply).with_context(|| format!("in `{self}`"))
    }
}

fn numeric(value: &Value) -> Result<f64> {
    value.number().ok_or_else(|| anyhow!("`{value}` is not a number"))
}

fn whole(operator: Operator, left: i64, right: i64) -> Result<i64> {
    ensure!(right != 0 || !operator.divides(), "it divides by zero");
    let result = match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide => left.checked_div(right),
        Operator::Remainder => left.checked_rem(right),
        Operator::CeilDiv => {
            left.checked_div(right).map(|quotient| quotient + i64::from(left % right != 0 && (left < 0) == (right < 0)))
        }
        Operator::Power => {
            ensure!(right >= 0, "a negative power is not a whole number");
            u32::try_from(right).ok().and_then(|power| left.checked_pow(power))
        }
        Operator::Min => Some(left.min(right)),
        Operator::Max => Some(left.max(right)),
    };
    result.context("the result does not fit in 64 bits")
}

fn fractional(operator: Operator, left: f64, right: f64) -> Result<f64> {
    ensure!(right != 0.0 || !operator.divides(), "it divides by zero");
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::Remainder => left % right,
        Operator::CeilDiv => (left / right).ceil(),
        Operator::Power => left.powf(right),
        Operator::Min => left.min(right),
        Operator::Max => left.max(right),
    };
    ensure!(result.is_finite(), "the result is not a finite number");
    Ok(result)
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shown = || text.chars().take(80).collect::<String>();
        let tree = syntax::parse(text).map_err(|problem| format!("cannot read `{}`: {problem}", shown()))?;
        Ok(Self { text: text.trim().to_owned(), tree })
    }
}

impl TryFrom<Value> for Expression {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        match written {
            Value::Text(text) => text.parse(),
            Value::Flag(flag) => Err(format!("`{flag}` is not a number or an expression such as \"2 * n\"")),
            number => Ok(Self { text: number.to_string(), tree: Node::Literal(number) }),
        }
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
mod tests;
