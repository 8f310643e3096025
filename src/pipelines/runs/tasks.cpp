#include "pipelines/runs/tasks.h"

#include <cmath>
#include <format>

#include "base/codec.h"
#include "base/ids.h"
#include "base/invariant.h"
#include "catalog/commit/provenance.h"
#include "metastore/stores/runs/runs.h"
#include "pipelines/jobs/upstream.h"
#include "pipelines/runs/builds.h"
#include "pipelines/runs/checks.h"
#include "pipelines/runs/failures.h"
#include "pipelines/runs/programs.h"
#include "pipelines/runs/progress.h"
#include "pipelines/runs/task_tables.h"
#include "protocol/failures.h"
#include "queue/leases.h"

namespace lochan::pipelines {
namespace {

using model::AttemptOutcome;
using model::LoggedTask;

constexpr Seconds retry_delay_max{600};
constexpr std::size_t attempts_kept_max = 20;

work::BuildTask order_of_task(model::TaskRecord task) {
  model::TaskSpec& spec = task.spec;
  return {.run_id = task.run_id,
          .table = TableName::parse(spec.table),
          .asset = std::move(spec.asset),
          .checks = std::move(spec.checks),
          .full_refresh = spec.full_refresh,
          .restate_from = std::move(spec.restate_from),
          .restate_to = std::move(spec.restate_to),
          .keeps_columns = spec.keeps_columns,
          .tasks_of_source = task.attempt == 0 ? spec.tasks_of_source.value_or(1) : 1,
          .is_of_dbt = spec.is_of_dbt};
}

// Doubles with each attempt, give or take a fifth. A lost worker is no fault of the task, so that retry does not wait.
Seconds retry_delay(const model::TaskRecord& task, ErrorKind kind) {
  if (kind == ErrorKind::worker_lost) return Seconds(0);
  const double first = task.spec.asset.value_or(project::Asset()).retry_delay_seconds;
  const double spread = 0.8 + (static_cast<double>(random_positive() % 1000) / 2500);
  const double doubling = std::pow(2, std::min<std::int64_t>(task.attempt - 1, 30));
  return std::min(Seconds(first * doubling * spread), retry_delay_max);
}

// Adds the one that is ending to the task's list of attempts.
TaskUpdates ending_attempt(const model::TaskRecord& task, AttemptOutcome outcome, const model::TaskError& error = {}) {
  std::vector<model::Attempt> attempts = task.attempts;
  attempts.push_back({error, task.attempt, outcome, task.started_at, now()});
  if (attempts.size() > attempts_kept_max) attempts.erase(attempts.begin());
  return {{&LoggedTask::attempts, std::move(attempts)}};
}

TaskUpdates with_task_error(TaskUpdates updates, const model::TaskError& error) {
  updates.emplace_back(&LoggedTask::error_message, error.error_message);
  updates.emplace_back(&LoggedTask::failure, error.failure);
  return updates;
}

AttemptOutcome attempt_outcome(ErrorKind kind) {
  if (kind == ErrorKind::timeout) return AttemptOutcome::timed_out;
  if (kind == ErrorKind::cancelled) return AttemptOutcome::cancelled;
  return kind == ErrorKind::worker_lost ? AttemptOutcome::lost : AttemptOutcome::failed;
}

void end_released_attempt(RunProgress& run, const model::TaskRecord& task) {
  run.note(task.id, "Its worker is stopping, so the task waits for another. This attempt does not count.");
  TaskUpdates updates = ending_attempt(task, AttemptOutcome::released);
  updates.emplace_back(&LoggedTask::attempt, task.attempt - 1);
  run.make_ready(task, std::move(updates));
}

void end_failed_attempt(RunProgress& run, const queue::Work& work, const model::TaskRecord& task,
                        const work::Failed& failed) {
  if (failed.is_released && !work.cancel_requested) {
    end_released_attempt(run, task);
    return;
  }
  const Error cause = protocol::error_of(failed.error);
  run.note(task.id, std::format("Error: {}", cause.what()));
  const model::TaskError error{
      .error_message = cause.what(),
      .failure = work.context.connection ? source_failure(cause) : task_failure(cause, failed.code)};
  TaskUpdates updates = ending_attempt(task, attempt_outcome(cause.kind()), error);
  // The worker's memory is shared, so with other neighbours the task may fit. Its own limit would stop it again.
  const bool may_pass = is_transient(cause.kind()) || failed.is_memory_stop;
  if (work.cancel_requested) {
    run.cancel({task.id, task.status}, std::move(updates));
  } else if (may_pass && task.attempt < task.max_attempts) {
    run.make_ready(task, with_task_error(std::move(updates), error), time_after(retry_delay(task, cause.kind())));
  } else {
    run.fail(task, with_task_error(std::move(updates), error));
  }
}

std::optional<model::CheckedTable> checked_table_of(Transaction& transaction, const Actor& actor,
                                                    const work::TaskBuilt& built) {
  std::optional<model::CheckedTable> checked = built.checked;
  const auto table =
      checked && built.staged_files ? stores::find(transaction, actor.environment, checked->table_id) : std::nullopt;
  if (checked && table)
    checked->derivation = catalog::derive_withheld(transaction, *table, checked->schema, built.staged_lineage);
  return checked;
}

// `change` has landed in this transaction.
void end_built_attempt(Transaction& transaction, const Actor& actor, RunProgress& run, const model::TaskRecord& task,
                       const work::TaskBuilt& built, const std::optional<work::TableChange>& change) {
  const model::TaskError error = record_checks(transaction, actor, task, built);
  // They will be deleted, so no reader may ever have been led to them.
  invariant(!built.staged_files || (error.failure && (!change || change->state == model::TableState::not_published)),
            "only a build that a check has withheld leaves staged files");
  TaskUpdates updates = with_task_error(
      ending_attempt(task, error.failure ? AttemptOutcome::failed : AttemptOutcome::succeeded, error), error);
  updates.emplace_back(&LoggedTask::rows_written, built.rows_written);
  updates.emplace_back(&LoggedTask::refresh, built.refresh.transform(model::RefreshReport::of));
  updates.emplace_back(&LoggedTask::checked, checked_table_of(transaction, actor, built));
  updates.emplace_back(&LoggedTask::staged_files, built.staged_files);
  if (!built.rendered_checks.empty()) {
    // `check rows` runs them again.
    model::TaskSpec spec = task.spec;
    for (const project::Check& check : built.rendered_checks)
      std::ranges::replace(spec.checks, check.name, check, &project::Check::name);
    updates.emplace_back(&LoggedTask::spec, std::move(spec));
  }
  if (error.failure) {
    run.fail(task, std::move(updates));
    return;
  }
  record_build(transaction, actor, task, built);
  run.succeed(task, std::move(updates));
}

}  // namespace

queue::Started Tasks::start(Transaction& transaction, const Actor& actor, const queue::Work& work) {
  model::TaskRecord task = stores::get(transaction, TaskId(work.id));
  RunProgress(transaction, actor, task.run_id).start_attempt(task);
  const auto tables = with_tables_beneath(transaction, actor.environment, names_in_task(task.spec), TableDetail::brief);
  note_touched(transaction, task, tables);
  count_task_reads(transaction, actor, task.spec, tables);
  work::ProgramAccess program;
  if (task.spec.asset && task.runs_program())
    program = provision_attempt(transaction, actor, master_key_, task, *task.spec.asset);
  const Seconds time_limit = task.timeout;
  work::BuildTask order = order_of_task(std::move(task));
  order.program = std::move(program);
  const auto is_rendered = [](const auto& each) { return each.dbt.has_value(); };
  if ((order.asset && is_rendered(*order.asset)) || std::ranges::any_of(order.checks, is_rendered)) {
    const model::ProjectCode code = stores::code_of_run(transaction, order.run_id);
    order.program.code_uri = code.code_uri;
    order.program.code_sha256 = code.code_sha256;
    order.repository = work.context.repository;
    order.run_started_at = stores::get(transaction, order.run_id).created_at;
  }
  return {.order = std::move(order), .time_limit = time_limit};
}

void note_late_reads(catalog::Lake& lake, const LeaseId& lease, const Texts& names) {
  lake.metastore.write([&](Transaction& transaction) {
    const auto [work, actor] = queue::Leased(lake, transaction, lease);
    if (work.kind != model::WorkKind::task) return;
    model::TaskRecord task = stores::get(transaction, TaskId(work.id));
    const auto tables = with_tables_beneath(transaction, actor.environment, names, TableDetail::brief);
    note_touched(transaction, task, tables);
    count_task_reads(transaction, actor, task.spec, tables);
  });
}

void Tasks::log(Transaction& transaction, const queue::Work& work, std::string_view text) {
  stores::append_to_log(transaction, TaskId(work.id), text);
}

void Tasks::finish(Transaction& transaction, const Actor& actor, const queue::Work& work, const work::Report& report) {
  model::TaskRecord task = stores::get(transaction, TaskId(work.id));
  RunProgress run(transaction, actor, task.run_id);
  // The attempt may have made its table, and names may have passed to others since it started.
  note_touched(transaction, task,
               with_tables_beneath(transaction, actor.environment, names_in_task(task.spec), TableDetail::brief));
  if (task.runs_program()) release_attempt(transaction, task.id);

  if (const auto* built = std::get_if<work::TaskBuilt>(&report.outcome)) {
    end_built_attempt(transaction, actor, run, task, *built, report.change);
  } else if (const auto* failed = std::get_if<work::Failed>(&report.outcome)) {
    end_failed_attempt(run, work, task, *failed);
    // No other task of the run can have code that is trusted either.
    if (failed->code == model::FailureCode::code_changed) {
      actor.audit(transaction, "CODE_INTEGRITY_FAILED", {}, {{"run_id", task.run_id}, {"asset", task.asset}});
      run.cancel_open_tasks();
    }
  } else {
    throw Error(ErrorKind::invalid, "That is not the outcome of a task.");
  }
  run.end_run_if_done();
}

}  // namespace lochan::pipelines
