#!/bin/sh
# Builds manifests/cpu/NAME.c into target/cpu/NAME. Run it from the repository's root.
set -eu
mkdir -p target/cpu
exec "${CC:-cc}" -O2 -Wall -Wextra -Werror -o "target/cpu/$1" "manifests/cpu/$1.c" -lm
