//! Python ops on the driver's double, as a library with arrays on the GPU would make them.

use std::path::Path;
use std::process::Command;

use super::{assert_close, stored};
use crate::support::fake_gpu::FakeGpu;
use crate::support::{Project, finish};

const OP: &str = r#"
import ctypes
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), driver.cuCtxSetCurrent(context)
class Array:
    __cuda_array_interface__ = {}
def make(n):
    driver.fake_cuda_launch(b"set_up", ctypes.c_double(9000))
    def call():
        driver.fake_cuda_launch(b"norm", ctypes.c_double(100 * n))
        if n == 3: driver.cuCtxSynchronize()
        if n == 4: driver.fake_cuda_launch_aside(ctypes.c_double(10))
        driver.fake_cuda_launch(b"scale", ctypes.c_double(SCALE))
        return Array()
    return call
"#;

fn project(keys: &str) -> Project {
    let project = Project::new();
    project.write("bench-gate.toml", format!("[[case]]\nname = 'op'\npython.op = 'op.py:make'\n{keys}"));
    project.write("op.py", format!("SCALE = 20\n{OP}"));
    project
}

#[test]
#[ignore = "needs NVRTC"]
fn an_op_on_the_gpu_is_timed_by_events_behind_a_hold_and_a_cold_cache() {
    let project = project("matrix.n = [1, 3]\nsamples = 2");
    let gpu = FakeGpu::new(&project);
    gpu.gate("run").exits(0).says("In op/n=3, it waits for the GPU");
    assert_close(&stored(&project, "op/n=1/gpu_time")["value"], 120e-6);
    assert_close(&stored(&project, "op/n=3/gpu_time")["value"], 334e-6);
    let one_call = ["set 8192", "launch hold_stream", "event", "launch norm", "launch scale", "event"];
    assert!(gpu.log().windows(one_call.len()).any(|lines| lines == one_call));
}

#[test]
#[ignore = "needs NVRTC"]
fn brief_work_on_another_stream_counts_with_any_driver() {
    let project = project("matrix.n = [1, 4]\nsamples = 2");
    let gpu = FakeGpu::new(&project);
    for version in ["12050", "12040"] {
        gpu.scripted("run", &[("FAKE_CUDA_VERSION", version)]).exits(0).never_says("it waits for the GPU");
        assert_close(&stored(&project, "op/n=1/gpu_time")["value"], 120e-6);
        assert_close(&stored(&project, "op/n=4/gpu_time")["value"], 430e-6);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_throttled_gpu_gives_no_verdict() {
    let project = project("matrix.n = [1]");
    project.commit("Add an op");
    let gpu = FakeGpu::new(&project);
    gpu.nvml.set("reasons", 0x40);
    gpu.gate("run --against HEAD --budget 1ms").exits(3).says("throttled");
}

#[test]
#[ignore = "needs NVRTC"]
fn a_traced_op_names_the_kernel_that_got_slower() {
    let project = project("matrix.n = [1, 2]\ngpu_trace = true");
    project.commit("Add an op");
    project.write("op.py", format!("SCALE = 50\n{OP}"));
    let ran = FakeGpu::new(&project).gate("run --against HEAD --json").exits(1);
    assert_close(&ran.metric("op/n=2/gpu_time")["value"], 250e-6);
    assert!(ran.metric("op/n=1/gpu_time")["explanation"].as_str().unwrap().contains("scale"), "{}", ran.output());
    ran.never_says("set_up");
}

#[test]
#[ignore = "needs nvcc"]
fn the_hold_assembles_for_old_and_new_gpus() {
    let (ptxas, scratch) =
        (Path::new(&std::env::var("NVCC").unwrap()).with_file_name("ptxas"), tempfile::tempdir().unwrap());
    for arch in ["sm_75", "sm_90", "sm_120"] {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/workload/op/hold.ptx");
        finish(Command::new(&ptxas).args(["-arch", arch, source, "-o"]).arg(scratch.path().join(arch))).exits(0);
    }
}
