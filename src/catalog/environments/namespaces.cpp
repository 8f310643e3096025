#include "catalog/environments/namespaces.h"

#include <format>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/text.h"
#include "metastore/stores/access/grants.h"
#include "metastore/stores/catalog/environments.h"

namespace lochan::catalog {

model::Namespace add_namespace(Transaction& transaction, const Actor& actor, const model::Namespace& wanted) {
  stores::insert(transaction, actor.environment.namespace_branch(), wanted);
  actor.audit(transaction, "NAMESPACE_CREATED", {.namespace_path = wanted.path});
  return wanted;
}

model::Namespace create_namespace(Transaction& transaction, const Actor& actor, const model::Namespace& wanted) {
  const std::string& path = wanted.path;
  check_namespace_path(path);
  actor.caller.require(Action::create_namespace, actor.scope(path));
  if (stores::find_namespace(transaction, actor.environment.namespace_branch(), path)) {
    throw Error(ErrorKind::already_exists, std::format("The namespace '{}' already exists.", path),
                "Use it, or choose another name.");
  }
  access::admit_write(transaction, actor, "create_namespace", {.namespace_path = path});
  const auto dot = path.rfind('.');
  if (dot == std::string::npos) return add_namespace(transaction, actor, wanted);
  const std::string parent = ensure_namespace(transaction, actor, path.substr(0, dot));
  return add_namespace(transaction, actor, {parent + path.substr(dot), wanted.properties});
}

std::string ensure_namespace(Transaction& transaction, const Actor& actor, const std::string& path) {
  const auto found = stores::find_namespace(transaction, actor.environment.namespace_branch(), path);
  return found ? found->path : create_namespace(transaction, actor, {.path = path}).path;
}

model::Namespace require_namespace(Transaction& transaction, const Actor& actor, std::string_view path) {
  auto found = stores::find_namespace(transaction, actor.environment.namespace_branch(), path);
  if (!found) throw namespace_not_found(transaction, actor, path);
  return std::move(*found);
}

Error namespace_not_found(Transaction& transaction, const Actor& actor, std::string_view path) {
  const std::string near = suggestion(path, visible_namespaces(transaction, actor));
  return {ErrorKind::not_found,
          std::format("There is no namespace {} in the environment '{}'.", excerpt(path), actor.environment.address()),
          near.empty() ? "Create it with `lochan ns create`, or see `lochan ns list`." : near};
}

Texts visible_namespaces(Transaction& transaction, const Actor& actor) {
  Texts paths = stores::namespace_paths(transaction, actor.environment.namespace_branch());
  std::erase_if(paths, [&](const auto& path) { return !actor.caller.may(Action::read_namespace, actor.scope(path)); });
  return paths;
}

Page<model::Namespace> list_namespaces(Transaction& transaction, const Actor& actor, const std::string& parent,
                                       std::optional<std::int64_t> depth, const PageRequest& request) {
  if (!parent.empty()) {
    if (!actor.caller.may(Action::read_namespace, actor.scope(parent)))
      throw namespace_not_found(transaction, actor, parent);
    require_namespace(transaction, actor, parent);
  }
  return stores::list_namespaces(
      transaction, actor.environment.namespace_branch(), parent, depth, request,
      [&](const model::Namespace& each) { return actor.caller.may(Action::read_namespace, actor.scope(each.path)); });
}

api::ChangedProperties change_properties(Transaction& transaction, const Actor& actor, std::string_view path,
                                         const api::ChangeProperties& request) {
  model::Namespace found = require_namespace(transaction, actor, path);
  const TableName subject{.namespace_path = found.path};
  access::admit_write(transaction, actor, "update_namespace", subject);
  api::ChangedProperties done;
  for (const std::string& key : request.removals)
    (found.properties.erase(key) > 0 ? done.removed : done.missing).push_back(key);
  for (const auto& [key, value] : request.updates) {
    found.properties[key] = value;
    done.updated.push_back(key);
  }
  stores::save_properties(transaction, actor.environment.namespace_branch(), found);
  actor.audit(transaction, "NAMESPACE_UPDATED", subject, encode(done));
  return done;
}

void drop_namespace(Transaction& transaction, const Actor& actor, std::string_view path) {
  const std::string spelled = require_namespace(transaction, actor, path).path;
  access::admit_write(transaction, actor, "drop_namespace", {.namespace_path = spelled});
  if (!stores::is_namespace_empty(transaction, actor.environment, path)) {
    throw Error(ErrorKind::conflict, std::format("The namespace '{}' is not empty.", spelled),
                "Delete its tables and the namespaces below it first.");
  }
  stores::remove_namespace(transaction, actor.environment.namespace_branch(), path);
  if (actor.environment.is_main()) stores::revoke_grants_on(transaction, actor.environment.id, path);
  actor.audit(transaction, "NAMESPACE_DROPPED", {.namespace_path = spelled});
}

}  // namespace lochan::catalog
