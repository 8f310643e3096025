# The DuckDB shell that the benchmarks run beside Lochan: the same version as the engine.
name: lochan-bench
channels:
  - conda-forge
dependencies:
  - duckdb-cli=1.5.1
