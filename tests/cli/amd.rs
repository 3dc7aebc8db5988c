//! Kernels for AMD's GPUs, with the real hipcc.

use crate::support::{Project, finish};

fn kernel(live: u32) -> String {
    format!(
        "#include <hip/hip_runtime.h>
        __global__ void __launch_bounds__(1024) scale(const float* x, float* y, int n) {{
            __shared__ float staged[100];
            float held[{live}];
            for (int i = 0; i < {live}; i++) held[i] = x[i + threadIdx.x];
            for (int round = 0; round < n; round++) {{
                #pragma unroll
                for (int i = 0; i < {live}; i++) held[i] *= held[(i + 1) % {live}];
            }}
            for (int i = 0; i < {live}; i++) staged[threadIdx.x] += held[i];
            __syncthreads();
            *y = staged[n];
        }}"
    )
}

/// Packs a bundle as clang's `--offload-compress` does.
const COMPRESS: &str = "import struct, zlib
bundle = open('k.o', 'rb').read()
packed = zlib.compress(bundle)
open('packed.o', 'wb').write(b'CCOB' + struct.pack('<HHIIQ', 2, 0, 24 + len(packed), len(bundle), 0) + packed + b'rest')";

#[test]
#[ignore = "needs hipcc"]
fn sources_and_libraries_give_registers_spills_and_lds() {
    let project = Project::new();
    project.write("k.hip", kernel(4));
    project.write("pack.py", COMPRESS);
    project.write(".gitignore", "*.o\n");
    let build = "HIP_PLATFORM=amd hipcc -O3 --offload-arch=gfx90a --offload-arch=gfx1030 -c k.hip && python3 pack.py";
    let source = "source = ['k.hip', 'k.o', 'packed.o'], arch = ['gfx90a', 'gfx1030']";
    project.write("bench-gate.toml", format!("[[case]]\nname = 'k'\nbuild = '{build}'\nkernel = {{ {source} }}"));
    project.commit("Add a kernel");
    project.write("k.hip", kernel(160));
    let ran = project.gate("run --against HEAD --json").exits(1);
    for file in ["k.hip", "k.o", "packed.o"] {
        let metric = |measure: &str| ran.metric(&format!("k/{file}/gfx90a/scale/{measure}"));
        assert!(metric("spill_bytes")["verdict"] == "regressed" && metric("shared_bytes")["value"] == 400.0, "{file}");
        assert!(metric("stack_bytes")["value"].as_f64() > Some(0.0) && metric("registers")["value"] == 128.0, "{file}");
    }
    let [base, head] = [0, 1].map(|side| ran.json()["changed_kernels"][0]["instructions"][side].clone());
    assert!(base["barriers"] == 1 && head["memory"].as_u64() > base["memory"].as_u64(), "{base} {head}");

    project.write("bench-gate.toml", "[[case]]\nname = 'k'\nkernel.source = 'k.o'");
    finish(&mut project.command("run --compile-only --arch gfx942")).exits(3).says("only gfx1030, gfx90a");
}
