//! Which Clang is used, and what is said of one that will not do.

use std::process::Command;

use crate::folder::{Folder, assert_ends};

/// A Clang that only knows its release, and says who it is when it must compile.
fn fake_clang(folder: &Folder, name: &str, release: u32) {
    let script = format!(
        "[ \"$1\" = --version ] && echo 'Some clang version {release}.0.1' && exit\n\
         echo 'compiled by {name}' >&2; exit 1"
    );
    folder.script(&format!("bin/{name}"), &script);
}

fn fake_tools(folder: &Folder, suffix: &str, release: u32) {
    for name in ["opt", "llc", "llvm-mca", "llvm-objcopy"] {
        let script = format!("echo 'LLVM version {release}.0.1'");
        folder.script(&format!("bin/{name}{suffix}"), &script);
    }
}

fn llvm(folder: &Folder, flags: &[&str]) -> Command {
    let mut command = folder.tunewright();
    command.args(["llvm", "my loops.c"]).args(flags);
    command.env("PATH", folder.path("bin"));
    command
}

#[test]
fn missing_tools_are_named_with_their_packages() {
    let folder = Folder::with("");
    assert_ends(&mut llvm(&folder, &[]), 1, "apt install clang-19 llvm-19");
    assert_ends(&mut llvm(&folder, &["--clang", "cc"]), 2, "no program cc");

    fake_clang(&folder, "clang-17", 17);
    fake_tools(&folder, "", 14);
    let words = "is Clang 17, but no `opt` of that release";
    assert_ends(&mut llvm(&folder, &[]), 1, words);
}

#[test]
fn a_release_before_16_is_refused_by_name() {
    let folder = Folder::with("");
    fake_clang(&folder, "clang", 15);
    fake_tools(&folder, "", 15);
    let words = "bin/clang is Clang 15, and 16 or later is needed";
    assert_ends(&mut llvm(&folder, &[]), 1, words);
    assert_ends(&mut llvm(&folder, &["--clang", "clang"]), 2, words);
}

#[test]
fn the_order_is_the_named_clang_the_recorded_one_the_plain_one_and_the_newest() {
    let folder = Folder::with("");
    let assert_uses = |flags: &[&str], name: &str| {
        assert_ends(
            &mut llvm(&folder, flags),
            2,
            &format!("compiled by {name}\n"),
        );
    };
    for release in [16, 17, 100] {
        fake_clang(&folder, &format!("clang-{release}"), release);
        fake_tools(&folder, &format!("-{release}"), release);
    }
    fake_clang(&folder, "clang-101", 101);
    fake_clang(&folder, "clang", 14);
    assert_uses(&[], "clang-100");

    fake_clang(&folder, "clang", 18);
    fake_tools(&folder, "", 18);
    assert_uses(&[], "clang");

    let entry = r#"[{"directory": ".", "file": "my loops.c", "command": "ccache clang-17 -O2"}]"#;
    folder.write("compile_commands.json", entry);
    assert_uses(&["-p", "."], "clang-17");
    assert_uses(&["-p", ".", "--clang", "bin/clang-16"], "clang-16");
}
