//! Registers and spills of whole projects, with the real nvcc and no GPU.

use std::env;
use std::path::Path;

use super::compiling::pressure;
use super::real_code::nvcc;
use crate::support::{Project, Ran, finish};

fn gate(project: &Project, line: &str) -> Ran {
    let mut command = project.command(line);
    let path = format!("{}:{}", env::var("PATH").unwrap(), Path::new(&nvcc()).parent().unwrap().display());
    finish(command.env("CUDA_VISIBLE_DEVICES", "").env("PATH", path))
}

#[test]
#[ignore = "needs nvcc"]
fn a_librarys_kernels_have_the_figures_that_the_compiler_logs() {
    let project = Project::new();
    project.write("scale.cu", pressure(48));
    let table = |name: &str, build: &str, source: &str| {
        format!("[[case]]\nname = '{name}'\nbuild = '{build}'\nkernel = {{ source = '{source}' }}\n")
    };
    let several = "nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 scale.cu";
    let manifest = [
        table("source", "true", "scale.cu"),
        table("cubin", "nvcc -arch=sm_90 -cubin scale.cu", "scale.cubin"),
        table(
            "zstd",
            &format!("{several} -Xfatbin -compress-all -shared -Xcompiler -fPIC -o libzstd.so"),
            "libzstd.so",
        ),
        table("lz4", &format!("{several} -Xfatbin -compress-all --compress-mode=speed -lib -o liblz4.a"), "liblz4.a"),
    ];
    project.write("bench-gate.toml", manifest.concat());
    let ran = gate(&project, "run --json").exits(0);
    for measure in ["registers", "spill_bytes", "shared_bytes", "stack_bytes"] {
        let values = ["source", "cubin", "zstd", "lz4"]
            .map(|case| ran.metric(&format!("{case}/scale/{measure}"))["value"].as_f64());
        assert!(values[0] > Some(0.0) && values == [values[0]; 4], "{measure}: {values:?}");
    }
    assert_eq!(ran.metric("zstd/scale/shared_bytes")["value"], 400.0);
    gate(&project, "run --compile-only --arch sm_120 --filter zstd")
        .exits(3)
        .says("no machine code for sm_120, only sm_80, sm_90");
}

#[test]
#[ignore = "needs nvcc"]
fn fewer_registers_that_spill_are_the_explanation_and_no_gain() {
    let project = Project::new();
    project.write("bench-gate.toml", "[[case]]\nname = 'k'\nkernel.source = ['src/*.cu', '!src/draft.cu']\n");
    project.write("src/scale.cu", pressure(48).replace("__launch_bounds__(1024, 2)", ""));
    project.write("src/draft.cu", "nonsense");
    project.commit("Add a kernel");
    project.write("src/scale.cu", pressure(48));
    project.write("src/deep/new.cu", "__global__ void f(int*) { }\n__global__ void f(float*) { }\n");
    let ran = gate(&project, "run --compile-only --arch sm_90 --against HEAD --json").exits(1);
    let [spills, registers] =
        ["spill_bytes", "registers"].map(|measure| ran.metric(&format!("k/src/scale.cu/scale/{measure}")));
    assert!(
        spills["explanation"].as_str().unwrap().starts_with("it spills because its registers fell from"),
        "{spills}"
    );
    assert!(registers["verdict"] == "unchanged" && spills["paired"]["method"] == "exact", "{registers}");
    assert_eq!(ran.metric("k/src/deep/new.cu/f(float*)/registers")["verdict"], "new");

    project.write("src/scale.cu", "nonsense");
    gate(&project, "run --against HEAD").exits(3).says("broken: k/src/scale.cu");
}

