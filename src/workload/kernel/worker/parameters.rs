//! A kernel's parameters against the manifest's arguments. The driver checks nothing: it would read
//! a float as an int, or a pointer from nowhere.

use std::fmt;

use anyhow::{Result, ensure};

use crate::manifest::kernel::{Argument, TensorMap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameter {
    pub size: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pointer,
    Float,
    /// At 8 bytes this may be a pointer, which PTX does not always mark.
    Integer,
    /// A struct, such as `__half`, or anything in a cubin.
    Unknown,
}

pub fn check(parameters: &[Parameter], args: &[Argument]) -> Result<()> {
    ensure!(
        parameters.len() == args.len(),
        "there are {}, but it takes {} ({})",
        args.len(),
        parameters.len(),
        parameters.iter().map(Parameter::to_string).collect::<Vec<_>>().join(", ")
    );
    for ((parameter, argument), position) in parameters.iter().zip(args).zip(1..) {
        ensure!(parameter.takes(argument), "argument {position} is {argument}, but the parameter is {parameter}");
    }
    Ok(())
}

impl Parameter {
    fn takes(self, argument: &Argument) -> bool {
        let Argument::Scalar { element, bits } = *argument else {
            let is_address =
                matches!(argument, Argument::Buffer(_) | Argument::TensorMap(TensorMap { by_pointer: true, .. }));
            return self.size == argument.layout().0
                && if is_address { self.kind != Kind::Float } else { self.kind == Kind::Unknown };
        };
        self.size == element.size()
            && match self.kind {
                Kind::Pointer => !element.is_float() && bits == 0,
                Kind::Float => element.is_float(),
                // Kernels without NVIDIA's headers take narrow floats as their bits.
                Kind::Integer => !element.is_float() || self.size <= 2,
                Kind::Unknown => true,
            }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bits = self.size.saturating_mul(8);
        match self.kind {
            Kind::Pointer => write!(f, "a pointer"),
            Kind::Integer if self.size == 8 => write!(f, "a pointer or a 64-bit integer"),
            Kind::Integer => write!(f, "an integer of {bits} bits"),
            Kind::Float => write!(f, "a float of {bits} bits"),
            Kind::Unknown if self.size > 8 => write!(f, "a value of {} bytes", self.size),
            Kind::Unknown => write!(f, "a value of {bits} bits"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::kernel::{Buffer, Element, Fill};

    #[test]
    fn sizes_and_kinds_must_agree() {
        let scalar = |element, bits| Argument::Scalar { element, bits };
        let buffer =
            Buffer { element: Element::F32, len: 1, fill: Fill::Normal, file: None, output: false, in_place: false };
        let buffer = Argument::Buffer(buffer);
        for (size, kind, argument, fits) in [
            (8, Kind::Integer, buffer.clone(), true),
            (8, Kind::Float, buffer.clone(), false),
            (4, Kind::Unknown, buffer, false),
            (4, Kind::Float, scalar(Element::I32, 1), false),
            (4, Kind::Integer, scalar(Element::F32, 1), false),
            (8, Kind::Integer, scalar(Element::I32, 1), false),
            (2, Kind::Unknown, scalar(Element::F16, 1), true),
            (8, Kind::Pointer, scalar(Element::U64, 0), true),
            (8, Kind::Pointer, scalar(Element::I64, 4096), false),
        ] {
            assert_eq!(Parameter { size, kind }.takes(&argument), fits, "{size} {kind:?} {argument}");
        }
    }
}
