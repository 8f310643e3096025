#include "access/actor.h"

#include "metastore/stores/catalog/environments.h"

namespace lochan::access {

Actor Actor::load(Transaction& transaction, const PrincipalId& principal_id, const EnvironmentId& environment_id,
                  const model::Standing& standing) {
  return {.caller = Caller::load(transaction, principal_id, standing.task_token_id),
          .environment = stores::environment_of(transaction, environment_id).on(standing.at),
          .is_bound_run = standing.is_bound_run,
          .break_glass_reason = standing.break_glass_reason,
          .is_automatic = standing.is_automatic};
}

model::Standing Actor::standing() const {
  return {caller.task_token_id(), is_bound_run, break_glass_reason, is_automatic, environment.at};
}

Actor Actor::on(model::BranchChoice choice) const {
  Actor moved = *this;
  moved.environment.at = std::move(choice);
  return moved;
}

Scope Actor::scope_of(const model::Table& table) const {
  Scope scope = table_scope(table.name, table.id);
  scope.main_namespace = table.main_namespace;
  return scope;
}

Scope Actor::scope(std::string namespace_path) const {
  return table_scope({.namespace_path = std::move(namespace_path)});
}

Scope Actor::table_scope(const TableName& name, TableId table_id) const {
  return {.environment_id = environment.id,
          .environment = environment.name,
          .namespace_path = name.namespace_path,
          .table = name.name,
          .table_id = std::move(table_id),
          .is_on_branch = static_cast<bool>(environment.at.branch)};
}

void Actor::audit(Transaction& transaction, std::string_view event_type, const TableName& subject,
                  const AuditDetail& detail) const {
  AuditDetail told = detail;
  if (environment.at.branch) told["branch"] = environment.at.branch_name;
  if (environment.at.is_transaction) told["transaction_id"] = environment.at.run_branch.text();
  access::audit(transaction, event_type, is_automatic ? PrincipalId() : caller.id, table_scope(subject), told);
}

}  // namespace lochan::access
