#include "pipelines/runs.h"

#include <algorithm>
#include <format>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/protection.h"
#include "pipelines/checks.h"
#include "pipelines/discretion.h"
#include "pipelines/repositories.h"
#include "pipelines/tasks.h"
#include "pipelines/versions.h"
#include "project/graph.h"
#include "queue/work.h"

namespace lochan::pipelines {
namespace {

using catalog::Actor;

constexpr std::size_t log_page_bytes = 1U << 20U;
constexpr std::size_t upstream_names_max = 50;
constexpr std::size_t upstream_names_worded = 5;

constexpr std::string_view run_columns =
    "r.id, repository, project_version_id, commit_sha, kind, status, cancel_requested, job, trigger, selection, "
    "revision, "
    "task_count, failed_tasks, error_message, r.created_at, started_at, finished_at, "
    "(SELECT name FROM principals WHERE id = triggered_by) AS triggered_by, "
    "(SELECT name FROM principals WHERE id = run_as) AS run_as, "
    "(SELECT name FROM environments WHERE id = environment_id) AS environment, "
    "NULL AS resumed_from_run_id, NULL AS scheduled_for, NULL AS missed FROM runs AS r";

Json version_to_run(Transaction& transaction, const Actor& actor, const Json& request) {
  const std::string& repository = text_of(request, "repository");
  const std::string current_id = current_version_id(transaction, actor.environment, repository);
  const std::string id = text_or(request, "project_version_id", current_id);
  if (id.empty()) {
    require_repository(transaction, repository);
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

bool is_own(const Actor& actor, const Json& run) {
  return text_of(run, "run_as") == actor.caller.name && !actor.caller.task_token;
}

Json task_waiting_reason(Transaction& transaction, catalog::Sight& sight, const Json& task) {
  const std::string& status = text_of(task, "status");
  if (status == "pending") {
    auto names = transaction.texts(
        "SELECT asset FROM task_edges JOIN tasks ON id = upstream_id "
        "WHERE task_id = ?1 AND status <> 'succeeded' ORDER BY seq",
        {task["id"]});
    const std::size_t count = names.size();
    names = sight.readable_among(std::move(names));
    const std::size_t worded = std::min(names.size(), upstream_names_worded);
    const std::string rest = worded == 0 ? counted(count, "task") : std::format(" and {} more", count - worded);
    const std::string message =
        std::format("Waits for {}{}.", join(std::span(names).first(worded), ", "), count > worded ? rest : "");
    names.resize(std::min(names.size(), upstream_names_max));
    return {{"code", "upstream"}, {"message", message}, {"upstream", names}, {"upstream_count", count}};
  }
  if (status != "ready") return {};
  const std::string due = text_or(task, "next_attempt_at");
  if (due <= iso_now()) return queue::waiting_reason(transaction, text_of(task, "id"));
  Json reason = pick(task, {"attempt", "max_attempts", "next_attempt_at"});
  reason["code"] = "retry";
  reason["message"] = std::format("Attempt {} of {} failed; the next is at {} UTC.", integer_of(task, "attempt"),
                                  integer_of(task, "max_attempts"), due.substr(11, 8));
  return reason;
}

}  // namespace

std::string start_run(Transaction& transaction, const Actor& actor, const Settings& settings, const Json& request) {
  const std::string& repository = text_of(request, "repository");
  const Json version = version_to_run(transaction, actor, request);
  const Actor runner = run_actor(transaction, actor, version);
  const project::Selection selection{.select = texts_of(request, "select"),
                                     .upstream = flag_of(request, "upstream"),
                                     .downstream = flag_of(request, "downstream")};
  const project::Manifest manifest = project::manifest_from_json(version["manifest"]);
  const auto kept =
      transaction.texts("SELECT key FROM tables WHERE environment_id = ?1 AND kept_by = ?2 AND dropped_at IS NULL",
                        {actor.environment.id, repository});
  const auto plan = project::plan_run(manifest, selection, {kept.begin(), kept.end()});
  if (plan.empty()) throw Error(ErrorKind::invalid, "The project has nothing to run.", "Add a file under assets/.");

  const Json active =
      transaction.row("SELECT id FROM runs WHERE environment_id = ?1 AND repository = ?2 AND finished_at IS NULL",
                      {actor.environment.id, repository});
  if (!active.is_null()) {
    throw Error(ErrorKind::conflict, std::format("Run {} of '{}' is still active.", text_of(active, "id"), repository),
                std::format("Wait for it, or end it with `lochan runs cancel {}`.", text_of(active, "id")));
  }
  std::string id = new_id();
  transaction.insert(
      "runs", {{"id", id},
               {"environment_id", actor.environment.id},
               {"repository", repository},
               {"project_version_id", version["id"]},
               {"commit_sha", version["commit_sha"]},
               {"kind", selection.select.empty() ? "full" : "selection"},
               {"status", "queued"},
               {"triggered_by", actor.caller.id},
               {"run_as", runner.caller.id},
               {"selection",
                {{"select", selection.select}, {"upstream", selection.upstream}, {"downstream", selection.downstream}}},
               {"task_count", plan.size()},
               {"open_tasks", plan.size()},
               {"created_at", iso_now()}});
  add_tasks(transaction, runner, settings, id, repository, plan);
  actor.audit(transaction, "RUN_STARTED", {},
              {{"run_id", id},
               {"repository", repository},
               {"project_version_id", version["id"]},
               {"run_as", runner.caller.name}});
  return id;
}

void cancel_run(Transaction& transaction, const Actor& actor, const std::string& id) {
  const Json run = require_run(transaction, actor, id);
  if (!run["finished_at"].is_null()) {
    throw Error(ErrorKind::conflict,
                std::format("The run has already ended: it {}.",
                            run["status"] == "cancelled" ? "was cancelled" : text_of(run, "status")));
  }
  transaction.update("runs", id, {{"cancel_requested", true}});
  actor.audit(transaction, "RUN_CANCEL_REQUESTED", {}, {{"run_id", id}});
  cancel_tasks(transaction, actor, id);
}

Json require_run(Transaction& transaction, const Actor& actor, const std::string& id) {
  Json run = transaction.row(std::format("SELECT {} WHERE id = ?1 AND environment_id = ?2", run_columns),
                             {id, actor.environment.id});
  if (run.is_null()) {
    throw Error(ErrorKind::not_found, std::format("There is no run {}.", excerpt(id)),
                "Give the whole id, as `lochan runs list` shows it.");
  }
  return run;
}

Json show_run(Transaction& transaction, const Actor& actor, const std::string& id,
              std::optional<std::int64_t> after_revision) {
  Json run = require_run(transaction, actor, id);
  run["notifications"] = Json::array();
  run["tasks"] = Json::array();
  catalog::Sight sight(transaction, actor);
  // A run made with the reader's own rights tells them nothing new.
  const bool is_open = is_own(actor, run) || sight.sees_all_whole();
  std::int64_t hidden = 0;
  if (!is_open) {
    redact_selection(sight, run);
    hidden = std::ranges::count_if(transaction.texts("SELECT asset FROM tasks WHERE run_id = ?1", {id}),
                                   [&](const auto& asset) { return !sight.reads(asset); });
  }
  run["hidden_tasks"] = hidden;
  run["task_count"] = integer_of(run, "task_count") - hidden;
  for (Json& task : transaction.rows(
           "SELECT id, asset, kind, status, attempt, max_attempts, timeout_seconds, next_attempt_at, started_at, "
           "finished_at, "
           "error_message, failure, rows_written FROM tasks WHERE run_id = ?1 AND revision > ?2 ORDER BY seq",
           {id, after_revision.value_or(-1)})) {
    if (!is_open && !sight.reads(text_of(task, "asset"))) continue;
    task["waiting_for"] = task_waiting_reason(transaction, sight, task);
    task["checks"] = task["finished_at"].is_null() ? Json::array() : task_checks(transaction, text_of(task, "id"));
    if (!is_open && !sees_all_of_task(sight, task_spec_of(transaction, text_of(task, "id")))) {
      redact_task(task);
      std::ranges::for_each(task["checks"], redact_check_result);
    }
    run["tasks"].push_back(std::move(task));
  }
  return run;
}

metastore::Page list_runs(Transaction& transaction, const Actor& actor, const RunFilter& filter,
                          const metastore::PageRequest& request) {
  for (const std::string& status : filter.statuses) {
    if (!std::ranges::contains(std::array<std::string_view, 5>{"queued", "running", "succeeded", "failed", "cancelled"},
                               status)) {
      throw Error(ErrorKind::invalid, std::format("{} is not a run status.", excerpt(status)),
                  "Use queued, running, succeeded, failed or cancelled.");
    }
  }
  metastore::Listing listing("runs", std::string(run_columns), "seq", true);
  listing.where("environment_id = ?", actor.environment.id);
  listing.where_in("status", filter.statuses).where_in("trigger", filter.triggers);
  listing.where_given("repository = ?", filter.repository).where_given("job = ?", filter.job);
  listing.where_given("r.created_at >= ?", filter.since);
  metastore::Page page = listing.page(transaction, request);
  catalog::Sight sight(transaction, actor);
  for (Json& run : page.items) {
    if (!is_own(actor, run)) redact_selection(sight, run);
  }
  return page;
}

Json task_log(Transaction& transaction, const Actor& actor, const std::string& run_id, const std::string& asset,
              std::int64_t offset) {
  const bool is_open = is_own(actor, require_run(transaction, actor, run_id));
  catalog::Sight sight(transaction, actor);
  const Json task = transaction.row(
      "SELECT asset, attempt, finished_at, log, spec FROM tasks WHERE run_id = ?1 AND lower(asset) = ?2",
      {run_id, to_lower(asset)});
  if (task.is_null() || (!is_open && !sight.reads(asset))) {
    throw Error(ErrorKind::not_found, std::format("The run has no task {}.", excerpt(asset)),
                suggestion(asset, sight.readable_among(
                                      transaction.texts("SELECT asset FROM tasks WHERE run_id = ?1", {run_id}))));
  }
  if (!is_open && !sees_all_of_task(sight, task["spec"])) {
    actor.caller.note_refusal(access::Action::read_table, actor.table_scope(TableName::parse(asset)));
    throw Error(ErrorKind::denied, "The log may quote rows that you may not read.",
                "Ask someone who may read all of the task's tables.");
  }
  const std::string_view log = text_of(task, "log");
  const bool is_reset = offset > std::ssize(log);
  const std::size_t start = is_reset ? 0 : utf8_prefix(log, offset).size();
  const std::string_view text = utf8_prefix(log.substr(start), log_page_bytes);
  const bool has_more = start + text.size() < log.size();
  return {{"run_id", run_id},
          {"asset", task["asset"]},
          {"text", text},
          {"attempts", task["attempt"]},
          {"next_offset", start + text.size()},
          {"more", has_more},
          {"complete", !has_more && !task["finished_at"].is_null()},
          {"reset", is_reset}};
}

}  // namespace lochan::pipelines
