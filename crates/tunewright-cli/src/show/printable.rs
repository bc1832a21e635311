//! Text that cannot steer a terminal.

/// Whether it acts on a display: a control character, or one that turns the text around it.
pub fn steers(character: char) -> bool {
    let turns = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    turns || (character.is_control() && character != '\t')
}

/// `text` on one line, with its control characters spelt out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The same JSON, with escapes also for the control characters that JSON itself lets through.
pub fn harmless(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        match character != '\n' && steers(character) {
            true => text += &format!("\\u{:04x}", character as u32),
            false => text.push(character),
        }
    }
    text
}