#[test]
#[ignore = "needs nvcc"]
fn code_for_one_gpu_alone_is_chosen_only_for_that_gpu() {
    let project = Project::new();
    let source = "#ifdef __CUDA_ARCH_SPECIFIC__\n#define N 64\n#else\n#define N 32\n#endif
        __global__ void k(int* y) { __shared__ int s[N]; s[y[0]] = 1; __syncthreads(); y[1] = s[y[2]]; }";
    project.write("k.cu", source);
    let codes = ["90", "90a", "100a"].map(|arch| format!("-gencode arch=compute_{arch},code=sm_{arch}")).join(" ");
    let case = format!("[[case]]\nname = 'c'\nbuild = 'nvcc {codes} -c k.cu'\nkernel.source = 'k.o'");
    project.write("bench-gate.toml", case);
    for (arch, bytes) in [("sm_90", 128.0), ("sm_90a", 256.0), ("sm_100", 256.0)] {
        let ran = gate(&project, &format!("run --compile-only --arch {arch} --json")).exits(0);
        assert_eq!(ran.metric("c/k/shared_bytes")["value"], bytes, "{arch}");
    }
    gate(&project, "run --compile-only --arch sm_103").exits(3).says("only sm_90, sm_90a, sm_100a");
}

/// CANDLE_KERNELS is the crate's archive. Two of its files are enough, and take seconds.
#[test]
#[ignore = "needs nvcc"]
fn init_gates_a_real_project_unedited() {
    let project = Project::new();
    let archive = env::var("CANDLE_KERNELS").expect("CANDLE_KERNELS is not set; .ci/steps/cuda sets it up");
    let wanted = ["--wildcards", "*.cuh", "*/sort.cu", "*/affine.cu"];
    finish(project.program("tar").args(["--strip-components=1", "-xzf", &archive]).args(wanted)).exits(0);
    project.write("sum.cu", "__global__ void sum(int* y) { *y += 1; }\nint main() { sum<<<1, 1>>>(0); }\n");
    project.write("part.cu", "__global__ void part() { }\nvoid elsewhere();\nint main() { elsewhere(); }\n");
    project.commit("Add candle's kernels");
    gate(&project, "init").exits(0).says("Left out part.cu: it does not build alone");
    let manifest = project.read("bench-gate.toml");
    assert!(manifest.lines().count() < 25 && manifest.contains("program = [\"sum\"]"), "{manifest}");

    let slower = "static __device__ __noinline__ void ggml_cuda_swap(";
    project.write(
        "src/sort.cu",
        project.read("src/sort.cu").replace("static inline __device__ void ggml_cuda_swap(", slower),
    );
    let ran = gate(&project, "run --compile-only --arch sm_90 --against HEAD --json").exits(0);
    let registers = ran.metric("kernels/src/sort.cu/asort_asc_f32/registers");
    assert!(
        registers["change_pct"].as_f64() > Some(0.0) && registers["notes"][0] == "no fewer blocks fit",
        "{registers}"
    );
    assert!(ran.json()["untouched"].as_array().unwrap().iter().any(|it| it["case"] == "kernels/src/affine.cu"));
}

fn unbounded(live: u32) -> String {
    pressure(live).replace("__launch_bounds__(1024, 2)", "")
}

#[test]
#[ignore = "needs nvcc"]
fn registers_are_red_only_where_fewer_blocks_fit() {
    let project = Project::new();
    project.write("bench-gate.toml", "[[case]]\nname = 'k'\nkernel = { source = 'k.cu', arch = ['sm_80', 'sm_90a'] }");
    project.write("k.cu", unbounded(2));
    project.commit("Add a kernel");
    gate(&project, "run --compile-only").exits(0);
    gate(&project, "record").exits(0);
    for line in ["run --compile-only --json", "run --compile-only --against HEAD --json"] {
        project.write("k.cu", unbounded(10));
        let registers = gate(&project, line).exits(0).metric("k/sm_80/scale/registers");
        assert!(registers["change_pct"].as_f64() > Some(20.0) && registers["verdict"] == "unchanged", "{registers}");
        project.write("k.cu", unbounded(60));
        let ran = gate(&project, line).exits(1);
        let registers = ran.metric("k/sm_90a/scale/registers");
        assert!(registers["explanation"].as_str().unwrap().starts_with("occupancy 100% → "), "{registers}");
        assert_eq!(ran.metric("k/sm_90a/scale/occupancy")["verdict"], "ungated");
    }
    gate(&project, "run --compile-only --arch sm_90,sm_120 --against HEAD --json")
        .exits(1)
        .metric("k/sm_90a/scale/registers");
}

