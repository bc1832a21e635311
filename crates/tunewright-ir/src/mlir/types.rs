//! The types that an operation prints.

use super::{Op, text};

/// A ranked tensor or shared-memory buffer. A scalar has an empty shape.
#[derive(Default, Clone)]
pub struct TensorType<'a> {
    pub shape: Vec<u32>,
    pub element: &'a str,
    pub layout: &'a str,
}

impl<'a> TensorType<'a> {
    fn parse(text: &'a str) -> Self {
        let inner = ["tensor<", "!ttg.memdesc<", "!tt.tensordesc<"]
            .iter()
            .find_map(|prefix| text.strip_prefix(prefix)?.strip_suffix('>'));
        let Some(inner) = inner else {
            return Self {
                element: text,
                ..Self::default()
            };
        };
        let inner = inner
            .strip_prefix("tensor<")
            .and_then(|t| t.strip_suffix('>'))
            .unwrap_or(inner);
        let parts = text::split(inner, ",");
        let mut tensor = Self {
            shape: Vec::new(),
            element: parts[0],
            layout: parts.get(1).copied().unwrap_or_default(),
        };
        while let Some((extent, rest)) = tensor.element.split_once('x')
            && let Ok(extent) = extent.parse()
        {
            tensor.shape.push(extent);
            tensor.element = rest;
        }
        tensor
    }

    /// The width of a floating-point element, or None for any other.
    pub fn float_bits(&self) -> Option<u32> {
        let digits = self
            .element
            .strip_prefix("bf")
            .or(self.element.strip_prefix('f'))?;
        text::leading_number(digits)
    }

    /// The bits of mantissa of a floating-point element, or None for any other.
    pub fn precision(&self) -> Option<u32> {
        match self.element {
            "bf16" => Some(7),
            "f16" | "tf32" => Some(10),
            "f32" => Some(23),
            "f64" => Some(52),
            // Narrower types spell it out, as in `f8E4M3FN`.
            narrow => {
                let (_, mantissa) = narrow.strip_prefix('f')?.split_once('M')?;
                mantissa.chars().next()?.to_digit(10)
            }
        }
    }
}

impl<'a> Op<'a> {
    /// Every type that the operation prints, in order: those of operands, then those of results.
    pub fn tensors(&self) -> Vec<TensorType<'a>> {
        let sides = text::split(self.types, " -> ").into_iter();
        sides
            .map(|side| {
                side.strip_prefix('(')
                    .and_then(|s| s.strip_suffix(')'))
                    .unwrap_or(side)
            })
            .flat_map(|side| text::split(side, ", "))
            .flat_map(|item| text::split(item, " * "))
            .flat_map(|item| text::split(item, " to "))
            .map(TensorType::parse)
            .collect()
    }

    /// The last type that the operation prints, which is usually its result's.
    pub fn last_type(&self) -> TensorType<'a> {
        self.tensors().pop().unwrap_or_default()
    }

    pub fn axis(&self) -> Option<usize> {
        usize::try_from(self.number("axis")?).ok()
    }

    /// The value of an integer attribute.
    pub fn number(&self, name: &str) -> Option<i64> {
        text::attribute(self.text, name)?.parse().ok()
    }
}
