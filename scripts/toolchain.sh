# shellcheck shell=bash
# Installs the compiler, the libraries and tools into a cache outside the checkout. Sourced by ./dev.

CACHE=${LOCHAN_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lochan}
TOOLCHAIN=
NPM_CLIENTS=(azurite@3.37.0 oidc-provider@9.16.1 pg@8.23.1 @modelcontextprotocol/server-postgres@0.6.2)
DUCKDB_VERSION=2.0.0
DUCKDB_SOURCE_SHA256=09de511ef0dc76a5213e8d3d87a8b89bb4d3e8a6fe73a9f60dc001269946b44f
DUCKDB_LIBRARY=@duckdb/node-bindings-linux-x64@2.0.0-r.1
DUCKDB_LIBRARY_SHA256=2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'Error: %s\n' "$*" >&2
  exit 1
}

# Prints a short digest of the given files' content.
digest_of() { cat "$@" | sha256sum | cut -c1-12; }

# install_once FOLDER COMMAND...: runs the command unless it has filled the folder before. A run that was cut short
# starts over, and checkouts that share the cache wait for each other.
install_once() (
  local folder=$1
  [[ -e $folder/.complete ]] && exit
  mkdir -p "$CACHE"
  exec 9>"$CACHE/install.lock"
  flock 9
  [[ -e $folder/.complete ]] && exit
  rm -rf "$folder"
  "${@:2}" >&2 || exit
  touch "$folder/.complete"
)

conda_installer() { type -P micromamba || type -P mamba || type -P conda || printf '%s' "${MAMBA_EXE:-${CONDA_EXE:-}}"; }

