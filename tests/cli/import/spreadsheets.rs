//! `history import --format csv`.

use super::history::{import_history, stored};

#[track_caller]
fn read(content: impl AsRef<[u8]>, options: &str) -> Vec<String> {
    let (project, ran) = import_history(content, &format!("--format csv --device d {options}"));
    ran.exits(0);
    stored(&project)
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_history() {
    let tables: [&[u8]; 8] = [
        "date,name,value,unit\n2026-01-02,café,1234.5,ms\n2026-01-14,café,2,ms\n".as_bytes(),
        b"sep=;\r\nNightly, all;;\r\n\r\nDatum;Name;Wert (ms)\r\n02.01.2026;caf\xc3\xa9;1.234,5\r\n;;\r\n14.01.2026;caf\xc3\xa9;2\r\n",
        "Date,2026-02-01\n,Value,Benchmark,Run Date\n,\"1,234.5 ms\",café,1/2/26\n,2000 µs, café ,1/14/26\n,Total,,\n".as_bytes(),
        "Timestamp\tMetric\tResult [s]\n02/01/2026 3:00 PM\tcafé\t1,2345\n14/01/2026 09:00\tcafé\t2E-03\n".as_bytes(),
        "46024,café,1.2345,s\n46036,café,0.002,s".as_bytes(),
        "date,café (ms),idle\n2 Jan 2026,1234.5,\n2026-01-03,#N/A,-\n2026-01-14,2\n".as_bytes(),
        "date|name|value\n2026-01-02|café|1234.5ms\ndate|name|value\n2026-01-14|café|2ms\n".as_bytes(),
        "date, name, value\n2026-01-02, \"café\", 1234.5ms\n2026-01-14, \"café\", 2ms\n".as_bytes(),
    ];
    for table in tables {
        assert_eq!(
            read(table, ""),
            ["2026-01-02 d café = 1.2345e0 s", "2026-01-14 d café = 2e-3 s"],
            "{}",
            table.escape_ascii()
        );
    }
}

#[test]
fn what_a_table_leaves_open_is_asked_for() {
    let table = "date;name;value\n01/02/2026;a;1,234\n";
    import_history(table, "").1.exits(2).says("line 2: `01/02/2026` could start with the day or the month");
    import_history(table, "--dates dmy").1.exits(2).says("line 2: `1,234`").says("--decimal");
    import_history(table, "--dates dmy --decimal comma").1.exits(0).says("stored as counts");
    assert_eq!(read(table, "--dates dmy --decimal comma --unit s"), ["2026-02-01 d a = 1.234e0 s"]);
    assert_eq!(read(table, "--dates mdy --decimal point --unit tok/s"), ["2026-01-02 d a = 1.234e3 1/s, higher"]);
}

#[test]
fn a_bad_row_is_named_by_line_and_nothing_is_stored() {
    let rows = [
        ("2026-01-03,a,1,5", "more cells than the header"),
        ("2026-13-03,a,1", "is not a date"),
        (",a,1", "is not a date"),
        ("2026-01-03,,1", "name is empty"),
        ("2026-01-03,a,fast", "`fast` is not a number"),
        ("2026-01-03,a,1-2", "not a number with a known unit"),
    ];
    for (row, message) in rows {
        let (project, ran) = import_history(format!("date,name,value\n2026-01-02,a,1\n\n{row}\n"), "");
        ran.exits(2).says("line 4: ").says(message);
        assert!(!project.path("h").exists());
    }
    import_history("date,value\n2026-01-02,1\n", "").1.exits(2).says("no header row names the columns");
}

#[test]
fn names_that_differ_only_in_case_are_pointed_out() {
    import_history("date,name,value\n2026-01-02,a,1\n2026-01-03,A,1\n", "")
        .1
        .exits(0)
        .says("`A` and `a` differ only in case");
}

#[test]
fn devices_directions_and_repeats_have_their_meaning() {
    let table =
        "date,device,name,value,better\n2026-01-02,d,hits,1,higher\n2026-01-02,d,hits,3,higher\n2026-01-02,e,hits,9,\n";
    let both = ["2026-01-02 d hits = 2e0 count, higher", "2026-01-02 e hits = 9e0 count"];
    assert_eq!(stored(&import_history(table, "").0), both);
    assert_eq!(read(table, ""), both[..1]);
    import_history(table, "--device f").1.exits(2).says("its devices are d, e");
}

#[test]
fn a_column_that_tells_rows_apart_enters_their_names_unless_it_counts_repeats() {
    let table = |heading: &str, [a, b, c, d]: [u32; 4]| {
        format!(
            "date,name,value,{heading}\n2026-01-02,a,1,{a}\n2026-01-02,a,3,{b}\n2026-01-03,a,5,{c}\n2026-01-03,a,7,{d}\n"
        )
    };
    let mut apart = read(table("threads", [1, 8, 8, 1]), "");
    apart.sort();
    let expected = ["02 d a/threads=1 = 1", "02 d a/threads=8 = 3", "03 d a/threads=1 = 7", "03 d a/threads=8 = 5"];
    assert_eq!(apart, expected.map(|point| format!("2026-01-{point}e0 count")));
    for repeats in [table("run", [1, 2, 1, 2]), table("build", [1, 2, 3, 4])] {
        assert_eq!(read(&repeats, ""), ["2026-01-02 d a = 2e0 count", "2026-01-03 d a = 6e0 count"]);
        import_history(repeats, "").1.says("taken for repeats");
    }
}

#[test]
fn a_blank_unit_is_that_of_the_names_other_rows() {
    let table = "date,name,value,unit\n2026-01-02,a,1,\n2026-01-03,a,2,ms\n";
    assert_eq!(read(table, ""), ["2026-01-02 d a = 1e-3 s", "2026-01-03 d a = 2e-3 s"]);
    import_history(format!("{table}2026-01-04,a,3,s\n"), "").1.exits(2).says("line 2: it has no unit");
}
