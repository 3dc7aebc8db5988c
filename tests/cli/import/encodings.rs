//! Bytes that are not UTF-8: harmless in a log, and an error in a name or a unit.

use crate::formats::{listing, sample};
use crate::support::{Project, Ran};

fn given(bytes: impl AsRef<[u8]>, line: &str) -> Ran {
    let project = Project::without_git();
    project.write("file", bytes);
    project.gate(line)
}

#[test]
fn a_stray_byte_in_a_log_harms_nothing_around_it() {
    let text = [&b"caf\xe9 opened in 3 \xb5s today\n"[..], "t 5 µs\n".as_bytes()].concat();
    assert_eq!(listing(&given(text, "import file --json").exits(0).json()), ["t = 5e-6 s, n=1"]);
    given(b"# caf\xe9\n[[case]]\nname = 'a'\ncommand = 'true'\n", "check --manifest file").exits(0);
}

#[test]
fn one_in_a_name_or_a_unit_names_its_line() {
    let results = br#"{"schema": 1, "device": "box", "time": "2026-01-01T00:00:00Z", "metrics": [
        {"name": "caf"#;
    let files: [(&[u8], &str); 8] = [
        (b"log \xff\nt 5 \xb5s\n", "import file"),
        (b"a 1 s\ncaf\xe9 5 s\n", "import file"),
        ("a 1 s\nt 5 ┬╡s\n".as_bytes(), "import file --format lines"),
        (b"a   time:   [1 ns 2 ns 3 ns]\nb   time:   [1 \xb5s 2 \xb5s 3 \xb5s]\n", "import file"),
        (b"date,name,value\n2026-01-02,caf\xe9,1\n", "history import file --history h"),
        (b"date,name,value,unit\n2026-01-02,a,1,\xb5s\n", "history import file --history h"),
        (b"[[case]]\nname = 'caf\xe9'\ncommand = 'true'\n", "check --manifest file"),
        (&[results, &b"\xe9\", \"value\": 1, \"unit\": \"s\", \"better\": \"lower\"}]}"[..]].concat(), "report file"),
    ];
    for (bytes, line) in files {
        given(bytes, line).exits(2).says("line 2").says("save the file as UTF-8");
    }
}

#[test]
fn output_that_powershell_has_garbled_is_never_misread() {
    let garbled =
        sample("divan.txt").replace('µ', "┬╡").replace('│', "Γöé").replace("├─", "Γö£ΓöÇ").replace("╰─", "Γò░ΓöÇ");
    given(garbled, "import file").exits(2);
    given(sample("criterion.txt").replace('µ', "┬╡"), "import file").exits(2).says("save the file as UTF-8");
}
