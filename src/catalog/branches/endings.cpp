#include "catalog/branches/endings.h"

#include "base/codec.h"
#include "catalog/commit/commits.h"
#include "metastore/stores/catalog/artifacts.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/environments.h"
#include "metastore/stores/catalog/heads.h"
#include "metastore/stores/runs/runs.h"

namespace lochan::catalog {
namespace {

// Those of one table, or of all.
void give_up_heads(Transaction& transaction, const model::Environment& environment, const BranchId& branch,
                   const TableId& table = {}) {
  for (const model::ArtifactVersionRecord& version : stores::versions_on(transaction, branch)) {
    if (!table || version.table_id == table) stores::delete_version(transaction, environment.id, version.id, {});
  }
  if (stores::count_tables_changed_on(transaction, branch) > 0)
    stores::abandon_heads(transaction, {branch, next_view(transaction, environment).version}, table);
}

void empty_branch(Transaction& transaction, const model::Environment& environment, const model::Branch& branch) {
  give_up_heads(transaction, environment, branch.id);
  if (branch.kind != model::BranchKind::named && branch.kind != model::BranchKind::plan) return;
  for (const model::Branch& hidden : stores::hidden_branches_of(transaction, branch.id))
    end_branch(transaction, environment, hidden);
  stores::abandon_base(transaction, branch.id);
}

}  // namespace

void end_branch(Transaction& transaction, const model::Environment& environment, const model::Branch& branch) {
  empty_branch(transaction, environment, branch);
  stores::remove(transaction, branch.id);
}

void start_branch_over(Transaction& transaction, const model::Environment& environment, model::Branch branch) {
  empty_branch(transaction, environment, branch);
  stores::forget_records_without_head(transaction, branch.id);
  branch.base_version = stores::current_view(transaction, environment).version;
  branch.as_of = now();
  stores::update(transaction, branch.id,
                 {{&model::Branch::base_version, branch.base_version}, {&model::Branch::as_of, branch.as_of}});
  stores::lay_over_main(transaction, branch);
}

void end_all_branches(Transaction& transaction, const model::Environment& environment) {
  for (const auto& branches : {stores::hidden_branches_of(transaction, environment.main_branch()),
                               stores::list_branches(transaction, environment.id)}) {
    for (const model::Branch& branch : branches) end_branch(transaction, environment, branch);
  }
}

void end_expired_branches(Transaction& transaction) {
  for (const model::Branch& branch : stores::expired_branches(transaction)) {
    if (stores::has_active_run(transaction, branch.id) || !stores::find(transaction, branch.id)) continue;
    const Actor nobody{.environment = stores::environment_of(transaction, branch.environment_id), .is_automatic = true};
    end_branch(transaction, nobody.environment, branch);
    if (branch.kind != model::BranchKind::run && branch.kind != model::BranchKind::transaction)
      nobody.audit(transaction, "BRANCH_DELETED", {}, {{"branch", branch.name}, {"expired", true}});
  }
}

void abandon_table(Transaction& transaction, const model::Environment& environment, const model::Table& table) {
  give_up_heads(transaction, environment, table.head_branch_id, table.id);
}

}  // namespace lochan::catalog
