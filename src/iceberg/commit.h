#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"
#include "iceberg/metadata.h"

namespace lochan::iceberg {

inline constexpr std::size_t metadata_log_entries_max = 100;

// Both are lists in the JSON of the Iceberg REST specification.
struct Commit {
  Json requirements = Json::array();
  Json updates = Json::array();
};

// `current` is null when there is no table. Throws `commit_conflict`, or `invalid` for a malformed requirement.
void check_requirements(const TableMetadata* current, const Json& requirements);

// Throws `invalid`, or `commit_conflict` for a snapshot whose sequence number is taken. The table's times never step
// back, even if `now_ms` does.
TableMetadata apply_updates(const TableMetadata& base, const Json& updates, std::int64_t now_ms);

// The id that add-schema gives: that of an equal schema, or else the next unused one.
int schema_id_for(const TableMetadata& table, const Schema& schema);

// Appends to the metadata log, and returns the files that no longer fit in it.
std::vector<std::string> record_previous_metadata(TableMetadata& metadata, std::string previous_location,
                                                  std::int64_t previous_updated_ms);

}  // namespace lochan::iceberg
