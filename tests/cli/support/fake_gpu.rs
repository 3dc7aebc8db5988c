//! fake_gpu
