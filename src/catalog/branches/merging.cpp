#include "catalog/branches/merging.h"

#include <format>
#include <ranges>
#include <set>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/invariant.h"
#include "base/text.h"
#include "catalog/branches/access.h"
#include "catalog/branches/branches.h"
#include "catalog/branches/endings.h"
#include "catalog/commit/heads.h"
#include "catalog/commit/landing.h"
#include "catalog/commit/publication.h"
#include "catalog/environments/namespaces.h"
#include "catalog/environments/ownership.h"
#include "catalog/policies/reader_policy.h"
#include "catalog/tables/search.h"
#include "iceberg/metadata.h"
#include "metastore/stores/access/policies.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/heads.h"
#include "metastore/stores/catalog/lineage.h"

namespace lochan::catalog {
namespace {

constexpr int merge_tries_max = 10;

const model::Table* parents_table(const ForkedTable& forked) { return forked.in_parent ? &*forked.in_parent : nullptr; }

bool has_same_files(const ForkedTable& one, const ForkedTable& other) {
  const auto file_in_parent = [](const ForkedTable& each) {
    return each.in_parent ? each.in_parent->metadata_location : "";
  };
  return one.table.id == other.table.id && one.table.head() == other.table.head() &&
         file_in_parent(one) == file_in_parent(other);
}

// The step of a merge that runs in its transaction.
class Handover {
 public:
  Handover(Transaction& transaction, const Actor& actor, const model::CatalogView& view, const Merge& merge)
      : transaction_(transaction), actor_(actor), view_(view), merge_(merge) {}

  void run(std::span<const ForkedTable> tables, std::span<Version> versions) {
    const bool leaves_some = abandon_all_but(tables);
    const BranchId& branch = merge_.branch.id;
    if (leaves_some || !merge_.run) stores::forget_records_without_head(transaction_, branch);
    if (!merge_.run) stores::move_check_results(transaction_, branch, view_.branch);
    for (auto&& [forked, version] : std::views::zip(tables, versions)) {
      prepare(forked, version.table);
      if (forked.in_parent && forked.in_parent->head_branch_id == view_.branch)
        end_head(transaction_, view_, version.table, *forked.in_parent);
    }
    for (auto&& [forked, version] : std::views::zip(tables, versions)) hand_over(forked, version);
    stores::move_records(transaction_, branch, actor_.environment, merge_.run ? time_ : merge_.branch.as_of);
  }

 private:
  bool abandon_all_but(std::span<const ForkedTable> tables) {
    if (stores::count_tables_changed_on(transaction_, merge_.branch.id) == std::ssize(tables)) return false;
    std::set<TableId> merged;
    for (const ForkedTable& forked : tables) merged.insert(forked.table.id);
    for (const model::Table& table : stores::tables_changed_on(transaction_, merge_.branch.id)) {
      if (!merged.contains(table.id)) abandon_table(transaction_, actor_.environment, table);
    }
    return true;
  }

  // For the parent, all of it happens now.
  void prepare(const ForkedTable& forked, model::Table& table) {
    const model::Table* before = parents_table(forked);
    if (table.dropped_at) {
      table = *before;
      table.dropped_at = time_;
      table.purge_after = time_ + std::chrono::days(merge_.undo_days);
      return;
    }
    if (before == nullptr || before->dropped_at || before->name != table.name)
      table.name.namespace_path = ensure_namespace(transaction_, actor_, table.name.namespace_path);
    if (before != nullptr && table.content_version == before->content_version &&
        table.snapshot_id == before->snapshot_id)
      return;
    if (content_clock_ == 0) content_clock_ = stores::next_content_version(transaction_);
    table.merged_version = content_clock_;
    table.last_write_at = time_;
  }

  void hand_over(const ForkedTable& forked, Version& version) {
    const model::Table& table = version.table;
    const model::Table* before = parents_table(forked);
    const bool is_change = forked.table.changed_in != forked.table.forked_from;
    const model::TableHead head = begin_head(transaction_, view_, table, before, is_change);
    if (merge_.run) note_run_write(transaction_, merge_.run, table.id, head, before);
    if (actor_.environment.is_main()) settle_on_main(version, before);

    // The branch's file has become a new one, unless its table was dropped.
    if (table.dropped_at) {
      abandon_table(transaction_, actor_.environment, forked.table);
    } else {
      const bool is_spare = !version.written_file.empty() &&
                            iceberg::is_file_of_branch(forked.table.metadata_location) &&
                            storage::is_below(table.location, actor_.environment.managed_folder());
      stores::end_head(transaction_, {merge_.branch.id, view_.version}, table.id,
                       is_spare ? stores::HeadEnd::spare_file : stores::HeadEnd::replaced);
    }
    release_old_versions(transaction_, version);
  }

