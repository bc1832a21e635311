//! A space, as one of its three kinds.

use super::grid::Grid;
use super::list::List;
use super::tree::Tree;

/// Every design that may be tried.
#[derive(Clone, Debug)]
pub struct Space(pub(super) Shape);

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Grid(Grid),
    List(List),
    Tree(Tree),
}
