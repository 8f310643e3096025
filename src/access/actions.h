#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

// The fixed vocabulary of grants.
namespace lochan::access {

// Each role holds a run of these from the first, so the order matters: see actions.cpp.
enum class Action : std::uint8_t {
  read_environment,
  read_namespace,
  read_table,
  submit_query,
  create_table,
  write_table,
  create_namespace,
  manage_namespace,
  drop_namespace,
  drop_table,
  manage_connection,
  maintain_table,
  manage_secret,
  deploy,
  run,
  manage_environment,
  // From here on, actions mean something only on the instance.
  manage_principal,
  manage_group,
  manage_token,
  mint_task_token,
  manage_grant,
  manage_policy,
  read_audit_log,
  manage_repository,
  manage_package_index,
  read_query_text,
};

enum class Role : std::uint8_t { viewer, analyst, data_scientist, data_engineer, admin };
inline constexpr std::array roles{Role::viewer, Role::analyst, Role::data_scientist, Role::data_engineer, Role::admin};
enum class Level : std::uint8_t { instance, environment, namespace_, table };

std::string_view to_string(Action action);
std::string_view to_string(Role role);
std::string_view to_string(Level level);

// These take any letter case, and throw `invalid` with a suggestion.
Action parse_action(std::string_view name);
Role parse_role(std::string_view name);
Level parse_level(std::string_view name);

bool holds(Role role, Action action);
// The smallest kind of object on which the action is ever asked.
Level narrowest_level(Action action);
// Whoever could use one of these alone could make themselves an administrator.
bool needs_admin_role(Action action);

// Those that can be asked on such an object, in the order that `access explain` lists them.
std::span<const Action> actions_on(Level level);

}  // namespace lochan::access
