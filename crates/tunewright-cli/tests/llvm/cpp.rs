//! C++, and `--function`.

use serde_json::Value;

use crate::folder::{BY_SIZE, Folder, TARGET, assert_ends, loop_in, plans, succeed, text};

const SOURCE: &str = r#"#include <cstdio>
#include <numeric>
namespace img {
template <class T> struct Row {
    T *cells;
    int n;
    void scale(T by) {
        for (int i = 0; i < n; i++) cells[i] *= by;
    }
};
}
__attribute__((noinline)) void refuse(int n) { if (n % 2) throw n; }
int retry(int n) {
    int caught = 0;
    for (int i = 0; i < n; i++) try { refuse(i); } catch (int) { caught++; }
    return caught;
}
int corners(const int *a) {
    int sum = 0;
    for (int i = 0; i < 2; i++) sum += a[i];
    return sum;
}
extern "C" int work(int one) {
    img::Row<int> ints{new int[16](), 16 * one};
    img::Row<short> shorts{new short[16](), 16 * one};
    auto fill = [&](int with) {
        for (int i = 0; i < ints.n; i++) ints.cells[i] = shorts.cells[i] = with + i;
    };
    fill(3);
    ints.scale(5 * one);
    shorts.scale(7 * one);
    int sum = std::accumulate(ints.cells, ints.cells + ints.n, 0);
    return std::printf("%d %d %d\n", sum, shorts.cells[9], retry(4 * one)) < 0;
}
"#;

const FLAGS: [&str; 2] = [TARGET, "-std=c++17"];

fn project() -> Folder {
    let folder = Folder::with("int work(int); int main(int new, char **v) { return work(new); }");
    folder.write("row.cpp", SOURCE);
    folder
}

fn list(folder: &Folder, more: &[&str]) -> Value {
    let flags = [&["--link", "my loops.c", "--list"], more].concat();
    folder.json_of("row.cpp", &flags, &FLAGS)
}

fn functions(loops: &Value) -> Vec<&str> {
    let loops = loops.as_array().unwrap().iter();
    let mut names = Vec::from_iter(loops.map(|found| found["function"].as_str().unwrap()));
    names.sort_unstable();
    names
}

#[test]
fn a_template_is_one_loop_a_lambda_is_its_function_s_and_the_library_is_left_alone() {
    let listed = list(&project(), &[]);
    assert_eq!(
        functions(&listed["loops"]),
        ["img::Row::scale", "retry", "std::accumulate", "work"]
    );
    assert_eq!(loop_in(&listed, "img::Row::scale")["copies"], 2);
    let library = loop_in(&listed, "std::accumulate");
    assert!(library["note"].as_str().unwrap().contains("system header"));
    assert!(plans(library).is_empty());
}

#[test]
fn only_the_named_functions_are_listed_be_they_the_library_s() {
    let folder = project();
    let listed = list(&folder, &["--function", "accumulate", "--function", "work"]);
    assert_eq!(functions(&listed["loops"]), ["std::accumulate", "work"]);
    assert!(!plans(loop_in(&listed, "std::accumulate")).is_empty());

    for (name, words) in [
        ("corners", "removes every loop of `corners`"),
        ("img::Row::scal", "did you mean `img::Row::scale`?"),
        ("Row", "these have loops: img::Row::scale, retry, work\n"),
    ] {
        assert_ends(
            &mut folder.llvm_of("row.cpp", &["--function", name], &FLAGS),
            2,
            words,
        );
    }
}

#[test]
fn one_pragma_tunes_every_instance_of_a_template_and_is_stored_for_that_function() {
    let folder = project();
    folder.write("tuned.cpp", "// an earlier result");
    let more = ["--link", "my loops.c", "--measure", "3", "-o", "out.o"];
    let tune = |function| {
        let own = ["--function", function, "--annotate", "tuned.cpp"];
        folder.json_of("row.cpp", &[&BY_SIZE[..], &more, &own].concat(), &FLAGS)
    };
    let result = tune("Row::scale");
    assert_eq!(functions(&result["pragmas"]), ["img::Row::scale"]);
    assert_eq!(result["pragmas_match_object"], true);
    assert_eq!(text(folder.read("tuned.cpp")).matches("#pragma").count(), 1);

    folder.write("other/row.cpp", &text(folder.read("tuned.cpp")));
    assert!(folder.read("out.o") == folder.clang(&[FLAGS[0], FLAGS[1], "-c", "other/row.cpp"]));

    assert_eq!(tune("Row::scale")["source"], "cache");
    assert_ne!(tune("retry")["source"], "cache");
}

#[test]
fn a_c_file_links_with_a_cpp_driver() {
    let folder = Folder::with("void twice(int *a, int n) { while (n--) a[n] *= 2; }");
    let driver = r#"extern "C" void twice(int *, int); int main() { twice(new int[9](), 9); }"#;
    folder.write("driver.cc", driver);
    let mut llvm = folder.llvm(&["--link", "driver.cc", "--list"], &["-std=c11"]);
    assert!(text(succeed(&mut llvm).stdout).contains("my loops.c:1 in twice  100.0%"));
}
