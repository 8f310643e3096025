#include <duckdb/catalog/catalog_entry/copy_function_catalog_entry.hpp>
#include <duckdb/common/file_system.hpp>
#include <duckdb/main/config.hpp>
#include <format>

#include "base/text.h"
#include "engine/duck/catalog.h"
#include "engine/duck/intervals.h"
#include "engine/duck/state.h"
#include "engine/hot/tier.h"
#include "engine/postgres/binding/registration.h"
#include "engine/scan/lake_catalog.h"
#include "engine/scan/parquet_scan.h"
#include "engine/scan/runtime_filters.h"
#include "engine/scan/table_scan.h"
#include "engine/session.h"
#include "engine/sql/interval_order.h"
#include "engine/sql/parse_tree.h"
#include "engine/sql/sandbox.h"
#include "engine/sql/session_user.h"
#include "engine/sql/text_casts.h"
#include "engine/sql/variation.h"
#include "engine/sql/wide_plans.h"
#include "engine/sql/window_keys.h"
#include "engine/write/float_forms.h"

namespace lochan::engine {
namespace {

void run_setup(dd::Connection& connection, const std::string& sql) {
  const auto result = connection.Query(sql);
  if (result->HasError()) throw Error(ErrorKind::internal, "Cannot set up the SQL engine: " + result->GetError());
}

}  // namespace

EngineState::EngineState(Limits engine_limits, storage::Store& object_store, iceberg::ManifestCache& manifest_cache)
    : limits(std::move(engine_limits)), store(object_store), manifests(manifest_cache), files(object_store) {
  if (limits.hot_tier) tier = std::make_unique<hot::Tier>(*limits.hot_tier, store, manifests);
}

EngineState::~EngineState() = default;

void EngineState::open() {
  database.reset();
  dd::DBConfig config;
  config.options.database_type = catalog_name;
  config.options.maximum_memory = limits.memory_bytes;
  config.options.maximum_threads = limits.threads;
  if (limits.threads == 1) config.options.async_threads = 0;  // They would read files ahead.
  config.options.temporary_directory = limits.spill_folder;
  config.options.use_temporary_directory = !limits.spill_folder.empty();
  for (const char* setting : {"autoinstall_known_extensions", "autoload_known_extensions", "allow_community_extensions",
                              "allow_persistent_secrets", "enable_external_file_cache"}) {
    config.SetOptionByName(setting, dd::Value::BOOLEAN(false));
  }
  // It turns some averages into a sum over a count, whose last digit differs.
  config.options.disabled_optimizers = {dd::OptimizerType::AGGREGATE_FUNCTION_REWRITER};
  dd::StorageExtension::Register(config, std::string(catalog_name), lake_storage(*this));
  restrain_runtime_filters(config);
  keep_float_forms_in_sorts(config);
  pg::rebind_subquery_casts(config);
  mark_twins_volatile(config);
  spare_wide_plans(config);
  compare_intervals_by_key(config);
  database = std::make_unique<dd::DuckDB>(std::string(catalog_name), &config);
  database->GetFileSystem().RegisterSubSystem(files.make_file_system());
  // These would read a file for a table name that looks like a path.
  database->instance->config.replacement_scans = dd::ReplacementScanList();

  dd::Connection connection(*database);
  dd::ClientContext& context = *connection.context;
  context.RunFunctionInTransaction([&] {
    register_table_scan(context);
    parquet_scan = lake_parquet_scan(context);
    parquet_writer = built_in<dd::CopyFunctionCatalogEntry>(context, "parquet").function;
    register_interval_casts(context);
    register_text_casts(context);
    register_interval_sum(context);
    replace_interval_key(context);
    define_session_user(context);
    disarm_functions(context);
    watch_varying_functions(context);
    define_twins(context);
    pg::register_dialect(context);
  });
  run_setup(connection, "SET GLOBAL TimeZone = 'UTC'");
  run_setup(connection, "SET GLOBAL Calendar = 'gregorian'");
  // Views, policies and assets are stored as SQL, which must keep the meaning that DuckDB 1 gave it.
  for (const char* setting :
       {"error_on_division_by_zero = false", "lambda_syntax = 'enable_single_arrow'", "legacy_disable_null_type = true",
        "regex_match_operator_semantics = 'full'", "table_function_identifier_conversion = 'enable_implicit_string'",
        "show_behavior = 'table'"})
    run_setup(connection, std::format("SET GLOBAL {}", setting));
  run_setup(connection, "SET GLOBAL parquet_metadata_cache = true");
  run_setup(connection, std::format("SET max_temp_directory_size = '{} bytes'", limits.spill_bytes));
  run_setup(connection, std::format("SET allowed_directories = [{}]", sql_literal(lake_scheme)));
  run_setup(connection, "SET enable_external_access = false");
  run_setup(connection, "SET lock_configuration = true");
}

Engine::Engine(Limits limits, storage::Store& store, iceberg::ManifestCache& manifests)
    : state_(std::make_unique<EngineState>(std::move(limits), store, manifests)) {
  state_->open();
}

Engine::~Engine() = default;

}  // namespace lochan::engine
