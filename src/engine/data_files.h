#pragma once

#include <string>
#include <vector>

#include "engine/session.h"
#include "iceberg/manifest.h"

namespace lochan::engine {

// Writes the rows, in order, as durable Parquet files of `schema` under a table's location; no rows make no file.
// Columns are matched by name, and absent ones are NULL. A value that the schema cannot hold unchanged throws
// `schema_mismatch`, naming its row and column. On any failure no file is left.
std::vector<iceberg::DataFile> write_data_files(Session& session, Rows& rows, const iceberg::Schema& schema,
                                                const std::string& table_location);

}  // namespace lochan::engine
