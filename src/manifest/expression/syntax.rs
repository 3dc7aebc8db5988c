//! An expression's text, read into a tree.

use crate::input::toml_file::did_you_mean;
use crate::manifest::value::Value;

/// These two bound the tree's depth, and so the stack that walking it takes.
const LONGEST: usize = 1000;
const DEEPEST: usize = 32;

const FUNCTIONS: [(&str, Operator); 3] =
    [("ceil_div", Operator::CeilDiv), ("min", Operator::Min), ("max", Operator::Max)];
const SIZES: [(&str, i64); 8] = [
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("TiB", 1 << 40),
    ("KB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("TB", 1_000_000_000_000),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Literal(Value),
    Name(String),
    Apply(Operator, Box<(Node, Node)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    CeilDiv,
    Min,
    Max,
}

impl Operator {
    pub fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::Remainder | Self::CeilDiv)
    }

    fn of(self, left: Node, right: Node) -> Node {
        Node::Apply(self, Box::new((left, right)))
    }
}

impl Node {
    pub fn fold<T, E>(
        &self,
        literal: &dyn Fn(&Value) -> Result<T, E>,
        named: &dyn Fn(&str) -> Result<T, E>,
        apply: fn(Operator, T, T) -> Result<T, E>,
    ) -> Result<T, E> {
        match self {
            Self::Literal(value) => literal(value),
            Self::Name(name) => named(name),
            Self::Apply(operator, sides) => {
                apply(*operator, sides.0.fold(literal, named, apply)?, sides.1.fold(literal, named, apply)?)
            }
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Apply(_, sides) => [sides.0.names(), sides.1.names()].concat(),
        }
    }
}

type Parsed = Result<Node, String>;

pub fn parse(text: &str) -> Parsed {
    if text.len() > LONGEST {
        return Err(format!("it is longer than the limit of {LONGEST} bytes"));
    }
    let mut parser = Parser { rest: text.trim(), depth: 0 };
    let tree = parser.sum()?;
    if parser.rest.is_empty() { Ok(tree) } else { Err(parser.expected("one of + - * / % **")) }
}

struct Parser<'a> {
    /// Never starts with a space.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Parsed {
        self.chain(&[("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain(&[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)], Self::factor)
    }

    fn chain(&mut self, operators: &[(&str, Operator)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut tree = operand(self)?;
        while let Some((_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            tree = operator.of(tree, operand(self)?);
        }
        Ok(tree)
    }

    /// Every recursion passes through here.
    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("it nests deeper than the limit of {DEEPEST}"));
        }
        let tree = if self.eat("-") {
            Operator::Subtract.of(Node::Literal(Value::Integer(0)), self.factor()?)
        } else {
            let base = self.atom()?;
            if self.eat("**") { Operator::Power.of(base, self.factor()?) } else { base }
        };
        self.depth -= 1;
        Ok(tree)
    }

    fn atom(&mut self) -> Parsed {
        if self.eat("(") {
            let inner = self.sum()?;
            return self.require(")").map(|()| inner);
        }
        if let Some(quoted) = self.rest.strip_prefix('`') {
            let (name, _) = quoted.split_once('`').ok_or("a backtick is never closed")?;
            self.take(name.len() + 2);
            return Ok(Node::Name(name.to_owned()));
        }
        match self.rest.chars().next() {
            Some('0'..='9' | '.') => self.number(),
            Some(first) if first.is_alphabetic() || first == '_' => {
                let name = self.take(self.word().len());
                if self.eat("(") { self.call(name) } else { Ok(Node::Name(name.to_owned())) }
            }
            Some('{') => Err("names need no braces in an expression".into()),
            _ => Err(self.expected("a number, a name or `(`")),
        }
    }

    fn number(&mut self) -> Parsed {
        let rest = self.rest;
        let digits_end = |from: usize| {
            rest[from..].find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).map_or(rest.len(), |at| from + at)
        };
        let mantissa = digits_end(0);
        let end = match rest.as_bytes()[mantissa..] {
            [b'e' | b'E', b'+' | b'-', ..] => digits_end(mantissa + 2),
            [b'e' | b'E', ..] => digits_end(mantissa + 1),
            _ => mantissa,
        };
        let digits = self.take(end).replace('_', "");
        let real = || digits.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real);
        let value = digits.parse().ok().map(Value::Integer).or_else(real);
        let literal = Node::Literal(value.ok_or_else(|| format!("`{digits}` is not a number"))?);
        Ok(match SIZES.iter().find(|(unit, _)| *unit == self.word()) {
            Some((unit, bytes)) => {
                self.take(unit.len());
                Operator::Multiply.of(literal, Node::Literal(Value::Integer(*bytes)))
            }
            None => literal,
        })
    }

    fn call(&mut self, name: &str) -> Parsed {
        let Some((_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            let known = FUNCTIONS.map(|(known, _)| known);
            return Err(format!("`{name}` is not one of {}{}", known.join(", "), did_you_mean(name, known)));
        };
        let left = self.sum()?;
        self.require(",")?;
        let right = self.sum()?;
        self.require(")").map(|()| function.of(left, right))
    }

    fn word(&self) -> &'a str {
        self.rest.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.'))).next().unwrap_or_default()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.rest.starts_with(symbol);
        if found {
            self.take(symbol.len());
        }
        found
    }

    fn require(&mut self, symbol: &str) -> Result<(), String> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before `{}`", rest.chars().take(20).collect::<String>()),
        }
    }
}
