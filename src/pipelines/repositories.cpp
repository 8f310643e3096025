#include "pipelines/repositories.h"

#include <algorithm>
#include <filesystem>
#include <format>

#include "access/audit.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/names.h"
#include "base/paths.h"
#include "base/text.h"

namespace lochan::pipelines {
namespace {

namespace fs = std::filesystem;

constexpr auto remote_fields = std::to_array({"credential_secret", "credential_username", "ssh_known_hosts"});

Json shown(Json row) {
  for (const char* key : remote_fields) row[key] = nullptr;
  return row;
}

void refuse_credentials(const Json& request) {
  // Clients send the default user name whatever the kind.
  if (!field(request, "credential_secret").is_null() || !field(request, "ssh_known_hosts").is_null()) {
    throw Error(ErrorKind::invalid, "A local repository takes no credentials or known hosts.");
  }
}

}  // namespace

std::string allowed_repository_path(const Settings& settings, const std::string& url) {
  const fs::path given = url.starts_with("file://") ? url.substr(7) : url;
  if (!given.is_absolute()) {
    throw Error(ErrorKind::invalid, std::format("'{}' is not an absolute path.", url), "Give the folder's whole path.");
  }
  std::error_code ignored;
  const fs::path path = fs::weakly_canonical(given, ignored);
  if (!is_within_any(path, settings.repository_roots)) {
    throw Error(ErrorKind::invalid,
                std::format("{} is outside the folders that may hold repositories: {}.", url,
                            dump_json(settings.repository_roots)),
                std::format("Move it there, or start the instance with LOCHAN_REPO_ROOTS='{}'.",
                            dump_json(Json::array({given.parent_path()}))));
  }
  if (!fs::is_directory(path, ignored)) {
    throw Error(ErrorKind::invalid, std::format("There is no folder {} on the instance's machine.", url));
  }
  return path;
}

Json add_repository(Transaction& transaction, const access::Caller& caller, const Settings& settings,
                    const Json& request) {
  const std::string& name = text_of(request, "name");
  check_repository_name(name);
  if (text_of(request, "kind") != "local") {
    throw Error(ErrorKind::invalid, "This version deploys only repositories of the kind local.",
                "Clone it onto the instance's machine and add the clone.");
  }
  refuse_credentials(request);
  allowed_repository_path(settings, text_of(request, "url"));
  if (!transaction.row("SELECT id FROM repositories WHERE name = ?1", {name}).is_null()) {
    throw Error(ErrorKind::already_exists, std::format("The repository '{}' already exists.", name),
                "Change it with `lochan repo update`.");
  }
  const std::string created_at = iso_now();
  transaction.insert("repositories", {{"id", new_id()},
                                      {"name", name},
                                      {"kind", "local"},
                                      {"url", request["url"]},
                                      {"default_ref", text_or_null(text_or(request, "default_ref"))},
                                      {"created_by", caller.id},
                                      {"created_at", created_at},
                                      {"updated_at", created_at}});
  access::audit(transaction, "REPOSITORY_CREATED", caller.id, {}, {{"name", name}, {"url", request["url"]}});
  return require_repository(transaction, name);
}

Json require_repository(Transaction& transaction, const std::string& name) {
  Json row = transaction.row("SELECT * FROM repositories WHERE name = ?1", {name});
  if (!row.is_null()) return shown(std::move(row));
  const std::string near = suggestion(name, transaction.texts("SELECT name FROM repositories"));
  throw Error(
      ErrorKind::not_found, std::format("There is no repository {}.", excerpt(name)),
      near.empty() ? std::format("Register it with `lochan repo add {} --kind local --url PATH`.", name) : near);
}

Json list_repositories(Transaction& transaction) {
  Json rows = transaction.rows("SELECT * FROM repositories ORDER BY name");
  for (Json& row : rows) row = shown(std::move(row));
  return rows;
}

Json update_repository(Transaction& transaction, const access::Caller& caller, const Settings& settings,
                       const std::string& name, const Json& changes) {
  const Json repository = require_repository(transaction, name);
  refuse_credentials(changes);
  Json columns = {{"updated_at", iso_now()}};
  if (changes.contains("url")) {
    allowed_repository_path(settings, text_of(changes, "url"));
    columns["url"] = changes["url"];
  }
  if (changes.contains("default_ref")) columns["default_ref"] = text_or_null(text_or(changes, "default_ref"));
  transaction.update("repositories", text_of(repository, "id"), columns);
  columns["name"] = name;
  access::audit(transaction, "REPOSITORY_UPDATED", caller.id, {}, columns);
  return require_repository(transaction, name);
}

void remove_repository(Transaction& transaction, const access::Caller& caller, const std::string& name) {
  require_repository(transaction, name);
  const auto environments = transaction.texts(
      "SELECT name FROM environments WHERE id IN (SELECT environment_id FROM deployments WHERE repository = ?1 "
      "UNION SELECT environment_id FROM deploys WHERE repository = ?1 AND finished_at IS NULL)",
      {name});
  if (!environments.empty()) {
    throw Error(ErrorKind::conflict, std::format("The repository '{}' is deployed in {}, so it cannot be removed.",
                                                 name, join(environments, ", ")));
  }
  transaction.execute("DELETE FROM deploys WHERE repository = ?1", {name});
  transaction.execute("DELETE FROM repositories WHERE name = ?1", {name});
  access::audit(transaction, "REPOSITORY_DELETED", caller.id, {}, {{"name", name}});
}

}  // namespace lochan::pipelines
