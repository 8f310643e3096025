#include "pipelines/deploys.h"

#include <algorithm>
#include <format>

#include "base/ids.h"
#include "base/text.h"
#include "catalog/tables.h"
#include "pipelines/discretion.h"
#include "pipelines/repositories.h"
#include "pipelines/versions.h"
#include "project/graph.h"
#include "project/source_files.h"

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
  queue::enqueue(transaction, actor, queue::WorkKind::deploy, id, Json::object());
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

// A project that a worker has read, as it stands against one environment.
class Review {
 public:
  Review(Transaction& transaction, const Actor& actor, const Json& deploy, const Json& report)
      : transaction_(transaction),
        actor_(actor),
        repository_(text_of(deploy, "repository")),
        report_(report),
        manifest_(project::manifest_from_json(report["manifest"])),
        sight_(transaction, actor) {}

  [[nodiscard]] const project::Manifest& manifest() const { return manifest_; }

  // The worker's problems and ours, by path and line.
  std::vector<std::string> problems() {
    std::vector<project::Problem> found;
    const auto note = [&](const Json& place, std::string message) {
      found.push_back({text_of(place, "path"), static_cast<int>(integer_of(place, "line")), std::move(message)});
    };
    for (const Json& problem : list_of(report_, "problems")) note(problem, text_of(problem, "message"));
    for (const Json& read : list_of(report_, "outside_reads")) {
      if (auto message = missing_input(text_of(read, "table")); !message.empty()) note(read, std::move(message));
    }
    for (const project::Asset& asset : manifest_.assets) {
      if (const auto other = other_producer(asset.name); !other.empty()) {
        found.push_back({asset.path, 1, std::format("The repository '{}' already builds {}.", other, asset.name)});
      }
    }
    std::ranges::stable_sort(found, {}, [](const auto& problem) { return std::tie(problem.path, problem.line); });
    std::vector<std::string> texts;
    std::ranges::transform(found, std::back_inserter(texts), &project::Problem::text);
    return texts;
  }

  // {diff, checks, jobs, warnings}, against the current version if there is one.
  Json changes(const std::string& current_id) {
    std::optional<project::Manifest> before;
    if (!current_id.empty())
      before = project::manifest_from_json(require_version(transaction_, actor_, current_id)["manifest"]);
    Json diff = project::diff_manifests(before ? &*before : nullptr, manifest_);
    diff["hints"] = list_of(report_, "hints");
    diff["removed"] = sight_.readable_among(texts_of(diff, "removed"));
    diff["adopted"] = Json::array();
    for (const std::string& name : texts_of(diff, "added")) {
      if (sight_.reads(name) && catalog::find_table(transaction_, actor_.environment, name))
        diff["adopted"].push_back(name);
    }
    Json outcome = {{"checks", Json::array()}, {"jobs", Json::array()}, {"warnings", list_of(report_, "warnings")}};
    for (const std::string& name : texts_of(diff, "removed")) {
      const auto table = catalog::find_table(transaction_, actor_.environment, name);
      if (table && table->state() == catalog::table_state::kept) {
        outcome["warnings"].push_back(std::format("{} is marked as kept, and no run will clear that now.", name));
      }
    }
    for (const project::Check& check : manifest_.checks) {
      outcome["checks"].push_back({{"name", check.full_name()}, {"on_failure", to_string(check.on_failure)}});
    }
    for (const project::Job& job : manifest_.jobs) outcome["jobs"].push_back(job.name);
    outcome["diff"] = std::move(diff);
    return outcome;
  }

 private:
  std::string other_producer(const std::string& table) {
    std::string producer = producer_of(transaction_, actor_.environment, table);
    return producer == repository_ ? "" : producer;
  }

  // Empty if the project may read the table.
  std::string missing_input(const std::string& name) {
    const auto table = catalog::find_table(transaction_, actor_.environment, name);
    if (sight_.reads(name) && (table || !other_producer(name).empty())) return {};
    std::vector<std::string> assets;
    std::ranges::transform(manifest_.assets, std::back_inserter(assets), &project::Asset::name);
    std::string hint = suggestion(name, assets);
    if (hint.empty()) hint = catalog::table_not_found(transaction_, actor_, name).hint();
    return std::format("No asset builds {}, and the environment '{}' has no such table. {}", name,
                       actor_.environment.name, hint);
  }

