#include "catalog/branches/transactions.h"

#include <format>
#include <mutex>
#include <ranges>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/invariant.h"
#include "base/text.h"
#include "catalog/branches/access.h"
#include "catalog/branches/endings.h"
#include "catalog/branches/rebasing.h"
#include "catalog/environments/namespaces.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/environments.h"
#include "metastore/stores/catalog/heads.h"
#include "model/postgres_client.h"

namespace lochan::catalog {
namespace {

constexpr std::chrono::hours idle_transaction_life{1};
constexpr int commit_tries_max = 50;

// Longer paths first, so that a namespace comes before its parent.
Texts paths_not_in(Texts paths, const Texts& others) {
  const auto keys = others | std::views::transform(to_lower) | std::ranges::to<std::set>();
  std::erase_if(paths, [&](const std::string& path) { return keys.contains(to_lower(path)); });
  std::ranges::sort(paths, std::greater(), &std::string::size);
  return paths;
}

Error lost_to(std::string_view names) {
  return {ErrorKind::conflict,
          std::format("The transaction was rolled back, since someone else changed {} meanwhile.", names),
          "Try it again."};
}

}  // namespace

Actor ClientTransaction::enter(Transaction& transaction, const Actor& actor, Seconds statement_time_max,
                               bool may_write) {
  const Time time = now();
  const Time expiry = time_after(idle_transaction_life + statement_time_max);
  const model::CatalogVersion version = stores::current_view(transaction, actor.environment).version;
  if (!branch_) {
    const BranchId id = BranchId::make();
    branch_ = {.id = id,
               .environment_id = actor.environment.id,
               .name = '.' + id.text(),
               .kind = model::BranchKind::transaction,
               .parent_id = actor.environment.visible_branch(),
               .base_version = version,
               .owner_id = actor.caller.id,
               .created_at = time,
               .as_of = time,
               .expires_at = expiry};
    stores::insert(transaction, *branch_);
  }
  Actor within = actor.on(actor.environment.in_transaction(branch_->id).at);
  require_live_branch(transaction, within.environment);
  if (branch_->expires_at != expiry) stores::update(transaction, branch_->id, {{&model::Branch::expires_at, expiry}});
  if (!may_write || (start_ && (savepoints_.empty() || savepoints_.back()))) return within;
  const Mark mark{version, time, stores::namespace_paths(transaction, branch_->id)};
  if (start_) stores::pin_savepoint(transaction, branch_->id, version);
  if (!start_) start_ = mark;
  for (std::optional<Mark>& each : savepoints_) each = each.value_or(mark);
  return within;
}

void ClientTransaction::roll_back_to(Lake& lake, const Actor& actor, std::size_t savepoint) {
  keep_savepoints(savepoint + 1);
  if (!savepoints_.back() || !branch_) return;
  const Mark& mark = *savepoints_.back();
  lake.metastore.write([&](Transaction& transaction) {
    const BranchId& id = branch_->id;
    require_live_branch(transaction, actor.environment.in_transaction(id));
    stores::roll_back(transaction, id, mark.version, mark.time);
    const Texts present = stores::namespace_paths(transaction, id);
    for (const std::string& path : paths_not_in(present, mark.namespaces))
      stores::remove_namespace(transaction, id, path);
    for (const std::string& path : paths_not_in(mark.namespaces, present))
      stores::insert(transaction, id, {.path = path});
    actor.audit(transaction, "TRANSACTION_ROLLED_BACK", {}, {{"transaction_id", id}, {"to", mark.time}});
  });
}

std::vector<ForkedTable> ClientTransaction::tables_to_commit(Transaction& transaction, const Actor& actor,
                                                             bool checks_reads) const {
  require_live_branch(transaction, actor.environment.in_transaction(branch_->id));
  std::vector<ForkedTable> tables = forked_tables(transaction, actor.environment, branch_->id);
  std::erase_if(tables, [](const ForkedTable& each) {
    return !each.in_parent && each.table.name.namespace_path == model::temporary_schema;
  });
  if (const std::string names = names_in_conflict(actor, tables); !names.empty()) throw lost_to(names);
  for (const TableId& id : checks_reads && !tables.empty() ? reads_ : std::set<TableId>()) {
    const auto read = stores::find(transaction, actor.environment, id);
    if (read && read->changed_in > branch_->base_version) throw lost_to(read->name.dotted());
  }
  refuse_replacing_policies(transaction, actor, tables);
  return tables;
}

void ClientTransaction::commit(Lake& lake, const Actor& actor, int undo_days, bool checks_reads) const {
  invariant(branch_ && start_, "only a transaction that has written commits");
  const auto choose = [&](Transaction& transaction) { return tables_to_commit(transaction, actor, checks_reads); };
  const auto finish = [&](Transaction& transaction, std::span<const ForkedTable> tables) {
    if (!tables.empty()) access::admit_write(transaction, actor, "commit", {});
    const Texts present = stores::namespace_paths(transaction, branch_->id);
    for (const std::string& path : paths_not_in(present, start_->namespaces)) {
      if (path != model::temporary_schema) ensure_namespace(transaction, actor, path);
    }
    for (const std::string& path : paths_not_in(start_->namespaces, present)) {
      if (stores::find_namespace(transaction, branch_->parent_id, path)) drop_namespace(transaction, actor, path);
    }
    Texts names;
    for (const ForkedTable& each : tables) names.push_back(each.table.name.dotted());
    actor.audit(transaction, "TRANSACTION_COMMITTED", {}, {{"transaction_id", branch_->id}, {"tables", names}});
    end_branch(transaction, actor.environment, *branch_);
  };
  // Otherwise, transactions that add to one table would keep overtaking each other.
  static std::mutex turn;
  std::unique_lock lock(turn, std::defer_lock);
  if (!blindly_written_.empty()) lock.lock();
  std::map<TableId, std::optional<work::PlainAppend>> inserts;
  for (int tries = 1;; ++tries) {
    try {
      return merge(lake, actor, {.branch = *branch_, .undo_days = undo_days, .choose = choose, .finish = finish});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict) throw;
      // Under this kind from the start, the merge would only have tried again.
      if (tries == commit_tries_max || !rebase(lake, actor, inserts))
        throw Error(ErrorKind::commit_conflict, error.what(), error.hint());
    }
  }
}

