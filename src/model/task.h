// A task builds or checks one table of a run.
#pragma once

#include "model/manifest.h"
#include "model/refresh_history.h"
#include "model/work.h"

namespace lochan::model {

LOCHAN_ENUM(TaskKind, "a kind of task", sql, python, spark, ingest, source_check);
// A task is pending until those before it have succeeded, ready while it waits for a worker, then running.
LOCHAN_ENUM(TaskStatus, "a task status", pending, ready, running, succeeded, failed, upstream_failed, cancelled);

constexpr bool may_become(TaskStatus from, TaskStatus to) {
  using enum TaskStatus;
  switch (from) {
    case pending:  // It succeeds at once if it is skipped.
      return to == ready || to == succeeded || to == upstream_failed || to == cancelled;
    case ready:  // An attempt can fail before it has started.
      return to == running || to == ready || to == failed || to == cancelled;
    case running:
      return to == ready || to == succeeded || to == failed || to == cancelled;
    case succeeded:
    case failed:
    case upstream_failed:
    case cancelled:
      break;
  }
  return false;
}

LOCHAN_ENUM(FailureCode, "a cause of failure", query_invalid, build_failed, secret_refused, permission_denied,
            upstream_missing, upstream_failed, memory, timeout, cancelled, worker_lost, conflict, internal,
            code_changed, no_runtime, source_failed, check_blocked, check_error);

struct TaskFailure {
  FailureCode code = FailureCode::internal;
  std::string cause, next_step;
  LOCHAN_FIELDS(code, cause, next_step);
};

// Both parts are empty where nothing went wrong.
struct TaskError {
  std::string error_message;
  std::optional<TaskFailure> failure;
  LOCHAN_FIELDS(nullable(error_message), failure);
};

// An attempt is released if its worker had to leave, and then does not count.
LOCHAN_ENUM(AttemptOutcome, "an outcome of an attempt", succeeded, failed, timed_out, cancelled, lost, released);

struct Attempt : TaskError {
  std::int64_t attempt = 0;
  AttemptOutcome outcome = AttemptOutcome::succeeded;
  std::optional<Time> started_at;
  Time finished_at;
  LOCHAN_FIELDS(inherited<TaskError>(this), attempt, outcome, started_at, finished_at);
};

// Everything that an attempt needs, so that starting one does not read the whole manifest.
struct TaskSpec {
  std::string table;
  std::optional<project::Asset> asset;  // Absent if the task only checks a table that it does not build.
  std::vector<project::Check> checks;
  WorkContext context;
  bool is_kept_check = false;
  bool full_refresh = false;
  std::optional<std::string> restate_from, restate_to;
  bool keeps_columns = false;
  bool is_of_dbt = false;
  std::optional<std::int64_t> tasks_of_source;  // How many of the run copy from the same source.
  std::optional<TextMap> touched;               // The name that each table had when an attempt met it, by its id.
  DerivationIds derivations;                    // Those that they had then.
  LOCHAN_FIELDS(table, omit(asset), checks, context, omit(is_kept_check), nullable(full_refresh), restate_from,
                keeps_columns, omit(tasks_of_source), omit(touched), omit(derivations), omit(restate_to),
                omit(is_of_dbt));
};

// What both the record and the reply have.
struct TaskFacts : TaskError {
  TaskId id;
  std::string asset;  // The name of its table.
  TaskKind kind = TaskKind::sql;
  TaskStatus status = TaskStatus::pending;
  std::int64_t attempt = 0, max_attempts = 1;
  Seconds timeout{};
  std::optional<Time> next_attempt_at, started_at, finished_at;
  std::optional<std::int64_t> rows_written;
  std::optional<RefreshReport> refresh;
  std::vector<Attempt> attempts;  // The last ones that have ended.
  LOCHAN_FIELDS(inherited<TaskError>(this), id, asset, kind, status, attempt, max_attempts,
                named("timeout_seconds", timeout), next_attempt_at, started_at, finished_at, rows_written, refresh,
                attempts);

  [[nodiscard]] bool runs_program() const { return kind == TaskKind::python || kind == TaskKind::spark; }
};

struct TaskRecord : TaskFacts {
  RunId run_id;
  std::int64_t blockers = 0;  // The tasks before it that have yet to succeed.
  std::int64_t revision = 0;  // That of its run when it last changed.
  TaskSpec spec;
  std::optional<CheckedTable> checked;
  std::optional<Texts> staged_files;  // Those of a snapshot that a check kept from being published.
  LOCHAN_FIELDS(inherited<TaskFacts>(this), run_id, blockers, revision, spec, checked, staged_files);
};

struct LoggedTask : TaskRecord {
  std::string log;
  LOCHAN_FIELDS(inherited<TaskRecord>(this), log);
};

// What both the record and the reply have.
struct CheckFacts {
  RunId run_id;
  TableId table_id;
  std::string name, path;
  project::OnFailure on_failure = project::OnFailure::block;
  CheckOutcome outcome = CheckOutcome::passed;
  std::optional<std::int64_t> failing_rows;
  std::string error;
  std::optional<std::int64_t> checked_snapshot_id;
  std::optional<RollbackOutcome> rollback_outcome;
  bool policy_applied = false;
  Time started_at, finished_at;
  LOCHAN_FIELDS(run_id, nullable(table_id), name, path, on_failure, outcome, failing_rows, nullable(error),
                checked_snapshot_id, rollback_outcome, policy_applied, started_at, finished_at);
};

struct CheckRecord : CheckFacts {
  EnvironmentId environment_id;
  TaskId task_id;
  std::string table_name;
  BranchId branch_id;
  LOCHAN_FIELDS(inherited<CheckFacts>(this), environment_id, task_id, table_name, branch_id);

  [[nodiscard]] std::string full_name() const { return table_name + '/' + name; }
};

}  // namespace lochan::model
