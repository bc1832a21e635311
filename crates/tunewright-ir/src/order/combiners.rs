//! The operations that reductions combine values with.

use crate::mlir::Op;

/// These are associative and commutative in every bit.
const ORDER_FREE: [&str; 13] = [
    "arith.addi",
    "arith.muli",
    "arith.andi",
    "arith.ori",
    "arith.xori",
    "arith.maxsi",
    "arith.maxui",
    "arith.minsi",
    "arith.minui",
    "arith.maxnumf",
    "arith.minnumf",
    "arith.maximumf",
    "arith.minimumf",
];

/// These are commutative, so all the lanes of a butterfly end with the same value.
const COMMUTATIVE: [&str; 2] = ["arith.addf", "arith.mulf"];

pub fn order_free(name: &str) -> Option<&'static str> {
    ORDER_FREE.into_iter().find(|&free| free == name)
}

/// The operation that combines two values, if the combiner is that and no more.
pub fn sole_operation(op: &Op) -> Option<&'static str> {
    let [only, _return] = &op.blocks().next()?.ops[..] else {
        return None;
    };
    let ([a, b], [left, right]) = (&only.operands[..], op.arguments(0)) else {
        return None;
    };
    let plain =
        ((a, b) == (left, right) || (b, a) == (left, right)) && op.yielded(0) == only.results;
    ORDER_FREE
        .into_iter()
        .chain(COMMUTATIVE)
        .find(|&name| plain && name == only.name)
}
