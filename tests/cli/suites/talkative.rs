//! Programs that print more than is worth keeping.

use super::native::{edit, gate, manifest, with_tools};
use crate::support::{Project, finish};

const HEADER: &str = r#"package p
import ("fmt"; "os"; "strings"; "testing")
var _ = fmt.Sprint
func talk(text string, mebibytes int) {
	piece := strings.Repeat(text, 1 << 20 / len(text))
	for range mebibytes { os.Stdout.WriteString(piece) }
}
"#;

fn go_project(benchmarks: &str) -> Project {
    let project = Project::new();
    project.write("go.mod", "module p\ngo 1.23\n");
    project.write("bench-gate.toml", manifest("go", "go test -bench . -cpu 1", "samples = 1"));
    project.write("p_test.go", format!("{HEADER}{benchmarks}"));
    project.commit("Add a suite");
    project
}

#[test]
#[ignore = "needs Go"]
fn names_and_figures_are_found_amid_any_output_in_little_memory() {
    let project = go_project(
        r#"func BenchmarkLoud(b *testing.B) {
	for name, text := range map[string]string{"lines": "a line\n", "endless": " \xff"} {
		talk(text, 3)
		b.Run(name, func(b *testing.B) {
			talk(text, 3)
			b.ReportMetric(1e8, "ns/op")
		})
	}
	talk("afterwards\n", 3)
}"#,
    );
    edit(&project, "p_test.go", "1e8", "3e8");
    let ran = gate(&project, "run --against HEAD --json").exits(1);
    for name in ["lines", "endless"] {
        assert_eq!(ran.metric(&format!("s/p/BenchmarkLoud/{name}/time"))["verdict"], "regressed");
    }

    // The benchmark's parent is the launcher, and the launcher's is bench-gate.
    let peaks = r#"func BenchmarkFlood(b *testing.B) {
	peak := 0.0
	for pid, up := fmt.Sprint(os.Getppid()), 0; up < 2; up++ {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		var kibibytes float64
		fmt.Sscan(strings.Split(string(status), "VmHWM:")[1], &kibibytes)
		fmt.Sscan(strings.Split(string(status), "PPid:")[1], &pid)
		peak = max(peak, kibibytes / 1024)
	}
	talk("a line\n", 200)
	b.ReportMetric(1e9, "ns/op")
	b.ReportMetric(peak, "mebibytes_held")
}"#;
    project.write("p_test.go", format!("{HEADER}{peaks}"));
    let held = gate(&project, "run --json").exits(0).metric("s/p/BenchmarkFlood/mebibytes_held")["value"].as_f64();
    assert!((1.0..100.0).contains(&held.unwrap()), "{held:?}");
}

#[test]
#[ignore = "needs Go"]
fn a_long_list_is_whole_or_is_a_failure() {
    let project = go_project(
        r#"func BenchmarkMany(b *testing.B) {
	for at := range 100_000 { fmt.Printf("BenchmarkMany/%0100d\n", at) }
	b.Run("last", func(b *testing.B) { b.ReportMetric(1e8, "ns/op") })
}"#,
    );
    gate(&project, "check --trial").exits(0).says("100001 benchmarks");
    edit(&project, "p_test.go", "100_000", "300_000");
    finish(&mut with_tools(project.command("run"))).exits(3).says("printed over 24 MiB of what may be names");
}
