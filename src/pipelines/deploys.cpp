#include "pipelines/deploys.h"

#include <algorithm>
#include <format>

#include "base/ids.h"
#include "base/text.h"
#include "pipelines/discretion.h"
#include "pipelines/jobs.h"
#include "pipelines/repositories.h"
#include "pipelines/review.h"
#include "pipelines/versions.h"
#include "project/lines.h"
#include "queue/waiting.h"

namespace lochan::pipelines {
namespace {

using catalog::Actor;

void add(Transaction& transaction, const Actor& actor, const std::string& id, const std::string& repository,
         std::string_view kind, std::string_view ref) {
  transaction.insert("deploys", {{"id", id},
                                 {"environment_id", actor.environment.id},
                                 {"repository", repository},
                                 {"kind", kind},
                                 {"status", "queued"},
                                 {"requested_ref", text_or_null(ref)},
                                 {"principal_id", actor.caller.id},
                                 {"created_at", iso_now()}});
  if (kind != "rollback") queue::enqueue(transaction, actor, queue::WorkKind::deploy, id, Json::object());
}

Json shown(const Actor& actor, catalog::Sight& sight, const Json& row) {
  Json deploy = pick(row, {"id", "repository", "kind", "status", "requested_ref", "resolved_sha", "project_version_id",
                           "rollback_to_project_version_id", "error_message", "principal_id", "created_at",
                           "started_at", "finished_at", "waiting_for"});
  deploy["environment"] = actor.environment.name;
  deploy["diff"] = field(row["outcome"], "diff");
  deploy["hidden_adopted"] = 0;
  for (const char* key : {"checks", "jobs", "warnings", "problems"}) deploy[key] = list_of(row["outcome"], key);
  if (text_of(row, "principal_id") != actor.caller.id) redact_deploy(sight, deploy);
  return deploy;
}

Json failure(const std::string& message) { return {{"status", "failed"}, {"error_message", message}}; }

// A deploy learns its line only from the project, so its base is that of the first line.
bool was_overtaken(Transaction& transaction, const Actor& actor, const Json& deploy, const std::string& line) {
  const Json current = transaction.row(
      "SELECT project_version_id, updated_at FROM deployments WHERE environment_id = ?1 AND repository = ?2",
      {actor.environment.id, line});
  if (line != text_of(deploy, "repository")) return text_or(current, "updated_at") > text_of(deploy, "started_at");
  return text_or(current, "project_version_id") != text_or(deploy, "base_version_id");
}

// The columns that end a deploy whose project was read.
Json conclude(Transaction& transaction, const Actor& actor, const Json& deploy, const Json& report) {
  const std::string& kind = text_of(deploy, "kind");
  Review review(transaction, actor, text_of(deploy, "repository"), report);
  const std::string& repository = review.line();
  if (const auto problems = review.problems(); !problems.empty()) {
    Json columns =
        failure(std::format("The project has {}:\n{}", counted(std::ssize(problems), "problem"), join(problems, "\n")));
    columns["outcome"] = {{"problems", problems}, {"warnings", list_of(report, "warnings")}};
    return columns;
  }
  if (kind == "deploy" && was_overtaken(transaction, actor, deploy, repository)) {
    return failure("Another deploy of this repository finished first. Look at what is deployed, then deploy again.");
  }
  Json columns = {{"status", "succeeded"}, {"repository", repository}, {"outcome", review.changes()}};
  Json detail = {{"deploy_id", deploy["id"]}, {"repository", repository}, {"commit_sha", field(report, "commit_sha")}};
  if (kind == "dry_run") {
    actor.audit(transaction, "DEPLOY_DRY_RUN", {}, detail);
    return columns;
  }
  const std::string version_id = kind == "rollback"
                                     ? text_of(report, "id")
                                     : record_version(transaction, actor, repository, report, report["manifest"]);
  columns["project_version_id"] = detail["project_version_id"] = version_id;
  if (kind != "build") make_current(transaction, actor, repository, version_id, review.manifest());
  const char* event = kind == "rollback" ? "ROLLED_BACK" : "DEPLOYED";
  actor.audit(transaction, kind == "build" ? "BUILD_RECORDED" : event, {}, detail);
  if (kind == "deploy") start_jobs_on_deploy(transaction, actor, repository);
  return columns;
}

std::string version_to_return_to(Transaction& transaction, const Actor& actor, const Json& request,
                                 const std::string& line, const std::string& current_id) {
  const std::string sha = to_lower(text_or(request, "to_sha"));
  if (sha.empty() != flag_of(request, "to_previous"))
    throw Error(ErrorKind::invalid, "Give either to_sha or to_previous.");
  const std::string history =
      "FROM deploys WHERE environment_id = ?1 AND repository = ?2 AND status = 'succeeded' AND kind IN ('deploy', "
      "'rollback')";
  const Json found =
      transaction.row(std::format("SELECT project_version_id {} AND {} ORDER BY seq DESC LIMIT 1", history,
                                  sha.empty() ? "project_version_id <> ?3" : "resolved_sha = ?3"),
                      {actor.environment.id, line, sha.empty() ? current_id : sha});
  if (!found.is_null()) return text_of(found, "project_version_id");
  throw Error(ErrorKind::not_found,
              sha.empty()
                  ? std::format("No other version of it has been deployed in '{}'.", actor.environment.name)
                  : std::format("The commit {} has never been deployed in '{}'.", excerpt(sha), actor.environment.name),
              "`lochan deploys list` shows the full SHAs of those that have.");
}

void roll_back(Transaction& transaction, const Actor& actor, const std::string& id, const Json& request) {
  const std::string repository = line_named(transaction, actor.environment, text_of(request, "repository"));
  const std::string current_id = current_version_id(transaction, actor.environment, repository);
  const Json version =
      require_version(transaction, actor, version_to_return_to(transaction, actor, request, repository, current_id));
  add(transaction, actor, id, repository, "rollback", {});
  Json columns = conclude(transaction, actor, {{"id", id}, {"repository", repository}, {"kind", "rollback"}}, version);
  columns.update({{"rollback_to_project_version_id", version["id"]},
                  {"resolved_sha", version["commit_sha"]},
                  {"base_version_id", text_or_null(current_id)},
                  {"started_at", iso_now()},
                  {"finished_at", iso_now()}});
  transaction.update("deploys", id, columns);
}

}  // namespace

std::string Deploys::submit(Transaction& transaction, const Actor& actor, const Json& request) {
  const std::string kind = text_or(request, "kind", "deploy");
  if (kind != "deploy" && kind != "dry_run" && kind != "rollback") {
    throw Error(ErrorKind::invalid, std::format("{} is not a kind of deploy.", excerpt(kind)),
                "Use deploy, dry_run or rollback.");
  }
  const Json repository =
      require_repository(transaction, project::Line::parse(text_of(request, "repository")).repository);
  std::string id = new_id();
  if (kind == "rollback") {
    roll_back(transaction, actor, id, request);
    return id;
  }
  add(transaction, actor, id, text_of(repository, "name"), kind,
      text_or(request, "ref", text_or(repository, "default_ref", "HEAD")));
  return id;
}

void Deploys::submit_build(Transaction& transaction, const Actor& actor, const std::string& id,
                           const std::string& repository) {
  check_repository_name(repository);
  add(transaction, actor, id, repository, "build", {});
}

Json Deploys::show(Transaction& transaction, const Actor& actor, const std::string& id) const {
  Json row = transaction.row("SELECT * FROM deploys WHERE id = ?1 AND environment_id = ?2", {id, actor.environment.id});
  if (row.is_null() || (text_of(row, "principal_id") != actor.caller.id &&
                        !actor.caller.may(access::Action::read_environment, actor.scope()))) {
    throw Error(ErrorKind::not_found, std::format("There is no deploy {}.", excerpt(id)), "See `lochan deploys list`.");
  }
  if (text_of(row, "status") == "queued")
    row["waiting_for"] = queue::Waiting(transaction, settings_).reason_for(id, "deploy", actor.caller.id);
  catalog::Sight sight(transaction, actor);
  return shown(actor, sight, row);
}

metastore::Page Deploys::list(Transaction& transaction, const Actor& actor, const std::string& repository,
                              const metastore::PageRequest& request) {
  metastore::Listing listing("deploys", "* FROM deploys", "seq", true);
  listing.where("environment_id = ? AND kind <> 'build'", actor.environment.id);
  if (repository.contains('@')) {
    listing.where("repository = ?", project::Line::parse(repository).name());
  } else {
    listing.where_given(std::string(repository_of_line) + " = ?", repository);
  }
  metastore::Page page = listing.page(transaction, request);
  catalog::Sight sight(transaction, actor);
  for (Json& item : page.items) item = shown(actor, sight, item);
  return page;
}

Json Deploys::start(Transaction& transaction, const Actor& actor, const queue::Work& work) {
  const Json deploy = transaction.row("SELECT repository, kind, requested_ref FROM deploys WHERE id = ?1", {work.id});
  const std::string& repository = text_of(deploy, "repository");
  actor.caller.require(access::Action::deploy, actor.scope());  // The right may have gone while the deploy waited.
  Json order = {{"kind", deploy["kind"]},
                {"environment", actor.environment.name},
                {"code_folder", std::format("{}/_artifacts/code/{}", actor.environment.storage_root, repository)},
                {"timeout_seconds", std::max(settings_.query_timeout, Seconds(900)).count()}};
  if (text_of(deploy, "kind") == "build") {
    order["upload_uri"] = scratch_.of(actor.environment).upload(work.id);
  } else {
    order.update(repository_access(transaction, actor.environment, settings_, key_, repository));
    order["ref"] = deploy["requested_ref"];
  }
  transaction.update(
      "deploys", work.id,
      {{"status", "running"},
       {"started_at", iso_now()},
       {"base_version_id", text_or_null(current_version_id(transaction, actor.environment, repository))}});
  return order;
}

void Deploys::finish(Transaction& transaction, const Actor& actor, const queue::Work& work, const Json& report) {
  Json columns;
  if (const Json& error = field(report, "error"); error.is_null()) {
    columns = conclude(transaction, actor, transaction.row("SELECT * FROM deploys WHERE id = ?1", {work.id}), report);
  } else {
    columns = failure(std::string(trim(text_of(error, "detail") + ' ' + text_or(error, "hint"))));
  }
  columns["resolved_sha"] = field(report, "commit_sha");
  columns["finished_at"] = iso_now();
  transaction.update("deploys", work.id, columns);
  transaction.after_commit(
      [scratch = scratch_.of(actor.environment), id = work.id] { scratch.store.discard(scratch.upload(id)); });
}

}  // namespace lochan::pipelines
