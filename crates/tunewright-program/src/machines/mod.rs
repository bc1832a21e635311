//! Running commands on other machines, through workers that speak on standard input and output.

mod board;
mod connection;
mod device;
mod helper;
mod link;
mod parcel;
mod protocol;
mod ray;
mod roster;
mod settings;
mod turn;
mod wire;
pub mod worker;

pub(crate) use board::Board;
pub(crate) use connection::Returned;
pub(crate) use device::Device;
pub(crate) use link::{Errand, Link, Standing};
pub(crate) use parcel::{Digests, Kind, Parcel, is_inside, make_room};
pub(crate) use protocol::{CANDIDATE, Order};
pub(crate) use roster::Roster;
pub use settings::{Machine, Machines, Retry, Route};

/// Gives each item a thread, and gives the results in the items' order.
pub(crate) fn side_by_side<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    std::thread::scope(|scope| {
        let start = |item| scope.spawn(|| work(item));
        let threads: Vec<_> = items.into_iter().map(start).collect();
        let ended = threads.into_iter().map(|thread| thread.join());
        ended
            .map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
