# The linters for C++ and shell. The compiler is here for its built-in headers and to precompile headers for clang-tidy.
name: lochan-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - clang-22
  - shellcheck