// False if that cannot end the conflicts. `inserts` keeps what was found for each table at its first conflict.
bool ClientTransaction::rebase(Lake& lake, const Actor& actor,
                               std::map<TableId, std::optional<work::PlainAppend>>& inserts) const {
  std::vector<ForkedTable> tables = lake.metastore.read(
      [&](Transaction& transaction) { return forked_tables(transaction, actor.environment, branch_->id); });
  std::erase_if(tables, [](const ForkedTable& each) { return !each.has_conflict; });
  const auto is_only_added_to = [&](const ForkedTable& each) {
    const std::string key = each.table.name.key();
    return each.table.forked_from && !each.table.dropped_at && blindly_written_.contains(key) &&
           !otherwise_written_.contains(key);
  };
  if (tables.empty() || !std::ranges::all_of(tables, is_only_added_to)) return false;
  for (const ForkedTable& forked : tables) {
    const auto [entry, is_new] = inserts.try_emplace(forked.table.id);
    if (is_new) {
      const auto before = lake.metastore.read([&](Transaction& transaction) {
        return stores::find_table(transaction, model::CatalogView{branch_->id, branch_->base_version},
                                  forked.table.name.dotted());
      });
      if (before && before->id == forked.table.id) entry->second = inserts_of(lake, forked.table, *before);
    }
    const std::optional<work::PlainAppend>& rows = entry->second;
    if (!rows) return false;
    rebase_inserts(lake, actor.on(actor.environment.in_transaction(branch_->id).at), forked, *rows);
  }
  return true;
}

// Whoever it belongs to may have lost their token or their rights by now.
void ClientTransaction::roll_back(Lake& lake) const {
  if (!branch_) return;
  const auto end = [&](Transaction& transaction) {
    if (!stores::find(transaction, branch_->id)) return;
    const model::Environment environment = stores::environment_of(transaction, branch_->environment_id);
    end_branch(transaction, environment, *branch_);
    if (!start_) return;
    access::audit(transaction, "TRANSACTION_ROLLED_BACK", branch_->owner_id, access::scope_of(environment),
                  {{"transaction_id", branch_->id}});
  };
  lake.metastore.write(end, metastore::Flush::later);
}

}  // namespace lochan::catalog
