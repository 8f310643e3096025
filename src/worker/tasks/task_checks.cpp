#include "worker/tasks/task_checks.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "engine/results.h"
#include "worker/tasks/source_lines.h"

namespace lochan::worker {
namespace {

using model::CheckOutcome;
using project::OnFailure;

constexpr std::size_t difference_bytes_max = 8000;

// A check's result is shown to people who may not read the table, and only errors of binding are free of its values.
std::string without_values(const Error& error) {
  const std::string_view message = error.what();
  const std::string_view heading = message.substr(0, message.find(':'));
  if (!heading.ends_with(" Error") || heading == "Binder Error" || heading == "Catalog Error")
    return std::string(message);
  return std::format("{}. `lochan check rows` shows it in full.", heading);
}

// Other errors say nothing about the check or the data, so they fail the attempt: no table is marked or held back by a
// verdict that was never reached. A check that only warns is no reason to fail for want of memory.
bool is_outcome_of(const project::Check& check, const Error& error) {
  using enum ErrorKind;
  return std::ranges::contains(std::array{invalid, schema_mismatch, not_found, not_published, kept, denied},
                               error.kind()) ||
         (error.kind() == out_of_memory && check.on_failure == OnFailure::warn);
}

std::int64_t count_bad_rows(Job& job, const project::Check& check) {
  const std::string sql = at_line(check.sql, check.sql_line);
  try {
    return job.session().count(sql);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
  }
  job.log(std::format("Check {} ran out of memory, and is tried again on one thread.", check.name));
  job.session().use_one_thread();
  return job.session().count(sql);
}

// As in dbt, only a test of severity `error` heeds its threshold for errors.
void judge_by_thresholds(Job& job, const project::Check& check, model::CheckVerdict& verdict) {
  const auto rows = engine::text_rows(job.session(), *job.session().query(check.verdict_sql), 2);
  if (rows.size() != 1 || rows.front().size() != 3)
    throw Error(ErrorKind::invalid, "Its fail_calc must give one value, as an aggregate does.");
  const engine::TextRow& row = rows.front();
  verdict.failing_rows =
      static_cast<std::int64_t>(std::clamp(parse_real(row[0].value_or("")).value_or(0), -1e18, 1e18));
  if (row[2] == "true" && check.on_failure != OnFailure::warn) {
    verdict.outcome = CheckOutcome::failed;
  } else if (row[1] == "true") {
    verdict.outcome = CheckOutcome::warned;
    verdict.on_failure = OnFailure::warn;
  }
}

void judge(Job& job, Inputs& inputs, const project::Check& check, model::CheckVerdict& verdict) {
  inputs.open(check.reads);
  if (!check.verdict_sql.empty()) {
    judge_by_thresholds(job, check, verdict);
  } else if (verdict.failing_rows.emplace(count_bad_rows(job, check)) > 0) {
    verdict.outcome = check.on_failure == OnFailure::warn ? CheckOutcome::warned : CheckOutcome::failed;
  }
  job.log(std::format("Check {} {}: {}.", check.name, verdict.outcome,
                      counted(verdict.failing_rows.value_or(0), "bad row")));
}

void run_check(Job& job, Inputs& inputs, dbt::Renderer& renderer, project::Check check, work::TaskBuilt& built) {
  model::CheckVerdict& verdict = built.checks.emplace_back(
      model::CheckVerdict{.name = check.name, .path = check.path, .on_failure = check.on_failure, .started_at = now()});
  try {
    if (check.dbt) {
      dbt::RenderedTest test = renderer.test(check, *check.dbt);
      check = std::move(test.check);
      verdict.error = utf8_prefix(test.difference, difference_bytes_max);
      if (!check.sql.empty() && !test.holds_values) built.rendered_checks.push_back(check);
    }
    if (!check.sql.empty()) {
      judge(job, inputs, check, verdict);
    } else {
      verdict.outcome = verdict.error.empty() ? CheckOutcome::passed : CheckOutcome::failed;
      verdict.failing_rows = verdict.error.empty() ? 0 : 1;
      job.log(project::followed_by(std::format("Unit test {} {}.", check.name, verdict.outcome), verdict.error));
    }
  } catch (const Error& error) {
    if (!is_outcome_of(check, error)) throw;
    verdict.outcome = CheckOutcome::errored;
    verdict.error = without_values(error);
    job.log(std::format("Check {} errored: {}", check.name, verdict.error));
  }
  verdict.policy_applied = inputs.has_policy(check.reads);
  verdict.finished_at = now();
}

}  // namespace

void run_checks(Job& job, Inputs& inputs, dbt::Renderer& renderer, const work::BuildTask& task,
                work::TaskBuilt& built) {
  // A staged view is not among the resolved relations, so the tables beneath it are asked after too.
  const bool has_policy_beneath =
      task.asset && task.asset->materialize == project::Materialize::view && inputs.has_policy(task.asset->reads);
  for (const project::Check& check : task.checks) {
    run_check(job, inputs, renderer, check, built);
    if (has_policy_beneath) built.checks.back().policy_applied = true;
  }
}

bool has_failed_check(const std::vector<model::CheckVerdict>& verdicts, OnFailure kind) {
  return std::ranges::any_of(verdicts, [&](const model::CheckVerdict& verdict) {
    return verdict.outcome != CheckOutcome::passed && verdict.on_failure == kind;
  });
}

model::CheckedTable checked_table(const iceberg::TableMetadata& table) {
  const iceberg::Snapshot* snapshot = table.current_snapshot();
  return {.table_id = TableId(table.uuid),
          .schema = iceberg::schema_to_json(table.schema()),
          .snapshot = snapshot != nullptr ? IcebergJson::parse(snapshot->json) : IcebergJson(),
          .metadata = iceberg::serialize_metadata(iceberg::current_view(table))};
}

}  // namespace lochan::worker
