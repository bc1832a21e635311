//! A graph of which value feeds which, and the searches on it.

/// An SSA value, a step inside an operation, or what a memory holds at some point.
pub type FlowNode = usize;

/// How one node feeds another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    /// Unchanged: by a change of layout, a select, a loop or a call.
    Move,
    /// Unchanged, into or out of memory.
    Memory,
    /// Unchanged, but no longer one element for one, as in a broadcast.
    Spread,
    /// As a term of a float addition.
    Add,
    /// As a factor or a numerator, or by a cast between floats.
    Scale,
    /// By any other arithmetic.
    Compute,
    /// As the argument of a function such as `exp`, or of code that cannot be read.
    Function,
    /// As the condition of a select or a branch.
    Condition,
    /// As the address of a load.
    Address,
    /// By a store that a load is not expected to see. Only `steers`, which must miss nothing,
    /// follows it.
    Alias,
}

impl Edge {
    /// Whether the value itself goes into the result, with no memory between them.
    pub fn is_direct(self) -> bool {
        self.is_data() && self != Self::Memory
    }

    pub fn is_data(self) -> bool {
        !matches!(self, Self::Condition | Self::Address | Self::Alias)
    }

    pub fn only_moves(self) -> bool {
        matches!(self, Self::Move | Self::Memory | Self::Spread)
    }

    /// Whether a sum is still a sum after it.
    pub fn is_linear(self) -> bool {
        matches!(self, Self::Move | Self::Memory | Self::Add | Self::Scale)
    }
}

type Edges = Vec<Vec<(FlowNode, Edge)>>;

pub struct FlowGraph {
    pub sources: Edges,
    pub users: Edges,
    /// What each node adds to the history of its sources.
    pub own: Vec<History>,
    /// The values that a loop carries while an atomic counter hands out its work.
    pub scheduled: Vec<FlowNode>,
}

impl FlowGraph {
    pub fn new(nodes: usize) -> Self {
        Self {
            sources: vec![Vec::new(); nodes],
            users: vec![Vec::new(); nodes],
            own: vec![History::default(); nodes],
            scheduled: Vec::new(),
        }
    }

    pub fn add_node(&mut self) -> FlowNode {
        self.sources.push(Vec::new());
        self.users.push(Vec::new());
        self.own.push(History::default());
        self.own.len() - 1
    }

    /// A new node that all of `from` feed.
    pub fn join(&mut self, from: &[FlowNode], step: Edge) -> FlowNode {
        let node = self.add_node();
        from.iter().for_each(|&from| self.link(from, node, step));
        node
    }

    pub fn link(&mut self, from: FlowNode, to: FlowNode, step: Edge) {
        self.users[from].push((to, step));
        self.sources[to].push((from, step));
    }

    /// Moves the first of `from` to the first of `to`, and so on.
    pub fn link_each(&mut self, from: &[FlowNode], to: &[FlowNode]) {
        for (&from, &to) in from.iter().zip(to) {
            self.link(from, to, Edge::Move);
        }
    }

    pub fn link_all(&mut self, from: &[FlowNode], to: &[FlowNode], step: Edge) {
        if let &[to] = to {
            from.iter().for_each(|&from| self.link(from, to, step));
        } else if !to.is_empty() {
            let hub = self.join(from, Edge::Move);
            to.iter().for_each(|&to| self.link(hub, to, step));
        }
    }

    /// For each node, whether it is one of `ends` or feeds one by steps that `follow` accepts.
    pub fn upstream(&self, ends: Vec<FlowNode>, follow: impl Fn(Edge) -> bool) -> Vec<bool> {
        reachable(&self.sources, ends, follow)
    }

    /// For each node, whether it is one of `starts` or is fed by one.
    pub fn downstream(&self, starts: Vec<FlowNode>, follow: impl Fn(Edge) -> bool) -> Vec<bool> {
        reachable(&self.users, starts, follow)
    }

    /// For each node, a node that stands for all those on a cycle with it (Kosaraju's algorithm).
    pub fn components(&self, follow: impl Fn(Edge) -> bool) -> Vec<FlowNode> {
        let count = self.own.len();
        let (mut seen, mut finished) = (vec![false; count], Vec::with_capacity(count));
        let mut path = Vec::from_iter((0..count).map(|node| (node, false)));
        while let Some((node, is_finished)) = path.pop() {
            if is_finished {
                finished.push(node);
            } else if !std::mem::replace(&mut seen[node], true) {
                path.push((node, true));
                path.extend(neighbours(&self.users[node], &follow).map(|user| (user, false)));
            }
        }

        let (mut roots, mut pending) = (vec![FlowNode::MAX; count], Vec::new());
        for root in finished.into_iter().rev() {
            pending.push(root);
            while let Some(node) = pending.pop() {
                if roots[node] == FlowNode::MAX {
                    roots[node] = root;
                    pending.extend(neighbours(&self.sources[node], &follow));
                }
            }
        }
        roots
    }
}

pub fn neighbours(
    edges: &[(FlowNode, Edge)],
    follow: impl Fn(Edge) -> bool,
) -> impl Iterator<Item = FlowNode> {
    let followed = edges.iter().filter(move |&&(_, step)| follow(step));
    followed.map(|&(node, _)| node)
}

fn reachable(
    edges: &Edges,
    mut pending: Vec<FlowNode>,
    follow: impl Fn(Edge) -> bool,
) -> Vec<bool> {
    let mut seen = vec![false; edges.len()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            pending.extend(neighbours(&edges[node], &follow));
        }
    }
    seen
}

/// Fields that share a name with one of `Usage` mean the same.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct History {
    /// The precision of a rounding after which the value was only moved.
    pub last_rounding: Option<u32>,
    pub working_precision: Option<u32>,
    pub sum_precision: Option<u32>,
    pub is_sum: bool,
    pub unordered: bool,
    pub quantized: bool,
    pub selected: bool,
    /// It depends on the result of an integer atomic add.
    pub counted: bool,
    /// It depends on a load whose address is `counted`.
    pub loaded_by_count: bool,
}

pub(super) fn least(one: Option<u32>, other: Option<u32>) -> Option<u32> {
    one.into_iter().chain(other).min()
}

impl History {
    /// The part of it that a step passes on.
    pub(super) fn after(mut self, step: Edge) -> Self {
        match step {
            Edge::Alias => Self::default(),
            Edge::Address => Self {
                unordered: self.unordered,
                counted: self.counted,
                loaded_by_count: self.counted,
                ..Self::default()
            },
            _ => {
                if !step.only_moves() {
                    self.working_precision =
                        least(self.working_precision, self.last_rounding.take());
                }
                self.is_sum &= step.is_linear();
                self.quantized &= step.is_data();
                self
            }
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            last_rounding: least(self.last_rounding, other.last_rounding),
            working_precision: least(self.working_precision, other.working_precision),
            sum_precision: least(self.sum_precision, other.sum_precision),
            is_sum: self.is_sum || other.is_sum,
            unordered: self.unordered || other.unordered,
            quantized: self.quantized || other.quantized,
            selected: self.selected || other.selected,
            counted: self.counted || other.counted,
            loaded_by_count: self.loaded_by_count || other.loaded_by_count,
        }
    }
}
