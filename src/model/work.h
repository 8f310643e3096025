// Queries, deploys and tasks wait for a worker's slot in one queue.
#pragma once

#include "model/access.h"
#include "model/asset_source.h"
#include "model/findings.h"
#include "model/identity.h"
#include "model/postgres_client.h"
#include "model/table.h"

namespace lochan::model {

LOCHAN_ENUM(WorkKind, "a kind of work", query, deploy, task);

// Someone's own queries, writes and loads are interactive. Deploys, tasks, ingests and maintenance are the pipeline's.
// Workers choose which of these two they take, and those that take the second serve change capture beside their slots.
LOCHAN_ENUM(Lane, "a lane", interactive, pipeline, capture);

// What a piece of work may read and write, fixed when it is queued. Tasks and captures store it too.
// How a deploy is to read its project.
struct DeployContext {
  project::GivenValues given;
  bool rereads_deployed = false;       // The code of the deployed version, with other values.
  std::optional<Texts> tested_assets;  // If set, it only runs their unit tests. Empty for all.
  LOCHAN_FIELDS(given, rereads_deployed, omit(tested_assets));
};

struct WorkContext {
  std::optional<WriteTarget> target;
  bool names_target = false;       // Its worker says what it writes.
  std::string into;                // The namespace that holds all the tables that it may name, if any does.
  bool creates_namespace = false;  // For a table that it names.
  std::optional<KeptConnection> connection;

  std::optional<PostgresClient> postgres;
  std::map<std::string, TableName> aliases;
  std::optional<CheckedTable> checked;  // To read a table as a check did.
  std::optional<std::int64_t> check_result_id;

  std::string repository;                                 // Of a task.
  std::optional<project::SourceCapture> capture_request;  // These three are for a task of a source with `mode: cdc`.
  std::optional<Time> asked_at;
  bool full_refresh = false;
  std::optional<DeployContext> deploy;
  LOCHAN_FIELDS(omit(target), omit(names_target), omit(into), omit(creates_namespace), omit(connection), omit(postgres),
                omit(aliases), omit(checked), omit(check_result_id), omit(repository), omit(capture_request),
                omit(asked_at), omit(full_refresh), omit(deploy));
};

struct Work {
  WorkId id;  // That of its query, deploy or task, and the topic on which they are signalled.
  WorkKind kind = WorkKind::query;
  EnvironmentId environment_id;
  PrincipalId principal_id;
  Standing standing;
  WorkContext context;
  Lane lane = Lane::pipeline;
  bool is_limited = false;  // Counts toward the number of queries that one principal may run at once.
  bool cancel_requested = false;
  std::int64_t logged_bytes = 0;
  LOCHAN_FIELDS(id, kind, environment_id, principal_id, standing, context, lane, is_limited, cancel_requested,
                logged_bytes);
};

LOCHAN_ENUM(WaitingCode, "a reason to wait", no_worker, no_worker_of_kind, user_limit, starting, workers_busy, upstream,
            retry);

// Why work has not started. It has only the numbers of its code.
struct WaitingReason {
  WaitingCode code = WaitingCode::starting;
  std::string message;
  std::optional<std::int64_t> workers, other_workers, slots, ahead, limit, running;
  std::optional<Texts> upstream;
  std::optional<std::int64_t> upstream_count, attempt, max_attempts;
  std::optional<Time> next_attempt_at;
  LOCHAN_FIELDS(code, message, omit(workers), omit(other_workers), omit(slots), omit(ahead), omit(limit), omit(running),
                omit(upstream), omit(upstream_count), omit(attempt), omit(max_attempts), omit(next_attempt_at));
};

}  // namespace lochan::model
