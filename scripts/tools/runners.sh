#!/bin/sh
# Installs the test runners whose output loopty reads, and the package managers whose set-up it infers.
# They stay in $LOOPTY_TOOLS/runners/bin, so that their node, python and cc shadow no other test's.
set -eu
dir=${LOOPTY_TOOLS:?name the folder to install into}/runners
conda='python=3.13 pytest=9.1.1 pytest-cov=7.1.0 setuptools=80.9.0 rust=1.96.0 nodejs=24 uv=0.12.21'
npm='jest@30.5.2 vitest@5.1.2 mocha@12.0.3 ava@8.6.0 tape@5.11.0 pnpm@12.30.1 yarn@1.22.22'

[ "$(cat "$dir/installed" 2>/dev/null)" = "$conda $npm" ] && exit 0
rm -rf "$dir"
# shellcheck disable=SC2086 # one word a package
micromamba create -q -y -p "$dir" -c conda-forge $conda
# shellcheck disable=SC2086
PATH=$dir/bin:$PATH npm install --silent --global --prefix "$dir" $npm
echo "$conda $npm" >"$dir/installed"
