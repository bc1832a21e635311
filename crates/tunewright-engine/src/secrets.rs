//! Finds the values of tokens, keys and passwords, so that they can be kept out of what we write.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, RwLock};

use regex_lite::Regex;

/// A shorter value would be found in much that is no secret.
const MIN_LENGTH: usize = 6;

/// A value in a `.env` file that is this long, and mixes letters and digits, counts under any name.
const MIN_UNNAMED_LENGTH: usize = 12;

/// A value that is this long counts also under a name such as `GITHUB_TOKEN_CI`.
const MIN_LIKELY_LENGTH: usize = 12;

/// How much of a secret counts as one where a log was cut.
const MIN_FRAGMENT: usize = 8;

/// Those of the programs that this process tunes. Records are written far from any program.
static REGISTERED: RwLock<BTreeMap<String, String>> = RwLock::new(BTreeMap::new());

/// Each has a group for the name, and then one for the value.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r#"^([\w-]+)=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"';&|]+))"#,
        r#"^(--[\w-]+) +["']?([^\s"';&|-][^\s"';&|]*)"#,
        r#"(?i)^(authorization|[\w-]+-(?:key|token)): *(?:(?:bearer|basic|token) +)?([^\s"']+)"#,
    ];
    let compiled = patterns.into_iter().map(Regex::new);
    compiled.filter_map(Result::ok).collect()
});

/// Values, each with the name of a shell variable for it.
#[derive(Clone, Debug, Default)]
pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    /// Those of the environment, and those that were registered.
    pub fn of_process() -> Self {
        let registered = REGISTERED.read().map(|all| all.clone());
        let mut secrets = Self(registered.unwrap_or_default());
        for (name, value) in std::env::vars_os() {
            secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    /// Keeps them out of every record that this process writes from now on.
    pub fn register(self) {
        if let Ok(mut all) = REGISTERED.write() {
            all.extend(self.0);
        }
    }

    /// Adds what one argument of a command sets.
    pub fn add_argument(&mut self, word: &str) {
        match word.split_once('=') {
            Some((name, value)) if name.chars().all(is_in_name) && is_secret_name(name) => {
                self.add(name, value);
            }
            _ => self.add_text(word),
        }
    }

    /// Adds what `text` gives as `NAME=value`, `--name value`, an HTTP header or a URL's password.
    pub fn add_text(&mut self, text: &str) {
        let starts = text
            .char_indices()
            .filter(|&(at, c)| is_in_name(c) && !text[..at].ends_with(is_in_name));
        for rest in starts.map(|(at, _)| &text[at..]) {
            let name = rest.split(|c| !is_in_name(c)).next().unwrap_or(rest);
            if !is_secret_name(name) {
                continue;
            }
            let found = PATTERNS.iter().find_map(|pattern| pattern.captures(rest));
            if let Some(value) = found.and_then(|groups| groups.iter().skip(2).flatten().next()) {
                self.add(name, value.as_str());
            }
        }
        self.add_urls(text);
    }

    /// Adds the values in the text of a `.env` file.
    pub fn add_env_file(&mut self, text: &str) {
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let name = name.split_whitespace().next_back().unwrap_or_default();
            let value = value.trim();
            let value = match value.chars().next() {
                Some(quote @ ('"' | '\'')) => value[1..].split(quote).next(),
                _ => value.split(" #").next().map(str::trim_end),
            };
            let value = value.unwrap_or_default();
            self.add_variable(name, value);
            let is_random = value.len() >= MIN_UNNAMED_LENGTH
                && value.contains(|c: char| c.is_ascii_digit())
                && value.contains(|c: char| c.is_ascii_alphabetic())
                && !value.contains(' ');
            if is_random {
                self.add(name, value);
            }
        }
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        let upper = name.to_ascii_uppercase();
        let may_be_one = upper
            .split('_')
            .any(|word| ["TOKEN", "KEY", "PASS"].contains(&word));
        let is_text = value.contains(char::is_alphabetic) && !value.contains(' ');
        if is_secret_name(name) || (may_be_one && is_text && value.len() >= MIN_LIKELY_LENGTH) {
            self.add(name, value);
        }
        self.add_urls(value);
    }

    fn add_urls(&mut self, text: &str) {
        for rest in text.split("://").skip(1) {
            let host = rest.split(|c: char| c == '/' || c.is_whitespace()).next();
            let user = host.and_then(|host| host.rsplit_once('@'));
            if let Some((_, password)) = user.and_then(|(user, _)| user.split_once(':')) {
                self.add("URL_PASSWORD", password);
            }
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        // These only say where the secret is.
        let is_reference = value.starts_with(['$', '{', '*'])
            || (value.contains('/') && Path::new(value).exists());
        if value.len() < MIN_LENGTH || is_reference || self.0.contains_key(value) {
            return;
        }
        let name = name.strip_prefix("-D").unwrap_or(name);
        let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut name = String::from_iter(name.chars().map(plain)).to_uppercase();
        while name.is_empty() || self.0.values().any(|other| *other == name) {
            name.push('_');
        }
        self.0.insert(value.to_owned(), name);
    }

    /// Each name with its value. The longest values come first, since one may hold another.
    pub fn all(&self) -> Vec<(&str, &str)> {
        let mut all = Vec::from_iter(self.0.iter().map(|(value, name)| (&**name, &**value)));
        all.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        all
    }

    /// `text` with `***` for each secret, and for the part of one that a cut has left.
    pub fn redact(&self, text: &str) -> String {
        const HIDDEN: &str = "***";
        let mut text = text.to_owned();
        for (_, value) in self.all() {
            let quoted = serde_json::Value::from(value).to_string();
            text = (text.replace(value, HIDDEN)).replace(&quoted[1..quoted.len() - 1], HIDDEN);
            let cuts = (1..value.len()).filter_map(|at| value.split_at_checked(at));
            let starts = cuts.clone().rev().map(|(start, _)| start);
            let mut starts = starts.filter(|start| start.len() >= MIN_FRAGMENT);
            if let Some(kept) = starts.find_map(|start| text.strip_suffix(start)) {
                text = format!("{kept}{HIDDEN}");
            }
            if let Some((before, after)) = text.split_once("\n...") {
                let mut ends = cuts.filter(|(_, end)| end.len() >= MIN_FRAGMENT);
                if let Some(kept) = ends.find_map(|(_, end)| after.strip_prefix(end)) {
                    text = format!("{before}\n...{HIDDEN}{kept}");
                }
            }
        }
        text
    }
}

/// For serde: writes text that a command printed.
pub fn redacted<S: serde::Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let mut secrets = Secrets::of_process();
    secrets.add_text(text);
    serializer.serialize_str(&secrets.redact(text))
}

