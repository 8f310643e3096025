#include "pipelines/runs/task_plan.h"

#include "metastore/stores/runs/tasks.h"
#include "pipelines/deploys/versions.h"
#include "project/lines.h"

namespace lochan::pipelines {
namespace {

model::TaskKind kind_of_task(const project::Asset* asset) {
  using enum model::TaskKind;
  if (asset == nullptr) return source_check;
  if (asset->is_python()) return python;
  if (asset->runs_on_spark) return spark;
  return asset->is_copied() ? ingest : sql;
}

const project::AssetSource* source_of_task(const project::PlannedTask& planned) {
  if (planned.asset == nullptr) return nullptr;
  const auto& source = planned.asset->source;
  return source ? &*source : nullptr;
}

model::WorkContext task_context(const model::RunRecord& run, const TaskId& id, const project::PlannedTask& planned) {
  model::WorkContext context;
  context.repository = run.repository;
  if (planned.asset == nullptr) return context;
  context.target =
      model::WriteTarget{.name = TableName::parse(planned.name),
                         .written_by = WorkId(id),
                         .creates_namespace = true,
                         .repository = run.repository,
                         .project_docs = project_docs(*planned.asset),
                         .run_id = run.id,
                         .earlier_names = project::Line::parse(run.repository).earlier_names(planned.name)};
  const project::AssetSource* source = source_of_task(planned);
  // Captures stay on `main`, so on a branch such a task only checks its table.
  if (source == nullptr || (source->capture && run.branch_id != BranchId(run.environment_id))) return context;
  context.connection = model::KeptConnection{.secret = source->secret};
  if (source->capture) {
    context.capture_request = source->capture;
    context.asked_at = run.created_at;
    context.full_refresh = run.selection.full_refresh;
  }
  return context;
}

model::TaskRecord new_task(const Settings& settings, const model::RunRecord& run, const project::PlannedTask& planned) {
  model::TaskRecord task;
  task.id = TaskId::make();
  task.run_id = run.id;
  task.asset = planned.name;
  task.kind = kind_of_task(planned.asset);
  task.blockers = std::ssize(planned.after);

  static const project::Asset defaults;
  const project::Asset& asset = planned.asset != nullptr ? *planned.asset : defaults;
  const Seconds usual_timeout = asset.is_copied() ? settings.ingest_timeout : settings.query_timeout;
  task.max_attempts = asset.retries + 1;
  task.timeout = Seconds(asset.timeout_seconds.value_or(usual_timeout.count()));

  task.spec = {.table = planned.name,
               .context = task_context(run, task.id, planned),
               .is_kept_check = planned.is_kept_check,
               .full_refresh = run.selection.full_refresh,
               .restate_from = run.selection.restate_from,
               .restate_to = run.selection.restate_to};
  if (planned.asset != nullptr) task.spec.asset = asset;
  for (const project::Check* check : planned.checks) task.spec.checks.push_back(*check);
  return task;
}

}  // namespace

std::vector<TaskId> add_tasks(Transaction& transaction, const Settings& settings, const model::RunRecord& run,
                              const project::Manifest& manifest, std::span<const project::PlannedTask> plan) {
  std::map<std::string, std::int64_t> tasks_by_secret;
  for (const project::PlannedTask& planned : plan) {
    if (const auto* source = source_of_task(planned)) ++tasks_by_secret[source->secret];
  }
  std::map<std::string, TaskId> ids;
  std::vector<TaskId> first;
  for (const project::PlannedTask& planned : plan) {
    model::TaskRecord task = new_task(settings, run, planned);
    // dbt users turn views into tables and back as a matter of course.
    if (auto& target = task.spec.context.target; target && manifest.is_dbt() && !planned.asset->is_copied())
      target->displacing_kind =
          planned.asset->materialize == project::Materialize::view ? model::TableKind::view : model::TableKind::table;
    task.spec.is_of_dbt = manifest.is_dbt();
    task.spec.keeps_columns = !manifest.version.empty();
    if (const auto* source = source_of_task(planned)) task.spec.tasks_of_source = tasks_by_secret[source->secret];
    std::vector<TaskId> upstream;
    upstream.reserve(planned.after.size());
    for (const std::string& name : planned.after) upstream.push_back(ids.at(name));
    stores::insert(transaction, task, upstream);
    ids[planned.name] = task.id;
    if (upstream.empty()) first.push_back(task.id);
  }
  return first;
}

}  // namespace lochan::pipelines
