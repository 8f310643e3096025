#include "catalog/actor.h"

namespace lochan::catalog {

Environment Environment::of(const Json& row) {
  return {.id = text_of(row, "id"), .name = text_of(row, "name"), .storage_root = text_of(row, "storage_root")};
}

Actor Actor::load(Transaction& transaction, const std::string& principal_id, const std::string& environment_id,
                  const Json& standing) {
  return {.caller = access::Caller::load(transaction, principal_id, text_or(standing, "task_token_id")),
          .environment = Environment::of(
              transaction.row("SELECT id, name, storage_root FROM environments WHERE id = ?1", {environment_id})),
          .is_bound_run = flag_of(standing, "is_bound_run"),
          .break_glass_reason = text_or(standing, "break_glass_reason"),
          .is_care = flag_of(standing, "is_care")};
}

Json Actor::standing() const {
  return {{"task_token_id", caller.task_token_id()},
          {"is_bound_run", is_bound_run},
          {"break_glass_reason", break_glass_reason},
          {"is_care", is_care}};
}

access::Scope Actor::scope(std::string namespace_path) const {
  return table_scope({.namespace_path = std::move(namespace_path)});
}

access::Scope Actor::table_scope(const TableName& name, std::string table_id) const {
  return {.environment_id = environment.id,
          .environment = environment.name,
          .namespace_path = name.namespace_path,
          .table = name.name,
          .table_id = std::move(table_id)};
}

void Actor::audit(Transaction& transaction, std::string_view event_type, const TableName& subject,
                  const Json& detail) const {
  access::audit(transaction, event_type, is_care ? "" : caller.id, table_scope(subject), detail);
}

}  // namespace lochan::catalog
