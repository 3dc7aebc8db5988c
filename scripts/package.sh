#!/bin/sh
# Builds a wheel, and an archive of the same binary, into FOLDER. Needs maturin.
#
#     scripts/package.sh FOLDER [MATURIN_OPTION...]
set -eu

mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

maturin build --out "$scratch" "$@"
python3 -m zipfile --extract "$scratch"/*.whl "$scratch/unpacked"
cp "$scratch"/unpacked/*.data/scripts/bench-gate LICENSE "$scratch"
chmod +x "$scratch/bench-gate"
version=$("$scratch/bench-gate" --version)
# The action looks for this name.
tar -czf "$out/bench-gate-v${version#* }-$(rustc --print host-tuple).tar.gz" -C "$scratch" bench-gate LICENSE
mv "$scratch"/*.whl "$out"
