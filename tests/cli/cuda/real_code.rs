//! Files as projects write them, with the real nvcc that NVCC names.

use std::env;
use std::path::Path;

use serde_json::json;

use super::{assert_broken, case, project, results};
use crate::support::fake_gpu::{FakeGpu, double};
use crate::support::{Project, Ran, finish};

pub fn nvcc() -> String {
    env::var("NVCC").expect("NVCC is not set; .ci/steps/cuda sets it up")
}

fn with_nvcc(project: &Project, line: &str) -> Ran {
    FakeGpu::new(project)
        .scripted(line, &[("BENCH_GATE_NVCC", double("nvcc").to_str().unwrap()), ("REAL_NVCC", &nvcc())])
}

fn features() -> Project {
    let project = Project::new();
    finish(project.program("cp").arg("-R").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests")).arg("."))
        .exits(0);
    project.write("bench-gate.toml", project.read("manifests/cuda-features.toml"));
    project
}

#[test]
#[ignore = "needs nvcc"]
fn every_feature_compiles_and_gives_its_references_output() {
    let project = features();
    with_nvcc(&project, "check").exits(0).says("and nvcc");
    with_nvcc(&project, "run").exits(0);
    let cases = results(&project)["cases"].as_array().unwrap().clone();
    let by_nvcc: Vec<_> =
        cases.iter().filter(|case| case["details"]["nvcc"].is_string()).map(|case| &case["name"]).collect();
    assert!(
        cases.len() == 7 && cases.iter().all(|case| case["state"] == "measured") && by_nvcc == ["nvcc"],
        "{cases:?}"
    );
    assert!(FakeGpu::new(&project).log().contains(&"cluster 2 1 1".into()));
}

#[test]
#[ignore = "needs nvcc"]
fn a_wrong_layout_or_entry_is_refused_before_any_launch() {
    let project = features();
    let manifest = project.read("bench-gate.toml");
    for (case, from, to, message) in [
        ("struct", "count = 12", "count = 11", "a struct of 120 bytes, but the parameter is a value of 128 bytes"),
        ("vectors", "\"uint3\", value = [1, 2, 3]", "\"uint2\", value = [1, 2]", "a value of 12 bytes"),
        ("nvcc", "scale<32, float>", "scale", "with all the arguments of a template"),
        ("nvcc", "entry = \"ops::scale", "compiler = 'nvrtc'\nentry = \"ops::scale", "install nvcc"),
    ] {
        project.write("bench-gate.toml", manifest.replace(from, to));
        with_nvcc(&project, &format!("check --filter {case}")).exits(2).says(message);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_template_in_a_cubin_or_a_library_goes_by_its_source_name() {
    let project = project("");
    let kernel = "namespace ops { template <int N> __global__ void scale(const float* x, float* y, int n) { *y = *x * N + n; } }";
    project.write("scale.cu", format!("{kernel}\nvoid* used[] = {{(void*)ops::scale<2>, (void*)ops::scale<3>}};\n"));
    finish(project.program(nvcc()).args(["-arch=sm_90", "-c", "scale.cu", "-o", "scale.o"])).exits(0);
    for (entry, code, message) in [("ops::scale<3>", 0, "checked"), ("scale", 2, "one of ops::scale<2>(float const*")] {
        project.write("bench-gate.toml", case("scale", "", &format!("source = 'scale.o'\nentry = '{entry}'")));
        with_nvcc(&project, "check").exits(code).says(message);
    }
    // The double can run a cubin only if it saw it being compiled.
    project.write("scale.cu", kernel);
    project.write("bench-gate.toml", case("scale", "", "entry = 'ops::scale<3>'"));
    let gpu = FakeGpu::new(&project);
    gpu.scripted("check", &[("FAKE_CUDA_KEEP", project.root.to_str().unwrap())]).exits(0);
    project.write("bench-gate.toml", case("scale", "", "source = 'kernel.cubin'\nentry = 'scale<3>'"));
    gpu.gate("run").exits(0);
}

fn npy(kind: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
#[ignore = "needs NVRTC"]
fn inputs_come_from_npy_and_safetensors_files() {
    let counting: Vec<u8> = (0..64_u8).flat_map(|at| f32::from(at).to_le_bytes()).collect();
    let tensor = |offsets| json!({"dtype": "F32", "shape": [8, 8], "data_offsets": offsets});
    let header = json!({"__metadata__": {}, "zeros": tensor([0, 256]), "counting": tensor([256, 512])}).to_string();
    let project = project("");
    project.write("x.npy", npy("<f4", "(8, 8)", &counting));
    project.write("short.npy", npy("<f4", "(64,)", &counting[..200]));
    project.write("double.npy", npy("<f8", "(32,)", &counting));
    project.write(
        "m.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 256], &counting].concat(),
    );
    project.write("scale.cu", super::kernel_with("for (int i = 0; i < n; i++) y[i] = 2 * i;"));
    let reading = |(name, keys): (&str, &str)| {
        let rest = "{ buffer = 'f32', len = 64, output = true }, { scalar = 'i32', value = 64 }";
        case(
            name,
            "samples = 1",
            &format!("reference = {{ entry = 'k' }}\nargs = [{{ buffer = 'f32', {keys} }}, {rest}]"),
        )
    };
    let cases = [
        ("npy", "file = 'x.npy'"),
        ("tensor", "file = 'm.safetensors', tensor = 'counting', len = 64"),
        ("other", "file = 'm.safetensors', tensor = 'zeros'"),
        ("unnamed", "file = 'm.safetensors'"),
        ("short", "file = 'short.npy'"),
        ("double", "file = 'double.npy'"),
        ("long", "file = 'x.npy', len = 65"),
        ("text", "file = 'scale.cu'"),
    ];
    project.write("bench-gate.toml", cases.map(reading).concat());
    FakeGpu::new(&project).gate("run").exits(3);
    let reasons = ["wrong output", "name one", "cut off", "holds f64", "holds 64 elements", "neither a .npy"];
    assert_broken(&project, &cases[2..].iter().map(|(name, _)| *name).zip(reasons).collect::<Vec<_>>());
}
