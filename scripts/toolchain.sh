# shellcheck shell=bash
# Installs the compiler, the libraries and DuckDB's headers into a cache outside the checkout. Sourced by ./dev.

CACHE=${LOCHAN_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lochan}
DUCKDB_VERSION=1.5.1
DUCKDB_SOURCE_SHA256=b370d1620a34a4538ef66524fcee9de8171fa263c701036a92bc0b4c1f2f9c6d

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'Error: %s\n' "$*" >&2
  exit 1
}

# Prints a short digest of the given files' content.
digest_of() { cat "$@" | sha256sum | cut -c1-12; }

# Prints the folder of the conda environment that the file $2 describes, installing it first if need be.
conda_environment() {
  local name=$1 file=$2 prefix installer
  prefix=$CACHE/$name-$(digest_of "$file")
  if [[ ! -e $prefix/.complete ]]; then
    installer=$(type -P micromamba mamba conda | head -n 1 || true)
    installer=${installer:-${MAMBA_EXE:-${CONDA_EXE:-}}}
    [[ -n $installer ]] || die "Lochan's toolchain comes from conda-forge, and none of micromamba, mamba or conda is on PATH.
Install micromamba (no root needed): https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    say "Installing the $name environment into $prefix"
    rm -rf "$prefix"
    mkdir -p "$CACHE"
    "$installer" env create --yes --quiet --prefix "$prefix" --file "$file" >&2 || die "could not install $file"
    touch "$prefix/.complete"
  fi
  printf '%s\n' "$prefix"
}

# Not every conda-forge mirror has libduckdb-devel, so the headers come from the makers' own source package.
install_duckdb_headers() {
  local target=$TOOLCHAIN/duckdb-$DUCKDB_VERSION scratch
  [[ -d $target ]] && return
  say "Fetching the headers of DuckDB $DUCKDB_VERSION"
  scratch=$(mktemp -d "$CACHE/duckdb.XXXXXX")
  echo "duckdb==$DUCKDB_VERSION --hash=sha256:$DUCKDB_SOURCE_SHA256" >"$scratch/requirements.txt"
  "$TOOLCHAIN/bin/python" -m pip download --quiet --no-deps --no-binary duckdb --dest "$scratch" \
    --requirement "$scratch/requirements.txt" >&2
  tar -xzf "$scratch/duckdb-$DUCKDB_VERSION.tar.gz" -C "$scratch" --strip-components 4 \
    "duckdb-$DUCKDB_VERSION/external/duckdb/src/include"
  mv "$scratch/include" "$target"
  rm -rf "$scratch"
}

# Sets TOOLCHAIN and puts its programs first on PATH.
use_toolchain() {
  TOOLCHAIN=$(conda_environment toolchain "$ROOT/environment.yml") || exit
  export LOCHAN_TOOLCHAIN=$TOOLCHAIN PATH=$TOOLCHAIN/bin:$PATH
  export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  install_duckdb_headers
}
