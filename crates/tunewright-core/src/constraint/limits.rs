//! The bounds that keep any constraint from hanging or exhausting the stack.

/// Bytes of text. Leaves room for a generated list of some hundred alternatives.
pub const MAX_TEXT_BYTES: usize = 16_384;

/// Levels of brackets, prefix operators, `**` and `else`. Chains such as `a + b + c` are stored
/// flat, so this alone bounds the recursion of parsing, evaluating and dropping.
pub const MAX_NESTING: usize = 50;

/// Bits of an integer: well past the largest float, yet any operation takes microseconds.
pub const MAX_INTEGER_BITS: u64 = 4096;

/// Items of a sequence that is computed or walked. Nested items and bytes of text count too,
/// since comparing visits them all.
pub const MAX_ITEMS: usize = 16_384;
