//! The names of functions, as people write them.

use cpp_demangle::{DemangleOptions, Symbol};

/// The qualified name of the function whose symbol is `symbol`. `plain` is the name in its debug
/// information, which has no scope.
///
/// All instances of a template have one name, since they would share a pragma. A lambda goes by
/// the function that it is written in.
pub fn of_function(symbol: &str, plain: &str) -> String {
    let name = demangled(symbol).or_else(|| up_to_template(symbol, plain));
    let name = name.unwrap_or_else(|| without_arguments(plain));
    let parts = name.split("::").filter(|part| !part.is_empty());
    let parts = parts.take_while(|part| !part.starts_with(['{', '$']));
    let parts = parts.map(|part| part.trim_end_matches(" const"));
    let name = Vec::from_iter(parts).join("::");
    if name.is_empty() {
        "lambda".to_owned()
    } else {
        name
    }
}

fn demangled(symbol: &str) -> Option<String> {
    let symbol = symbol.split('.').next().filter(|it| it.starts_with("_Z"))?;
    let options = DemangleOptions::new().no_params().no_return_type();
    let name = Symbol::new(symbol).ok()?.demangle_with_options(&options);
    Some(without_arguments(&name.ok()?))
}

/// The demangler lacks some of C++20's template arguments, but the name comes before those.
fn up_to_template(symbol: &str, plain: &str) -> Option<String> {
    let cuts = symbol.match_indices('I').map(|(at, _)| &symbol[..at]);
    let mut names = cuts.filter_map(|cut| demangled(&format!("{cut}E")));
    names.find(|name| is_named(name, plain))
}

/// Whether `wanted` is `name`, or `name` without some of its outer scopes.
pub fn is_named(name: &str, wanted: &str) -> bool {
    let bare = without_arguments(wanted);
    match bare.strip_prefix("::") {
        Some(whole) => name == whole,
        None => name == bare || name.ends_with(&format!("::{bare}")),
    }
}

/// Without parameters, a template's arguments, ABI tags and `(anonymous namespace)`.
fn without_arguments(name: &str) -> String {
    // Those that hold a bracket, the longest first.
    const OPERATORS: [&str; 13] = [
        "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "->", "<", ">",
    ];
    let (mut kept, mut depth, mut rest) = (String::new(), 0_usize, name);
    while let Some(next) = rest.chars().next() {
        let follows_keyword = name[..name.len() - rest.len()].ends_with("operator");
        let is_next = |operator: &&str| follows_keyword && rest.starts_with(operator);
        let operator = OPERATORS.into_iter().find(is_next);
        let token = operator.unwrap_or(&rest[..next.len_utf8()]);
        match token {
            "<" | "(" | "[" if operator.is_none() => depth += 1,
            ">" | ")" | "]" if operator.is_none() => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept.push_str(token),
            _ => {}
        }
        rest = &rest[token.len()..];
    }
    kept.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_its_scopes_and_no_arguments() {
        for (symbol, name) in [
            ("main", "plain"),
            ("_Z not understood", "plain"),
            ("_ZN3img4GridIfLi3EE5scaleEf", "img::Grid::scale"),
            ("_ZN3img3sumIiEET_PKS1_i", "img::sum"),
            ("_ZN3img5plainITkSt8integraliEEvT_", "img::plain"),
            ("_ZNK3img4GridIiLi1EE4sizeEv", "img::Grid::size"),
            ("_ZN12_GLOBAL__N_14fillEPii", "fill"),
            ("_Z4textB5cxx11i", "text"),
            ("_ZN4GridclEi", "Grid::operator()"),
            ("_ZN4GridlsEi", "Grid::operator<<"),
            ("_ZN4GridltIiEEbT_", "Grid::operator<"),
            ("_ZZ4mainENK3$_0clEv", "main"),
            ("_ZZNK4Grid4eachEiENKUliE_clEi", "Grid::each"),
            ("_ZNK3$_0clEv", "lambda"),
        ] {
            assert_eq!(of_function(symbol, "plain<int>"), name, "{symbol}");
        }
    }

    #[test]
    fn outer_scopes_may_be_left_out_but_no_part_of_a_word() {
        let is_it = |wanted| is_named("img::Grid::scale", wanted);
        let right = ["scale", "Grid<float>::scale(float)", "::img::Grid::scale"];
        assert_eq!(right.map(is_it), [true; 3]);
        assert_eq!(["ale", "Grid", "::scale", ""].map(is_it), [false; 4]);
    }
}
