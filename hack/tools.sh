# shellcheck shell=bash
# Sourced by the other scripts: sets `root`, and puts the tools that hack/setup chose first on PATH.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$root/.tools/bin:$PATH
