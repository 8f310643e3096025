// What a worker and python/worker/lochan_dbt tell each other: a line of JSON, and after one with a `size` that many
// bytes.
#pragma once

#include "engine/results.h"
#include "project/rendered_project.h"
#include "protocol/api/deploys.h"

namespace lochan::worker::dbt {

LOCHAN_ENUM(Action, "an action of dbt", read, download, build, check);

struct Order {
  Action action = Action::read;
  std::string folder;
  std::string node;
  std::string run_id;
  Time started_at;
  bool full_refresh = false;
  std::optional<std::string> restate_from, restate_to;
  std::int64_t seconds = 0;  // After which the process ends by itself.
  LOCHAN_FIELDS(action, folder, node, run_id, started_at, full_refresh, restate_from, restate_to, seconds);
};

// `take` brings rows as Parquet, and `fetch` wants them as Arrow. `trace` names the query that tells where the
// columns of a script's table come from.
LOCHAN_ENUM(Ask, "a request of dbt", run, find, take, fetch, trace, log, done);

// How an order ended.
struct Result {
  std::optional<project::Problem> problem;
  std::optional<project::RenderedProject> project;  // Absent if its packages must be downloaded first.
  std::vector<api::WorkingFile> packages;
  std::string sql, verdict_sql;  // Empty if the node was run as a script.
  std::string difference;        // That a unit test found.
  bool varies = false;           // Rendering it again may give something else.
  LOCHAN_FIELDS(problem, project, packages, sql, verdict_sql, difference, varies);
};

struct Request {
  Ask ask = Ask::done;
  bool is_users = false;  // The project's own code asks, as against one of dbt's materializations.
  std::string sql, table, text;
  std::int64_t size = 0;
  Result result;
  LOCHAN_FIELDS(required(ask), is_users, sql, table, text, size, result);
};

struct Answer {
  std::vector<engine::Column> columns;
  std::vector<engine::TextRow> rows;
  std::string kind;  // Empty for a table that is not there.
  std::uint64_t size = 0;
  LOCHAN_FIELDS(columns, rows, kind, size);
};

}  // namespace lochan::worker::dbt
