#include "catalog/commit/commits.h"

#include <algorithm>
#include <format>
#include <mutex>
#include <ranges>
#include <set>

#include "access/policies/protection.h"
#include "base/invariant.h"
#include "catalog/artifacts/uploads.h"
#include "catalog/branches/access.h"
#include "catalog/commit/appends.h"
#include "catalog/commit/heads.h"
#include "catalog/commit/landing.h"
#include "catalog/commit/publication.h"
#include "catalog/environments/namespaces.h"
#include "catalog/environments/ownership.h"
#include "catalog/tables/descriptions.h"
#include "catalog/tables/dropping.h"
#include "catalog/tables/renaming.h"
#include "catalog/tables/search.h"
#include "metastore/stores/access/policies.h"
#include "metastore/stores/catalog/environments.h"
#include "metastore/stores/catalog/heads.h"
#include "storage/disk_reserve.h"

namespace lochan::catalog {
namespace {

// In the order of their addresses, so that two commits never wait for each other.
std::vector<std::unique_lock<std::mutex>> take_turns(Lake& lake, const Actor& actor, const ChangeSet& changes) {
  std::set<std::string> names;
  std::set<std::mutex*> mutexes;
  for (const TableWrite& each : changes.writes) {
    if (!names.insert(each.target.name.key()).second)
      throw Error(ErrorKind::invalid, std::format("The transaction changes {} twice.", each.target.name.dotted()));
    mutexes.insert(&lake.commit_mutex(actor.environment.id, each.target.name));
  }
  std::vector<std::unique_lock<std::mutex>> turns;
  turns.reserve(mutexes.size());
  for (std::mutex* mutex : mutexes) turns.emplace_back(*mutex);
  return turns;
}

bool is_displaced_by(const model::WriteTarget& target, const model::Table& table) {
  return target.displacing_kind && table.kind != *target.displacing_kind && table.built_by == target.repository &&
         (table.is_managed() || table.is_view());
}

void check_displaceable(Transaction& transaction, const Actor& actor, const model::Table& table) {
  if (!actor.may(Action::drop_table, table)) throw table_refusal(transaction, actor, Action::drop_table, table.name);
  access::check_protection(transaction, actor, "drop_table", table.name);
  if (!stores::has_policies(transaction, table.id) && stores::tags_of(transaction, table.id).empty()) return;
  throw Error(
      ErrorKind::conflict,
      std::format("The table {} has policies or tags, which a view in its place would lose.", table.name.dotted()),
      "Keep it a table, or delete it first with `lochan table delete`.");
}

void drop_displaced(Transaction& transaction, const Actor& actor, const model::CatalogView& view,
                    const model::WriteTarget& target, int undo_days) {
  const auto before =
      target.displacing_kind ? find_table(transaction, actor.environment, target.name.dotted()) : std::nullopt;
  if (!before || !is_displaced_by(target, *before)) return;
  check_displaceable(transaction, actor, *before);
  model::Table table = *before;
  table.dropped_at = now();
  table.purge_after = *table.dropped_at + std::chrono::days(undo_days);
  const model::TableHead head = put_head(transaction, view, table, &*before);
  if (!actor.environment.at.run_branch) note_run_write(transaction, target.run_id, table.id, head, &*before);
  index_for_search(transaction, actor.environment, table.id);
  actor.audit(transaction, "TABLE_DROPPED", table.name, {{"table_id", table.id}, {"purge_after", table.purge_after}});
}

void edit_catalog(Transaction& transaction, const Actor& actor, const ChangeSet& changes) {
  const TableName& name = changes.writes.front().target.name;
  const work::Change& change = changes.writes.front().change.change;
  require_open_for_writing(transaction, actor.environment);
  if (const auto* rename = std::get_if<work::Rename>(&change))
    return rename_table(transaction, actor, name, rename->to, changes.id);
  if (const auto* comment = std::get_if<work::Comment>(&change))
    return comment_on(transaction, actor, name, *comment, changes.id);
  next_view(transaction, actor.environment, changes.id);
  if (const auto* drop = std::get_if<work::Drop>(&change))
    return apply_drop(transaction, actor, name, *drop, changes.undo_days);
  apply_to_namespace(transaction, actor, name.namespace_path, std::get<work::NamespaceChange>(change),
                     changes.undo_days);
}

}  // namespace

// Work that was queued before its environment was deleted must not change what a restore brings back.
void require_open_for_writing(Transaction& transaction, const model::Environment& environment) {
  if (stores::is_deleted(transaction, environment.id))
    throw Error(ErrorKind::not_found, std::format("The environment '{}' was deleted meanwhile.", environment.name));
  require_live_branch(transaction, environment);
}

std::optional<model::Table> check_writable(Transaction& transaction, const Actor& actor,
                                           const model::WriteTarget& target) {
  const TableName& name = target.name;
  require_open_for_writing(transaction, actor.environment);
  auto table = find_table(transaction, actor.environment, name.dotted());
  if (table && is_displaced_by(target, *table)) {
    check_displaceable(transaction, actor, *table);
    table.reset();
  }
  if (!table && (target.must_exist || target.is_maintenance)) throw table_not_found(transaction, actor, name.dotted());
  if (table && target.is_maintenance) {
    if (!actor.is_automatic && !actor.may(Action::maintain_table, *table))
      throw table_refusal(transaction, actor, Action::maintain_table, name);
    require_managed(*table);
  } else {
    const access::Scope scope = table ? actor.scope_of(*table) : actor.table_scope(name);
    if (const Action needed = table ? Action::write_table : Action::create_table; !actor.caller.may(needed, scope)) {
      // Whoever may create tables here is bound to learn that a name is taken.
      if (actor.caller.may(Action::create_table, scope) && !target.must_exist)
        throw actor.caller.refusal(needed, scope);
      throw table_refusal(transaction, actor, needed, name);
    }
    access::check_protection(transaction, actor, table ? "write_table" : "create_table", name);
  }
  if (!table) {
    check_table_name(name);
    if (!target.creates_namespace) require_namespace(transaction, actor, name.namespace_path);
  }
  require_ownership(transaction, actor.environment);
  invariant(!target.is_maintenance || actor.environment.is_main(), "maintenance stays on main");
  return table;
}

// The name is only for people who browse the folder; the id makes it unique.
std::string table_location(const model::Environment& environment, const TableName& name, const TableId& id) {
  std::string label = name.key().substr(0, 100);
  std::ranges::replace_if(label, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  return std::format("{}/{}-{}", environment.managed_folder(), label, id);
}

TableId id_in_location(const std::string& location) {
  constexpr std::string_view shape = "-00000000-0000-0000-0000-000000000000";
  const std::string_view end =
      std::string_view(location).substr(location.size() - std::min(location.size(), shape.size()));
  const bool fits = std::ranges::equal(end, shape, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : std::string_view("0123456789abcdef").contains(c);
  });
  return TableId(fits ? std::string(end.substr(1)) : "");
}

void commit(Lake& lake, const Actor& actor, const ChangeSet& changes, const Also& also) {
  const auto turns = take_turns(lake, actor, changes);
  std::vector<std::optional<model::Table>> currents;
  lake.metastore.read([&](Transaction& transaction) {
    for (const TableWrite& each : changes.writes) currents.push_back(check_writable(transaction, actor, each.target));
  });
  confirm_ownership(lake, actor.environment);
  if (!std::ranges::all_of(changes.writes, [](const TableWrite& each) { return each.target.is_maintenance; }))
    storage::require_room(actor.environment.storage_root);
  const auto write_version = [&](std::size_t place) {
    return next_version(lake, actor, changes.writes[place], currents[place]);
  };
  const auto switch_heads = [&](Transaction& transaction, const model::CatalogView& view, std::span<Version> versions) {
    for (auto&& [each, current, version] : std::views::zip(changes.writes, currents, versions)) {
      drop_displaced(transaction, actor, view, each.target, changes.undo_days);
      publish(transaction, actor, view, each, current, version);
    }
    if (also) also(transaction);
  };
  const auto tell_appends = [&](void (AppendLines::*tell)(const std::string&)) {
    for (const TableWrite& each : changes.writes)
      (lake.appends.*tell)(append_line_of(actor.environment, each.target.name));
  };
  try {
    land(lake, actor.environment, {changes.id, changes.writes.size(), write_version, switch_heads});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::commit_conflict) tell_appends(&AppendLines::give_way);
    throw;
  }
  tell_appends(&AppendLines::go_on);
}

