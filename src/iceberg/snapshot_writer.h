#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/commit.h"
#include "iceberg/evolution.h"
#include "iceberg/manifest.h"
#include "iceberg/scan.h"
#include "storage/store.h"

namespace lochan::iceberg {

enum class WriteKind : std::uint8_t { append, replace };

struct TableChange {
  WriteKind kind = WriteKind::append;
  std::optional<EvolvedSchema> schema;  // Set when creating or evolving.
  std::vector<DataFile> files;
  std::map<std::string, std::string> summary;  // Beside the standard keys.
  bool write_snapshot = true;                  // False changes only the schema, as for an empty new table.
};

struct PlannedCommit {
  Commit commit;
  std::optional<std::int64_t> snapshot_id;
  std::vector<std::string> written_files;  // Discard them if the commit is refused, never if its outcome is unknown.
};

// Writes the manifests and the manifest list durably, and returns the commit that publishes them on the main branch.
// A base from empty_metadata creates the table. If planning fails, it leaves no file behind.
//
// After a conflict, call it again with a newer base. The field ids in the change come from the base that it was made
// for, so first make sure that the uuid, current_schema_id and last_column_id are still the same.
PlannedCommit plan_commit(storage::Store& store, ManifestCache& cache, const TableMetadata& base,
                          const TableChange& change, std::int64_t now_ms);

}  // namespace lochan::iceberg
