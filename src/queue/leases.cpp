#include "queue/leases.h"

#include "base/text.h"
#include "metastore/stores/queue/work.h"

namespace lochan::queue {

Error lease_lost() { return {ErrorKind::lease_lost, "This work has ended, or belongs to another worker."}; }

Work leased_work(Transaction& transaction, const LeaseId& lease) {
  auto work = stores::find_leased(transaction, lease);
  if (!work) throw lease_lost();
  return std::move(*work);
}

Leased::Leased(catalog::Lake& lake, Transaction& transaction, const LeaseId& lease)
    : work(leased_work(transaction, lease)), actor(actor_of(lake, transaction, work)) {}

Actor actor_of(catalog::Lake& lake, Transaction& transaction, const Work& work) {
  Actor actor = Actor::load(transaction, work.principal_id, work.environment_id, work.standing);
  lake.mount(transaction, actor.environment);
  return actor;
}

model::WriteTarget named_target(const Work& work, const work::NamedTarget& named) {
  const model::WorkContext& context = work.context;
  if (!context.names_target || (!context.into.empty() && !named.table.key().starts_with(to_lower(context.into) + '.')))
    throw Error(ErrorKind::denied, "This work may not write that table.");
  const std::string& path = named.table.namespace_path;
  const bool is_implied = context.postgres && (path == model::public_schema ||
                                               (path == model::temporary_schema && work.standing.at.is_transaction));
  return {.name = named.table,
          .written_by = work.id,
          .creates_namespace = context.creates_namespace || is_implied,
          .must_exist = named.must_exist};
}

std::optional<model::WriteTarget> find_target(const Work& work, const std::optional<work::NamedTarget>& named) {
  if (work.context.names_target && named) return named_target(work, *named);
  return work.context.target;
}

model::WriteTarget target_of(const Work& work, const std::optional<work::NamedTarget>& named) {
  auto target = find_target(work, named);
  if (!target) throw Error(ErrorKind::denied, "This work may write no table.");
  return std::move(*target);
}

}  // namespace lochan::queue
