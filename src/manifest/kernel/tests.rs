use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::manifest::value::Value;
use crate::manifest::variables::Variables;

/// `changes` replace the keys of a minimal kernel.
fn resolve(changes: &str) -> Result<Kernel, String> {
    let mut table: toml::Table = "source = 'k.cu'\nentry = 'k'\ngrid = [1]\nblock = [32]".parse().unwrap();
    table.extend(changes.parse::<toml::Table>().unwrap());
    let number = |text| toml::Value::try_into::<Value>(text).unwrap();
    let variables: Variables = [("n", number(1000.into())), ("dtype", number("bfloat16".into()))].into_iter().collect();
    let spec: KernelSpec = table.try_into().map_err(|error| error.to_string())?;
    spec.resolve(&variables).map_err(|error| format!("{error:#}"))
}

#[test]
fn expressions_and_placeholders_follow_the_matrix() {
    let kernel = resolve(
        "entry = 'k<{n}>'\ndefines = { N = '{n}', TILE = 8 }\ngrid = ['ceil_div(n, 256)', 2]\nshared = 'n * 4'
         args = [{ buffer = '{dtype}', len = 'n' }, { buffer = 'f32', len = 10, output = true, fill = 'zeros' }]
         reference = { entry = 'slow', grid = [1] }",
    )
    .unwrap();
    assert_eq!(kernel.launch.code.entry, "k<1000>");
    assert_eq!(kernel.launch.code.options, ["-DN=1000", "-DTILE=8"]);
    assert_eq!((kernel.launch.geometry.grid, kernel.launch.geometry.shared), ([4, 2, 1], 4000));
    assert_eq!(kernel.device_bytes(), 2000 + 2 * 40, "an in-place buffer has a copy to be restored from");
    let reference = kernel.reference.unwrap().launch.geometry;
    assert_eq!((reference.grid, reference.block), ([1, 1, 1], [32, 1, 1]));
}

#[test]
fn no_default_fill_is_zeros() {
    let kernel = resolve("args = [{ buffer = 'f16', len = 1, output = true }, { buffer = 'i8', len = 1 }]").unwrap();
    let fills: Vec<Fill> = kernel.args.iter().map(|argument| argument.buffers()[0].fill).collect();
    assert_eq!(fills, [Fill::Normal, Fill::Uniform(1.0, 127.0)]);
}

#[test]
fn mistakes_are_named() {
    for (written, expected) in [
        ("grid = []", "`grid` takes one to three sizes"),
        ("grid = ['n / 1024']", "`n / 1024` is 0, and must be from 1"),
        ("grid = [1, 70000]", "must be from 1 to 65535"),
        ("block = [64, 32]", "2048 threads"),
        ("shared = -1", "must be from 0"),
        ("bytes = 0", "must be above 0"),
        ("arch = 'hopper'", "not a GPU architecture"),
        ("entry = ''", "`entry` is empty"),
        ("source = 'k.cubin'\ndefines = { A = 1 }", "compiled already"),
        ("reference = { entry = 'r' }", "mark a buffer `output = true`"),
        ("args = [{ buffer = 'f32' }]", "argument 1 of the kernel: write either"),
        ("args = [{ scalar = 'f32', value = 1, output = true }]", "write either"),
        ("args = [{ buffer = 'float', len = 1 }]", "not an element type"),
        ("args = [{ buffer = 'f32', len = 'n ** 6' }]", "`len` is 1000000000000000000"),
        ("args = [{ buffer = 'i32', len = 1, fill = 'normal' }]", "cannot be normal"),
        ("args = [{ buffer = 'u8', len = 1, range = [0, 257] }]", "past what u8 holds"),
        ("args = [{ buffer = 'u8', len = 1, range = [3, 3] }]", "empty"),
        ("args = [{ scalar = 'i32', value = 'n ** 4' }]", "does not fit in i32"),
        ("args = [{ scalar = 'f16', value = 1e6 }]", "does not fit in f16"),
        ("args = [{ scalar = 'f8e4m3', value = 500 }]", "does not fit in f8e4m3"),
        ("args = [{ vector = 'uint5', value = [1] }]", "not a vector type"),
        ("args = [{ vector = 'uint3', value = [1, 2] }]", "a list of 3 values"),
        ("args = [{ struct = [{ scalar = 'i32' }] }]", "in field 1: write either"),
        ("args = [{ struct = [], align = 3 }]", "a power of two"),
        ("args = [{ scalar = 'f64', value = 0, count = 'n * n' }]", "must be from 1 to 4095"),
        ("args = [{ buffer = 'f32', file = 'x.npy', fill = 'ones' }]", "not both"),
        ("args = [{ tensor_map = 'f16', shape = [8, 8], box = [8] }]", "equally many"),
        ("args = [{ tensor_map = 'f16', shape = [8, 12], box = [8, 8] }]", "multiples of 16 bytes"),
        ("args = [{ tensor_map = 'f32', shape = [8, 64], box = [8, 64], swizzle = 128 }]", "more than `swizzle`"),
        ("grid = [3]\ncluster = [2]", "a multiple of `cluster`"),
    ] {
        let error = resolve(written).expect_err(written);
        assert!(error.contains(expected), "{written}: {error}");
    }
}

#[test]
fn values_are_laid_out_as_cuda_lays_them_out() {
    let byte = "{ scalar = 'u8', value = 1 }";
    for (written, layout) in [
        ("{ vector = 'dim3', value = [1, 2, 3] }".into(), (12, 4)),
        ("{ vector = '__nv_bfloat162', value = [1, 2] }".into(), (4, 4)),
        ("{ vector = 'double4', value = [1, 2, 3, 4] }".into(), (32, 16)),
        (format!("{{ struct = [{byte}, {{ buffer = 'f32', len = 1 }}, {byte}] }}"), (24, 8)),
        (format!("{{ struct = [{byte}, {{ vector = 'float4', value = [0, 0, 0, 0] }}] }}"), (32, 16)),
        (format!("{{ struct = [{byte}, {{ scalar = 'i16', value = 0, count = 3 }}], align = 128 }}"), (128, 128)),
        ("{ struct = [] }".into(), (1, 1)),
    ] {
        assert_eq!(resolve(&format!("args = [{written}]")).unwrap().args[0].layout(), layout, "{written}");
    }
}

#[test]
fn elements_have_the_bytes_that_a_gpu_expects() {
    for (element, value, bytes) in [
        (Element::Bf16, -1.5, &[0xc0, 0xbf][..]),
        (Element::F16, 1.0, &[0x00, 0x3c]),
        (Element::F32, 2.0, &[0, 0, 0, 0x40]),
        (Element::F8E4M3, -448.0, &[0xfe]),
        (Element::F8E5M2, 1.5, &[0x3e]),
        (Element::I16, -2.0, &[0xfe, 0xff]),
        (Element::U8, 200.0, &[200]),
    ] {
        assert_eq!(&element.encode(value).to_le_bytes()[..element.size()], bytes);
        assert_eq!(element.decode(bytes), value);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_architecture_reads_back_or_is_refused(text in "(sm_)?[0-9]{0,4}\\PC?") {
        if let Ok(arch) = text.parse::<Arch>() {
            prop_assert_eq!(arch.to_string().parse(), Ok(arch));
        }
    }
}
