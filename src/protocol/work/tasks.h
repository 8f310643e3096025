// One attempt of a run's task.
#pragma once

#include "model/build.h"
#include "model/table.h"

namespace lochan::work {

struct PackageIndexAccess {
  std::string url, username;
  std::optional<std::string> password;
  LOCHAN_FIELDS(url, username, password);
};

// What only a Python or Spark asset is given. A task that dbt renders gets just the code.
struct ProgramAccess {
  std::string environment;
  std::string token;                  // It ends with the attempt.
  std::string code_uri, code_sha256;  // These three are for Python.
  std::vector<PackageIndexAccess> indexes;
  std::optional<model::SparkCluster> spark;
  LOCHAN_FIELDS(environment, token, code_uri, code_sha256, indexes, spark);
};

struct BuildTask {
  RunId run_id;
  TableName table;
  std::optional<project::Asset> asset;  // Absent if the task only checks a table that it does not build.
  std::vector<project::Check> checks;
  bool full_refresh = false;
  std::optional<std::string> restate_from, restate_to;
  bool keeps_columns = false;
  // How many tasks of the run share a snapshot of the asset's source. A later attempt takes one of its own.
  std::int64_t tasks_of_source = 1;
  ProgramAccess program;
  bool is_of_dbt = false;
  std::string repository;  // These two are set if dbt must render something.
  Time run_started_at;
  LOCHAN_FIELDS(run_id, table, asset, checks, full_refresh, restate_from, keeps_columns, tasks_of_source, omit(program),
                restate_to, is_of_dbt, repository, run_started_at);
};

// The attempt came to its end, although a check may have failed. What it publishes is the report's change.
struct TaskBuilt {
  std::optional<std::int64_t> rows_written;
  std::optional<model::RefreshAccount> refresh;
  std::vector<model::CheckVerdict> checks;
  std::optional<model::CheckedTable> checked;
  bool is_kept = false;                                    // It is published although a check failed.
  std::optional<model::RollbackOutcome> rollback_outcome;  // Only if a check blocked it.
  std::optional<Texts> staged_files;                       // The same, and only for a table.
  std::optional<Time> fresh_at;                            // That of its stalest input.
  std::optional<model::BuildInputs> basis;                 // Absent if the same inputs may give other rows.
  model::WriteLineage staged_lineage;                      // Of `staged_files`.
  std::vector<project::Check> rendered_checks;             // Those whose SQL was not known before.
  LOCHAN_FIELDS(rows_written, refresh, checks, checked, is_kept, rollback_outcome, staged_files, fresh_at, basis,
                omit(staged_lineage), omit(rendered_checks));
};

}  // namespace lochan::work
