//! A compiler in shell that knows only the protocol.

use crate::project::Project;

const TUNE_FILE: &str = r#"name = "demo"

[build]
command = ["sh", "cc.sh", "{dir}"]

[metric]
file = "{dir}/metrics.json"
key = "cost"
exact = true
"#;

/// `point NAME PLANS DEFAULT [MORE JSON]` sets `$plan`, and adds it to `$design`.
const START: &str = r#"dir=$1 design= rest=
[ -z "$TUNEWRIGHT_DESIGN" ] || rest=$(tr -d '[]"' < "$TUNEWRIGHT_DESIGN"),
point() {
    plan=${rest%%,*} rest=${rest#*,}
    plan=${plan:-$3}
    case $plan in [0-9]*) id=$plan;; *) id=\"$plan\";; esac
    echo "{\"point\": \"$1\", \"plans\": [$2], \"chosen\": $id$4}" >> "$TUNEWRIGHT_TRACE"
    design=${design:+$design-}$plan
}"#;

/// Eight designs. The default is `keep-1`, and the best is `fuse-w8-b`.
pub const POINTS: &str = r#"point fusion '"fuse", "keep"' keep ', "descriptions": ["join the loops", "no change"]'
if [ $plan = fuse ]; then
    point width '"w4", "w8", "w16"' w4
    point order '"a", "b"' a
else
    point unroll '0, 1' 1
fi
case $design in
    keep-1) cost=10;; keep-0) cost=11;; fuse-w8-b) cost=2;; fuse-w8-a) cost=4;; fuse-w4-*) cost=8;; *) cost=12;;
esac"#;

pub const DESIGNS: [&str; 8] = [
    "fuse-w16-a",
    "fuse-w16-b",
    "fuse-w4-a",
    "fuse-w4-b",
    "fuse-w8-a",
    "fuse-w8-b",
    "keep-0",
    "keep-1",
];

impl Project {
    pub fn tree() -> Self {
        let project = Self::new();
        project.write("tune.toml", TUNE_FILE);
        project.compiler(POINTS, "");
        project
    }

    /// The same, with the cost measured by `[run]`. It reads `{dir}/x`, and logs that in `runs`.
    pub fn tree_that_runs(lines: &str) -> Self {
        let project = Self::tree();
        project.edit(
            "[metric]",
            "[run]\ncommand = ['sh', 'run.sh', '{dir}']\n\n[metric]",
        );
        project.edit("\"cost\"", "\"cost.total\"");
        project.compiler(POINTS, &format!("{lines}\necho $cost > \"$dir/x\"; exit"));
        project
    }

    /// Meets `points`, logs the design in `builds`, runs `lines`, and reports `$cost`.
    pub fn compiler(&self, points: &str, lines: &str) {
        let end = r#"echo "{\"cost\": $cost}" > "$dir/metrics.json""#;
        let log = "echo $design >> builds";
        self.write(
            "cc.sh",
            format!("{START}\n{points}\n{log}\n{lines}\n{end}\n"),
        );
    }
}
