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
#include "catalog/secrets.h"

namespace lochan::pipelines {
namespace {

namespace fs = std::filesystem;

constexpr auto settable_fields =
    std::to_array({"url", "default_ref", "credential_secret", "credential_username", "ssh_known_hosts"});

// A password in a URL would be shown to whoever lists repositories, so no error quotes one.
void check_remote_url(std::string_view kind, std::string_view url) {
  const std::string scheme = std::format("{}://", kind);
  const bool has_scheme = url.starts_with(scheme);
  // As for git, a colon before the first slash means host:path.
  const bool is_short_ssh = kind == "ssh" && !url.contains("://") && url.find(':') < url.find('/');
  const std::string_view rest = has_scheme ? url.substr(scheme.size()) : url;
  const std::string_view authority = rest.substr(0, rest.find('/'));
  if ((!has_scheme && !is_short_ssh) || authority.empty() || authority.starts_with('-') || url.contains(' ') ||
      !is_plain_line(url)) {
    throw Error(ErrorKind::invalid, std::format("The URL is not that of an {} repository.", kind),
                kind == "ssh" ? "Write it as ssh://git@HOST/PATH or git@HOST:PATH." : "Write it as https://HOST/PATH.");
  }
  if (const auto at = authority.rfind('@');
      at != std::string_view::npos && (kind == "https" || authority.find(':') < at))
    throw Error(ErrorKind::invalid, "The URL holds credentials.",
                "Put them in a secret, and name it with --credential-secret.");
}

void check_repository(const Settings& settings, Json& repository) {
  const std::string kind = text_of(repository, "kind");
  const bool has_secret = !repository["credential_secret"].is_null();
  const bool has_hosts = !repository["ssh_known_hosts"].is_null();
  // Clients send the default user name whatever the kind.
  repository["credential_username"] =
      kind == "https" ? Json(text_or(repository, "credential_username", "oauth2")) : Json();
  if (kind == "local") {
    if (has_secret || has_hosts)
      throw Error(ErrorKind::invalid, "A local repository takes no credentials or known hosts.");
    allowed_repository_path(settings, text_of(repository, "url"));
    return;
  }
  if (kind != "https" && kind != "ssh")
    throw Error(ErrorKind::invalid, std::format("{} is not a kind of repository.", excerpt(kind)),
                "Use local, https or ssh.");
  check_remote_url(kind, text_of(repository, "url"));
  if (kind == "https" && has_hosts) throw Error(ErrorKind::invalid, "Only an ssh repository takes known hosts.");
  if (kind == "ssh" && !has_hosts) {
    throw Error(ErrorKind::invalid, "An ssh repository needs its server's host keys.",
                "Verify what `ssh-keyscan HOST` prints, and give it with --known-hosts-file.");
  }
}

void take_fields(Json& repository, const Json& request) {
  for (const char* key : settable_fields) {
    if (request.contains(key)) repository[key] = text_or_null(text_or(request, key));
  }
}

bool goes_without_proxy(const Settings& settings, std::string_view url) {
  url.remove_prefix(std::string_view("https://").size());
  const std::string host = '.' + to_lower(url.substr(0, url.find_first_of(":/")));
  return std::ranges::any_of(settings.git_direct_hosts, [&](const std::string& entry) {
    return entry == "*" || host.ends_with(entry.starts_with('.') ? entry : '.' + entry);
  });
}

}  // namespace

Json repository_access(Transaction& transaction, const catalog::Environment& environment, const Settings& settings,
                       const access::MasterKey& key, const std::string& name) {
  const Json repository = require_repository(transaction, name);
  const std::string& kind = text_of(repository, "kind");
  const std::string& url = text_of(repository, "url");
  if (kind == "local") return {{"path", allowed_repository_path(settings, url)}};
  Json remote = pick(repository, {"url", "credential_username", "ssh_known_hosts"});
  if (kind == "https" && !goes_without_proxy(settings, url)) remote["proxy"] = settings.git_proxy;
  if (const std::string secret = text_or(repository, "credential_secret"); !secret.empty()) {
    const Json values = catalog::open_bound_secret(transaction, environment, key, secret, "repository", name);
    const char* needed = kind == "https" ? "token" : "private_key";
    if (text_or(values, needed).empty()) {
      throw Error(ErrorKind::invalid, std::format("The secret '{}' has no key {}.", secret, needed),
                  "Set it with `lochan secret rotate`.");
    }
    remote.update(pick(values, {needed, "passphrase"}));
  }
  return {{"remote", remote}};
}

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
  const std::string created_at = iso_now();
  Json repository = {{"id", new_id()},
                     {"name", name},
                     {"kind", text_of(request, "kind")},
                     {"created_by", caller.id},
                     {"created_at", created_at},
                     {"updated_at", created_at}};
  take_fields(repository, request);
  check_repository(settings, repository);
  if (!transaction.row("SELECT id FROM repositories WHERE name = ?1", {name}).is_null()) {
    throw Error(ErrorKind::already_exists, std::format("The repository '{}' already exists.", name),
                "Change it with `lochan repo update`.");
  }
  transaction.insert("repositories", repository);
  if (repository["kind"] != "local") catalog::approve_secrets(transaction, caller, "repository", repository);
  access::audit(transaction, "REPOSITORY_CREATED", caller.id, {}, {{"name", name}, {"url", request["url"]}});
  return require_repository(transaction, name);
}