  void settle_on_main(const Version& version, const model::Table* before) {
    using model::TableIdentity;
    const model::Table& table = version.table;
    Updates<TableIdentity> updates;
    if (before == nullptr) {
      updates = {{&TableIdentity::created_at, time_}, {&TableIdentity::owner_id, actor_.caller.id}};
      if (table.is_managed()) updates.emplace_back(&TableIdentity::sweep_after, time_after(first_sweep_delay));
    }
    if (version.needs_maintenance && !table.untended_since) updates.emplace_back(&TableIdentity::untended_since, time_);
    if (!updates.empty()) stores::update(transaction_, table.id, updates);
    if (before == nullptr || table.name != before->name || table.dropped_at != before->dropped_at ||
        table.schema != before->schema || table.view_columns != before->view_columns ||
        table.project_docs != before->project_docs)
      index_for_search(transaction_, actor_.environment, table.id);
  }

  Transaction& transaction_;
  const Actor& actor_;
  const model::CatalogView& view_;
  const Merge& merge_;
  const Time time_ = now();
  std::int64_t content_clock_ = 0;
};

void try_to_merge(Lake& lake, const Actor& actor, const Merge& merge) {
  const std::vector<ForkedTable> tables = lake.metastore.read(merge.choose);
  confirm_ownership(lake, actor.environment);
  const auto write_version = [&](std::size_t place) {
    return merged_version(lake, actor.environment, tables[place].table, tables[place].in_parent);
  };
  const auto switch_heads = [&](Transaction& transaction, const model::CatalogView& view, std::span<Version> versions) {
    require_open_for_writing(transaction, actor.environment);
    require_ownership(transaction, actor.environment);
    const std::vector<ForkedTable> latest = merge.choose(transaction);
    if (!std::ranges::equal(tables, latest, has_same_files))
      throw Error(ErrorKind::commit_conflict, "Its tables keep changing.", "Try again.");
    invariant(std::ranges::none_of(latest, &ForkedTable::has_conflict), "a merge overwrites no change");
    Handover(transaction, actor, view, merge).run(latest, versions);
    merge.finish(transaction, latest);
  };
  land(lake, actor.environment, {CommitId::make(), tables.size(), write_version, switch_heads});
}

// Names those that the actor may read, and counts the others.
template <typename Test>
std::string names_where(const Actor& actor, std::span<const ForkedTable> tables, const Test& test) {
  Texts names;
  std::int64_t hidden = 0;
  for (const ForkedTable& forked : tables | std::views::filter(test)) {
    if (actor.may(Action::read_table, forked.table)) {
      names.push_back(forked.table.name.dotted());
    } else {
      ++hidden;
    }
  }
  if (hidden > 0) names.push_back(counted(hidden, "table") + " that you may not read");
  return join(names, ", ");
}

void refuse_unmergeable(const Actor& actor, std::span<const ForkedTable> tables) {
  if (const auto names = names_in_conflict(actor, tables); !names.empty()) {
    throw Error(ErrorKind::conflict,
                std::format("Nothing was merged, since main and the branch have both changed {}.", names),
                "Make a new branch, and make your changes again there.");
  }
  const auto is_under_policy = [](const ForkedTable& each) {
    return each.table.is_under_policy && !each.table.dropped_at;
  };
  if (const auto names = names_where(actor, tables, is_under_policy); !names.empty()) {
    throw Error(ErrorKind::denied,
                std::format("Nothing was merged, since a row filter or mask applied to whoever wrote {}.", names),
                "Make a new branch, and write it there as a principal that no policy names.");
  }
}

// The same rights as for making the change on `main` itself.
void require_rights_to_merge(Transaction& transaction, const Actor& actor, const ForkedTable& forked) {
  const auto& [table, before, has_conflict] = forked;
  const bool was_there = before && !before->dropped_at;
  const bool is_renamed = was_there && before->name != table.name;
  const auto require_on_earlier = [&](Action action) {
    if (actor.may(action, *before)) return;
    throw table_refusal(transaction, actor, action, before->name);
  };
  if (before && (table.dropped_at || !was_there || is_renamed)) require_on_earlier(Action::drop_table);
  access::check_protection(transaction, actor, "merge_branch", {});
  if (table.dropped_at) return;
  if (!was_there || is_renamed) actor.caller.require(Action::create_table, actor.table_scope(table.name));
  if (!before) return;
  if (is_renamed) require_on_earlier(Action::read_table);
  if (!is_renamed || table.metadata_location != before->metadata_location ||
      table.content_version != before->content_version)
    require_on_earlier(Action::write_table);
  if (!policy_for(transaction, actor, table)) return;
  throw Error(ErrorKind::denied,
              std::format("A row filter or mask on {} applies to you, so you would replace rows that you cannot see.",
                          table.name.dotted()),
              "Merge it as a principal that no policy on it names.");
}

void audit_merged_table(Transaction& transaction, const Actor& actor, const model::Branch& branch,
                        const ForkedTable& forked) {
  const auto& [table, before, has_conflict] = forked;
  AuditDetail detail = {{"table_id", table.id}, {"merged_branch", branch.name}};
  if (table.dropped_at) {
    actor.audit(transaction, "TABLE_DROPPED", before->name, detail);
    return;
  }
  if (!before) actor.audit(transaction, "TABLE_CREATED", table.name, detail);
  if (before && before->name != table.name) {
    AuditDetail renaming = detail;
    renaming["old_name"] = before->name.dotted();
    actor.audit(transaction, "TABLE_RENAMED", table.name, renaming);
  }
  detail.update({{"snapshot_id", table.snapshot_id}, {"operation", "merge"}});
  actor.audit(transaction, "TABLE_WRITE", table.name, detail);
}

}  // namespace

std::vector<ForkedTable> forked_tables(Transaction& transaction, const model::Environment& parent,
                                       const BranchId& branch) {
  std::vector<ForkedTable> tables;
  std::set<TableId> own;
  for (model::Table& table : stores::tables_changed_on(transaction, branch)) {
    own.insert(table.id);
    auto in_parent = stores::find(transaction, parent, table.id);
    if (table.dropped_at && (!in_parent || in_parent->dropped_at)) continue;
    const bool has_conflict = in_parent ? table.forked_from != in_parent->changed_in : table.forked_from.has_value();
    tables.push_back({std::move(table), std::move(in_parent), has_conflict});
  }
  for (ForkedTable& forked : tables) {
    const auto& [table, in_parent, has_conflict] = forked;
    if (table.dropped_at || (in_parent && !in_parent->dropped_at && in_parent->name == table.name)) continue;
    const TableId holder = stores::find_table_id(transaction, parent, table.name);
    forked.has_conflict |= holder && !own.contains(holder);
  }
  return tables;
}

// Policies belong to a table and not to its name, so whoever reads that name would see all.
void refuse_replacing_policies(Transaction& transaction, const Actor& actor, std::span<const ForkedTable> tables) {
  const auto takes_guarded_name = [&](const ForkedTable& each) {
    const TableId holder = stores::find_table_id(transaction, actor.environment, each.table.name);
    return !each.table.dropped_at && holder && holder != each.table.id && stores::has_policies(transaction, holder);
  };
  if (const auto names = names_where(actor, tables, takes_guarded_name); !names.empty()) {
    throw Error(ErrorKind::denied,
                std::format("Nothing was changed, since another table would take the place of {}, without its row "
                            "filters and masks.",
                            names),
                "Start over, and write into the table itself. CREATE OR REPLACE TABLE keeps its policies.");
  }
}

std::string names_in_conflict(const Actor& actor, std::span<const ForkedTable> tables) {
  return names_where(actor, tables, &ForkedTable::has_conflict);
}

void merge(Lake& lake, const Actor& actor, const Merge& merge) {
  for (int tries = 1;; ++tries) {
    try {
      try_to_merge(lake, actor, merge);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::commit_conflict || tries == merge_tries_max) throw;
    }
  }
}

