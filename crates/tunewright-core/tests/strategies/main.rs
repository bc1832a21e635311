//! Strategies, driven as the loop drives them, on made-up problems.

mod contract;
mod driver;
mod landscapes;
mod local;
mod model;
mod trees;