Json require_repository(Transaction& transaction, const std::string& name) {
  Json row = transaction.row("SELECT * FROM repositories WHERE name = ?1", {name});
  if (!row.is_null()) return row;
  const std::string near = suggestion(name, transaction.texts("SELECT name FROM repositories"));
  throw Error(
      ErrorKind::not_found, std::format("There is no repository {}.", excerpt(name)),
      near.empty() ? std::format("Register it with `lochan repo add {} --kind local --url PATH`.", name) : near);
}

Json list_repositories(Transaction& transaction) {
  return transaction.rows("SELECT * FROM repositories ORDER BY name");
}

Json update_repository(Transaction& transaction, const access::Caller& caller, const Settings& settings,
                       const std::string& name, const Json& changes) {
  const Json before = require_repository(transaction, name);
  Json repository = before;
  take_fields(repository, changes);
  check_repository(settings, repository);
  Json columns = {{"updated_at", iso_now()}};
  for (const char* key : settable_fields) {
    if (repository[key] != before[key]) columns[key] = repository[key];
  }
  transaction.update("repositories", text_of(repository, "id"), columns);
  if (repository["kind"] != "local" &&
      (columns.contains("url") || columns.contains("credential_secret") || columns.contains("ssh_known_hosts")))
    catalog::approve_secrets(transaction, caller, "repository", repository);
  columns["name"] = name;
  access::audit(transaction, "REPOSITORY_UPDATED", caller.id, {}, columns);
  return require_repository(transaction, name);
}

void remove_repository(Transaction& transaction, const access::Caller& caller, const std::string& name) {
  require_repository(transaction, name);
  const auto environments = transaction.texts(
      std::format("SELECT name FROM environments WHERE id IN (SELECT environment_id FROM deployments WHERE {} = ?1 "
                  "UNION SELECT environment_id FROM deploys WHERE repository = ?1 AND finished_at IS NULL)",
                  repository_of_line),
      {name});
  if (!environments.empty()) {
    throw Error(
        ErrorKind::conflict,
        std::format("The repository '{}' is deployed in {}, so it cannot be removed.", name, join(environments, ", ")),
        "Run `lochan undeploy` there first.");
  }
  transaction.execute(std::format("DELETE FROM deploys WHERE {} = ?1", repository_of_line), {name});
  transaction.execute("DELETE FROM repositories WHERE name = ?1", {name});
  access::audit(transaction, "REPOSITORY_DELETED", caller.id, {}, {{"name", name}});
}

}  // namespace lochan::pipelines
