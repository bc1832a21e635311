//! The device's passes against the host's, which define them.

#![allow(unsafe_code)]

use tunewright_core::numerics::{Arrays, Element, Limits, Moves, Nudge, Pattern, Tolerance, mix};
use tunewright_cuda::{CudaStream, DeviceArrays, DeviceMemory, Span};

/// More than one turn of the whole grid, and no multiple of a warp.
const COUNT: usize = 300_007;

fn memory() -> DeviceMemory {
    // SAFETY: nothing is lent.
    unsafe { DeviceMemory::new(&CudaStream::default_of(0).unwrap(), Vec::new()) }.unwrap()
}

fn upload(memory: &mut DeviceMemory, bytes: &[u8]) -> Span {
    let span = memory.allocate(bytes.len() as u64).unwrap();
    // SAFETY: both are alive and of one length, and the copy is waited for.
    unsafe { span.copy_from(span.at(bytes.as_ptr() as u64), memory.stream()) }.unwrap();
    memory.stream().synchronize().unwrap();
    span
}

/// Mostly ordinary values, among zeros, poison and arbitrary bits.
fn sample(element: &Element, seed: u64) -> Vec<u8> {
    let mut bytes = vec![1; COUNT * element.bytes];
    Pattern::Random.fill(&mut bytes, element, 0);
    for index in 0..COUNT {
        let (random, old) = (mix(seed, index as u64), element.read(&bytes, index));
        // The sums of doubles of any size would overflow in one order and not in another.
        let odd = random >> 8 & element.poison() & (u64::MAX >> 2);
        let choices = [
            0,
            element.poison(),
            odd,
            old + 1,
            old + 9,
            element.sign_bit(),
        ];
        let bits = choices.get(random as usize % 16).copied();
        element.write(&mut bytes, index, bits.unwrap_or(old));
    }
    bytes
}

fn assert_near(found: &mut f64, wanted: f64) {
    assert!(
        *found == wanted || (*found / wanted - 1.0).abs() < 1e-9,
        "{found} for {wanted}"
    );
    *found = wanted;
}

#[test]
#[ignore = "needs a GPU"]
fn the_device_generates_what_the_host_does() {
    let nudges = [(1, true, false), (3, false, true)].map(|(units, moves_zeros, keeps_whole)| {
        Pattern::Nudged(Nudge {
            units,
            moves_zeros,
            keeps_whole,
        })
    });
    let mut memory = memory();
    for element in Element::ALL {
        for pattern in [Pattern::Random, Pattern::Perturbed, Pattern::Peaked]
            .into_iter()
            .chain(nudges)
        {
            let mut bytes = sample(element, 1);
            let span = upload(&mut memory, &bytes);
            memory.generate(span, element, (pattern, 7)).unwrap();
            pattern.fill(&mut bytes, element, 7);
            assert!(
                memory.read(span).unwrap() == bytes,
                "{pattern:?} of {}",
                element.name
            );
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_device_finds_the_moves_and_differences_that_the_host_does() {
    let mut memory = memory();
    let cases = [(true, true), (true, false), (false, true), (false, false)];
    for (element, (has_start, is_poisoned)) in
        Element::ALL.iter().flat_map(|e| cases.map(|c| (e, c)))
    {
        let [actual, expected, start, moved] = [1, 2, 3, 4].map(|seed| sample(element, seed));
        let mut moves = vec![0; COUNT * Moves::BYTES];
        let spans = [&actual, &expected, &start, &moved, &moves].map(|b| upload(&mut memory, b));
        let on_device = DeviceArrays {
            start: has_start.then_some(spans[2].address),
            moves: Some(spans[4].address),
            ..DeviceArrays::of(spans[0], spans[1].address)
        };
        let on_host = Arrays {
            actual: &actual,
            expected: &expected,
            start: has_start.then_some(&start),
            moves: None,
        };
        let moved_start = has_start.then_some(&moved[..]);
        let wanted = Moves::add(&mut moves, (on_host, moved_start), element, 0.25);
        let arrays = (on_device, has_start.then_some(spans[3].address));
        let mut found = memory.add_moves(arrays, element, 0.25).unwrap();
        assert_near(&mut found.total, wanted.total);
        assert_eq!(found, wanted, "{}", element.name);
        assert!(memory.read(spans[4]).unwrap() == moves, "{}", element.name);

        let limits = Limits {
            tolerance: Tolerance {
                rtol: 0.125,
                atol: 0.0,
            },
            factor: 2.0,
            least_noise: 1.0 / 1024.0,
            value_noise: 1.0 / 512.0,
            change_noise: 1.0 / 64.0,
            poison: is_poisoned.then(|| element.poison()),
        };
        let moves = Some(&moves[..]);
        let wanted = Arrays { moves, ..on_host }.compare(element, &limits);
        let mut found = memory.compare(on_device, element, &limits).unwrap();
        assert_near(&mut found.squares, wanted.squares);
        assert_near(&mut found.ratios, wanted.ratios);
        assert_eq!(found, wanted, "{} {has_start} {is_poisoned}", element.name);
    }
}
