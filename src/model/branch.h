// A branch has the heads that were written on it, and for all other tables those of the branches beneath it.
#pragma once

#include "model/refresh_history.h"
#include "model/table.h"

namespace lochan::model {

// Users make `named` and `plan` branches, over one version of `main`. The others are hidden. A `run` lies over
// whatever its parent has now, and a `transaction` over one version of it. A `past` lies beneath a branch of an earlier
// time, and holds the tables as they were.
LOCHAN_ENUM(BranchKind, "a kind of branch", main, named, plan, run, past, transaction);

struct Branch {
  BranchId id;
  EnvironmentId environment_id;
  std::string name;
  BranchKind kind = BranchKind::named;
  BranchId parent_id;               // The branch that it ends with.
  CatalogVersion base_version = 0;  // Read at this version, it has none of its own heads.
  PrincipalId owner_id;
  std::string repository;  // Of a run.
  Time created_at;
  Time as_of;  // The time of `main` that it shows.
  std::optional<Time> expires_at;
  LOCHAN_FIELDS(id, environment_id, name, kind, parent_id, named("version", base_version), owner_id,
                nullable(repository), created_at, as_of, expires_at);

  [[nodiscard]] BranchChoice choice() const { return {.branch = id, .branch_name = name}; }
};

// A metadata file that only a branch leads to.
struct BranchHold {
  std::string metadata_location;
  bool is_kept = false;  // Otherwise it has lately been given up, and no running work may read it.
  LOCHAN_FIELDS(metadata_location, is_kept);
};

// What undoing a run gives back to one table.
struct EarlierTable {
  CatalogVersion changed_in = 0;
  bool is_absent = false;  // It was dropped, or had not been made.
  std::optional<std::int64_t> snapshot_id, schema_id, size_bytes, file_count;
  std::string view_sql;
  std::vector<ViewColumn> view_columns;
  Texts view_reads;
  std::vector<ViewSource> view_sources;
  TableState state = TableState::published;
  std::string kept_by;
  std::optional<Time> fresh_at;
  std::optional<BuildAccount> last_build;
  LOCHAN_FIELDS(changed_in, omit(is_absent), omit(snapshot_id), omit(schema_id), omit(size_bytes), omit(file_count),
                omit(view_sql), omit(view_columns), omit(view_reads), omit(view_sources), state, omit(kept_by),
                omit(fresh_at), omit(last_build));
};

struct RunWrite {
  RunId run_id;
  TableId table_id;
  CatalogVersion changed_in = 0;  // As the run left it.
  EarlierTable earlier;
  LOCHAN_FIELDS(run_id, table_id, changed_in, earlier);
};

}  // namespace lochan::model
