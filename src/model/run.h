// Runs, and what starts them. Their tasks are in task.h.
#pragma once

#include "model/manifest.h"

namespace lochan::model {

LOCHAN_ENUM(RunStatus, "a run status", queued, running, succeeded, failed, cancelled);
LOCHAN_ENUM(RunKind, "a kind of run", full, selection, resume, undo);
LOCHAN_ENUM(Trigger, "a trigger", manual, api, schedule, change, freshness, deploy);

struct RunSelection {
  Texts select;
  bool upstream = false, downstream = false;
  bool full_refresh = false;
  std::optional<std::string> restate_from;
  bool changed = false;  // The assets that differ from those that built the tables, and all after them.
  Texts exclude;
  std::optional<std::string> restate_to;
  LOCHAN_FIELDS(select, upstream, downstream, omit(full_refresh), omit(restate_from), omit(changed), omit(exclude),
                omit(restate_to));
};

// All of it is empty for a run that someone started by naming its assets.
struct RunOrigin {
  std::string job;
  std::optional<Trigger> trigger;
  std::optional<Time> scheduled_for;
  std::optional<std::int64_t> missed;
  RunId resumed_from_run_id, undoes_run_id;
  LOCHAN_FIELDS(nullable(job), trigger, scheduled_for, missed, nullable(resumed_from_run_id), nullable(undoes_run_id));
};

// What both the record and the reply have.
struct RunFacts {
  RunId id;
  std::string repository;  // A line of one.
  ProjectVersionId project_version_id;
  std::string commit_sha;
  RunKind kind = RunKind::full;
  RunSelection selection;
  RunOrigin origin;
  project::Publish publish = project::Publish::each;
  RunStatus status = RunStatus::queued;
  bool cancel_requested = false;
  std::int64_t revision = 0;  // Rises with every change to the run or a task, so a follower can ask for what is new.
  std::int64_t task_count = 0, failed_tasks = 0;
  std::string error_message;
  Time created_at;
  std::optional<Time> started_at, finished_at;
  LOCHAN_FIELDS(id, repository, project_version_id, nullable(commit_sha), kind, selection, flat(origin), publish,
                status, cancel_requested, revision, task_count, failed_tasks, nullable(error_message), created_at,
                started_at, finished_at);
};

struct RunRecord : RunFacts {
  EnvironmentId environment_id;
  PrincipalId triggered_by, run_as;
  std::int64_t open_tasks = 0;
  BranchId branch_id;
  BranchId hidden_branch_id;  // Where its tasks write, unless each publishes at once. It may have ended.
  Texts unpublished;          // The tables that it built, and that did not appear.
  LOCHAN_FIELDS(inherited<RunFacts>(this), environment_id, triggered_by, run_as, open_tasks, branch_id,
                hidden_branch_id, nullable(unpublished));
};

// A run with the names of what it refers to.
struct RunSummary : RunFacts {
  std::string environment, triggered_by, run_as;
  LOCHAN_FIELDS(inherited<RunFacts>(this), environment, triggered_by, run_as);
};

// Empty parts are no filter.
struct RunFilter {
  std::string repository, job;
  std::vector<RunStatus> statuses;
  Texts triggers;
  std::optional<Time> since;
};

}  // namespace lochan::model
