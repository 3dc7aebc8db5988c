//! CUDA kernel cases.
