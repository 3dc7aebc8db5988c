//! Which kernels' machine code differs between the sides, and how.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::rc::Rc;

use super::{Compiled, Kernel, joined, listing};
use crate::manifest::Case;
use crate::results::Failure;
use crate::results::gpu::ChangedKernel;
use crate::sample::Both;
use crate::system::parallel;
use crate::workload::kernel::client::Worker;
use crate::workload::kernel::protocol::Request;

/// `benchmarks` have their names. Also gives the first reason why a kernel's instructions are not known.
pub fn find(benchmarks: &[(&str, Both<Rc<Compiled>>)], case: &Case) -> (Vec<ChangedKernel>, Option<String>) {
    let mut changed: Vec<(String, Both<&Kernel>)> = Vec::new();
    for (benchmark, Both { base, head }) in benchmarks {
        let before: HashMap<String, &Kernel> = base.kernels.iter().map(|it| (base.name_of(it), it)).collect();
        for (name, head) in head.kernels.iter().map(|it| (head.name_of(it), it)) {
            let base = before.get(&name).filter(|base| base.facts.machine_code != head.facts.machine_code);
            changed.extend(base.map(|&base| (joined(benchmark, &name), Both { base, head })));
        }
    }
    let mut images: BTreeMap<&Path, Vec<&Kernel>> = BTreeMap::new();
    let all = benchmarks.iter().flat_map(|(_, sides)| sides.base.kernels.iter().chain(&sides.head.kernels));
    images.extend(
        changed.iter().flat_map(|(_, it)| it.base.image.iter().chain(&it.head.image)).map(|it| (&**it, vec![])),
    );
    for (image, kernel) in all.filter_map(|kernel| Some((kernel.image.as_deref()?, kernel))) {
        images.entry(image).and_modify(|kernels| kernels.push(kernel));
    }
    let (images, worker) = (Vec::from_iter(images), || Worker::start(&case.env, case.timeout));
    let listings = parallel::map(&images, |(image, kernels)| -> Result<_, Failure> {
        let Kernel { arch, disassembler, .. } = kernels[0];
        let request = Request::Disassemble { image: image.into(), arch: arch.clone(), with: disassembler.clone() };
        let text: String = fs::read_to_string(image.with_extension("s")).or_else(|_| worker()?.ask(&request))?;
        Ok(listing::by_kernel(&text, &Vec::from_iter(kernels.iter().map(|it| &*it.facts.symbol))))
    });
    let by_image: HashMap<&Path, _> = images.iter().map(|(image, _)| *image).zip(&listings).collect();
    let lines = |it: &Kernel| by_image.get(it.image.as_deref()?)?.as_ref().ok()?.get(&*it.facts.symbol);
    let described = |(name, kernel): (String, Both<&Kernel>)| match lines(kernel.base).zip(lines(kernel.head)) {
        Some((base, head)) => {
            let instructions = Some([listing::count(base), listing::count(head)]);
            ChangedKernel { name, instructions, diff: diff(base, head).unwrap_or_default() }
        }
        None => ChangedKernel { name, ..ChangedKernel::default() },
    };
    let problem = listings.iter().find_map(|it| Some(it.as_ref().err()?.reason.clone()));
    (changed.into_iter().map(described).collect(), problem)
}

/// The hunks of a unified diff.
fn diff(base: &[String], head: &[String]) -> Option<String> {
    let [base, head] = [base, head].map(|lines| lines.join("\n") + "\n");
    let patch = git2::Patch::from_buffers(base.as_bytes(), None, head.as_bytes(), None, None).ok()?.to_buf().ok()?;
    let patch = String::from_utf8_lossy(&patch);
    Some(patch[patch.find("@@")?..].into())
}
