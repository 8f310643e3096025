#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "engine/session.h"
#include "iceberg/manifest.h"

namespace lochan::engine {

std::string sql_type(const iceberg::Type& type);  // As DuckDB spells it.

// Writes the rows as Parquet files of the table's schema and layout, under its location; no rows make no file.
// Columns are matched by name, and absent ones are NULL. A value that the schema cannot hold unchanged throws
// `schema_mismatch`, naming its row and column. On any failure no file is left.
std::vector<iceberg::DataFile> write_data_files(Session& session, Rows& rows, const iceberg::TableMetadata& table,
                                                storage::Durability durability = storage::Durability::durable);

struct RowCounts {
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
};

struct WrittenChanges {
  std::vector<iceberg::DataFile> files;  // Of data and of position deletes.
  std::set<std::string> emptied_files;
  RowCounts counts;
};

// The same for changes to the table's current snapshot. Each row of `changes` has the file and position of a row to
// remove, or NULLs; whether it also stands for a row to add; and, unless none does, that row's columns.
// If `files` is given, the changes are to those instead.
WrittenChanges write_changes(Session& session, Rows& changes, const iceberg::TableMetadata& table,
                             std::shared_ptr<const iceberg::FileSet> files = nullptr);

}  // namespace lochan::engine
