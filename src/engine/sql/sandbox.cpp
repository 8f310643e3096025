#include "engine/sql/sandbox.h"

#include <algorithm>
#include <array>
#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>

#include "engine/duck/state.h"

namespace lochan::engine {
namespace {

constexpr auto row_generators =
    std::to_array<std::string_view>({"range", "generate_series", "unnest", "json_each", "json_tree", "repeat",
                                     "repeat_row", "pg_catalog_table", "pg_copied_rows"});

// Behind information_schema and SHOW. They list only what our catalog gives the session.
constexpr auto catalog_listers = std::to_array<std::string_view>(
    {"duckdb_columns", "duckdb_constraints", "duckdb_databases", "duckdb_dependencies", "duckdb_indexes",
     "duckdb_schemas", "duckdb_sequences", "duckdb_tables", "duckdb_types", "duckdb_views"});

// These read or change the engine's state. `stats` would tell of rows that a filter hides.
constexpr auto refused_functions =
    std::to_array<std::string_view>({"current_setting", "getvariable", "getenv", "current_query", "nextval", "currval",
                                     "setval", "stats", "write_log", "json_serialize_plan", "json_serialize_sql",
                                     "json_deserialize_sql", "sleep_ms", "index_key", "variant_bytes_to_variant"});

// These take an aggregate's inner state on trust. The optimiser binds them itself, so only statements may not name
// them.
constexpr auto state_functions =
    std::to_array<std::string_view>({"finalize", "combine", "combine_aggr", "to_aggregate_state"});

dd::unique_ptr<dd::FunctionData> refuse_table_function(dd::ClientContext& /*context*/,
                                                       dd::TableFunctionBindInput& input,
                                                       dd::vector<dd::LogicalType>& /*types*/,
                                                       dd::vector<dd::Identifier>& /*names*/) {
  throw dd::PermissionException("The table function %s is not allowed", spelled(input.table_function.GetName()));
}

dd::unique_ptr<dd::GlobalTableFunctionState> refuse_to_start(dd::ClientContext& /*context*/,
                                                             dd::TableFunctionInitInput& /*input*/) {
  throw dd::PermissionException("The engine's own tables cannot be read");
}

dd::unique_ptr<dd::FunctionData> refuse_function(dd::BindScalarFunctionInput& input) {
  throw dd::PermissionException("The function %s is not allowed", spelled(input.GetBoundFunction().GetName()));
}

// Binds as the original only while the session reads an upload, when no user's SQL runs.
dd::unique_ptr<dd::FunctionData> bind_for_upload(dd::ClientContext& context, dd::TableFunctionBindInput& input,
                                                 dd::vector<dd::LogicalType>& types,
                                                 dd::vector<dd::Identifier>& names) {
  const SessionState& session = session_of(context);
  if (!session.reads_upload) return refuse_table_function(context, input, types, names);
  return session.engine.upload_binders.at(spelled(input.table_function.GetName()))(context, input, types, names);
}

void disarm(dd::TableFunctionCatalogEntry& entry, EngineState& engine) {
  const std::string& name = spelled(entry.name);
  if (is_allowed_table_function(name) || std::ranges::contains(catalog_listers, name)) return;
  if (name.starts_with("duckdb_")) {
    // Listing columns binds every built-in view, so these may still tell their columns. They cannot run.
    entry.functions.ApplyToFunctions([](dd::TableFunction& function) { function.init_global = refuse_to_start; });
    return;
  }
  const bool reads_uploads = name == "parquet_scan";
  entry.functions.ApplyToFunctions([&](dd::TableFunction& function) {
    if (reads_uploads) engine.upload_binders[name] = function.bind;
    function.bind = reads_uploads ? bind_for_upload : refuse_table_function;
    function.bind_replace = nullptr;
    function.bind_operator = nullptr;
  });
}

}  // namespace

bool is_allowed_table_function(std::string_view name) { return std::ranges::contains(row_generators, name); }

bool is_refused_function(std::string_view name) {
  return name.starts_with("__") || std::ranges::contains(refused_functions, name) ||
         std::ranges::contains(state_functions, name);
}

void disarm_functions(dd::ClientContext& context) {
  EngineState& engine = engine_of(context);
  auto& schema = dd::Catalog::GetSystemCatalog(context).GetSchema(context, DEFAULT_SCHEMA);
  // This form of Scan visits only entries that exist, and so builds none of the built-in macros.
  schema.Scan(dd::CatalogType::TABLE_FUNCTION_ENTRY, [&](dd::CatalogEntry& entry) {
    if (entry.type == dd::CatalogType::TABLE_FUNCTION_ENTRY)
      disarm(entry.Cast<dd::TableFunctionCatalogEntry>(), engine);
  });
  schema.Scan(dd::CatalogType::SCALAR_FUNCTION_ENTRY, [](dd::CatalogEntry& entry) {
    // The optimiser itself binds the functions that start with "__".
    if (entry.type != dd::CatalogType::SCALAR_FUNCTION_ENTRY ||
        !std::ranges::contains(refused_functions, spelled(entry.name))) {
      return;
    }
    entry.Cast<dd::ScalarFunctionCatalogEntry>().functions.ApplyToFunctions(
        [](dd::ScalarFunction& function) { function.SetBindCallback(refuse_function); });
  });
}

}  // namespace lochan::engine
