//! The real NVRTC, with no GPU.

use std::fs;
use std::os::unix::fs::symlink;

use super::{case, project, results};
use crate::support::fake_gpu::{FakeGpu, WHEELS};
use crate::support::{Project, Ran, finish};

const COMPILE_ONLY: &str = "run --compile-only --arch sm_90 --json";

pub fn gate(project: &Project, line: &str) -> Ran {
    finish(
        project
            .command(line)
            .env("CUDA_VISIBLE_DEVICES", "")
            .env("BENCH_GATE_NVRTC", &WHEELS.nvrtc)
            .env("BENCH_GATE_NVCC", "/absent"),
    )
}

/// Keeps `live` values in flight, with room for 32 registers.
pub fn pressure(live: u32) -> String {
    format!(
        r#"extern "C" __global__ void __launch_bounds__(1024, 2) scale(const float* x, float* y, int n) {{
            __shared__ float staged[100];
            float held[{live}];
            for (int i = 0; i < {live}; i++) held[i] = x[i];
            for (int round = 0; round < n; round++) {{
                #pragma unroll
                for (int i = 0; i < {live}; i++) held[i] *= held[(i + 1) % {live}];
            }}
            for (int i = 0; i < {live}; i++) staged[threadIdx.x] += held[i];
            __syncthreads();
            *y = staged[n];
        }}"#
    )
}

#[test]
#[ignore = "needs NVRTC"]
fn a_register_spill_is_red_with_no_gpu() {
    let project = project(&case("scale", "", "shared = 24"));
    project.write("scale.cu", pressure(4));
    let ran = gate(&project, COMPILE_ONLY).exits(0);
    assert_eq!(ran.metric("scale/spill_bytes")["value"], 0.0);
    assert_eq!(ran.metric("scale/shared_bytes")["value"], 424.0);
    gate(&project, "record").exits(0);
    gate(&project, COMPILE_ONLY).exits(0);

    project.write("scale.cu", pressure(48));
    let ran = gate(&project, COMPILE_ONLY).exits(1);
    assert_eq!(ran.metric("scale/spill_bytes")["verdict"], "regressed");
    assert_eq!(ran.metric("scale/registers")["value"], 32.0);
}

#[test]
#[ignore = "needs NVRTC"]
fn check_reports_what_the_compiler_and_the_parameters_say() {
    let project = project("");
    project.write("plain.cu", "#include <stdint.h>\n");
    for (keys, message) in [
        ("entry = 'scael'", "`entry` must name a `__global__` function"),
        ("reference = { entry = 'gone' }", "gone"),
        ("defines = { FACTOR = 'two' }", "scale.cu(7): error"),
        ("options = ['--faster']", "--faster"),
        ("source = 'plain.cu'", "add its folder to `include`"),
        ("args = []", "there are 0, but it takes 3"),
    ] {
        project.write("bench-gate.toml", case("scale", "", keys));
        gate(&project, "check").exits(2).says(message);
    }
    gate(&project, "run --compile-only --arch sm_999").exits(2).says("does not know sm_999");
}

#[test]
#[ignore = "needs NVRTC"]
fn nvidias_headers_and_the_users_own_are_found() {
    let keys = "source = 'kernels/half.cu'\nentry = 'ops::twice<__{type}>'\ninclude = ['my headers']\narch = 'sm_90a'
        options = ['--use_fast_math']\nargs = [{ buffer = 'f16', len = 1 }, { scalar = 'f16', value = 1 }]";
    let project = project(&case("half", "matrix = { type = ['half', 'nv_bfloat16'] }", keys));
    project.write("my headers/far.h", "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n");
    project.write(
        "kernels/near.h",
        "namespace ops { template <class T> __global__ void twice(T* x, T y) { *x = y + y; } }",
    );
    project.write("kernels/half.cu", "\u{feff}// café\r\n#include <far.h>\r\n#include \"near.h\"\r\n");
    gate(&project, COMPILE_ONLY).exits(0).metric("half/type=nv_bfloat16/registers");
    assert_eq!(results(&project)["cases"][0]["details"]["arch"], "sm_90a");
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_is_found_where_it_is_usually_installed() {
    let project = project(&case("scale", "", ""));
    let library = WHEELS.nvrtc.parent().unwrap();
    let link = |from: &str, to| {
        let link = project.outside(from);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(to, link).unwrap();
    };
    link("toolkit/lib64", library);
    link("conda/lib", library);
    link("venv/lib/python3.12/site-packages", &WHEELS.folder);
    for (variable, value) in [
        ("CUDA_HOME", project.outside("toolkit")),
        ("CONDA_PREFIX", project.outside("conda")),
        ("VIRTUAL_ENV", project.outside("venv")),
        ("LD_LIBRARY_PATH", library.into()),
        ("BENCH_GATE_NVRTC", library.into()),
        ("PYTHONPATH", WHEELS.folder.clone()),
    ] {
        let mut command = project.command("check");
        finish(command.env("CUDA_VISIBLE_DEVICES", "").env(variable, value)).exits(0).says("checked with NVRTC");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_driver_takes_code_from_no_newer_nvrtc() {
    let project = project(&case("scale", "samples = 1", ""));
    let ran = FakeGpu::new(&project).scripted("run", &[("FAKE_CUDA_VERSION", "12000")]);
    if WHEELS.major == 13 {
        ran.exits(2).says("a CUDA 12 driver cannot load")
    } else {
        ran.exits(0)
    };
}
