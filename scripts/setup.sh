# The set-up that the scripts share. Each step is quick when there is nothing left to do.

caller_directory=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."
python=$PWD/.venv/bin/python

library_packages=(ninja-build python3-dev python3-venv ca-certificates ccache
                  libhwy-dev libxxhash-dev nlohmann-json3-dev
                  libonnx-dev libprotobuf-dev protobuf-compiler)
test_packages=(libboost-context-dev libgmock-dev libgtest-dev librapidcheck-dev pkgconf git)
sanitizer_packages=(clang-22 libclang-rt-22-dev llvm-22)
lint_packages=(clang-22 clang-format-22 clang-tidy-22)

install_debian_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get, so you must provide the equivalents of: $*" >&2
    return
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing ${missing[*]}" >&2
  # An unrelated source may be down. If one that matters is, the installation fails.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# A toolchain that is already there, such as rustup's, is left alone. Debian 12's plain `rustc` is
# too old.
install_rust() {
  command -v cargo >/dev/null || install_debian_packages cargo-web rustc-web
}

install_rust_linters() {
  install_rust
  cargo clippy --version &>/dev/null && cargo fmt --version &>/dev/null ||
    install_debian_packages rust-web-clippy rustfmt-web
}

# Debian 12 has no hipRTC. With no ROCm either, it comes from conda-forge if micromamba is at hand.
provide_hiprtc() {
  [[ -z ${STRIDON_HIPRTC:-} && ! -e ${ROCM_PATH:-/opt/rocm}/lib/libhiprtc.so ]] || return 0
  local library=$PWD/build/rocm/lib/libhiprtc.so.6
  if [[ ! -e $library ]] && command -v micromamba >/dev/null; then
    echo "Installing hipRTC into build/rocm" >&2
    micromamba create --yes --quiet --no-rc --prefix "$PWD/build/rocm" --channel conda-forge \
      hip-runtime-amd=6.3.3 >&2 || true
  fi
  if [[ -e $library ]]; then
    export STRIDON_HIPRTC=$library
  else
    echo "There is no hipRTC. Install ROCm or micromamba, or its tests will be skipped." >&2
  fi
}

# Clang and clang-tidy would take the standard library of the distribution's GCC, which may be older.
default_gcc_for_clang() { echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"; }

pip_install() { "$python" -m pip install --quiet --disable-pip-version-check --no-compile "$@" >&2; }

# Fills .venv with what pyproject.toml needs to build and run, and with the extras named.
install_python_packages() {
  [[ -x .venv/bin/pip ]] || /usr/bin/python3 -m venv .venv
  echo "Updating .venv (the first time, PyTorch is a 3 GB download)" >&2
  "$python" - "$@" >.venv/requirements.txt <<'EOF'
import sys, tomllib
with open("pyproject.toml", "rb") as file:
    toml = tomllib.load(file)
needs = toml["build-system"]["requires"] + toml["project"]["dependencies"]
for extra in sys.argv[1:]:
    needs += toml["project"]["optional-dependencies"][extra]
print(*(need for need in needs if not need.startswith("stridon")), sep="\n")
EOF
  pip_install --requirement .venv/requirements.txt
}

# Runs a command that builds the extension in copies of the checkout, as pip does. The copies share
# one cache, so a file is compiled once for all of them, and again only after an edit.
with_compiler_cache() (
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  export TMPDIR=$scratch CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$PWD/build/ccache CCACHE_MAXSIZE=1G
    # ccache reuses a precompiled header only for a compiler that it knows, by name, to be GCC.
    export CXX=${CXX:-g++} CCACHE_DEPEND=1 CCACHE_INODECACHE=1
    export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime
    # Every path that the compiler sees is then the same in each copy.
    export CCACHE_BASEDIR=$scratch SKBUILD_BUILD_DIR=build/wheel
    export SKBUILD_CMAKE_DEFINE=nanobind_DIR=$("$python" -m nanobind --cmake_dir)
  fi
  "$@"
)

# Builds the source package, and from it a wheel that links this machine's libraries.
build_plain_packages() {
  echo "Building Stridon (the first time takes a few minutes)" >&2
  rm -rf build/plain
  with_compiler_cache "$python" -m build --quiet --quiet --no-isolation --outdir build/plain >&2
}

# Leaves in the folder named the source package, and a wheel that carries those libraries.
build_packages() {
  build_plain_packages
  rm -f "$1"/stridon-*.{whl,tar.gz}
  PATH=$PWD/.venv/bin:$PATH "$python" -m auditwheel repair --wheel-dir "$1" build/plain/*.whl
  cp build/plain/*.tar.gz "$1"
}

install_wheel_from() { pip_install --force-reinstall --no-deps "$1"/stridon-*.whl; }
