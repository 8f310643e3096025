lochan_library(
  engine
  USES base model storage protocol dialect iceberg parquet
  LINKS duckdb_library arrow parquet z
  PRECOMPILE <duckdb.hpp> <duckdb/catalog/catalog.hpp> <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp> <duckdb/function/copy_function.hpp>
             <duckdb/function/table_function.hpp> <duckdb/parser/expression/list.hpp> <duckdb/planner/expression/list.hpp>
             <duckdb/planner/operator/list.hpp>)
set_source_files_properties(arrow_file.cpp statistics_order.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# Its tests ask an untouched DuckDB what there is to allow or refuse.
target_link_libraries(engine_test PRIVATE duckdb_library)
