//! Arguments on their way in, and outputs against the reference.

use super::{REFERENCE, assert_broken, case, project, stored};
use crate::support::fake_gpu::FakeGpu;

const QUICK: &str = "warmup = 0\nsamples = 1";

#[test]
#[ignore = "needs NVRTC"]
fn a_fast_wrong_kernel_is_a_broken_case() {
    let loose = "defines = { FACTOR = 2.01 }\nreference = { entry = 'scale_reference', rtol = 0.01 }";
    let project = project(
        &[
            case("right", QUICK, REFERENCE),
            case("wrong", QUICK, &format!("defines = {{ FACTOR = 2.01 }}\n{REFERENCE}")),
            case("tolerated", QUICK, loose),
            case("half", QUICK, &format!("grid = [1]\n{REFERENCE}")),
        ]
        .concat(),
    );
    FakeGpu::new(&project).gate("run").exits(3);
    let wrong = "wrong output in argument 2, against `scale_reference`";
    assert_broken(&project, &[("wrong", wrong), ("half", "32 of 64 elements differ; [32] is NaN")]);
    assert_eq!(stored(&project, "tolerated/gpu_time")["value"], stored(&project, "right/gpu_time")["value"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_kernel_and_a_reference_that_both_write_nothing_do_not_agree() {
    let keys = |element| {
        let output = format!("{{ buffer = '{element}', len = 64, output = true }}");
        let args = format!("args = [{{ buffer = 'f32', len = 1 }}, {output}, {{ scalar = 'i32', value = 0 }}]");
        format!("{args}\n{REFERENCE}")
    };
    let project = project(&(case("floats", QUICK, &keys("f32")) + &case("integers", QUICK, &keys("i32"))));
    FakeGpu::new(&project).gate("run").exits(3);
    assert_broken(&project, &[("floats", "64 of 64"), ("integers", "64 of 64")]);
}

#[test]
#[ignore = "needs NVRTC"]
fn every_kind_of_argument_arrives_as_written() {
    const SOURCE: &str = r#"
        template <int LAST> __global__ void gather(double* out, const long long* sequence, const float* normal,
                const unsigned short* ones, signed char tiny, unsigned short half, float real, long long big, double fine) {
            const double seen[] = {double(sequence[LAST]), double(normal[LAST] == normal[LAST % 1048573] && normal[LAST] != 0),
                                   double(ones[LAST]), double(tiny), double(half), real, double(big), fine};
            for (int i = 0; i < 8; i++) out[i] = seen[i];
        }
        __global__ void expect(double* out, const long long*, const float*, const unsigned short*, signed char,
                unsigned short, float, long long, double) {
            const double expected[] = {2999999, 1, 0x3f80, -7, 0x3e00, 0.25, 1ll << 40, 0.1};
            for (int i = 0; i < 8; i++) out[i] = expected[i];
        }"#;
    let keys = "source = 'all.cu'\nentry = 'gather<2999999>'\nreference = { entry = 'expect', rtol = 0 }
        args = [{ buffer = 'f64', len = 8, output = true }, { buffer = 'i64', len = 3000000, fill = 'sequence' },
                { buffer = 'f32', len = 3000000 }, { buffer = 'bf16', len = 3000000, fill = 'ones' },
                { scalar = 'i8', value = -7 }, { scalar = 'f16', value = 1.5 }, { scalar = 'f32', value = '1 / 4' },
                { scalar = 'i64', value = '2 ** 40' }, { scalar = 'f64', value = 0.1 }]";
    let project = project(&case("all", QUICK, keys));
    project.write("all.cu", SOURCE);
    FakeGpu::new(&project).gate("run").exits(0);
}

#[test]
#[ignore = "needs NVRTC"]
fn launches_that_cannot_work_are_refused_with_the_reason() {
    let project = project(
        &[
            case("few", QUICK, "args = [{ buffer = 'f32', len = 64 }]"),
            case("threads", QUICK, "block = [1024]"),
            case("shared", QUICK, "shared = '200 KiB'"),
            case("opted_in", QUICK, "shared = '64 KiB'"),
        ]
        .concat(),
    );
    FakeGpu::new(&project).gate("run").exits(3);
    let few = "`args` do not fit `scale`: there are 1, but it takes 3";
    assert_broken(&project, &[("few", few), ("threads", "allow 768"), ("shared", "needs 204800 bytes")]);
}

#[test]
#[ignore = "needs NVRTC"]
fn ptx_and_cubins_run_and_have_their_arguments_checked() {
    let project = project(&case("scale", QUICK, ""));
    let gpu = FakeGpu::new(&project);
    gpu.scripted("check", &[("FAKE_CUDA_KEEP", project.root.to_str().unwrap())]).exits(0);
    let reference = "reference = { source = 'scale.cu', entry = 'scale_reference' }";
    let wide = "args = [{ buffer = 'f32', len = 1 }, { buffer = 'f32', len = 1 }, { scalar = 'i64', value = 1 }]";
    let cases = [
        case("ptx", QUICK, &format!("source = 'kernel.ptx'\n{reference}")),
        case(
            "cubin",
            &format!("{QUICK}\nbuild = 'cp kernel.cubin built.cubin'"),
            &format!("source = 'built.cubin'\n{reference}"),
        ),
        case("wide", QUICK, &format!("source = 'kernel.cubin'\n{wide}")),
        case("absent", QUICK, "source = 'kernel.cubin'\nentry = 'other'"),
    ];
    project.write("bench-gate.toml", cases.concat());
    gpu.gate("run").exits(3);
    let absent = "there is no `__global__` function `other`";
    assert_broken(
        &project,
        &[("wide", "argument 3 is a scalar i64, but the parameter is a value of 32"), ("absent", absent)],
    );
}
