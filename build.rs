//! Compiles the library that `gpu_trace` injects into a CUDA program, for the binary to carry.

fn main() {
    #[cfg(feature = "cli")]
    tracer();
    println!("cargo::rerun-if-changed=src/workload/gpu_trace/tracer");
}

#[cfg(feature = "cli")]
fn tracer() {
    let variable = |name| std::env::var(name).expect("cargo sets it");
    let library = format!("{}/tracer.so", variable("OUT_DIR"));
    // CUDA runs on Linux only.
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return std::fs::write(library, "").expect("OUT_DIR can be written");
    }
    let mut compile = cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler().to_command();
    compile.args(["-std=gnu11", "-shared", "-pthread", "src/workload/gpu_trace/tracer/tracer.c", "-o", &library]);
    // Its exit handler must outlive any dlclose.
    let status = compile.args(["-Wl,-z,nodelete", "-ldl"]).status().expect("a C compiler is installed");
    assert!(status.success(), "cannot compile the GPU tracer");
}
