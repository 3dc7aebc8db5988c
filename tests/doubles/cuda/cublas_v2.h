// Stands for cuBLAS when a file is built for the CPU, where only its kernels are compiled.
