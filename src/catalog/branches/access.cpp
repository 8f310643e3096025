#include "catalog/branches/access.h"

#include <format>

#include "base/json.h"
#include "base/text.h"
#include "catalog/environments/environments.h"
#include "iceberg/types.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/heads.h"
#include "metastore/stores/catalog/running_work.h"
#include "metastore/stores/catalog/tables.h"

namespace lochan::catalog {
namespace {

bool fits_base(const model::PolicyRule& rule, const iceberg::Schema& base, const iceberg::Schema& today) {
  if (rule.is_indirect) return true;
  // The branch may have given a newer id to another column. A mask of a column that `main` has dropped stays in force.
  if (rule.masked_id && base.find_by_id(*rule.masked_id) == nullptr)
    return today.find_by_id(*rule.masked_id) == nullptr;
  return std::ranges::all_of(rule.columns, [&](const auto& used) { return base.find_by_id(used.second) != nullptr; });
}

}  // namespace

model::Environment open_environment(Transaction& transaction, const access::Caller& caller, std::string_view address) {
  const std::size_t sign = address.find('@');
  model::Environment environment = require_environment(transaction, caller, address.substr(0, sign));
  if (caller.task_token && caller.task_token->task_id)
    return environment.on(stores::standing_of(transaction, WorkId(caller.task_token->task_id)).at);
  if (sign == std::string_view::npos || to_lower(address.substr(sign + 1)) == "main") return environment;
  const Actor actor{.caller = caller, .environment = environment};
  return environment.on(require_branch(transaction, actor, address.substr(sign + 1)).choice());
}

bool may_enter(Transaction& transaction, const Actor& actor, const model::Branch& branch) {
  if (branch.expires_at && branch.expires_at <= now()) return false;
  return branch.owner_id == actor.caller.id || actor.caller.may(Action::manage_environment, actor.scope()) ||
         stores::is_member(transaction, branch.id, actor.caller.id);
}

model::Branch require_branch(Transaction& transaction, const Actor& actor, std::string_view name) {
  // The name of one that is still being made starts with a dot.
  auto branch = name.starts_with('.') ? std::nullopt : stores::find_branch(transaction, actor.environment.id, name);
  if (branch && may_enter(transaction, actor, *branch)) return std::move(*branch);
  throw Error(ErrorKind::not_found,
              std::format("There is no branch {} in the environment '{}'.", excerpt(name), actor.environment.name),
              "`lochan branch list` shows your own, and those that are shared with you.");
}

void require_live_branch(Transaction& transaction, const model::Environment& environment) {
  if (environment.is_main() || stores::find(transaction, environment.working_branch())) return;
  if (environment.at.is_transaction) {
    throw Error(ErrorKind::commit_conflict,
                "The transaction was ended, since it was idle for an hour or its branch was merged or deleted.",
                "Roll it back, and try again.");
  }
  throw Error(ErrorKind::not_found, environment.at.run_branch
                                        ? "The run has ended meanwhile."
                                        : std::format("The branch '{}' was deleted meanwhile.", environment.address()));
}

void require_fitting_policy(Transaction& transaction, const model::Environment& environment, const model::Table& table,
                            const model::ReaderPolicy& policy) {
  if ((!environment.at.branch && !environment.at.is_transaction) || table.schema.is_null() ||
      std::ranges::all_of(policy.rules, &model::PolicyRule::is_indirect))
    return;
  const auto today = stores::find(transaction, table.id);
  const auto base = stores::find_main_head(transaction, table,
                                           stores::main_version_beneath(transaction, environment.namespace_branch()));
  if (today && base) {
    const iceberg::Schema base_schema = iceberg::schema_from_json(base->schema);
    const iceberg::Schema schema = iceberg::schema_from_json(today->schema);
    if (std::ranges::all_of(policy.rules, [&](const auto& rule) { return fits_base(rule, base_schema, schema); }))
      return;
  }
  const bool is_transaction = environment.at.is_transaction;
  throw Error(ErrorKind::denied,
              std::format("A row filter or mask on {} uses a column that is newer than this {}.", table.name.dotted(),
                          is_transaction ? "transaction" : "branch"),
              is_transaction ? "Read the table in a new transaction." : "Read the table on main, or on a new branch.");
}

}  // namespace lochan::catalog
