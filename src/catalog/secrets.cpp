#include "catalog/secrets.h"

#include <algorithm>
#include <format>

#include "base/ids.h"
#include "base/text.h"
#include "catalog/environments.h"

namespace lochan::catalog {
namespace {

constexpr std::size_t name_bytes_max = 255;

constexpr std::string_view secret_columns =
    "s.id, s.name, sealed, s.created_by, s.created_at, use, use_target, coalesce(r.url, i.url) AS use_target_url, "
    "revoked_at FROM secrets AS s LEFT JOIN repositories AS r ON use = 'repository' AND r.name = use_target "
    "LEFT JOIN package_indexes AS i ON use = 'package_index' AND i.name = use_target WHERE environment_id = ?1";

Json shown(const Actor& actor, const Json& row) {
  Json secret = pick(row, {"id", "name", "created_by", "created_at", "use", "use_target", "use_target_url"});
  secret["environment"] = actor.environment.name;
  secret.update(pick(row["sealed"], {"format_version", "key_id"}));
  return secret;
}

Json find_secret(Transaction& transaction, const Actor& actor, const std::string& name) {
  return transaction.row(std::format("SELECT {} AND s.name = ?2", secret_columns), {actor.environment.id, name});
}

Json require_secret(Transaction& transaction, const Actor& actor, const std::string& name) {
  Json row = find_secret(transaction, actor, name);
  if (!row.is_null() && row["revoked_at"].is_null()) return row;
  throw Error(
      ErrorKind::not_found,
      std::format("There is no secret {} in the environment '{}'.", excerpt(name), actor.environment.name),
      row.is_null() ? "See `lochan secret list`." : "It was revoked, which is final. Create one with another name.");
}

// Bound to its row, so that a copy in another environment or under another name does not open.
std::string binding_of(const Actor& actor, const Json& row) {
  return std::format("{}/{}/{}", actor.environment.id, text_of(row, "id"), text_of(row, "name"));
}

Json sealed_values(const access::MasterKey& key, const Actor& actor, const Json& row, const Json& request) {
  const Json values = text_map(request, "values");
  if (values.empty())
    throw Error(ErrorKind::invalid, "A secret needs at least one value.", "Give --value KEY=VALUE or --values-stdin.");
  return key.seal(dump_json(values), binding_of(actor, row));
}

}  // namespace

Json create_secret(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const Json& request) {
  const std::string& name = text_of(request, "name");
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (name.empty() || name.size() > name_bytes_max || name.starts_with('.') || !std::ranges::all_of(name, is_plain)) {
    // The name is not quoted, since a slip may have put a value in its place.
    throw Error(ErrorKind::invalid,
                std::format("A secret's name is 1 to {} letters, digits, '_', '-' and inner dots.", name_bytes_max));
  }
  if (const Json taken = find_secret(transaction, actor, name); !taken.is_null()) {
    const bool is_live = taken["revoked_at"].is_null();
    throw Error(
        ErrorKind::already_exists,
        std::format("The secret '{}' {}.", name, is_live ? "already exists" : "was revoked, and its name stays taken"),
        is_live ? "Change its values with `lochan secret rotate`." : "Choose another name.");
  }
  Json row = {{"id", new_id()},
              {"environment_id", actor.environment.id},
              {"name", name},
              {"created_by", actor.caller.id},
              {"created_at", iso_now()}};
  row["sealed"] = sealed_values(key, actor, row, request);
  transaction.insert("secrets", row);
  actor.audit(transaction, "SECRET_CREATED", {}, pick(row, {"id", "name"}));
  return field(request, "use").is_null() ? shown(actor, row) : bind_secret(transaction, actor, name, request);
}

Json list_secrets(Transaction& transaction, const Actor& actor) {
  Json rows = transaction.rows(std::format("SELECT {} AND revoked_at IS NULL ORDER BY s.name", secret_columns),
                               {actor.environment.id});
  for (Json& row : rows) row = shown(actor, row);
  return rows;
}

Json rotate_secret(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const std::string& name,
                   const Json& request) {
  Json row = require_secret(transaction, actor, name);
  row["sealed"] = sealed_values(key, actor, row, request);
  transaction.update("secrets", text_of(row, "id"), pick(row, {"sealed"}));
  actor.audit(transaction, "SECRET_ROTATED", {}, pick(row, {"id", "name"}));
  return shown(actor, row);
}

Json bind_secret(Transaction& transaction, const Actor& actor, const std::string& name, const Json& request) {
  const Json row = require_secret(transaction, actor, name);
  const std::string& use = text_of(request, "use");
  if (use != "environment" && use != "repository" && use != "package_index" && use != "connection") {
    throw Error(ErrorKind::invalid, "A secret's use is environment, connection, repository or package_index.");
  }
  const std::string target = use == "environment" || use == "connection" ? "" : text_of(request, "use_target");
  if (use == "package_index" && transaction.row("SELECT id FROM package_indexes WHERE name = ?1", {target}).is_null()) {
    throw Error(ErrorKind::not_found, std::format("There is no package index {}.", excerpt(target)),
                "Register it with `lochan index add` first.");
  }
  if (use == "repository" && transaction.row("SELECT id FROM repositories WHERE name = ?1", {target}).is_null()) {
    throw Error(ErrorKind::not_found, std::format("There is no repository {}.", excerpt(target)),
                "Register it with `lochan repo add` first.");
  }
  transaction.update("secrets", text_of(row, "id"), {{"use", use}, {"use_target", text_or_null(target)}});
  const Json bound = find_secret(transaction, actor, name);
  actor.audit(transaction, "SECRET_BOUND", {}, pick(bound, {"id", "name", "use", "use_target"}));
  return shown(actor, bound);
}

Json open_environment_secret(Transaction& transaction, const Environment& environment, const access::MasterKey& key,
                             const std::string& name) {
  const Actor owner{.environment = environment};
  const Json row = require_secret(transaction, owner, name);
  if (text_or(row, "use", "environment") != "environment") {
    throw Error(ErrorKind::conflict, std::format("The secret '{}' is bound to another use.", name),
                "Bind it to the environment with `lochan secret bind`.");
  }
  return parse_json(key.open(row["sealed"], binding_of(owner, row)));
}

Json open_connection_secret(Transaction& transaction, const Environment& environment, const access::MasterKey& key,
                            const std::string& name) {
  const Actor owner{.environment = environment};
  const Json row = require_secret(transaction, owner, name);
  if (text_or(row, "use") != "connection") {
    throw Error(ErrorKind::conflict, std::format("The secret '{}' is not bound to connections.", name),
                std::format("Bind it with `lochan secret bind {} --connection`.", name));
  }
  return parse_json(key.open(row["sealed"], binding_of(owner, row)));
}

Json open_bound_secret(Transaction& transaction, const Environment& environment, const access::MasterKey& key,
                       const std::string& name, std::string_view use, const std::string& target) {
  const Actor owner{.environment = environment};
  const Json row = require_secret(transaction, owner, name);
  if (text_or(row, "use") != use || text_or(row, "use_target") != target) {
    const char* noun = use == "repository" ? "repository" : "index";
    throw Error(ErrorKind::conflict, std::format("The secret '{}' is not bound to the {} '{}'.", name, noun, target),
                std::format("Bind it with `lochan secret bind {} --{} {}`.", name, noun, target));
  }
  return parse_json(key.open(row["sealed"], binding_of(owner, row)));
}

void approve_secrets(Transaction& transaction, const access::Caller& caller, std::string_view use, const Json& target) {
  for (const Json& row : transaction.rows(
           "SELECT e.id, e.name, storage_root, storage_secret_ref, s.name AS secret, use FROM secrets AS s "
           "JOIN environments AS e ON e.id = environment_id WHERE revoked_at IS NULL AND deleted_at IS NULL "
           "AND ((use = ?3 AND use_target = ?1) OR (use IS NULL AND s.name = ?2))",
           {target["name"], target["credential_secret"], use})) {
    const Actor actor{.caller = caller, .environment = Environment::of(row)};
    caller.require(access::Action::manage_secret, actor.scope());
    if (row["secret"] == row["storage_secret_ref"]) {
      throw Error(
          ErrorKind::conflict,
          std::format("The secret '{}' opens the storage of '{}'.", text_of(row, "secret"), actor.environment.name),
          std::format("Give '{}' a secret of its own.", text_of(target, "name")));
    }
    if (row["use"].is_null())
      bind_secret(transaction, actor, text_of(row, "secret"), {{"use", use}, {"use_target", target["name"]}});
  }
}

bool has_environment_secret(Transaction& transaction, const Environment& environment, const std::string& name) {
  const Json row = find_secret(transaction, {.environment = environment}, name);
  return !row.is_null() && row["revoked_at"].is_null() && text_or(row, "use", "environment") == "environment";
}

void revoke_secret(Transaction& transaction, const Actor& actor, const std::string& name) {
  const Json row = require_secret(transaction, actor, name);
  transaction.update("secrets", text_of(row, "id"), {{"sealed", nullptr}, {"revoked_at", iso_now()}});
  actor.audit(transaction, "SECRET_REVOKED", {}, pick(row, {"id", "name"}));
}

}  // namespace lochan::catalog