#[test]
#[ignore = "needs nvcc"]
fn one_byte_too_many_is_red_at_the_block_size_of_the_launch() {
    let project = Project::new();
    let launch = "source = 'k.cu', entry = 'k', grid = [1], block = [1024], arch = 'sm_90'";
    let case = |shared: u32| format!("[[case]]\nname = 'k'\nkernel = {{ {launch}, shared = {shared} }}");
    project.write("k.cu", "__global__ void k() { }");
    project.write("bench-gate.toml", case(113 << 10));
    project.commit("Add a kernel");
    project.write("bench-gate.toml", case((113 << 10) + 1));
    let ran = gate(&project, "run --compile-only --arch sm_80 --against HEAD --json").exits(1);
    let occupancy = ran.says("k was compiled for sm_90 alone").metric("k/occupancy");
    assert!(occupancy["baseline"] == 1.0 && occupancy["value"] == 0.5 && occupancy["verdict"] == "regressed");
}

#[test]
#[ignore = "needs nvcc"]
fn a_longer_loop_is_not_timed_and_the_report_says_what_changed() {
    let project = Project::new();
    let looping = |rounds: u32| {
        format!(
            "#include \"k.h\"\n__global__ void k(float* y) {{ for (int i = 0; i < {rounds}; i++) {{ *y *= *y; __syncthreads(); }} }}"
        )
    };
    project.write("bench-gate.toml", "[[case]]\nname = 'k'\nkernel.source = '*.cu'");
    project.write("k.h", "");
    project.write("loop.cu", looping(8));
    project.write("other.cu", looping(1));
    project.write("host.cu", "void host() { }");
    project.commit("Add kernels");
    project.write("k.h", "// Only a comment.\n");
    project.write("loop.cu", looping(4000));
    project.write("new.cu", pressure(48));
    let ran = gate(&project, "run --against HEAD --verbose").exits(0).says("untouched: k/other.cu");
    let ran =
        ran.says("1 kernel changed, and nothing was timed").says("A new kernel spills registers: k/new.cu/scale.");
    let ran = ran.says("machine code changed: k/loop.cu/k: instructions: memory").says("barriers 8 → ");
    let diff = ran.stdout.split_whitespace().find(|word| word.contains(".diff")).unwrap().trim_end_matches(',');
    assert!(project.read(&format!(".bench-gate/{diff}")).starts_with("--- base/k/loop.cu/k\n+++ head/k/loop.cu/k\n@@"));
    gate(&project, "report --markdown comment.md").exits(0);
    assert!(project.read("comment.md").contains(diff));

    project.write("k.h", "#if __CUDA_ARCH__ >= 900\n#define __syncthreads()\n#endif\n");
    gate(&project, "run --against HEAD").says("machine code changed: k/other.cu/k");
}

#[test]
#[ignore = "needs nvcc"]
fn init_takes_the_projects_flags_and_names_the_package_that_is_missing() {
    let project = Project::new();
    project.write("a/k.cu", "#include <unistd.h>\n__global__ void k(int* y) { *y = WIDTH; }");
    project.write("windows/unistd.h", "#error not for Linux");
    project.write("b/vendors/musa.h", "#include <musa.h>");
    project.write(
        "b/random.cu",
        "#if 0\n#include \"vendors/musa.h\"\n#endif\n#include <curand_kernel.h>\n__global__ void r() { }",
    );
    project.write(".gitignore", "build\n");
    let command = "nvcc -D WIDTH=4 -use_fast_math -gencode arch=compute_80,code=sm_80 -c ../a/k.cu";
    let entry = serde_json::json!([{"directory": project.path("build"), "file": "../a/k.cu", "command": command}]);
    project.write("build/compile_commands.json", entry.to_string());
    project.commit("Add kernels");
    gate(&project, "init").exits(0).says("does not work yet: run `pip install nvidia-curand`");
    assert!(project.read("bench-gate.toml").contains(r#"options = ["-DWIDTH=4", "-use_fast_math"]"#));
    assert!(!project.read("bench-gate.toml").contains("vendors"));
    let ran = gate(&project, "run --json").exits(3).says("run `pip install nvidia-curand`");
    assert_eq!(ran.metric("kernels-2/a/k.cu/k/registers")["verdict"], "new");
}
