#include "engine/refresh/table_changes.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "engine/duck/state.h"
#include "engine/refresh/unshared_rows.h"
#include "iceberg/archive.h"
#include "iceberg/history.h"

namespace lochan::engine::refresh {
namespace {

using iceberg::Snapshot;
using Stretch = std::pair<const Snapshot*, const Snapshot*>;

constexpr std::size_t stretches_max = 50;

// The runs of commits between compactions, which move rows to other files and change none. To compare any two
// snapshots is right too, but shows each moved row as removed and added.
std::vector<Stretch> stretches_between(const iceberg::TableMetadata& table, const Snapshot* from, const Snapshot* to) {
  std::vector<Stretch> stretches;
  const Snapshot* end = nullptr;
  for (const Snapshot* snapshot : iceberg::ancestry(table, to)) {
    const bool is_boundary = snapshot == from || iceberg::keeps_rows(*snapshot);
    if (is_boundary && end != nullptr) stretches.emplace_back(snapshot, std::exchange(end, nullptr));
    if (snapshot == from && stretches.size() <= stretches_max) return stretches;
    if (snapshot == from) break;
    if (!is_boundary && end == nullptr) end = snapshot;
  }
  return {{from, to}};
}

// That snapshot or, once it has expired, its compaction.
const Snapshot* with_rows_of(const iceberg::TableMetadata& table, std::int64_t id) {
  const auto found = std::ranges::find_if(table.snapshots, [&](const auto& snapshot) {
    return snapshot->id == id || (snapshot->parent_id == id && iceberg::keeps_rows(*snapshot));
  });
  return found != table.snapshots.end() ? found->get() : nullptr;
}

// A snapshot with a tag stays among the recent ones, while those after it may be in the archive.
iceberg::TableMetadata history_since(EngineState& engine, const Relation& table, std::int64_t id) {
  if (!table.load_history) return *table.metadata;
  iceberg::TableMetadata recent = table.load_history();
  if (std::ranges::contains(iceberg::ancestry(recent, recent.current_snapshot()), id, &Snapshot::id)) return recent;
  return iceberg::Archive(engine.store, engine.manifests.items).whole(std::move(recent));
}

std::int64_t deletes_in(const Snapshot* snapshot) {
  return snapshot != nullptr ? snapshot->count("total-position-deletes").value_or(0) : 0;
}

}  // namespace

TableChanges::TableChanges(const Workbench& bench, const Relation& table, std::optional<std::int64_t> since,
                           bool weighs_cost) {
  EngineState& engine = bench.session.engine;
  const auto source_at = [&](const Snapshot* snapshot) {
    return ScanSource{.fields = table.fields,
                      .metadata = table.metadata,
                      .files = iceberg::live_files(engine.store, engine.manifests, *table.metadata, snapshot)};
  };
  stored_rows = source_at(table.snapshot ? &*table.snapshot : nullptr).files->stored_rows();
  if (since == table.snapshot.transform([](const Snapshot& snapshot) { return snapshot.id; })) return;

  const iceberg::TableMetadata history = since ? history_since(engine, table, *since) : *table.metadata;
  const Snapshot* from = since ? with_rows_of(history, *since) : nullptr;
  if (since && from == nullptr)
    throw GivingUp(std::format("the snapshot of {} that the last build read has expired", table.name.dotted()));
  const Snapshot* to = table.snapshot ? &*table.snapshot : nullptr;

  // Merely to decode that many positions would be a noticeable part of a rebuild.
  if (const std::int64_t deleted = deletes_in(to) - deletes_in(from);
      weighs_cost && deleted > std::max<std::int64_t>(1'000'000, stored_rows / 12))
    throw GivingUp(std::format("that was expected to cost less than to apply {}", counted(deleted, "deleted row")));
  Relation earlier = table;
  if (since) earlier.metadata = std::make_shared<const iceberg::TableMetadata>(history);
  earlier.files = source_at(from).files;
  const std::vector<Stretch> stretches = stretches_between(history, from, to);
  for (const auto& [first, last] : stretches) {
    const ScanSource start = source_at(first);
    const ScanSource end = source_at(last);
    Relation gained = rows_only_in(bench.session, earlier, end, start, added_rows);
    Relation lost = rows_only_in(bench.session, earlier, start, end, removed_rows);
    if (!gained.chosen_rows->empty()) added_.push_back(&bench.provide(std::move(gained)));
    for (const auto& [path, chosen] : *lost.chosen_rows)
      searched_rows += chosen.are_left_out ? 0 : lost.files->find(path)->file->record_count;
    if (!lost.chosen_rows->empty()) removed_.push_back(&bench.provide(std::move(lost)));
  }
  if (added_rows + removed_rows > 0) before_ = &bench.provide(std::move(earlier));
}

std::int64_t rough_change_count(const Workbench& bench, const Relation& table, std::optional<std::int64_t> since) {
  if (!table.snapshot || since == table.snapshot->id) return 0;
  const std::int64_t all_rows = table.snapshot->count("total-records").value_or(0);
  if (!since) return all_rows;
  // A table that was just written anew needs no look at its history.
  if (table.snapshot->count("added-records") == all_rows && !iceberg::keeps_rows(*table.snapshot))
    return all_rows + table.snapshot->count("deleted-records").value_or(0);
  const iceberg::TableMetadata history = history_since(bench.session.engine, table, *since);
  const Snapshot* from = with_rows_of(history, *since);
  std::int64_t changed = 0;
  for (const Snapshot* snapshot : iceberg::ancestry(history, &*table.snapshot)) {
    if (snapshot == from) return changed;
    if (iceberg::keeps_rows(*snapshot)) continue;
    const Snapshot* parent = snapshot->parent_id ? history.find_snapshot(*snapshot->parent_id) : nullptr;
    changed += snapshot->count("added-records").value_or(0) + snapshot->count("deleted-records").value_or(0) +
               std::abs(deletes_in(snapshot) - deletes_in(parent));
  }
  return all_rows;
}

Delta TableChanges::delta(const Step& scanned) const {
  std::vector<Delta> parts;
  parts.reserve(added_.size() + removed_.size());
  for (dd::TableCatalogEntry* rows : added_) parts.push_back(added(scan(*rows, scanned.columns)));
  for (dd::TableCatalogEntry* rows : removed_) parts.push_back(removed(scan(*rows, scanned.columns)));
  return combined(parts);
}

Plan TableChanges::before(const Plan& scanned) const {
  return before_ != nullptr ? scan(*before_, scanned->columns) : scanned;
}

}  // namespace lochan::engine::refresh
