#include "access/actions.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace lochan::access {
namespace {

using enum Action;

constexpr auto action_names = std::to_array<std::string_view>({"READ_ENVIRONMENT",
                                                               "READ_NAMESPACE",
                                                               "READ_TABLE",
                                                               "SUBMIT_QUERY",
                                                               "CREATE_TABLE",
                                                               "WRITE_TABLE",
                                                               "CREATE_NAMESPACE",
                                                               "MANAGE_NAMESPACE",
                                                               "DROP_NAMESPACE",
                                                               "DROP_TABLE",
                                                               "MANAGE_CONNECTION",
                                                               "MAINTAIN_TABLE",
                                                               "MANAGE_SECRET",
                                                               "DEPLOY",
                                                               "RUN",
                                                               "MANAGE_ENVIRONMENT",
                                                               "MANAGE_PRINCIPAL",
                                                               "MANAGE_GROUP",
                                                               "MANAGE_TOKEN",
                                                               "MINT_TASK_TOKEN",
                                                               "MANAGE_GRANT",
                                                               "MANAGE_POLICY",
                                                               "READ_AUDIT_LOG",
                                                               "MANAGE_REPOSITORY",
                                                               "MANAGE_PACKAGE_INDEX",
                                                               "READ_QUERY_TEXT"});
static_assert(action_names.size() == std::to_underlying(read_query_text) + 1);

constexpr auto role_names =
    std::to_array<std::string_view>({"VIEWER", "ANALYST", "DATA_SCIENTIST", "DATA_ENGINEER", "ADMIN"});
constexpr std::array last_action_of_role{read_table, submit_query, write_table, manage_connection,
                                         manage_package_index};

constexpr auto level_names = std::to_array<std::string_view>({"INSTANCE", "ENVIRONMENT", "NAMESPACE", "TABLE"});

std::ptrdiff_t position_of(std::string_view name, std::span<const std::string_view> names, std::string_view what) {
  const auto found = std::ranges::find(names, to_upper(name));
  if (found != names.end()) return found - names.begin();
  const std::vector<std::string> known(names.begin(), names.end());
  const std::string near = suggestion(name, known);
  throw Error(ErrorKind::invalid, std::format("{} is not {}.", excerpt(name), what),
              near.empty() ? std::format("Use one of {}.", join(known, ", ")) : near);
}

}  // namespace

std::string_view to_string(Action action) { return action_names.at(std::to_underlying(action)); }
std::string_view to_string(Role role) { return role_names.at(std::to_underlying(role)); }
std::string_view to_string(Level level) { return level_names.at(std::to_underlying(level)); }

Action parse_action(std::string_view name) { return static_cast<Action>(position_of(name, action_names, "an action")); }
Role parse_role(std::string_view name) { return static_cast<Role>(position_of(name, role_names, "a role")); }
Level parse_level(std::string_view name) {
  return static_cast<Level>(position_of(name, level_names, "a kind of object"));
}

bool holds(Role role, Action action) { return action <= last_action_of_role.at(std::to_underlying(role)); }

bool needs_admin_role(Action action) {
  return action == manage_grant || action == manage_group || action == manage_token;
}

std::span<const Action> actions_on(Level level) {
  static const std::array<std::vector<Action>, 4> lists{{
      {manage_environment, manage_principal, manage_group, manage_token, mint_task_token, manage_grant, manage_policy,
       read_audit_log, read_query_text, manage_repository, manage_package_index},
      {read_environment, read_namespace, submit_query, manage_environment, manage_secret, manage_connection, deploy,
       run},
      {read_namespace, create_namespace, manage_namespace, drop_namespace, create_table},
      {read_table, write_table, create_table, drop_table, maintain_table},
  }};
  return lists.at(std::to_underlying(level));
}

Level narrowest_level(Action action) {
  for (const Level level : {Level::table, Level::namespace_, Level::environment}) {
    if (std::ranges::contains(actions_on(level), action)) return level;
  }
  return Level::instance;
}

}  // namespace lochan::access
