#include "pipelines/runs/redaction.h"

#include <algorithm>

namespace lochan::pipelines {
namespace {

void redact_task_error(model::TaskError& error) {
  error.error_message.clear();
  if (error.failure) error.failure->next_step = "Ask someone who may read all of its tables.";
}

}  // namespace

void redact_refresh(model::RefreshReport& refresh) {
  refresh.reason = {.is_given = true};
  refresh.steps.emplace();
  refresh.rows_passed_over.value.reset();
}

void redact_task(api::Task& task) {
  if (task.refresh) redact_refresh(*task.refresh);
  task.rows_written.reset();
  redact_task_error(task);
  std::ranges::for_each(task.attempts, redact_task_error);
  std::ranges::for_each(task.checks, redact_check_result);
}

void redact_check_result(api::CheckResult& result) {
  result.failing_rows.reset();
  result.error.clear();
}

void redact_selection(TaskVisibility& visibility, model::RunSelection& selection) {
  for (auto* bound : {&selection.restate_from, &selection.restate_to}) {
    if (*bound && !visibility.sees_every_task()) *bound = "(hidden)";
  }
  selection.exclude = visibility.readable_among(std::move(selection.exclude));
  selection.select = visibility.readable_among(std::move(selection.select));
}

}  // namespace lochan::pipelines
