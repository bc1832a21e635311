//! What is not understood gets the most careful treatment, and excuses nothing.

use tunewright_core::check::Usage;
use tunewright_ir::{Effects, effects};

fn effects_of(first: &str, body: &str) -> Effects {
    let header = format!("tt.func public @k(%p: {first}, %q: !tt.ptr<f32>, %n: i32)");
    effects(&format!(
        "module {{\n{header} {{\n{body}\ntt.return\n}}\n}}"
    ))
    .unwrap()
}

fn only_the_first_is_unknown() -> Effects {
    Effects {
        arguments: vec![Some(Usage::UNKNOWN), Some(Usage::default()), None],
        hidden: Usage::UNKNOWN,
        indirect: true,
        opaque: true,
    }
}

#[test]
fn an_unknown_operation_may_do_anything_with_what_it_is_given() {
    for body in [
        "tt.novel %p : !tt.ptr<f32>",
        "ttng.novel %p, %n : !tt.ptr<f32>",
        "novel.return %p : !tt.ptr<f32>",
        "tt.call @elsewhere(%p) : (!tt.ptr<f32>) -> ()",
        "tt.store %p : !tt.ptr<f32>",
        "scf.execute_region {\nscf.yield %p : !tt.ptr<f32>\n}",
        "arith.novel %p {\n}",
        r#"%r = tt.elementwise_inline_asm "st.shared.b32 [$1], 0;" {pure = false} %p : i64 -> i32"#,
    ] {
        let found = effects_of("!tt.ptr<f32>", body);
        assert_eq!(found, only_the_first_is_unknown(), "{body}");
    }
}

#[test]
fn an_argument_of_an_unknown_type_may_be_used_in_any_way() {
    assert_eq!(effects_of("!llvm.ptr", ""), only_the_first_is_unknown());
}

#[test]
fn what_an_unknown_operation_finds_in_shared_memory_steers() {
    let body = "%v = tt.load %q : !tt.ptr<f32>\n%b = ttg.local_alloc %v : f32\nttng.novel %b : f32";
    let found = effects_of("i32", body);
    assert!(found.arguments[1].is_some_and(|usage| usage.steers && !usage.written));
}

#[test]
fn a_descriptor_that_the_host_filled_may_describe_any_memory() {
    let body = "%d = ttng.reinterpret_tensor_descriptor %p : i8 to i8\n\
                tt.descriptor_store %d[%n], %n : i32";
    let found = effects_of("!tt.ptr<i8>", body);
    assert!(found.indirect && found.hidden.written);
}
