# Functions for scripts that build a wheel for another system than their own, with Zig's clang.
# Source it from the root of the checkout. It needs Linux and micromamba.

# Set SCRATCH to a folder to keep the downloads and the objects between runs.
scratch=${SCRATCH:-$(mktemp -d)}
[ -n "${SCRATCH:-}" ] || trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"
python_version=${PYTHON_VERSION:-3.14}
tools=$scratch/tools-$python_version
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
export ZIG_GLOBAL_CACHE_DIR=$scratch/zig-cache ZIG_LOCAL_CACHE_DIR=$scratch/zig-cache
unset PYTHONDONTWRITEBYTECODE

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# Installs Debian's packages $2..., unless the program $1 is there already.
require_program() {
  command -v "$1" >/dev/null && return
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${@:2}"
}

# Installs Python in the folder $1. Further arguments go to micromamba.
install_python() {
  [ -d "$1" ] && return
  micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}" \
    "python=$python_version=*_cp${python_version/./}*" pip
}

install_tools() {
  install_python "$tools"
  "$tools/bin/python" -m pip install build meson-python "meson>=1.10" Cython ninja "ziglang==0.17.*"
}

# Writes the compilers for Zig's target $1 in the folder $2, as cc, c++ and ar.
write_compilers() {
  local zig
  zig=$("$tools/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
  mkdir -p "$2"
  printf '#!/bin/sh\nexec "%s" cc -target %s -g0 "$@"\n' "$zig" "$1" >"$2/cc"
  printf '#!/bin/sh\nexec "%s" c++ -target %s -g0 "$@"\n' "$zig" "$1" >"$2/c++"
  printf '#!/bin/sh\nexec "%s" ar "$@"\n' "$zig" >"$2/ar"
  chmod +x "$2"/{cc,c++,ar}
}

# Builds a wheel in dist/, and sets `wheel` to its path. The arguments are Zig's target, Meson's
# system, the wheel's platform, and any build-details.json of that system's Python (PEP 739).
build_cross_wheel() {
  local folder=$scratch/$1 cpu=${1%%-*}
  write_compilers "$1" "$folder"
  cat >"$folder/cross.ini" <<END
[binaries]
c = '$folder/cc'
cpp = '$folder/c++'
ar = '$folder/ar'
python = '$tools/bin/python'

[host_machine]
system = '$2'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'

[properties]
needs_exe_wrapper = true
END
  rm -rf "$folder/dist"
  PATH=$tools/bin:$PATH _PYTHON_HOST_PLATFORM=$3 python -m build --wheel --no-isolation \
    --skip-dependency-check --outdir "$folder/dist" -Cbuild-dir="$folder/build" \
    -Csetup-args=--cross-file="$folder/cross.ini" ${4:+-Csetup-args=-Dpython.build_config="$4"} \
    >"$folder/build.log" 2>&1 || { tail -n 60 "$folder/build.log"; return 1; }
  mkdir -p dist
  cp "$folder"/dist/*.whl dist
  wheel=$PWD/dist/$(basename "$folder"/dist/*.whl)
  "$tools/bin/python" .ci/check_wheel.py "$wheel"
}
