//! The `landql` command, as a script would call it.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{Scratch, landscape};

pub fn command(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_landql"));
    command
        .current_dir(dir)
        .args(arguments)
        .env_remove("LANDQL_LLM_URL")
        .env_remove("LANDQL_LLM_KEY")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// The exit status, standard output and standard error.
fn landql(s: &Scratch, arguments: &[&str], input: &str) -> (i32, String, String) {
    let mut child = command(s.dir.path(), arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn each_format_goes_to_standard_output_and_notes_to_standard_error() {
    let s = Scratch::with("t", &landscape(3, 1, 4, 1));
    let script = "DELETE FROM t WHERE id = 9; SELECT 0.1 + 0.2 AS x, NULL AS a, 'é\"' AS \"B \
        c\"; SELECT a01 FROM t WHERE false";
    let printed =
        |format| landql(&s, &["db", "--format", format, "--threads", "1", "-c", script], "");
    assert_eq!(
        printed("json"),
        (
            0,
            "[{\"x\":0.30000000000000004,\"a\":null,\"B c\":\"é\\\"\"}]\n[]\n".into(),
            "note: deleted 0 rows\n".into()
        )
    );
    assert_eq!(printed("csv").1, "x,a,B c\n0.30000000000000004,,\"é\"\"\"\nA01\n");
    assert!(printed("table").1.starts_with(
        "┌─────┬──────┬─────┐\n│   x │ a    │ B c \
        │\n├─────┼──────┼─────┤\n│ 0.3 │ NULL │ é\"  │\n└─────┴──────┴─────┘\n"
    ));
    assert!(landql(&s, &["db", "-c", "SELECT '\x1b[2J' AS x"], "").1.contains("\\u{1b}[2J"));
}

#[test]
fn a_script_stops_at_its_first_failure() {
    let s = Scratch::with("t", &landscape(3, 1, 4, 1));
    let script = "-- a comment\n.mode json\nSELECT 1 AS a;\nSELEC 2;\nDROP TABLE t;\n";
    for (status, out, error) in
        [landql(&s, &["db"], script), landql(&s, &["db", "-f", &s.file("s.lql", script)], "")]
    {
        assert_eq!((status, &out[..]), (1, "[{\"a\":1}]\n"));
        assert!(
            error.starts_with("error: ") && error.contains("4 | SELEC 2;\n  | ^^^^^"),
            "{error}"
        );
    }

    assert_eq!(landql(&s, &["db", "--read-only", "-c", "DROP TABLE t"], "").0, 1);
    assert_eq!(s.text("SELECT count(*) FROM t"), "3");
    assert_eq!(landql(&s, &["absent", "-c", "SHOW TABLES"], "").0, 1);
    assert!(!s.dir.path().join("absent").exists());

    for usage in [&[][..], &["db", "--format", "xml"], &["db", "--threads", "0"]] {
        assert_eq!(landql(&s, usage, "").0, 2);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let s = Scratch::with("t", &landscape(30_000, 1, 2, 1));
    for format in ["table", "csv", "json", "line"] {
        let mut child = command(s.dir.path(), &["db", "--format", format, "-c", "SELECT * FROM t"])
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{format}");
    }
}

#[test]
fn the_demo_tours_the_verbs_and_its_table_runs_the_help_examples() {
    let s = Scratch::new();
    let (status, out, notes) = landql(&s, &["demo", "db"], "");
    assert_eq!(status, 0, "{notes}");
    assert!(
        ["SIMILAR TO", "CORRELATE", "VALIDATE", "PREDICT", "INTERPRET", "ASK"]
            .iter()
            .all(|verb| out.contains(verb))
    );
    assert_eq!(notes.matches("demo is synthetic").count(), 6);

    let examples = include_str!("../../src/cli/help.txt")
        .lines()
        .filter(|line| line.starts_with("  ") && !line.starts_with("     "));
    let (status, _, notes) = landql(&s, &["db"], &examples.collect::<Vec<_>>().join("\n"));
    assert_eq!(status, 0, "{notes}");

    let own = Scratch::with("demo", &landscape(3, 1, 4, 1));
    assert_eq!(
        (landql(&own, &["demo", "db"], "").0, own.text("SELECT count(*) FROM demo")),
        (1, "3".into())
    );
}

#[test]
fn bench_measures_each_index_against_the_scan() {
    let s = Scratch::with("t", &landscape(1500, 2, 16, 1));
    s.run("CREATE INDEX ON t USING ivf; CREATE INDEX ON t USING hnsw");
    let (status, out, notes) = landql(
        &s,
        &["bench", "db", "t", "--queries", "60", "--format", "json", "--plot", "plot.svg"],
        "",
    );
    assert_eq!(status, 0, "{notes}");

    let rows: Vec<serde_json::Value> = serde_json::from_str(&out).unwrap();
    let recall = |method: &str| {
        rows.iter().rfind(|row| row["method"] == method).unwrap()["recall"].as_f64().unwrap()
    };
    assert!(recall("exact") == 1.0 && recall("ivf") > 0.97 && recall("hnsw") > 0.97);
    assert!(
        rows.iter().any(|row| row["recall"].as_f64() < Some(1.0))
            && rows.iter().all(|row| row["p50_us"].as_f64() <= row["p99_us"].as_f64())
    );
    assert!(std::fs::read_to_string(s.path("plot.svg")).unwrap().contains("hnsw"));

    let mut permissions = std::fs::metadata(s.path("plot.svg")).unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(s.path("plot.svg"), permissions).unwrap();
    let again = landql(&s, &["bench", "db", "t", "--queries", "5", "--plot", "plot.svg"], "");
    assert!(again.0 == 1 && again.2.contains("read-only"), "{again:?}");
    assert!(
        landql(&s, &["bench", "db", "t", "--queries", "5", "--where", "year = 2021"], "")
            .1
            .contains("queries a second")
    );
    assert_eq!(landql(&s, &["bench", "db", "absent"], "").0, 1);
}

#[test]
fn statements_after_a_closed_pipe_still_run() {
    let s = Scratch::with("t", &landscape(30_000, 1, 2, 1));
    let script = "SELECT * FROM t;\n.help\nCREATE TABLE after AS SELECT 1 AS a";
    let mut child = command(s.dir.path(), &["db", "-c", script]).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert_eq!(s.text("SELECT a FROM after"), "1");
}

/// Sources the script in `$0`, and calls what that registers as bash does for Tab after `$@`.
#[cfg(unix)]
const PRESS_TAB: &str = r#"
    source "$0"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    handler=$(complete -p "$1")
    handler=${handler#*-F }
    "${handler%% *}" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
    echo "${COMPREPLY[@]}"
"#;

#[cfg(unix)]
#[test]
fn bash_completes_subcommands_and_values() {
    let s = Scratch::new();
    let (status, script, notes) = landql(&s, &["completions", "bash"], "");
    assert_eq!(status, 0, "{notes}");
    let script = s.file("landql.bash", script);
    for (typed, completed) in [("landql be", "bench"), ("landql db --format j", "json")] {
        let mut bash = Command::new("bash");
        let output = bash.args(["-c", PRESS_TAB, &script]).args(typed.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), completed, "{output:?}");
    }
}

#[test]
fn one_variable_turns_on_traces() {
    let s = Scratch::with("t", &landscape(10, 1, 4, 1));
    let traces = |setting: &str| {
        let mut command = command(s.dir.path(), &["db", "-c", "SELECT count(*) FROM t"]);
        String::from_utf8(command.env("LANDQL_LOG", setting).output().unwrap().stderr).unwrap()
    };

    let detailed = traces("landql=debug");
    for span in ["parse", "statement{text=\"SELECT count(*) FROM t\"}:plan", "name=\"Scan\""] {
        assert!(detailed.contains(span), "{detailed}");
    }
    assert_eq!(traces("landql=info").lines().count(), 1);
    assert_eq!(traces(""), "");
}
