#include "pipelines/package_indexes.h"

#include <format>
#include <regex>

#include "access/audit.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/text.h"
#include "catalog/secrets.h"

namespace lochan::pipelines {
namespace {

// A password in a URL would be shown to whoever lists indexes, so no error quotes one.
std::string checked_index_url(Transaction& transaction, const std::string& name, std::string url) {
  static const std::regex form(R"(https://[^/?#\s]+(/[^?#\s]*)?)");
  if (url.size() > 2000 || !is_plain_line(url) || !std::regex_match(url, form))
    throw Error(ErrorKind::invalid, "The URL is not that of a package index.", "Write it as https://HOST/PATH.");
  if (url.find('@') < url.find('/', std::string_view("https://").size()))
    throw Error(ErrorKind::invalid, "The URL holds credentials.",
                "Put them in a secret, and name it with --credential-secret.");
  if (const Json other = package_index_at(transaction, url.substr(0, url.find_last_not_of('/') + 1));
      !other.is_null() && other["name"] != name)
    throw Error(ErrorKind::already_exists, std::format("The package index '{}' has that URL.", text_of(other, "name")));
  return url;
}

}  // namespace

Json add_package_index(Transaction& transaction, const access::Caller& caller, const Json& request) {
  static const std::regex form("[A-Za-z0-9_-]{1,255}");
  const std::string& name = text_of(request, "name");
  if (name.size() > 255 || !std::regex_match(name, form))
    throw Error(ErrorKind::invalid, "A package index's name is 1 to 255 letters, digits, '_' and '-'.");
  if (!transaction.row("SELECT id FROM package_indexes WHERE name = ?1", {name}).is_null()) {
    throw Error(ErrorKind::already_exists, std::format("The package index '{}' already exists.", name),
                "Change it with `lochan index update`.");
  }
  const std::string time = iso_now();
  Json index = {{"id", new_id()},
                {"name", name},
                {"url", checked_index_url(transaction, name, text_of(request, "url"))},
                {"credential_secret", text_or_null(text_or(request, "credential_secret"))},
                {"created_by", caller.id},
                {"created_at", time},
                {"updated_at", time}};
  transaction.insert("package_indexes", index);
  catalog::approve_secrets(transaction, caller, "package_index", index);
  access::audit(transaction, "PACKAGE_INDEX_CREATED", caller.id, {}, pick(index, {"name", "url"}));
  return index;
}

Json require_package_index(Transaction& transaction, const std::string& name) {
  Json row = transaction.row("SELECT * FROM package_indexes WHERE name = ?1", {name});
  if (!row.is_null()) return row;
  throw Error(ErrorKind::not_found, std::format("There is no package index {}.", excerpt(name)),
              "See `lochan index list`.");
}

Json list_package_indexes(Transaction& transaction) {
  return transaction.rows("SELECT * FROM package_indexes ORDER BY name");
}

Json update_package_index(Transaction& transaction, const access::Caller& caller, const std::string& name,
                          const Json& changes) {
  Json columns = {{"updated_at", iso_now()}};
  const std::string id = text_of(require_package_index(transaction, name), "id");
  if (changes.contains("url")) columns["url"] = checked_index_url(transaction, name, text_of(changes, "url"));
  if (changes.contains("credential_secret"))
    columns["credential_secret"] = text_or_null(text_or(changes, "credential_secret"));
  transaction.update("package_indexes", id, columns);
  Json index = require_package_index(transaction, name);
  catalog::approve_secrets(transaction, caller, "package_index", index);
  columns["name"] = name;
  access::audit(transaction, "PACKAGE_INDEX_UPDATED", caller.id, {}, columns);
  return index;
}

void remove_package_index(Transaction& transaction, const access::Caller& caller, const std::string& name) {
  transaction.execute("DELETE FROM package_indexes WHERE id = ?1", {require_package_index(transaction, name)["id"]});
  access::audit(transaction, "PACKAGE_INDEX_DELETED", caller.id, {}, {{"name", name}});
}

Json package_index_at(Transaction& transaction, const std::string& url) {
  return transaction.row("SELECT * FROM package_indexes WHERE rtrim(url, '/') = ?1", {url});
}

Json open_package_indexes(Transaction& transaction, const catalog::Environment& environment,
                          const access::MasterKey& key, const std::vector<std::string>& urls) {
  Json opened = Json::array();
  for (const std::string& url : urls) {
    const Json index = package_index_at(transaction, url);
    if (index.is_null()) {
      throw Error(ErrorKind::unauthenticated, std::format("The package index {} is no longer registered.", url),
                  "Register it with `lochan index add`.");
    }
    Json& access = opened.emplace_back(Json{{"url", url}});
    if (index["credential_secret"].is_null()) continue;
    try {
      const Json values = catalog::open_bound_secret(transaction, environment, key, text_of(index, "credential_secret"),
                                                     "package_index", text_of(index, "name"));
      access.update(
          {{"username", text_or(values, "username", "__token__")}, {"password", text_of(values, "password")}});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::storage || error.kind() == ErrorKind::unreachable) throw;
      throw Error(ErrorKind::unauthenticated,
                  std::format("The credential of the package index '{}' cannot be used. {}", text_of(index, "name"),
                              error.what()),
                  error.hint().empty() ? "Give its secret the keys username and password." : error.hint());
    }
  }
  return opened;
}

}  // namespace lochan::pipelines
