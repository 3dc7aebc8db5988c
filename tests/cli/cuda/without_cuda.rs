//! A machine with no GPU and no NVRTC, made so even where there are both.

use super::{case, project};
use crate::support::{Project, Ran, finish};

fn gate(project: &Project, line: &str) -> Ran {
    finish(
        project
            .command(line)
            .env("CUDA_VISIBLE_DEVICES", "")
            .envs(["BENCH_GATE_NVRTC", "BENCH_GATE_NVCC"].map(|name| (name, project.outside("absent.so")))),
    )
}

#[test]
fn a_kernel_case_names_what_is_missing() {
    let project = project(&case("scale", "", ""));
    gate(&project, "run").exits(2).says("`scale` is a CUDA kernel").says("CUDA driver").says("--compile-only");
    gate(&project, "run --compile-only --arch sm_90").exits(2).says("NVRTC").says("absent.so");
    gate(&project, "run --compile-only --arch hopper").exits(2).says("not a GPU architecture");
}

#[test]
fn a_traced_case_needs_a_gpu_and_goes_with_no_other_way_of_measuring() {
    let traced = "[[case]]\nname = 'p'\ncommand = 'true'\ngpu_trace = true\n";
    let project = project(traced);
    gate(&project, "run").exits(2).says("`p` traces a GPU").says("CUDA driver");
    project.write("bench-gate.toml", format!("{traced}format = 'lines'"));
    gate(&project, "check").exits(2).says("does not go with `gpu_trace`");
    project.write("bench-gate.toml", traced.replace("= true", "= { kernel = 'k' }"));
    gate(&project, "check").exits(2).says("did you mean `kernels`");
    project.write("bench-gate.toml", traced.replace("= true", "= false"));
    gate(&project, "run").exits(0).says("wall_time");
}

#[test]
fn commands_beside_a_kernel_still_run_when_it_is_filtered_out() {
    let command = "[[case]]\nname = 'echo'\ncommand = 'echo items 3'\nformat = 'lines'\n";
    let project = project(&(case("scale", "", "") + command));
    assert_eq!(gate(&project, "run --filter echo --json").exits(0).metric("echo/items")["value"], 3.0);
}

#[test]
fn check_says_that_it_compiled_nothing_and_still_finds_a_missing_file() {
    let project = project(&case("scale", "", ""));
    gate(&project, "check").exits(0).says("Kernels were not compiled");
    project.write("bench-gate.toml", case("scale", "", "source = 'gone.cu'"));
    gate(&project, "check").exits(2).says("there is no gone.cu");
    project.write("bench-gate.toml", case("scale", "build = 'nvcc -cubin scale.cu'", "source = 'scale.cubin'"));
    gate(&project, "check").exits(0);
}

#[test]
fn check_holds_arguments_against_ptx_and_refuses_a_false_cubin() {
    let project = project(&case("scale", "", "source = 'scale.ptx'"));
    let ptx = |last| format!(".visible .entry scale(.param .u64 x,\r\n.param .u64 y, .param {last} n) {{ ret; }}");
    project.write("scale.ptx", ptx(".u32"));
    gate(&project, "check").exits(0);
    project.write("scale.ptx", ptx(".f32"));
    gate(&project, "check").exits(2).says("argument 3 is a scalar i32, but the parameter is a float of 32 bits");
    project.write("bench-gate.toml", case("scale", "", "source = 'scale.cubin'"));
    project.write("scale.cubin", "version https://git-lfs.github.com/spec/v1\n");
    gate(&project, "check").exits(2).says("in scale.cubin: it is not a whole cubin");
}
