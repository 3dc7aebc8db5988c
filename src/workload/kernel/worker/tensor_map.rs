//! Descriptors for the tensor memory accelerator of sm_90 and later.

use anyhow::{Context, Result};
use cudarc::driver::sys::{self, CUtensorMapDataType as Type, CUtensorMapSwizzle as Swizzle};

use super::device::{explain, require};
use crate::manifest::kernel::{Element, TENSOR_MAP_BYTES, TensorMap};

/// As CUDA 13 aligns it.
#[repr(align(128))]
struct Descriptor([u8; TENSOR_MAP_BYTES]);

/// Over the buffer at `address`.
pub fn encode(map: &TensorMap, address: u64) -> Result<[u8; TENSOR_MAP_BYTES]> {
    require("cuTensorMapEncodeTiled")?;
    let element = map.buffer.element;
    // The driver counts from the innermost dimension, and wants no stride for that one.
    let (shape, tile): (Vec<u64>, Vec<u32>) = map.shape.iter().zip(&map.tile).rev().unzip();
    let strides: Vec<u64> =
        (1..=shape.len()).map(|inner| shape[..inner].iter().product::<u64>() * element.size() as u64).collect();
    let swizzle = match map.swizzle {
        32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        _ => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let (mut descriptor, steps) = (Descriptor([0; TENSOR_MAP_BYTES]), vec![1; shape.len()]);
    // SAFETY: it writes one descriptor, and each array has an entry for every dimension.
    let outcome = unsafe {
        sys::cuTensorMapEncodeTiled(
            descriptor.0.as_mut_ptr().cast(),
            data_type(element),
            shape.len() as u32,
            address as *mut _,
            shape.as_ptr(),
            strides.as_ptr(),
            tile.as_ptr(),
            steps.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    explain(outcome.result()).context("cannot make the tensor map, which needs sm_90 or later")?;
    Ok(descriptor.0)
}

/// Types that the driver has no name for are copied as their bits.
fn data_type(element: Element) -> Type {
    match element {
        Element::F64 => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        Element::F32 => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Element::F16 => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        Element::Bf16 => Type::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        Element::I64 => Type::CU_TENSOR_MAP_DATA_TYPE_INT64,
        Element::U64 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        Element::I32 => Type::CU_TENSOR_MAP_DATA_TYPE_INT32,
        Element::U32 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        Element::I16 | Element::U16 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        Element::I8 | Element::U8 | Element::F8E4M3 | Element::F8E5M2 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT8,
    }
}