# `create` with a list of packages is the one form that micromamba, mamba and conda share in all their versions.
# Their `env create` differs in its flags, and conda's adds the user's own channels.
create_conda_environment() {
  local prefix=$1 file=$2 installer packages
  [[ $(uname -sm) == "Linux x86_64" ]] || die "Lochan builds on Linux for x86-64, and this is $(uname -sm)."
  installer=$(conda_installer)
  [[ -n $installer ]] || die "Lochan's toolchain comes from conda-forge, and none of micromamba, mamba or conda is on PATH.
Install micromamba (no root needed): https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  say "Installing ${file#"$ROOT"/} into $prefix"
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^ *- *\([^ #]*\).*/\1/p' "$file")
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" ||
    die "${installer##*/} could not install $file; its message is above."
}

# conda_environment NAME FILE: prints the folder of the environment that the file describes, installed if need be.
conda_environment() {
  local prefix
  prefix=$CACHE/$1-$(digest_of "$2")
  install_once "$prefix" create_conda_environment "$prefix" "$2" && printf '%s\n' "$prefix"
}

create_python_environment() {
  local prefix=$1 file=$2
  say "Installing ${file#"$ROOT"/} into $prefix"
  uv venv --quiet --no-project --no-python-downloads --python "$TOOLCHAIN/bin/python" "$prefix" &&
    uv pip install --quiet --no-python-downloads --compile-bytecode --python "$prefix/bin/python" --requirement "$file"
}

# python_environment NAME: the same for scripts/environments/NAME.txt, on the toolchain's Python.
python_environment() {
  local file=$ROOT/scripts/environments/$1.txt prefix
  prefix=$CACHE/python-$1-$(digest_of "$ROOT/environment.yml" "$file")
  install_once "$prefix" create_python_environment "$prefix" "$file" && printf '%s\n' "$prefix"
}

create_outside_clients() {
  local prefix=$1 folder artifact
  say "Installing Azurite, an OpenID provider, PostgreSQL's clients for Node.js and Iceberg's jars into $prefix"
  npm install --silent --no-audit --no-fund --no-package-lock --ignore-scripts --prefix "$prefix" "${NPM_CLIENTS[@]}" || return
  while read -r folder artifact; do
    mvn --quiet --batch-mode -Dmaven.repo.local="$CACHE/maven" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
      -Dartifact="$artifact" -DoutputDirectory="$prefix/$folder" </dev/null || return
  done < <(grep -v '^#' "$ROOT/scripts/environments/jars.txt")
}

# Puts MinIO, Azurite and Java on PATH. It names the folder of the jars and npm packages in LOCHAN_TEST_JARS, and
# dbt-duckdb's Python environment in LOCHAN_TEST_DBT.
use_outside_programs() {
  local native prefix
  native=$(conda_environment outside "$ROOT/scripts/environments/outside.yml") || exit
  prefix=$CACHE/clients-$(digest_of "$ROOT/scripts/environments/jars.txt" - <<<"${NPM_CLIENTS[*]}")
  # The machine's own Maven and npm come first, because they know its mirrors and certificates.
  PATH=$PATH:$native/bin install_once "$prefix" create_outside_clients "$prefix" ||
    die "could not install the clients for tests/outside."
  LOCHAN_TEST_COMPOSE=$(conda_environment compose "$ROOT/scripts/environments/compose.yml") || exit
  LOCHAN_TEST_DBT=$(python_environment dbt) || exit
  export LOCHAN_TEST_DBT LOCHAN_TEST_COMPOSE JAVA_HOME=$native/lib/jvm LOCHAN_TEST_JARS=$prefix PATH=$prefix/node_modules/.bin:$native/bin:$PATH
}

# Names the folder of PostgreSQL and MySQL in LOCHAN_TEST_DATABASES, and psqlodbc's in LOCHAN_TEST_ODBC.
use_databases() {
  # PostgreSQL refuses to run as root, and nobody else can read root's cache.
  local cache=$CACHE
  ((EUID != 0)) || cache=/var/cache/lochan
  LOCHAN_TEST_DATABASES=$(CACHE=$cache conda_environment databases "$ROOT/scripts/environments/databases.yml") || exit
  LOCHAN_TEST_ODBC=$(conda_environment odbc "$ROOT/scripts/environments/odbc.yml") || exit
  export LOCHAN_TEST_DATABASES LOCHAN_TEST_ODBC
}

# Names Superset's Python environment in LOCHAN_TEST_SUPERSET, and Go's folder in LOCHAN_TEST_GO.
use_heavy_clients() {
  LOCHAN_TEST_SUPERSET=$(python_environment superset) || exit
  LOCHAN_TEST_GO=$(conda_environment go "$ROOT/scripts/environments/go.yml") || exit
  export LOCHAN_TEST_SUPERSET LOCHAN_TEST_GO
}

# unpack_duckdb_source FOLDER DEPTH MEMBER...: those parts of the makers' own source package, less DEPTH leading folders.
unpack_duckdb_source() {
  local scratch
  say "Fetching the source of DuckDB $DUCKDB_VERSION for $1"
  scratch=$(mktemp -d "$CACHE/duckdb.XXXXXX")
  mkdir "$scratch/parts"
  echo "duckdb==$DUCKDB_VERSION --hash=sha256:$DUCKDB_SOURCE_SHA256" >"$scratch/requirements.txt"
  "$TOOLCHAIN/bin/python" -m pip download --quiet --no-deps --no-binary duckdb --dest "$scratch" \
    --requirement "$scratch/requirements.txt" >&2 &&
    tar -xzf "$scratch/duckdb-$DUCKDB_VERSION.tar.gz" -C "$scratch/parts" --strip-components "$2" "${@:3}" &&
    mv -T "$scratch/parts" "$1" || return
  rm -rf "$scratch"
}

# Prints the path of npm. The machine's own comes first, because it knows its mirrors and certificates.
npm_program() { type -P npm || printf '%s' "$(conda_environment web "$ROOT/scripts/environments/web.yml")/bin/npm"; }

# fetch_duckdb NPM FOLDER. conda-forge has no DuckDB 2. The makers' package for Node.js holds the library with its C++
# symbols, and their source package for Python holds its headers.
fetch_duckdb() {
  local archive
  say "Fetching $DUCKDB_LIBRARY"
  mkdir "$2" &&
    archive=$2/$(PATH=$PATH:${1%/*} "$1" pack --silent --pack-destination "$2" "$DUCKDB_LIBRARY") &&
    sha256sum --quiet --check <<<"$DUCKDB_LIBRARY_SHA256  $archive" &&
    tar -xzf "$archive" -C "$TOOLCHAIN/lib" --strip-components 1 package/libduckdb.so &&
    rm "$archive" &&
    unpack_duckdb_source "$2/include" 5 "duckdb-$DUCKDB_VERSION/external/duckdb/src/include"
}

install_duckdb() {
  local folder=$TOOLCHAIN/duckdb-$DUCKDB_VERSION npm
  [[ -e $folder/.complete ]] && return
  npm=$(npm_program)
  install_once "$folder" fetch_duckdb "$npm" "$folder" || die "could not install DuckDB; the message is above."
}

# Sets TOOLCHAIN and puts its programs first on PATH.
use_toolchain() {
  [[ -n $TOOLCHAIN ]] && return
  TOOLCHAIN=$(conda_environment toolchain "$ROOT/environment.yml") || exit
  export LOCHAN_TOOLCHAIN=$TOOLCHAIN PATH=$TOOLCHAIN/bin:$PATH
  export CCACHE_DIR=$CACHE/ccache CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  install_duckdb
}