  Transaction& transaction_;
  const Actor& actor_;
  const std::string& repository_;
  const Json& report_;
  project::Manifest manifest_;
  catalog::Sight sight_;
};

Json failure(const std::string& message) { return {{"status", "failed"}, {"error_message", message}}; }

// The columns that end a deploy whose project was read.
Json conclude(Transaction& transaction, const Actor& actor, const Json& deploy, const Json& report) {
  const std::string& repository = text_of(deploy, "repository");
  const std::string& kind = text_of(deploy, "kind");
  Review review(transaction, actor, deploy, report);
  if (const auto problems = review.problems(); !problems.empty()) {
    Json columns =
        failure(std::format("The project has {}:\n{}", counted(std::ssize(problems), "problem"), join(problems, "\n")));
    columns["outcome"] = {{"problems", problems}, {"warnings", list_of(report, "warnings")}};
    return columns;
  }
  const std::string current_id = current_version_id(transaction, actor.environment, repository);
  if (kind == "deploy" && current_id != text_or(deploy, "base_version_id")) {
    return failure("Another deploy of this repository finished first. Look at what is deployed, then deploy again.");
  }
  Json columns = {{"status", "succeeded"}, {"outcome", review.changes(current_id)}};
  Json detail = {{"deploy_id", deploy["id"]}, {"repository", repository}, {"commit_sha", field(report, "commit_sha")}};
  if (kind == "dry_run") {
    actor.audit(transaction, "DEPLOY_DRY_RUN", {}, detail);
    return columns;
  }
  const std::string version_id = record_version(transaction, actor, repository, report, report["manifest"]);
  columns["project_version_id"] = detail["project_version_id"] = version_id;
  if (kind == "deploy") make_current(transaction, actor, repository, version_id, review.manifest());
  actor.audit(transaction, kind == "deploy" ? "DEPLOYED" : "BUILD_RECORDED", {}, detail);
  return columns;
}

}  // namespace

std::string Deploys::submit(Transaction& transaction, const Actor& actor, const Json& request) {
  const std::string kind = text_or(request, "kind", "deploy");
  if (kind != "deploy" && kind != "dry_run") {
    throw Error(ErrorKind::invalid, std::format("{} is not a kind of deploy.", excerpt(kind)),
                "Use deploy or dry_run.");
  }
  const Json repository = require_repository(transaction, text_of(request, "repository"));
  std::string id = new_id();
  add(transaction, actor, id, text_of(repository, "name"), kind,
      text_or(request, "ref", text_or(repository, "default_ref", "HEAD")));
  return id;
}

void Deploys::submit_build(Transaction& transaction, const Actor& actor, const std::string& id,
                           const std::string& repository) {
  check_repository_name(repository);
  add(transaction, actor, id, repository, "build", {});
}

Json Deploys::show(Transaction& transaction, const Actor& actor, const std::string& id) {
  Json row = transaction.row("SELECT * FROM deploys WHERE id = ?1 AND environment_id = ?2", {id, actor.environment.id});
  if (row.is_null() || (text_of(row, "principal_id") != actor.caller.id &&
                        !actor.caller.may(access::Action::read_environment, actor.scope()))) {
    throw Error(ErrorKind::not_found, std::format("There is no deploy {}.", excerpt(id)), "See `lochan deploys list`.");
  }
  if (text_of(row, "status") == "queued") row["waiting_for"] = queue::waiting_reason(transaction, id);
  catalog::Sight sight(transaction, actor);
  return shown(actor, sight, row);
}

metastore::Page Deploys::list(Transaction& transaction, const Actor& actor, const std::string& repository,
                              const metastore::PageRequest& request) {
  metastore::Listing listing("deploys", "* FROM deploys", "seq", true);
  listing.where("environment_id = ? AND kind <> 'build'", actor.environment.id);
  listing.where_given("repository = ?", repository);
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
    order["upload_uri"] = scratch_.upload(work.id);
  } else {
    order["path"] = allowed_repository_path(settings_, text_of(require_repository(transaction, repository), "url"));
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
  transaction.after_commit([this, id = work.id] { scratch_.store.discard(scratch_.upload(id)); });
}

}  // namespace lochan::pipelines