api::MergedBranch merge_branch(Lake& lake, const Actor& actor, std::string_view name, int undo_days) {
  const model::Branch branch =
      lake.metastore.read([&](Transaction& transaction) { return require_branch(transaction, actor, name); });
  api::MergedBranch merged{.name = branch.name};
  const auto choose = [&](Transaction& transaction) {
    require_live_branch(transaction, actor.environment.on(branch.choice()));
    require_no_active_run(transaction, actor, branch);
    std::vector<ForkedTable> tables = forked_tables(transaction, actor.environment, branch.id);
    for (const ForkedTable& forked : tables) require_rights_to_merge(transaction, actor, forked);
    refuse_unmergeable(actor, tables);
    refuse_replacing_policies(transaction, actor, tables);
    return tables;
  };
  const auto finish = [&](Transaction& transaction, std::span<const ForkedTable> tables) {
    access::admit_write(transaction, actor, "merge_branch", {});
    merged.tables.clear();
    for (const ForkedTable& forked : tables) {
      audit_merged_table(transaction, actor, branch, forked);
      merged.tables.push_back(forked.table.name.dotted());
    }
    std::ranges::sort(merged.tables, {}, to_lower);
    merged.tables.erase(std::ranges::unique(merged.tables).begin(), merged.tables.end());
    actor.audit(transaction, "BRANCH_MERGED", {}, {{"branch", branch.name}, {"tables", tables.size()}});
    start_branch_over(transaction, actor.environment, branch);
  };
  if (!lake.metastore.read(choose).empty())
    merge(lake, actor, {.branch = branch, .undo_days = undo_days, .choose = choose, .finish = finish});
  return merged;
}

}  // namespace lochan::catalog
