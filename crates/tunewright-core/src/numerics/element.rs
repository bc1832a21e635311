//! The types of the numbers in an output, described so that one routine can read them all.

/// A floating-point format: a sign bit, an exponent and a mantissa.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Float {
    /// Bits after the binary point.
    pub mantissa_bits: u32,
    /// What is subtracted from the exponent field.
    pub bias: i32,
    /// The bits, sign aside, of the largest finite value.
    pub largest: u64,
    /// Whether the code after `largest` is infinity. Every other code above it is NaN.
    pub has_infinity: bool,
    /// Whether the code of negative zero means NaN instead.
    pub negative_zero_is_nan: bool,
    /// The default relative tolerance: a few roundings of a narrow format, or a long sum's error
    /// in a wide one.
    pub rtol: f64,
}

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    /// The name that torch and NumPy use.
    pub name: &'static str,
    /// 1, 2, 4 or 8.
    pub bytes: usize,
    /// `None` for integers.
    pub float: Option<Float>,
    /// Whether the top bit is a sign.
    pub signed: bool,
}

const fn integer(name: &'static str, bytes: usize, signed: bool) -> Element {
    Element {
        name,
        bytes,
        float: None,
        signed,
    }
}

/// What a format does with its highest codes.
enum Specials {
    Ieee,
    OneNan,
    NegativeZeroNan,
}

const fn float(
    name: &'static str,
    bytes: usize,
    mantissa_bits: u32,
    specials: Specials,
    rtol: f64,
) -> Element {
    let magnitude_bits = 8 * bytes as u32 - 1;
    let highest = (1 << magnitude_bits) - 1;
    let bias = (1 << (magnitude_bits - mantissa_bits - 1)) - 1;
    let (largest, bias) = match specials {
        Specials::Ieee => (highest - (1 << mantissa_bits), bias),
        Specials::OneNan => (highest - 1, bias),
        Specials::NegativeZeroNan => (highest, bias + 1),
    };
    Element {
        float: Some(Float {
            mantissa_bits,
            bias,
            largest,
            has_infinity: matches!(specials, Specials::Ieee),
            negative_zero_is_nan: matches!(specials, Specials::NegativeZeroNan),
            rtol,
        }),
        ..integer(name, bytes, true)
    }
}

impl Element {
    /// Bytes with no other meaning.
    pub const BYTE: Self = integer("uint8", 1, false);

    /// A double.
    pub const FLOAT64: Self = float("float64", 8, 52, Specials::Ieee, 1e-10);

    /// Every type that can be compared.
    pub const ALL: &[Self] = &[
        Self::FLOAT64,
        float("float32", 4, 23, Specials::Ieee, 1e-4),
        float("float16", 2, 10, Specials::Ieee, 4e-3),
        float("bfloat16", 2, 7, Specials::Ieee, 2e-2),
        float("float8_e4m3fn", 1, 3, Specials::OneNan, 0.125),
        float("float8_e4m3fnuz", 1, 3, Specials::NegativeZeroNan, 0.125),
        float("float8_e5m2", 1, 2, Specials::Ieee, 0.25),
        float("float8_e5m2fnuz", 1, 2, Specials::NegativeZeroNan, 0.25),
        integer("int8", 1, true),
        integer("int16", 2, true),
        integer("int32", 4, true),
        integer("int64", 8, true),
        Self::BYTE,
        integer("uint16", 2, false),
        integer("uint32", 4, false),
        integer("uint64", 8, false),
    ];

    /// The type called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.name == name)
    }

    /// The element's top bit.
    pub fn sign_bit(&self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    /// The element with every bit set, which is what an output is poisoned with.
    pub fn poison(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.bytes)
    }

    /// The bits at `index` of a little-endian array.
    pub fn read(&self, array: &[u8], index: usize) -> u64 {
        let bytes = array[index * self.bytes..][..self.bytes].iter();
        bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// Sets the bits at `index` of a little-endian array.
    pub fn write(&self, array: &mut [u8], index: usize, bits: u64) {
        array[index * self.bytes..][..self.bytes]
            .copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
    }

    /// The number that `bits` stand for.
    pub fn value(&self, bits: u64) -> f64 {
        let negative = self.signed && bits & self.sign_bit() != 0;
        let Some(float) = self.float else {
            let extended = if negative { !self.poison() } else { 0 } | bits;
            return if negative {
                extended as i64 as f64
            } else {
                bits as f64
            };
        };
        let magnitude = bits & !self.sign_bit();
        let size = if float.has_infinity && magnitude == float.largest + 1 {
            f64::INFINITY
        } else if magnitude > float.largest
            || (float.negative_zero_is_nan && bits == self.sign_bit())
        {
            f64::NAN
        } else {
            f64::from_bits(magnitude << (52 - float.mantissa_bits)) * float.rescale()
        };
        if negative { -size } else { size }
    }

    /// Values this large are masks or sentinels, and say nothing of an output's scale.
    pub fn sentinel_size(&self) -> f64 {
        const USUAL_MASK: f64 = 1e9;
        let largest = |float: Float| self.value(float.largest).min(USUAL_MASK);
        self.float.map_or(0.0, largest)
    }
}

impl Float {
    /// The distance from 1 to the next value.
    pub fn epsilon(&self) -> f64 {
        0.5_f64.powi(self.mantissa_bits as i32)
    }

    /// What turns this format's bits, moved up into a double's, into their value.
    pub fn rescale(&self) -> f64 {
        2.0_f64.powi(1023 - self.bias)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_are_read_as_their_format_defines() {
        let cases = [
            (
                "float32",
                u64::from((-1.5e-40_f32).to_bits()),
                f64::from(-1.5e-40_f32),
            ),
            ("float64", 0.1_f64.to_bits(), 0.1),
            ("float16", 0x7bff, 65504.0),
            ("float16", 0x0001, 2.0_f64.powi(-24)),
            ("float16", 0xfc00, f64::NEG_INFINITY),
            ("bfloat16", 0xc0a0, -5.0),
            ("float8_e4m3fn", 0x7e, 448.0),
            ("float8_e4m3fnuz", 0x7f, 240.0),
            ("float8_e5m2", 0x7b, 57344.0),
            ("float8_e5m2fnuz", 0x7f, 57344.0),
            ("int16", 0xfffe, -2.0),
            ("uint16", 0xfffe, 65534.0),
        ];
        for (name, bits, value) in cases {
            assert_eq!(Element::named(name).unwrap().value(bits), value, "{name}");
        }
        for (name, bits) in [
            ("float16", 0x7c01),
            ("float8_e4m3fn", 0xff),
            ("float8_e5m2fnuz", 0x80),
        ] {
            assert!(Element::named(name).unwrap().value(bits).is_nan(), "{name}");
        }
    }
}
