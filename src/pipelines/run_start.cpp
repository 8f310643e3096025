#include <algorithm>
#include <format>

#include "base/ids.h"
#include "base/text.h"
#include "catalog/protection.h"
#include "pipelines/repositories.h"
#include "pipelines/runs.h"
#include "pipelines/tasks.h"
#include "pipelines/versions.h"
#include "project/lines.h"

namespace lochan::pipelines {
namespace {

using catalog::Actor;

Json version_to_run(Transaction& transaction, const Actor& actor, const Json& request) {
  const std::string& repository = text_of(request, "repository");
  const std::string current_id = current_version_id(transaction, actor.environment, repository);
  const std::string id = text_or(request, "project_version_id", current_id);
  if (id.empty()) {
    require_repository(transaction, project::Line::parse(repository).repository);
    throw Error(ErrorKind::not_found,
                std::format("The repository '{}' is not deployed in '{}'.", repository, actor.environment.name),
                "Deploy it with `lochan deploy`, or run a working folder with `lochan build`.");
  }
  Json version = require_version(transaction, actor, id);
  if (id != current_id) {
    // Running code that is not deployed amounts to deploying it.
    actor.caller.require(access::Action::deploy, actor.scope());
    if (text_of(version, "repository") != repository || !version["commit_sha"].is_null()) {
      throw Error(ErrorKind::invalid, "That project version is neither a build of this repository nor its deployment.");
    }
  }
  return version;
}

// Code that is not deployed runs as the caller, or a build would borrow the service account's rights.
Actor run_actor(Transaction& transaction, const Actor& actor, const Json& version) {
  const std::string& repository = text_of(version, "repository");
  if (text_of(version, "id") != current_version_id(transaction, actor.environment, repository)) {
    catalog::check_protection(transaction, actor, "build", {});
    return actor;
  }
  const std::string account_id = bound_account_id(transaction, actor.environment, repository);
  const std::string hint =
      std::format("Bind one with `lochan deployments set-run-as {} --principal NAME`.", repository);
  if (account_id.empty()) {
    if (!catalog::is_protected(transaction, actor.environment))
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

// As the run keeps it. The last two keys are there only if they were asked for.
Json selection_of(const Json& request) {
  Json selection = {{"select", texts_of(request, "select")},
                    {"upstream", flag_of(request, "upstream")},
                    {"downstream", flag_of(request, "downstream")}};
  if (flag_of(request, "full_refresh")) selection["full_refresh"] = true;
  if (field(request, "restate_from").is_null()) return selection;
  if (trim(text_of(request, "restate_from")).empty())
    throw Error(ErrorKind::invalid, "The value to restate from is empty.");
  if (selection.contains("full_refresh"))
    throw Error(ErrorKind::invalid, "A run cannot both refresh in full and restate.");
  selection["restate_from"] = request["restate_from"];
  return selection;
}

// Those after a task that did not succeed are among them.
project::Selection unfinished_assets(Transaction& transaction, const std::string& run_id) {
  auto names = transaction.texts(
      "SELECT asset FROM tasks WHERE run_id = ?1 AND status <> 'succeeded' AND kind <> 'source_check'", {run_id});
  if (names.empty()) throw Error(ErrorKind::conflict, "That run left nothing to build.");
  return {.select = std::move(names)};
}

void require_a_watermark(std::span<const project::PlannedTask> plan) {
  const auto has_watermark = [](const project::PlannedTask& task) {
    return task.asset != nullptr && !task.asset->sql.empty() && !task.asset->watermark.empty();
  };
  if (std::ranges::any_of(plan, has_watermark)) return;
  throw Error(ErrorKind::invalid, "No selected SQL asset has a watermark, so there is nothing to restate.",
              "Select one, or rebuild with --full-refresh.");
}

void require_idle(Transaction& transaction, const catalog::Environment& environment, const std::string& repository) {
  if (const std::string active = active_run_id(transaction, environment.id, repository); !active.empty()) {
    throw Error(ErrorKind::conflict, std::format("Run {} of '{}' is still active.", active, repository),
                std::format("Wait for it, or end it with `lochan runs cancel {}`.", active));
  }
}

}  // namespace

void require_idle_producer(Transaction& transaction, const catalog::Environment& environment,
                           const std::string& table) {
  require_idle(transaction, environment, producer_of(transaction, environment, table));
}

std::string active_run_id(Transaction& transaction, const std::string& environment_id, const std::string& repository) {
  return text_or(
      transaction.row("SELECT id FROM runs WHERE environment_id = ?1 AND repository = ?2 AND finished_at IS NULL",
                      {environment_id, repository}),
      "id");
}

std::string start_run(Transaction& transaction, const Actor& actor, const Settings& settings, const Json& request,
                      const Json& origin) {
  const std::string& repository = text_of(request, "repository");
  const Json version = version_to_run(transaction, actor, request);
  const Actor runner = run_actor(transaction, actor, version);
  const Json selection = selection_of(request);
  const project::Manifest manifest = project::manifest_from_json(version["manifest"]);
  const auto kept =
      transaction.texts("SELECT key FROM tables WHERE environment_id = ?1 AND kept_by = ?2 AND dropped_at IS NULL",
                        {actor.environment.id, repository});
  const std::string resumed = text_or(origin, "resumed_from_run_id");
  const project::Selection asked{.select = texts_of(selection, "select"),
                                 .upstream = flag_of(selection, "upstream"),
                                 .downstream = flag_of(selection, "downstream")};
  const auto plan = project::plan_run(manifest, resumed.empty() ? asked : unfinished_assets(transaction, resumed),
                                      {kept.begin(), kept.end()});
  if (plan.empty()) throw Error(ErrorKind::invalid, "The project has nothing to run.", "Add a file under assets/.");
  if (selection.contains("restate_from") && resumed.empty()) require_a_watermark(plan);
  const char* kind = asked.select.empty() ? "full" : "selection";
  require_idle(transaction, actor.environment, repository);

  std::string id = new_id();
  Json columns = pick(origin, {"job", "trigger", "scheduled_for", "missed", "resumed_from_run_id"});
  columns.update({{"id", id},
                  {"environment_id", actor.environment.id},
                  {"repository", repository},
                  {"project_version_id", version["id"]},
                  {"commit_sha", version["commit_sha"]},
                  {"kind", resumed.empty() ? kind : "resume"},
                  {"status", "queued"},
                  {"triggered_by", actor.caller.id},
                  {"run_as", runner.caller.id},
                  {"selection", selection},
                  {"task_count", plan.size()},
                  {"open_tasks", plan.size()},
                  {"created_at", iso_now()}});
  transaction.insert("runs", columns);
  Json detail = pick(columns, {"repository", "project_version_id", "job", "trigger", "resumed_from_run_id"});
  detail.update({{"run_id", id},
                 {"run_as", runner.caller.name},
                 {"full_refresh", selection.contains("full_refresh")},
                 {"is_restatement", selection.contains("restate_from")}});
  actor.audit(transaction, "RUN_STARTED", {}, detail);
  Json manner = pick(selection, {"full_refresh", "restate_from"});
  manner["keeps_columns"] = !manifest.version.empty();
  add_tasks(transaction, runner, settings, id, repository, plan, manner);
  return id;
}

std::string resume_run(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& id) {
  const Json run = require_run(transaction, actor, id);
  const std::string& repository = text_of(run, "repository");
  if (run["status"] != "failed" && run["status"] != "cancelled") {
    throw Error(ErrorKind::conflict, std::format("Only a failed or cancelled run can be resumed, and this one {}.",
                                                 run["status"] == "succeeded" ? "succeeded" : "is still active"));
  }
  if (text_of(run, "project_version_id") != current_version_id(transaction, actor.environment, repository)) {
    throw Error(ErrorKind::conflict, "The version that this run used is not the one deployed now.",
                "Start a new run; --select narrows it to the assets that failed.");
  }
  Json request = run["selection"];
  request["repository"] = repository;
  Json origin = {{"resumed_from_run_id", id}, {"job", run["job"]}};
  if (!run["job"].is_null()) origin["trigger"] = actor.caller.type == "USER" ? "manual" : "api";
  return start_run(transaction, actor, settings, request, origin);
}

}  // namespace lochan::pipelines
