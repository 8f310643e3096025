#include "pipelines/runs/start.h"

#include <algorithm>
#include <format>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/branches/access.h"
#include "catalog/branches/endings.h"
#include "catalog/branches/merging.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/deploys/deployments.h"
#include "metastore/stores/deploys/versions.h"
#include "metastore/stores/runs/builds.h"
#include "metastore/stores/runs/runs.h"
#include "metastore/stores/runs/tasks.h"
#include "pipelines/deploys/repositories.h"
#include "pipelines/deploys/versions.h"
#include "pipelines/runs/plans.h"
#include "pipelines/runs/progress.h"
#include "pipelines/runs/publishing.h"
#include "pipelines/runs/runs.h"
#include "pipelines/runs/task_plan.h"
#include "project/lines.h"

namespace lochan::pipelines {
namespace {

using model::RunStatus;

model::ProjectVersion version_to_run(Transaction& transaction, const Actor& actor, const api::StartRun& request,
                                     const ProjectVersionId& deployed) {
  const std::string& line = request.repository;
  const ProjectVersionId& id = request.project_version_id ? request.project_version_id : deployed;
  if (!id) {
    require_repository(transaction, project::Line::parse(line).repository);
    throw Error(ErrorKind::not_found,
                std::format("The repository '{}' is not deployed in '{}'.", line, actor.environment.name),
                "Deploy it with `lochan deploy`, or run a working folder with `lochan build`.");
  }
  model::ProjectVersion version = require_version(transaction, actor, id);
  if (id != deployed) {
    // Running code that is not deployed amounts to deploying it.
    actor.caller.require(Action::deploy, actor.scope());
    if (version.repository != line || !version.commit_sha.empty())
      throw Error(ErrorKind::invalid, "That project version is neither a build of this repository nor its deployment.");
  }
  return version;
}

// Code that is not deployed runs as the caller, or a build would borrow the service account's rights. So does all on a
// branch, whose tables the caller can change.
Actor runner_of(Transaction& transaction, const Actor& actor, const std::string& line, bool is_deployed) {
  if (!is_deployed || actor.environment.at.branch) {
    access::check_protection(transaction, actor, "build", {});
    return actor;
  }
  const PrincipalId account_id = bound_account_id(transaction, actor.environment, line);
  const std::string hint = std::format("Bind one with `lochan deployments set-run-as {} --principal NAME`.", line);
  if (!account_id) {
    if (!access::is_protected(transaction, actor.environment))
      return {.caller = actor.caller, .environment = actor.environment};
    throw Error(
        ErrorKind::conflict,
        std::format("The environment '{}' is protected, so a run needs a service account.", actor.environment.name),
        hint);
  }
  Actor bound{
      .caller = access::Caller::load(transaction, account_id), .environment = actor.environment, .is_bound_run = true};
  if (!bound.caller.is_active) {
    throw Error(ErrorKind::conflict, std::format("The service account '{}' is deactivated.", bound.caller.name), hint);
  }
  return bound;
}

void check_restatement(const model::RunSelection& selection) {
  if (selection.restate_to && (!selection.restate_from || trim(*selection.restate_to).empty()))
    throw Error(ErrorKind::invalid, "To restate up to a value, give that and the one to restate from.");
  if (!selection.restate_from) return;
  if (trim(*selection.restate_from).empty()) throw Error(ErrorKind::invalid, "The value to restate from is empty.");
  if (selection.full_refresh) throw Error(ErrorKind::invalid, "A run cannot both refresh in full and restate.");
}

void require_a_watermark(std::span<const project::PlannedTask> plan) {
  const auto has_watermark = [](const project::PlannedTask& task) {
    return task.asset != nullptr && (!task.asset->sql.empty() || task.asset->dbt) && !task.asset->watermark.empty();
  };
  if (std::ranges::any_of(plan, has_watermark)) return;
  throw Error(ErrorKind::invalid, "No selected SQL asset has a watermark, so there is nothing to restate.",
              "Select one, or rebuild with --full-refresh.");
}

// Hidden tables cannot be published once someone else has written one of them, so they are built again.
void discard_overtaken_tables(Transaction& transaction, const model::Environment& environment,
                              const model::RunRecord& resumed) {
  const auto hidden = resumed.hidden_branch_id ? stores::find(transaction, resumed.hidden_branch_id) : std::nullopt;
  if (hidden && std::ranges::any_of(catalog::forked_tables(transaction, environment, hidden->id),
                                    &catalog::ForkedTable::has_conflict))
    catalog::end_branch(transaction, environment, *hidden);
}

// Absent if all that is left is to publish its hidden tables.
std::optional<project::Selection> assets_left_by(Transaction& transaction, const model::RunRecord& resumed) {
  // Those after a task that did not succeed are among them.
  Texts names = stores::unbuilt_assets_of(transaction, resumed.id);
  const bool has_hidden_tables = resumed.hidden_branch_id && stores::find(transaction, resumed.hidden_branch_id);
  if (!has_hidden_tables) names.insert(names.end(), resumed.unpublished.begin(), resumed.unpublished.end());
  if (!names.empty()) return project::Selection{.select = std::move(names)};
  if (has_hidden_tables && resumed.failed_tasks == 0) return std::nullopt;
  if (has_hidden_tables) return project::Selection{.select = resumed.unpublished};
  throw Error(ErrorKind::conflict, "That run left nothing to build.");
}

project::ManifestChanges changes_since_deploy(Transaction& transaction, const model::Environment& environment,
                                              const model::ProjectVersion& version) {
  const ProjectVersionId deployed = current_version_id(transaction, environment, version.repository);
  const project::Manifest before = deployed ? stores::manifest_of(transaction, deployed) : project::Manifest();
  return project::diff_manifests(&before, version.manifest);
}

// Absent for none.
std::optional<project::Selection> assets_to_build(Transaction& transaction, const model::Environment& environment,
                                                  const model::ProjectVersion& version,
                                                  const model::RunSelection& asked, const RunId& resumed) {
  if (resumed) return assets_left_by(transaction, stores::get(transaction, resumed));
  if (!asked.changed) {
    project::Selection selection{asked.select, asked.upstream, asked.downstream, asked.exclude};
    if (project::compares_versions(selection))
      selection.changes = changes_since_deploy(transaction, environment, version);
    return selection;
  }
  if (!asked.select.empty())
    throw Error(ErrorKind::invalid, "A run cannot both select assets and find the changed ones.");
  Texts names = changed_assets(transaction, environment, version);
  if (names.empty()) return std::nullopt;
  return project::Selection{.select = std::move(names), .downstream = true, .exclude = asked.exclude};
}

std::vector<project::PlannedTask> checked_plan(Transaction& transaction, const model::Environment& environment,
                                               const model::ProjectVersion& version, const model::RunSelection& asked,
                                               const RunId& resumed) {
  check_restatement(asked);
  const auto selection = assets_to_build(transaction, environment, version, asked, resumed);
  if (!selection) return {};
  const Texts kept = stores::kept_table_keys(transaction, environment, version.repository);
  auto plan = project::plan_run(version.manifest, *selection, {kept.begin(), kept.end()});
  if (plan.empty() && (selection->changes || !asked.exclude.empty())) return {};
  if (plan.empty()) throw Error(ErrorKind::invalid, "The project has nothing to run.", "Add a file under assets/.");
  if (asked.restate_from && !resumed) require_a_watermark(plan);
  return plan;
}

// A branch lets its maker run SQL, but no program of their own on the workers.
void check_programs(const Actor& actor, std::span<const project::PlannedTask> plan) {
  const auto runs_program = [](const project::PlannedTask& task) {
    return task.asset != nullptr && (task.asset->runs_program() || (task.asset->dbt && task.asset->dbt->runs_python));
  };
  if (std::ranges::any_of(plan, runs_program)) actor.caller.require(Action::deploy, actor.on({}).scope());
}

model::RunKind kind_of_run(const model::RunSelection& selection, const model::RunOrigin& origin) {
  if (origin.resumed_from_run_id) return model::RunKind::resume;
  return selection.select.empty() && selection.exclude.empty() && !selection.changed ? model::RunKind::full
                                                                                     : model::RunKind::selection;
}

void audit_run_start(Transaction& transaction, const Actor& actor, const Actor& runner, const model::RunRecord& run) {
  actor.audit(transaction, "RUN_STARTED", {},
              {{"run_id", run.id},
               {"repository", run.repository},
               {"project_version_id", run.project_version_id},
               {"job", text_or_null(run.origin.job)},
               {"trigger", run.origin.trigger},
               {"resumed_from_run_id", run.origin.resumed_from_run_id},
               {"run_as", runner.caller.name},
               {"full_refresh", run.selection.full_refresh},
               {"is_restatement", run.selection.restate_from.has_value()}});
}

}  // namespace

RunId start_run(Transaction& transaction, const Actor& actor, const Settings& settings, const api::StartRun& request,
                const model::RunOrigin& origin) {
  catalog::require_live_branch(transaction, actor.environment);
  const ProjectVersionId deployed = current_version_id(transaction, actor.environment, request.repository);
  const model::ProjectVersion version = version_to_run(transaction, actor, request, deployed);
  const Actor runner = runner_of(transaction, actor, version.repository, version.id == deployed);
  const auto plan =
      checked_plan(transaction, actor.environment, version, request.selection, origin.resumed_from_run_id);
  if (version.id != deployed) check_programs(actor, plan);
  require_idle(transaction, actor.environment, version.repository);

  model::RunRecord run{
      {.id = RunId::make(),
       .repository = version.repository,
       .project_version_id = version.id,
       .commit_sha = version.commit_sha,
       .kind = kind_of_run(request.selection, origin),
       .selection = request.selection,
       .origin = origin,
       .publish = request.publish.value_or(version.manifest.publish.value_or(project::Publish::together)),
       .task_count = std::ssize(plan),
       .created_at = now()},
      actor.environment.id,
      actor.caller.id,
      runner.caller.id,
      std::ssize(plan),
      actor.environment.visible_branch()};
  give_hidden_branch(transaction, actor.environment, run,
                     std::ranges::count_if(plan, [](const auto& task) { return task.asset != nullptr; }));
  stores::insert(transaction, run);
  audit_run_start(transaction, actor, runner, run);
  const Actor writer = runner.in_run(run.hidden_branch_id);
  RunProgress progress(transaction, writer, run.id);
  progress.release(add_tasks(transaction, settings, run, version.manifest, plan));
  progress.end_run_if_done();
  return run.id;
}

RunId resume_run(Transaction& transaction, const Actor& actor, const Settings& settings, const RunId& id) {
  const model::RunSummary run = require_run(transaction, actor, id);
  if (run.status != RunStatus::failed && run.status != RunStatus::cancelled) {
    throw Error(ErrorKind::conflict, std::format("Only a failed or cancelled run can be resumed, and this one {}.",
                                                 run.status == RunStatus::succeeded ? "succeeded" : "is still active"));
  }
  if (run.project_version_id != current_version_id(transaction, actor.environment, run.repository)) {
    throw Error(ErrorKind::conflict, "The version that this run used is not the one deployed now.",
                "Start a new run; --select narrows it to the assets that failed.");
  }
  discard_overtaken_tables(transaction, actor.environment, stores::get(transaction, id));
  model::RunOrigin origin{.job = run.origin.job, .resumed_from_run_id = id};
  if (!origin.job.empty()) origin.trigger = trigger_by(actor);
  return start_run(transaction, actor, settings,
                   {.repository = run.repository, .selection = run.selection, .publish = run.publish}, origin);
}

void cancel_run(Transaction& transaction, const Actor& actor, const RunId& id) {
  if (const model::RunSummary run = require_run(transaction, actor, id); run.finished_at) {
    throw Error(ErrorKind::conflict,
                std::format("The run has already ended: it {}.",
                            run.status == RunStatus::cancelled ? "was cancelled" : to_string(run.status)));
  }
  stores::update(transaction, id, {{&model::RunRecord::cancel_requested, true}});
  actor.audit(transaction, "RUN_CANCEL_REQUESTED", {}, {{"run_id", id}});
  RunProgress progress(transaction, actor, id);
  progress.cancel_open_tasks();
  progress.end_run_if_done();
}

model::Trigger trigger_by(const Actor& actor) {
  return actor.caller.type == model::PrincipalType::user ? model::Trigger::manual : model::Trigger::api;
}

void require_idle(Transaction& transaction, const model::Environment& environment, const std::string& line) {
  if (const RunId active = stores::active_run_id(transaction, environment.visible_branch(), line)) {
    throw Error(ErrorKind::conflict, std::format("Run {} of '{}' is still active.", active, line),
                std::format("Wait for it, or end it with `lochan runs cancel {}`.", active));
  }
}

void require_idle_producer(Transaction& transaction, const model::Environment& environment, const std::string& table) {
  require_idle(transaction, environment, stores::producer_of(transaction, environment.id, table));
}

}  // namespace lochan::pipelines
