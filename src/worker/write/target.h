#pragma once

#include "base/error.h"
#include "iceberg/metadata.h"
#include "protocol/work/resolve.h"

namespace lochan::worker {

// A table as it stood when a job resolved it for writing.
struct Target {
  // Throws `conflict` if the name belongs to anything but a managed table.
  Target(TableName table, const work::ResolvedTarget& resolved);

  // A table in a local folder, which is never published.
  static Target scratch(TableName table, const std::string& folder);

  // Throws `denied` if a policy applies to the writer, who would then `act` on less than the whole table.
  void require_no_policy(std::string_view act) const;

  TableName name;
  bool exists = false;
  bool is_published = false;
  bool has_policy = false;    // That applies to the writer.
  bool is_own_build = false;  // The writer is a task, of the project that last built it.
  bool is_scratch = false;
  iceberg::TableMetadata metadata;
};

Error held_by_other_kind(const TableName& name, std::string_view kind);

}  // namespace lochan::worker
