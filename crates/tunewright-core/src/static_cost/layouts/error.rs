//! What can be wrong with a graph.

/// Why a graph cannot be built, or has no layouts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are names, as the messages show")]
pub enum GraphError {
    /// An op's name is taken.
    #[error("the graph already has an op `{op}`")]
    RepeatedOp { op: String },
    /// An op has no layout to work in.
    #[error("op `{op}` has no layout")]
    NoLayout { op: String },
    /// An op has two costs for one layout.
    #[error("op `{op}` has the layout `{layout}` twice")]
    RepeatedLayout { op: String, layout: String },
    /// A tensor names an op that has not been added.
    #[error("the graph has no op `{op}`; add ops before their tensors")]
    UnknownOp { op: String },
    /// The graph has a cycle.
    #[error("op `{op}` depends on its own output")]
    Cycle { op: String },
    /// Every choice that was tried needs a conversion that cannot be done.
    #[error(
        "found no layouts that fit together: in the closest, `{producer}` writes `{from}`, which cannot be converted to the `{to}` that `{consumer}` reads"
    )]
    NoConversion {
        producer: String,
        from: String,
        consumer: String,
        to: String,
    },
}
