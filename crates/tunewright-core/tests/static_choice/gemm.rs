//! GEMM tile attributes, against times that were measured.

use tunewright_core::roofline::gemm::{Device, Problem, Tile};
use tunewright_core::roofline::{NoPick, pick};

use crate::tables::{Table, misdescribed};

const DEVICE: Device = Device::H200;
const PROBLEM: Problem = Problem {
    m: 1000,
    n: 1000,
    k: 1000,
    element_bytes: 2,
};
const TILE: Tile = Tile {
    m: 128,
    n: 128,
    k: 64,
    group: 8,
    warps: 4,
    stages: 3,
};

#[test]
fn the_pick_is_close_to_the_best_on_every_table() {
    for table in Table::all() {
        let speed = table.picked_speed(&DEVICE);
        assert!(speed >= 0.8, "{:?}: {speed}", table.problem);
    }
}

#[test]
fn the_pick_does_not_hang_on_the_devices_exact_rates() {
    let tables = Table::all();
    for device in misdescribed(1.25) {
        let speeds = tables.each_ref().map(|table| table.picked_speed(&device));
        assert!(
            (speeds[0] + speeds[1]) / 2.0 >= 0.8,
            "{device:?}: {speeds:?}"
        );
    }
}

#[test]
fn no_tile_that_failed_is_said_to_fit() {
    for table in Table::all() {
        for (plan, speed) in table.plans(&DEVICE).iter().zip(&table.speeds) {
            assert!(*speed > 0.0 || plan.on_chip_bytes > DEVICE.shared_bytes);
        }
    }
}

#[test]
fn sums_that_outgrow_the_registers_spill() {
    let spill = |warps| {
        Tile { warps, ..TILE }
            .attributes(&PROBLEM, &DEVICE)
            .spill_bytes
    };
    assert_eq!(spill(4), 0);
    assert_eq!(spill(1), 128 * 128 * 4 - 255 * 4 * 32);
}

#[test]
fn a_tile_with_a_zero_is_never_picked() {
    let tiles = [
        Tile { m: 0, ..TILE },
        Tile { k: 0, ..TILE },
        Tile { group: 0, ..TILE },
        Tile { warps: 0, ..TILE },
        Tile { stages: 0, ..TILE },
    ];
    let plans = tiles.map(|tile| tile.attributes(&PROBLEM, &DEVICE));
    assert_eq!(pick(&plans, u64::MAX), Err(NoPick::NoTimes));
}

#[test]
fn empty_and_huge_products_have_a_pick() {
    for size in [0, u64::MAX] {
        let problem = Problem {
            m: size,
            k: size,
            ..PROBLEM
        };
        let plans = [
            Tile {
                n: u64::MAX,
                ..TILE
            },
            TILE,
        ]
        .map(|t| t.attributes(&problem, &DEVICE));
        assert_eq!(pick(&plans, DEVICE.shared_bytes), Ok(1));
    }
}
