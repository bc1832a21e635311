//! What a kernel does with its pointer and descriptor arguments.
//!
//! The TTIR becomes a graph whose edges say "this value feeds that one". Every question is then
//! one of reachability, which needs no order of evaluation and so covers loops and calls alike.

mod flow;

use crate::Unreadable;
use crate::mlir::{Module, text};
use flow::{Flow, reachable};

/// A launch passes at most 32 KiB of parameters, and each argument costs one search of the graph.
const MOST_ARGUMENTS: usize = 4096;

/// What a kernel does with memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Effects {
    /// One entry for each argument of the public `tt.func`, in order. Constexprs are absent, tuples
    /// are flattened, and a host descriptor is followed by its shape and strides. Scalars get the
    /// default.
    pub arguments: Vec<Access>,
    /// It makes pointers from integers, loads pointers from memory, or calls something opaque with
    /// side effects, so it may touch memory that no argument shows.
    pub indirect: bool,
}

/// What a kernel may do through one argument.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    /// It is a pointer or a descriptor.
    pub pointer: bool,
    /// The kernel may load through it.
    pub read: bool,
    /// The kernel may store through it.
    pub written: bool,
    /// The kernel may update it atomically, which also sets `read` and `written`.
    pub atomic: bool,
    /// Values loaded through it can reach an address, a mask, a loop's bound or condition, a branch
    /// around memory operations, or a device assert, also by way of a store that is loaded again.
    /// Random data must not be put in such an argument.
    pub steers: bool,
}

/// Reads a kernel's effects from its TTIR.
pub fn effects(ttir: &str) -> Result<Effects, Unreadable> {
    let module = Module::parse(ttir)?;
    let kernel = module.kernel()?;
    let arguments = kernel.arguments(0);
    if arguments.len() > MOST_ARGUMENTS {
        return Err(Unreadable::new("the kernel has too many arguments"));
    }
    let mut flow = Flow::new(&module);
    for function in &module.functions {
        flow.add_regions(function);
    }

    let declared = text::values(kernel.text).map(|(_, rest)| rest.starts_with(": !tt."));
    let mut accesses: Vec<Access> = declared
        .map(|pointer| Access {
            pointer,
            ..Access::default()
        })
        .collect();
    let mut memories = Vec::new();
    for (access, &argument) in accesses.iter_mut().zip(arguments) {
        memories.push(
            access
                .pointer
                .then(|| flow.add_memory(vec![argument], access)),
        );
    }
    let hidden = flow.add_memory(flow.hidden_pointers.clone(), &mut Access::default());
    for (access, memory) in accesses.iter_mut().zip(&memories) {
        // Once its address is in memory, any hidden pointer may be this one.
        if let Some(memory) = memory
            .as_ref()
            .filter(|memory| memory.escapes && flow.indirect)
        {
            (access.read, access.written) = (true, true);
            flow.sources[memory.contents].push(hidden.contents);
            flow.sources[hidden.contents].push(memory.contents);
        }
    }

    let steering = reachable(&flow.sources, flow.steering);
    for (access, memory) in accesses.iter_mut().zip(&memories) {
        access.steers = memory
            .as_ref()
            .is_some_and(|memory| steering[memory.contents]);
    }
    Ok(Effects {
        arguments: accesses,
        indirect: flow.indirect,
    })
}