void apply(Lake& lake, const Actor& actor, const ChangeSet& changes, const Also& also) {
  const work::Change* only = changes.writes.size() == 1 ? &changes.writes.front().change.change : nullptr;
  if (std::get_if<work::PutArtifact>(only) != nullptr) {
    commit_upload(lake, actor, changes, also);
  } else if (std::get_if<work::PlainAppend>(only) != nullptr) {
    commit_append(lake, actor, changes, also);
  } else if (only != nullptr && std::visit([]<typename Kind>(const Kind&) { return work::CatalogEdit<Kind>; }, *only)) {
    lake.metastore.write([&](Transaction& transaction) {
      edit_catalog(transaction, actor, changes);
      if (also) also(transaction);
    });
  } else {
    commit(lake, actor, changes, also);
  }
}

model::CatalogView next_view(Transaction& transaction, const model::Environment& environment, const CommitId& id) {
  const auto version = stores::advance(transaction, environment.id, id);
  if (!version) throw Error(ErrorKind::conflict, "This commit has landed before.");
  return {environment.working_branch(), *version};
}

model::TableHead revise_head(Transaction& transaction, const model::Environment& environment, const model::Table& table,
                             const CommitId& id) {
  const model::Table before = stores::get(transaction, environment, table.id);
  invariant(before.metadata_location == table.metadata_location, "a revised head keeps the table's files");
  return put_head(transaction, next_view(transaction, environment, id), table, &before);
}

}  // namespace lochan::catalog
