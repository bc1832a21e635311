//! Remembers which parts of a space are used up, so that no walk enters them again.

use std::collections::HashMap;

use super::Proposal;
use crate::space::Next;
use crate::{Path, Space};

/// After this many dead ends in one search for a design, a walk backs up one step instead of
/// starting over. Starting over keeps a random draw even; backing up finds rare valid designs.
const RESTARTS: usize = 2_000;

/// It still starts over this often, since the step that doomed it may lie far back.
const BACKING_UP: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    /// Everything below is finished or waits for a trial that will reveal more points.
    Waiting,
    Finished,
}

#[derive(Debug, Default)]
struct Node {
    state: State,
    children: HashMap<usize, Node>,
}

impl Node {
    fn state_of(&self, plan: usize) -> State {
        self.children.get(&plan).map_or(State::Open, |c| c.state)
    }

    fn at(&mut self, path: &[usize]) -> &mut Node {
        path.iter()
            .fold(self, |node, &plan| node.children.entry(plan).or_default())
    }

    fn close(&mut self, state: State) {
        self.state = state;
        if state == State::Finished {
            self.children = HashMap::new();
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Frontier {
    root: Node,
}

impl Frontier {
    /// Walks to a design that has not been taken, and takes it. `pick` chooses among the open
    /// plans of each point.
    pub fn take(&mut self, space: &Space, mut pick: impl FnMut(&[usize]) -> usize) -> Proposal {
        let mut path = Path::new();
        let mut dead_ends = 0;
        while self.root.state == State::Open {
            let node = self.root.at(&path);
            match space.next(&path) {
                Next::End => {
                    node.close(State::Finished);
                    return Proposal::Try(path);
                }
                Next::Unexplored => {
                    node.close(State::Waiting);
                    return Proposal::Try(path);
                }
                Next::Excluded => node.close(State::Finished),
                Next::Point(point) => {
                    let in_state = |state| {
                        let node = &*node;
                        (0..point.plans.len()).filter(move |&plan| node.state_of(plan) == state)
                    };
                    let open: Vec<usize> = in_state(State::Open).collect();
                    if !open.is_empty() {
                        path.push(pick(&open));
                        continue;
                    }
                    let waits = in_state(State::Waiting).next().is_some();
                    node.close(if waits {
                        State::Waiting
                    } else {
                        State::Finished
                    });
                }
            }
            dead_ends += 1;
            if dead_ends < RESTARTS || dead_ends.is_multiple_of(BACKING_UP) {
                path.clear();
            } else {
                path.pop();
            }
        }
        match self.root.state {
            State::Waiting => Proposal::Wait,
            State::Open | State::Finished => Proposal::Done,
        }
    }

    /// Marks a complete design as tried, and reopens what waited for it.
    pub fn finish(&mut self, path: &[usize]) {
        let mut node = &mut self.root;
        for &plan in path {
            if node.state == State::Finished {
                return;
            }
            node.state = State::Open;
            node = node.children.entry(plan).or_default();
        }
        node.close(State::Finished);
    }
}
