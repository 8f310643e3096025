#pragma once

#include <atomic>
#include <duckdb/function/copy_function.hpp>
#include <duckdb/function/table_function.hpp>
#include <map>
#include <memory>
#include <optional>

#include "base/clock.h"
#include "base/file.h"
#include "engine/duck/duckdb.h"
#include "engine/scan/lake_files.h"
#include "engine/session.h"

namespace lochan::engine {

class Namespaces;
namespace hot {
struct Tier;
struct Wish;
}  // namespace hot
namespace pg {
struct Client;
}

struct EngineState {
  EngineState(Limits engine_limits, storage::Store& object_store, iceberg::ManifestCache& manifest_cache);
  ~EngineState();

  // Starts the instance, or starts it anew after a fault that DuckDB cannot recover from.
  void open();

  Limits limits;
  storage::Store& store;
  iceberg::ManifestCache& manifests;
  LakeFiles files;
  std::unique_ptr<hot::Tier> tier;  // Null if the limits have none.
  SessionState* session = nullptr;
  dd::Catalog* catalog = nullptr;  // Ours, which the database owns.

  // Taken from DuckDB's catalog before its functions are disarmed.
  dd::TableFunction parquet_scan;
  dd::CopyFunction parquet_writer{"parquet"};
  std::map<std::string, dd::table_function_bind_t> upload_binders;

  std::vector<std::string> varying_functions;
  std::unique_ptr<dd::DuckDB> database;
};

class HotFile;

struct Variation {
  std::string construct;      // See Session::variation.
  bool is_only_time = false;  // So that nothing varies under a fixed time.
};

struct SessionState {
  explicit SessionState(EngineState& engine_state);
  ~SessionState();

  [[nodiscard]] dd::ClientContext& context() const { return *connection->context; }

  void check_interrupt() const;
  void end_query() const;  // DuckDB starts nothing while the last query has rows left.
  void note_variation(std::string construct, bool is_time = false) {
    if (!construct.empty() && (variation.construct.empty() || (variation.is_only_time && !is_time)))
      variation = {.construct = std::move(construct), .is_only_time = is_time};
  }

  // The exception being handled, whether ours or DuckDB's, as the Error that the user should see.
  [[nodiscard]] Error current_failure();

  // For what consults the catalog. Starting a transaction would end a query that is under way.
  void in_transaction(const std::function<void()>& action) const;

  // Runs an action that calls into DuckDB, so that only our Error comes out.
  template <typename Action>
  auto guard(const Action& action) {
    try {
      return action();
    } catch (...) {
      throw current_failure();
    }
  }

  EngineState& engine;
  std::unique_ptr<Namespaces> namespaces;
  std::unique_ptr<dd::Connection> connection;
  std::string user;
  std::shared_ptr<pg::Client> postgres;  // Made on first use.
  Variation variation;
  std::optional<Time> fixed_time;  // What the clock shows to the queries that are bound.
  bool reads_upload = false;
  bool is_explaining = false;
  bool warms_tier = false;
  std::unique_ptr<File> tier_use;
  bool keeps_mappings = false;
  std::mutex wishes_mutex;                                       // For these two.
  std::map<std::string, std::shared_ptr<const HotFile>> mapped;  // So that its next scans fault no page in again.
  std::vector<hot::Wish> wishes;
  std::atomic<bool> interrupted = false;
  // An Error of ours on its way through DuckDB, which would keep only its text.
  std::optional<Error> parked_failure;
};

EngineState& engine_of(dd::ClientContext& context);
SessionState& session_of(dd::ClientContext& context);

}  // namespace lochan::engine
