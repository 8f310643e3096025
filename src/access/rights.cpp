#include "access/rights.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/error.h"

namespace lochan::access {
namespace {

constexpr auto action_names = std::to_array<std::string_view>(
    {"READ_ENVIRONMENT", "READ_NAMESPACE", "READ_TABLE", "SUBMIT_QUERY", "CREATE_TABLE", "WRITE_TABLE",
     "CREATE_NAMESPACE", "DROP_NAMESPACE", "DROP_TABLE", "MANAGE_ENVIRONMENT", "MANAGE_REPOSITORY", "DEPLOY", "RUN"});

struct Role {
  std::string_view name;
  Action last_action;
};

constexpr auto roles = std::to_array<Role>({{"VIEWER", Action::read_table},
                                            {"ANALYST", Action::submit_query},
                                            {"DATA_SCIENTIST", Action::write_table},
                                            {"DATA_ENGINEER", Action::drop_table},
                                            {"ADMIN", Action::run}});

bool covers(const Scope& granted, const Scope& asked) {
  if (granted.environment_id.empty()) return true;
  if (granted.environment_id != asked.environment_id) return false;
  if (!granted.table_id.empty()) return granted.table_id == asked.table_id;
  return granted.namespace_key.empty() || (asked.namespace_key + '.').starts_with(granted.namespace_key + '.');
}

}  // namespace

std::string_view to_string(Action action) { return action_names.at(std::to_underlying(action)); }

Caller Caller::load(Transaction& transaction, const std::string& principal_id) {
  const Json principal = transaction.row("SELECT name, type, is_active FROM principals WHERE id = ?1", {principal_id});
  Caller caller;
  caller.id = principal_id;
  caller.name = text_of(principal, "name");
  caller.type = text_of(principal, "type");
  if (!flag_of(principal, "is_active")) return caller;
  for (const Json& grant : transaction.rows("SELECT role, environment_id, namespace_key, table_id FROM grants "
                                            "WHERE principal_id = ?1 AND revoked_at IS NULL",
                                            {principal_id})) {
    const auto* role = std::ranges::find(roles, text_of(grant, "role"), &Role::name);
    if (role == roles.end()) continue;
    caller.grants_.push_back({.last_action = role->last_action,
                              .scope = {.environment_id = text_or(grant, "environment_id"),
                                        .namespace_key = text_or(grant, "namespace_key"),
                                        .table_id = text_or(grant, "table_id")}});
  }
  return caller;
}

bool Caller::may(Action action, const Scope& scope) const {
  return std::ranges::any_of(
      grants_, [&](const Grant& grant) { return action <= grant.last_action && covers(grant.scope, scope); });
}

void Caller::require(Action action, const Scope& scope, std::string_view subject) const {
  if (may(action, scope)) return;
  throw Error(ErrorKind::denied, std::format("{} lacks the right {} on {}.", name, to_string(action), subject),
              "Ask an administrator to grant it.");
}

}  // namespace lochan::access