/// `.env`, `.env.local`, `prod.env` and their like.
pub fn is_env_file(path: &Path) -> bool {
    let name = crate::files::name_of(path);
    (name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc") && path.is_file()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The last word decides, since `TOKEN_BLOCK` and `KEY_SIZE` are what kernels are tuned on.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "TOKEN",
        "KEY",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "CREDENTIAL",
        "CREDENTIALS",
        "AUTHORIZATION",
        "KEY_ID",
        "KEY_BASE",
    ];
    const LAST_WORDS: [&str; 4] = ["_PASS", "_PWD", "_PAT", "_AUTH"];
    const INNER_WORDS: [&str; 3] = ["SECRET_", "PASSWORD_", "API_KEY_"];
    const HARMLESS: [&str; 4] = ["SORT_KEY", "CACHE_KEY", "PUBLIC_KEY", "PRIMARY_KEY"];
    let upper = name.to_ascii_uppercase().replace('-', "_");
    let upper = upper.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let ends_with = |endings: &[&str]| endings.iter().any(|end| upper.ends_with(end));
    let has_inner_word = INNER_WORDS.iter().any(|word| upper.contains(word));
    // In a compiler's flags, a pass is no password.
    let has_last_word = ends_with(&LAST_WORDS) && !name.starts_with('-');
    // Python's tracebacks are full of `key=`.
    (ends_with(&ENDINGS) || has_last_word || has_inner_word)
        && !ends_with(&HARMLESS)
        && name != "key"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted_alone(text: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.add_text(text);
        secrets.redact(text)
    }

    #[test]
    fn a_secret_is_hidden_however_a_command_gives_it() {
        for text in [
            "env API_TOKEN=# run; got #",
            "cc -DDB_PASSWORD='#' x.c",
            "docker --env=AWS_SECRET_ACCESS_KEY=# image",
            "bench --api-key # -n 3",
            "curl -H 'Authorization: Bearer #'",
            "git clone https://me:#@example.invalid/x",
        ] {
            let secret = text.replace('#', "made-up-12345");
            assert_eq!(redacted_alone(&secret), text.replace('#', "***"));
        }
    }

    #[test]
    fn settings_that_only_sound_like_secrets_stay() {
        let text = "MAX_TOKENS=1048576 -DKEY_TYPE=uint64_t -DSORT_KEY=surname TOKEN=$OTHER_ONE \
                    PWD=/no/such/folder sorted(key=distance) --key --verbose";
        assert_eq!(redacted_alone(text), text);
    }

    #[test]
    fn what_a_cut_leaves_of_a_secret_is_hidden() {
        let mut secrets = Secrets::default();
        secrets.add_env_file("export A_TOKEN = \"0123456789abcdef\" # mine\nTHREADS=1000000");
        assert_eq!(
            secrets.redact("$ run\n...6789abcdef 1000000 0123456789"),
            "$ run\n...*** 1000000 ***"
        );
    }
}
