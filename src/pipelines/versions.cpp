#include "pipelines/versions.h"

#include <format>

#include <algorithm>
#include "access/principals.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/search.h"
#include "catalog/sight.h"
#include "pipelines/jobs.h"

namespace lochan::pipelines {

std::string record_version(Transaction& transaction, const catalog::Actor& actor, const std::string& repository,
                           const Json& code, const Json& manifest) {
  // The manifest counts too, since another release or other limits may read the same code differently.
  const Json same = transaction.row(
      "SELECT id FROM project_versions WHERE environment_id = ?1 AND repository = ?2 AND code_sha256 = ?3 "
      "AND commit_sha IS NOT DISTINCT FROM ?4 AND CAST(manifest AS TEXT) = ?5",
      {actor.environment.id, repository, text_of(code, "code_sha256"), field(code, "commit_sha"), manifest});
  if (!same.is_null()) return text_of(same, "id");
  Json columns = {{"id", new_id()},       {"environment_id", actor.environment.id}, {"repository", repository},
                  {"manifest", manifest}, {"deployed_by", actor.caller.id},         {"created_at", iso_now()}};
  columns.update(pick(code, {"commit_sha", "code_uri", "code_sha256"}));
  transaction.insert("project_versions", columns);
  return text_of(columns, "id");
}

void make_current(Transaction& transaction, const catalog::Actor& actor, const std::string& repository,
                  const std::string& version_id, const project::Manifest& manifest) {
  const std::string& environment_id = actor.environment.id;
  transaction.execute(
      "INSERT INTO deployments (environment_id, repository, project_version_id, updated_at) VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT (environment_id, repository) DO UPDATE SET project_version_id = ?3, updated_at = ?4",
      {environment_id, repository, version_id, iso_now()});
  transaction.execute("DELETE FROM producers WHERE environment_id = ?1 AND repository = ?2",
                      {environment_id, repository});
  for (const project::Asset& asset : manifest.assets) {
    const std::string key = to_lower(asset.name);
    transaction.insert("producers",
                       {{"environment_id", environment_id}, {"table_key", key}, {"repository", repository}});
    for (const std::string& table_id : transaction.texts("UPDATE tables SET project_docs = ?3 WHERE environment_id = "
                                                         "?1 AND key = ?2 AND dropped_at IS NULL RETURNING id",
                                                         {environment_id, key, project_docs(asset)})) {
      catalog::index_for_search(transaction, table_id);
    }
  }
  set_jobs(transaction, environment_id, repository, manifest.jobs);
}

std::string current_version_id(Transaction& transaction, const catalog::Environment& environment,
                               const std::string& repository) {
  return text_or(
      transaction.row("SELECT project_version_id FROM deployments WHERE environment_id = ?1 AND repository = ?2",
                      {environment.id, repository}),
      "project_version_id");
}

std::string producer_of(Transaction& transaction, const catalog::Environment& environment, const std::string& table) {
  return text_or(transaction.row("SELECT repository FROM producers WHERE environment_id = ?1 AND table_key = ?2",
                                 {environment.id, to_lower(table)}),
                 "repository");
}

Json require_version(Transaction& transaction, const catalog::Actor& actor, const std::string& id) {
  Json row = transaction.row("SELECT * FROM project_versions WHERE id = ?1 AND environment_id = ?2",
                             {id, actor.environment.id});
  if (row.is_null()) {
    throw Error(ErrorKind::not_found, std::format("There is no project version {}.", excerpt(id)),
                "See `lochan deployments list`.");
  }
  row.erase("environment_id");
  row["environment"] = actor.environment.name;
  return row;
}

Json list_deployments(Transaction& transaction, const catalog::Actor& actor) {
  return transaction.rows(
      "SELECT d.repository, project_version_id, commit_sha, updated_at, "
      "(SELECT name FROM principals AS p WHERE p.id = run_as) AS run_as FROM deployments AS d "
      "JOIN project_versions AS v ON v.id = project_version_id WHERE d.environment_id = ?1 ORDER BY d.repository",
      {actor.environment.id});
}

Json list_orphans(Transaction& transaction, const catalog::Actor& actor) {
  catalog::Sight sight(transaction, actor);
  Json orphans = transaction.rows(
      R"(SELECT built_by AS repository, namespace || '.' || name AS "table" FROM tables AS t WHERE environment_id = ?1 )"
      "AND dropped_at IS NULL AND built_by IS NOT NULL "
      "AND NOT EXISTS (SELECT 1 FROM producers WHERE environment_id = ?1 AND table_key = t.key) ORDER BY key",
      {actor.environment.id});
  const std::size_t hidden = std::erase_if(orphans.get_ref<Json::array_t&>(),
                                           [&](const Json& orphan) { return !sight.reads(text_of(orphan, "table")); });
  return {{"orphans", orphans}, {"hidden", hidden}};
}

std::string bound_account_id(Transaction& transaction, const catalog::Environment& environment,
                             const std::string& repository) {
  return text_or(transaction.row("SELECT run_as FROM deployments WHERE environment_id = ?1 AND repository = ?2",
                                 {environment.id, repository}),
                 "run_as");
}

Json set_run_as(Transaction& transaction, const catalog::Actor& actor, const std::string& repository,
                const std::optional<std::string>& principal) {
  if (current_version_id(transaction, actor.environment, repository).empty()) {
    throw Error(ErrorKind::not_found,
                std::format("The repository {} is not deployed in '{}'.", excerpt(repository), actor.environment.name),
                "Deploy it first.");
  }
  const Json account = principal ? access::find_principal(transaction, *principal) : Json();
  // One answer for all three faults, since the caller may have no right to list principals.
  if (principal && (text_or(account, "type") != "SERVICE_ACCOUNT" || !flag_of(account, "is_active"))) {
    throw Error(ErrorKind::not_found, std::format("There is no active service account {}.", excerpt(*principal)),
                "Make one with `lochan principal create NAME --type service-account`.");
  }
  transaction.execute("UPDATE deployments SET run_as = ?3 WHERE environment_id = ?1 AND repository = ?2",
                      {actor.environment.id, repository, field(account, "id")});
  actor.audit(transaction, principal ? "RUN_AS_BOUND" : "RUN_AS_CLEARED", {},
              {{"repository", repository}, {"principal", field(account, "name")}});
  const Json deployments = list_deployments(transaction, actor);
  return *std::ranges::find_if(deployments,
                               [&](const Json& each) { return text_of(each, "repository") == repository; });
}

Json project_docs(const project::Asset& asset) {
  Json columns = Json::object();
  for (const auto& [name, text] : asset.columns) columns[to_lower(name)] = text;
  return {{"description", asset.description}, {"columns", columns}};
}

void undeploy(Transaction& transaction, const catalog::Actor& actor, const std::string& repository) {
  const Transaction::Values key{actor.environment.id, repository};
  if (!transaction.row("SELECT id FROM runs WHERE environment_id = ?1 AND repository = ?2 AND finished_at IS NULL", key)
           .is_null()) {
    throw Error(ErrorKind::conflict, std::format("A run of {} is under way.", excerpt(repository)),
                "Wait for it, or cancel it.");
  }
  if (transaction.execute("DELETE FROM deployments WHERE environment_id = ?1 AND repository = ?2", key) == 0) {
    throw Error(ErrorKind::not_found,
                std::format("The repository {} is not deployed in '{}'.", excerpt(repository), actor.environment.name),
                "See `lochan deployments`.");
  }
  transaction.execute("DELETE FROM producers WHERE environment_id = ?1 AND repository = ?2", key);
  set_jobs(transaction, actor.environment.id, repository, {});
  actor.audit(transaction, "UNDEPLOYED", {}, {{"repository", repository}});
}

}  // namespace lochan::pipelines
