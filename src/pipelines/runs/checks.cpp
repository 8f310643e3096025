#include "pipelines/runs/checks.h"

#include <algorithm>
#include <format>

#include "base/codec.h"
#include "base/invariant.h"
#include "base/text.h"
#include "catalog/commit/commits.h"
#include "catalog/tables/tables.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/runs/checks.h"
#include "metastore/stores/runs/runs.h"
#include "metastore/stores/runs/tasks.h"
#include "pipelines/runs/failures.h"
#include "pipelines/runs/redaction.h"
#include "pipelines/runs/runs.h"
#include "queries/maintenance.h"

namespace lochan::pipelines {
namespace {

using model::CheckOutcome;

constexpr std::chrono::days staged_life{7};

api::CheckResult shown_result(const model::CheckRecord& record) {
  api::CheckResult result{record};
  result.task = result.table = record.table_name;
  result.check = record.full_name();
  if (record.policy_applied) result.policy_note = "The check saw its tables through a row filter or column mask.";
  result.query_run_id = record.task_id;
  return result;
}

std::vector<api::CheckResult> shown_results(const std::vector<model::CheckRecord>& records) {
  std::vector<api::CheckResult> results(records.size());
  std::ranges::transform(records, results.begin(), shown_result);
  return results;
}

std::vector<api::CheckResult> redacted_results(Transaction& transaction, const Actor& actor, TaskVisibility& visibility,
                                               const std::vector<model::CheckRecord>& records) {
  std::vector<api::CheckResult> results = shown_results(records);
  for (api::CheckResult& result : results) {
    if (visibility.sees_all_of_task(result.query_run_id)) continue;
    if (actor.caller.task_token || stores::get(transaction, result.run_id).run_as != actor.caller.id)
      redact_check_result(result);
  }
  return results;
}

// A build sets or clears the kept mark as it commits. A task that only checks commits nothing, so it clears it here.
void settle_kept_mark(Transaction& transaction, const Actor& actor, model::Table table, const model::TaskRecord& task,
                      bool is_kept, bool has_failed) {
  if (is_kept) {
    actor.audit(transaction, "TABLE_KEPT", table.name, {{"run_id", task.run_id}});
  } else if (!has_failed && table.kept_by == task.spec.context.repository) {
    table.state = model::TableState::published;
    table.kept_by.clear();
    catalog::revise_head(transaction, actor.environment, table);
    actor.audit(transaction, "TABLE_KEPT_CLEARED", table.name, {{"run_id", task.run_id}});
  }
}

std::string complaint_of(const model::CheckVerdict& verdict) {
  if (verdict.outcome != CheckOutcome::failed)
    return std::format("The check {} could not be run: {}", verdict.name, verdict.error);
  if (!verdict.error.empty()) return std::format("The unit test {} failed: {}", verdict.name, verdict.error);
  return std::format("The check {} found {}.", verdict.name, counted(verdict.failing_rows.value_or(0), "bad row"));
}

void audit_failed_check(Transaction& transaction, const Actor& actor, const model::CheckRecord& result) {
  actor.audit(transaction, "CHECK_FAILED", TableName::parse(result.table_name),
              {{"run_id", result.run_id},
               {"name", result.name},
               {"outcome", result.outcome},
               {"failing_rows", result.failing_rows},
               {"on_failure", result.on_failure}});
}

// One on a table that the actor may not read answers as a missing one.
stores::NumberedCheck require_check(Transaction& transaction, catalog::Visibility& visibility, const RunId& run_id,
                                    const std::string& wanted) {
  if (auto result = stores::find_check(transaction, run_id, wanted); result && visibility.reads(result->table_name))
    return std::move(*result);
  Texts known;
  for (const model::CheckRecord& each : stores::checks_of(transaction, run_id)) {
    if (visibility.reads(each.table_name)) known.push_back(each.full_name());
  }
  const std::string near = suggestion(wanted, known);
  throw Error(
      ErrorKind::not_found, std::format("The run has no result of a check '{}'.", wanted),
      near.empty() ? std::format("See `lochan check list --run {}`; write it as ns.table/check.", run_id) : near);
}

model::CheckedTable require_checked_table(Transaction& transaction, const Actor& actor, const model::TaskRecord& task,
                                          const model::CheckRecord& result) {
  const auto table = catalog::find_table(transaction, actor.environment, task.spec.table);
  if (!task.checked || !table || table->id != task.checked->table_id) {
    throw Error(
        ErrorKind::no_checked_snapshot,
        "There are no rows to show: the check read a view, a table since deleted, or a snapshot that has expired.",
        std::format("Its SQL is in {}.", result.path));
  }
  model::CheckedTable checked = *task.checked;
  checked.is_staged = task.staged_files.has_value();
  return checked;
}

}  // namespace

model::CheckRecord check_record(const Actor& actor, const model::TaskRecord& task, const model::CheckVerdict& verdict) {
  return {{.run_id = task.run_id,
           .name = verdict.name,
           .path = verdict.path,
           .on_failure = verdict.on_failure,
           .outcome = verdict.outcome,
           .failing_rows = verdict.failing_rows,
           .error = verdict.error,
           .policy_applied = verdict.policy_applied,
           .started_at = verdict.started_at,
           .finished_at = verdict.finished_at},
          actor.environment.id,
          task.id,
          task.asset,
          actor.environment.visible_branch()};
}

model::TaskError record_checks(Transaction& transaction, const Actor& actor, const model::TaskRecord& task,
                               const work::TaskBuilt& built) {
  auto table = catalog::find_table(transaction, actor.environment, task.asset);
  Texts complaints;
  bool found_rows = false;
  for (const model::CheckVerdict& verdict : built.checks) {
    const bool stops = verdict.outcome != CheckOutcome::passed && verdict.on_failure != project::OnFailure::warn;
    model::CheckRecord result = check_record(actor, task, verdict);
    if (table) result.table_id = table->id;
    if (built.checked) result.checked_snapshot_id = optional_integer(built.checked->snapshot, "snapshot-id");
    if (stops) result.rollback_outcome = built.rollback_outcome;
    stores::insert(transaction, result);
    if (!stops) continue;
    found_rows = found_rows || verdict.outcome == CheckOutcome::failed;
    complaints.push_back(complaint_of(verdict));
    audit_failed_check(transaction, actor, result);
  }
  if (table) settle_kept_mark(transaction, actor, std::move(*table), task, built.is_kept, !complaints.empty());
  if (complaints.empty()) return {};
  return {.error_message = join(complaints, " "), .failure = check_failure(found_rows)};
}

std::vector<api::CheckResult> task_checks(Transaction& transaction, const TaskId& task) {
  return shown_results(stores::checks_of(transaction, task));
}

Page<api::CheckResult> list_checks(Transaction& transaction, const Actor& actor, const RunId& run_id,
                                   const std::string& table, const PageRequest& request) {
  if (run_id) require_run(transaction, actor, run_id);
  TaskVisibility visibility(transaction, actor);
  const auto page =
      stores::list_checks(transaction, actor.environment.visible_branch(), run_id, table, request,
                          [&](const model::CheckRecord& each) { return visibility.reads(each.table_name); });
  return {.items = redacted_results(transaction, actor, visibility, page.items), .next_cursor = page.next_cursor};
}

std::vector<api::CheckResult> newest_checks(Transaction& transaction, const Actor& actor, const model::Table& table) {
  TaskVisibility visibility(transaction, actor);
  return redacted_results(transaction, actor, visibility, stores::newest_checks_of(transaction, table));
}

CheckQuery check_query(Transaction& transaction, const Actor& actor, const RunId& run_id, const std::string& wanted) {
  if (actor.caller.task_token)
    throw Error(ErrorKind::denied, "A task token cannot ask for the rows of a check.", "Use a personal token.");
  if (!actor.caller.may(Action::run, actor.scope())) actor.caller.require(Action::read_environment, actor.scope());
  require_run(transaction, actor, run_id);
  catalog::Visibility visibility(transaction, actor);
  const stores::NumberedCheck result = require_check(transaction, visibility, run_id, wanted);
  const model::TaskRecord task = stores::get(transaction, result.task_id);
  CheckQuery query;
  // What a run has withheld is only on its own branch.
  if (const BranchId hidden = stores::get(transaction, run_id).hidden_branch_id;
      hidden && stores::find(transaction, hidden))
    query.run_branch = hidden;
  query.context.checked = require_checked_table(transaction, actor.in_run(query.run_branch), task, result);
  query.context.check_result_id = result.seq;

  const auto check = std::ranges::find(task.spec.checks, result.name, &project::Check::name);
  invariant(check != task.spec.checks.end(), "a task has results only of its own checks");
  if (visibility.readable_among(check->reads) != check->reads) {
    throw Error(ErrorKind::denied, "The check reads a table that you may not read.",
                "Ask someone who may read all of its tables.");
  }
  if (check->sql.empty())
    throw Error(ErrorKind::no_checked_snapshot, "That check has no query of its own.",
                "`lochan runs show` tells what it found.");
  query.sql = check->sql;
  return query;
}

void expire_staged_snapshots(metastore::Metastore& metastore) {
  metastore.write([](Transaction& transaction) { queries::retire_staged_snapshots(transaction, now() - staged_life); });
}

}  // namespace lochan::pipelines
