//! The parts of the CUDA toolkit that an nvcc from pip or conda comes without.

/// A library of the toolkit that is installed and linked apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Library {
    /// How its headers' names start.
    pub header: &'static str,
    pub flags: &'static str,
    pub wheel: Option<&'static str>,
}

pub const LIBRARIES: [Library; 13] = [
    Library { header: "cublas", flags: "-lcublas -lcublasLt", wheel: Some("nvidia-cublas") },
    Library { header: "curand", flags: "-lcurand", wheel: Some("nvidia-curand") },
    Library { header: "cufft", flags: "-lcufft", wheel: Some("nvidia-cufft") },
    Library { header: "cusparse", flags: "-lcusparse", wheel: Some("nvidia-cusparse") },
    Library { header: "cusolver", flags: "-lcusolver", wheel: Some("nvidia-cusolver") },
    Library { header: "nvtx3/", flags: "-ldl", wheel: Some("nvidia-nvtx") },
    Library { header: "cub/", flags: "", wheel: Some("nvidia-cuda-cccl") },
    Library { header: "thrust/", flags: "", wheel: Some("nvidia-cuda-cccl") },
    Library { header: "nv/target", flags: "", wheel: Some("nvidia-cuda-cccl") },
    Library { header: "cuda_profiler_api", flags: "", wheel: Some("nvidia-cuda-profiler-api") },
    Library { header: "nvml.h", flags: "-lnvidia-ml", wheel: Some("nvidia-nvml-dev") },
    Library { header: "cuda.h", flags: "-lcuda", wheel: None },
    Library { header: "omp.h", flags: "-Xcompiler -fopenmp", wheel: None },
];

/// The one whose header the host's compiler says that it cannot find.
pub fn lacking(error: &str) -> Option<Library> {
    let header = error.split_once(": No such file")?.0.rsplit(' ').next()?;
    LIBRARIES.into_iter().find(|library| header.starts_with(library.header) && library.wheel.is_some())
}

impl Library {
    pub fn advice(self) -> String {
        format!(
            "run `pip install {}` where nvcc is installed, or install the whole toolkit",
            self.wheel.unwrap_or_default()
        )
    }
}
