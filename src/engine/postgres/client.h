#pragma once

#include <mutex>

#include "dialect/types.h"
#include "dialect/values/moment_text.h"
#include "engine/duck/state.h"
#include "model/postgres_client.h"

namespace lochan::engine::pg {

struct Kernel;
class Catalog;

// What a session knows of its PostgreSQL client. A session with none has one too, for the views that such a client
// made.
struct Client {
  static Client& of(dd::ClientContext& context);

  model::PostgresClient given;
  dialect::Formats formats;
  bool is_present = false;
  bool assigns_as_postgres = false;
  std::shared_ptr<const Catalog> catalog;             // Null unless the statement reads it.
  std::vector<std::string> target_columns;            // Of the table that is written.
  std::vector<std::int64_t> parameter_oids;           // As far as binding has told them.
  bool has_late_moments = false;                      // See dialect::ParameterTypes.
  std::map<std::string, dialect::Type> merged_types;  // Of the columns of USING, by their marks.

  std::mutex mutex;  // For the rest.
  std::vector<model::ChangedSetting> changed_settings;
  std::vector<std::shared_ptr<const Kernel>> copied_kernels;  // The optimiser copies plans by serialising them.
};

}  // namespace lochan::engine::pg
