//! Finds the word that was meant.

/// A word counts as a slip for another if at most one letter in this many differs.
const LETTERS_PER_SLIP: usize = 3;

/// Comparing far longer words would take minutes.
const MAX_BYTES: usize = 2000;

/// The one of `known` that `word` is most likely a slip for.
pub fn nearest<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
    let word = Some(word.trim().to_lowercase()).filter(|word| word.len() <= MAX_BYTES)?;
    let distance = |other: &str| strsim::osa_distance(&word, &other.to_lowercase());
    let best = known.iter().copied().min_by_key(|other| distance(other))?;
    (distance(best) * LETTERS_PER_SLIP <= word.len().max(best.len())).then_some(best)
}
