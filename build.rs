//! Compiles the libraries that are loaded into other programs, for the binary to carry.

const LIBRARIES: [(&str, &str); 3] = [
    ("tracer", "src/workload/gpu_trace/tracer/tracer.c"),
    ("allocations", "src/instrument/allocations/preload.c"),
    ("callgrind_request", "src/instrument/callgrind_request.c"),
];

fn main() {
    println!("cargo::rerun-if-changed=src/workload/gpu_trace/tracer");
    for (_name, source) in LIBRARIES {
        #[cfg(feature = "cli")]
        compile(_name, source);
        println!("cargo::rerun-if-changed={source}");
    }
}

#[cfg(feature = "cli")]
fn compile(name: &str, source: &str) {
    let variable = |name| std::env::var(name).expect("cargo sets it");
    let library = format!("{}/{name}.so", variable("OUT_DIR"));
    // They serve on Linux only.
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return std::fs::write(library, "").expect("OUT_DIR can be written");
    }
    let mut compile = cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler().to_command();
    compile.args(["-std=gnu11", "-shared", "-pthread", source, "-o", &library]);
    // An exit handler must outlive any dlclose.
    let status = compile.args(["-Wl,-z,nodelete", "-ldl"]).status().expect("a C compiler is installed");
    assert!(status.success(), "cannot compile {source}");
}
