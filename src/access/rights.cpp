#include "access/rights.h"

#include <algorithm>
#include <format>
#include <mutex>

#include "access/audit.h"
#include "access/tokens.h"
#include "base/ids.h"
#include "base/names.h"
#include "base/text.h"

namespace lochan::access {
namespace {

bool is_within(std::string_view inner, std::string_view outer) {
  return inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '.');
}

bool gives(const Grant& grant, Action action) {
  return grant.role ? holds(*grant.role, action) : grant.action == action && !needs_admin_role(action);
}

bool covers(const Grant& grant, const Scope& scope, const std::string& namespace_key) {
  return grant.environment_id.empty() ||
         (grant.environment_id == scope.environment_id &&
          (grant.namespace_key.empty() || is_within(namespace_key, grant.namespace_key)));
}

bool permits(const TaskToken& token, Action action, const Scope& scope) {
  if (scope.environment_id != token.environment_id) return false;
  if (action == Action::read_environment || action == Action::submit_query) return true;
  if (!token.task_id.empty() && action != Action::read_table && action != Action::read_namespace) return false;
  if (action > Action::write_table && action != Action::drop_table) return false;
  const std::string namespace_key = to_lower(scope.namespace_path);
  return std::ranges::any_of(token.patterns, [&](const std::string& pattern) {
    const TableName named = TableName::parse(to_lower(pattern));
    if (named.name == "*") return is_within(namespace_key, named.namespace_path);
    if (named.namespace_path != namespace_key) return false;
    // Creating is asked of the namespace first, and then of the name.
    return scope.table.empty() ? action == Action::read_namespace || action == Action::create_table
                               : named.name == to_lower(scope.table);
  });
}

Grant grant_of(const Json& row) {
  Grant grant{.id = text_of(row, "id"),
              .group = text_or(row, "group_name"),
              .environment_id = text_or(row, "environment_id"),
              .namespace_key = text_or(row, "namespace_key"),
              .table_id = text_or(row, "table_id")};
  if (row["role"].is_null()) {
    grant.action = parse_action(text_of(row, "action"));
  } else {
    grant.role = parse_role(text_of(row, "role"));
  }
  return grant;
}

}  // namespace

Level Scope::level() const {
  if (!table.empty()) return Level::table;
  if (!namespace_path.empty()) return Level::namespace_;
  return environment.empty() ? Level::instance : Level::environment;
}

std::string Scope::in_words() const {
  if (!table.empty()) return std::format("the table {}.{}", namespace_path, table);
  if (!namespace_path.empty()) return "the namespace " + namespace_path;
  return environment.empty() ? "the instance" : "the environment " + environment;
}

void rights_changed(Transaction& transaction) {
  transaction.execute("UPDATE rights_version SET value = ?1", {new_id()});
}

// The version is read in the caller's own transaction, so what is cached under it can never be stale. It is random, so
// neither a rollback nor another metastore can bring one round again.
std::shared_ptr<const Caller::Holdings> Caller::holdings_of(Transaction& transaction, const std::string& principal_id,
                                                            const std::string& version) {
  static std::mutex mutex;
  static std::unordered_map<std::string, std::pair<std::string, std::shared_ptr<const Holdings>>> cache;
  if (const std::scoped_lock lock(mutex); cache[principal_id].second && cache[principal_id].first == version) {
    return cache[principal_id].second;
  }
  auto holdings = std::make_shared<Holdings>();
  holdings->groups = transaction.texts(
      "SELECT key FROM members JOIN groups ON id = group_id WHERE principal_id = ?1 ORDER BY key", {principal_id});
  for (const Json& row : transaction.rows("SELECT g.id, role, action, environment_id, namespace_key, table_id, "
                                          "groups.name AS group_name FROM grants AS g "
                                          "LEFT JOIN groups ON groups.id = subject_id WHERE revoked_at IS NULL "
                                          "AND subject_id IN (SELECT ?1 UNION ALL SELECT group_id FROM members WHERE "
                                          "principal_id = ?1) ORDER BY g.seq",
                                          {principal_id})) {
    Grant grant = grant_of(row);
    if (grant.table_id.empty()) {
      holdings->wide.push_back(std::move(grant));
    } else {
      holdings->by_table.emplace(text_of(row, "table_id"), std::move(grant));
    }
  }
  const std::scoped_lock lock(mutex);
  cache[principal_id] = {version, holdings};
  return holdings;
}

Caller Caller::load(Transaction& transaction, const std::string& principal_id, const std::string& task_token_id) {
  const Json principal = transaction.row(
      "SELECT name, type, is_active, value AS version FROM principals, rights_version WHERE id = ?1", {principal_id});
  Caller caller;
  caller.id = principal_id;
  caller.name = text_of(principal, "name");
  caller.type = text_of(principal, "type");
  caller.is_active = flag_of(principal, "is_active");
  if (!task_token_id.empty()) caller.task_token = load_task_token(transaction, task_token_id);
  if (caller.is_active) caller.holdings_ = holdings_of(transaction, principal_id, text_of(principal, "version"));
  return caller;
}

std::vector<const Grant*> Caller::grants_allowing(Action action, const Scope& scope) const {
  std::vector<const Grant*> found;
  if (task_token && !permits(*task_token, action, scope)) return found;
  const std::string namespace_key = to_lower(scope.namespace_path);
  for (const Grant& grant : holdings_->wide) {
    if (gives(grant, action) && covers(grant, scope, namespace_key)) found.push_back(&grant);
  }
  for (auto [each, end] = holdings_->by_table.equal_range(scope.table_id); each != end; ++each) {
    if (gives(each->second, action)) found.push_back(&each->second);
  }
  return found;
}

// No other role holds this action.
bool Caller::is_admin(const Scope& scope) const {
  return std::ranges::any_of(grants_allowing(Action::manage_environment, scope),
                             [](const Grant* grant) { return grant->role.has_value(); });
}

bool Caller::knows_of_environment(const std::string& environment_id) const {
  if (task_token && task_token->environment_id != environment_id) return false;
  const auto reaches = [&](const Grant& grant) {
    return (grant.environment_id.empty() || grant.environment_id == environment_id) &&
           (grant.role || narrowest_level(*grant.action) != Level::instance);
  };
  return std::ranges::any_of(holdings_->wide, reaches) ||
         std::ranges::any_of(holdings_->by_table, [&](const auto& entry) { return reaches(entry.second); });
}

void Caller::require(Action action, const Scope& scope) const {
  if (!may(action, scope)) throw refusal(action, scope);
}

Error Caller::refusal(Action action, const Scope& scope) const {
  note_refusal(action, scope);
  const char* remedy = needs_admin_role(action) ? "Only the role ADMIN on the instance gives it."
                                                : "Ask an administrator; `lochan access explain` shows your rights.";
  return {ErrorKind::denied, std::format("{} lacks the right {} on {}.", name, to_string(action), scope.in_words()),
          task_token ? "A task token reaches only the tables of its scope." : remedy};
}

void Caller::note_refusal(Action action, const Scope& scope) const {
  Refusals::note({.event_type = "AUTHORIZATION_DENIED",
                  .principal_id = id,
                  .scope = scope,
                  .detail = {{"action", to_string(action)}}});
}

}  // namespace lochan::access
