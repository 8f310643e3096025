#include "pipelines/runs/undoing.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/text.h"
#include "catalog/commit/commits.h"
#include "catalog/commit/heads.h"
#include "catalog/commit/versions.h"
#include "catalog/environments/namespaces.h"
#include "catalog/policies/reader_policy.h"
#include "catalog/tables/search.h"
#include "iceberg/history.h"
#include "metastore/stores/access/policies.h"
#include "metastore/stores/catalog/artifacts.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/lineage.h"
#include "metastore/stores/runs/builds.h"
#include "metastore/stores/runs/runs.h"
#include "pipelines/runs/runs.h"
#include "pipelines/runs/start.h"

namespace lochan::pipelines {
namespace {

struct Reversal {
  model::Table table;  // As it is now.
  model::EarlierTable earlier;

  [[nodiscard]] bool drops() const { return earlier.is_absent; }
  [[nodiscard]] bool undrops() const { return table.dropped_at.has_value(); }
};

Error cannot_undo(std::string_view why, std::string hint = {}) {
  return {ErrorKind::conflict, std::format("Nothing was undone, since {}.", why), std::move(hint)};
}

class Undo {
 public:
  Undo(catalog::Lake& lake, const Actor& actor, const Settings& settings, RunId undone)
      : lake_(lake), actor_(actor), settings_(settings), undone_(std::move(undone)) {}

  api::UndoneRun run(bool is_forced) {
    catalog::ChangeSet changes;
    lake_.metastore.read([&](Transaction& transaction) {
      find_reversals(transaction, is_forced);
      for (const Reversal& each : reversals_) {
        if (auto change = change_for(transaction, each)) {
          changes.writes.push_back(
              {{.name = each.table.name, .written_by = WorkId(id_), .run_id = id_, .must_exist = true},
               {.change = std::move(*change), .operation = "undo"}});
        }
      }
    });
    catalog::commit(lake_, actor_, changes, [&](Transaction& transaction) { finish(transaction); });
    api::UndoneRun shown{.id = id_, .undoes_run_id = undone_};
    for (const Reversal& each : reversals_) shown.tables.push_back(each.table.name.dotted());
    return shown;
  }

 private:
  void find_reversals(Transaction& transaction, bool is_forced) {
    require_idle(transaction, actor_.environment, require_run(transaction, actor_, undone_).repository);
    Texts written_since;
    for (model::RunWrite& write : stores::writes_of_run(transaction, undone_)) {
      auto table = stores::find(transaction, actor_.environment, write.table_id);
      if (!table || (table->dropped_at && write.earlier.is_absent)) continue;
      const bool is_as_left = table->changed_in == write.changed_in;
      // It is emptied instead, since the next run would make a dropped table anew, without its filters and masks.
      if (write.earlier.is_absent && table->is_managed() && stores::has_policies(transaction, table->id)) {
        write.earlier = {.schema_id = iceberg::schema_from_json(table->schema).id,
                         .state = model::TableState::not_published};
      }
      require_rights(transaction, reversals_.emplace_back(std::move(*table), std::move(write.earlier)));
      if (!is_as_left) written_since.push_back(reversals_.back().table.name.dotted());
    }
    if (reversals_.empty()) throw cannot_undo("no table has anything that this run wrote");
    std::ranges::sort(reversals_, {}, [](const Reversal& each) { return each.table.name.key(); });
    if (written_since.empty() || is_forced) return;
    std::ranges::sort(written_since);
    throw cannot_undo(std::format("{} changed after that run", join(written_since, ", ")),
                      "Undo the later runs first, or add --force to set those changes aside too.");
  }

  void require_rights(Transaction& transaction, const Reversal& reversal) const {
    const model::Table& table = reversal.table;
    if (!actor_.may(Action::read_table, table)) {
      actor_.caller.note_refusal(Action::read_table, actor_.scope_of(table));
      throw Error(ErrorKind::denied, "The run wrote a table that you may not read.",
                  "Ask an administrator to undo it.");
    }
    actor_.caller.require(reversal.drops() || reversal.undrops() ? Action::drop_table : Action::write_table,
                          actor_.scope_of(table));
    if (reversal.undrops()) actor_.caller.require(Action::create_table, actor_.table_scope(table.name));
    access::check_protection(transaction, actor_, "undo_run", table.name);
    if (!catalog::has_policy_in_any_snapshot(transaction, actor_, table)) return;
    throw Error(ErrorKind::denied,
                std::format("A row filter or mask on {} applies to you, and you cannot see all that would be undone.",
                            table.name.dotted()),
                "Undo it as a principal that no policy on it names.");
  }

  // Absent where a new head is enough.
  std::optional<work::Change> change_for(Transaction& transaction, const Reversal& reversal) const {
    const auto& [table, earlier] = reversal;
    const std::string name = table.name.dotted();
    if (reversal.drops()) return std::nullopt;
    if (reversal.undrops()) {
      if (table.purge_after <= now()) throw cannot_undo(name + " was deleted, and is past restoring");
      if (table.snapshot_id == earlier.snapshot_id && table.view_sql == earlier.view_sql) return std::nullopt;
      throw cannot_undo(name + " was deleted", "Bring it back with `lochan table undrop` first.");
    }
    if (table.is_view())
      return work::PutView{earlier.view_sql, earlier.view_columns, earlier.view_reads, earlier.view_sources};
    if (table.is_artifact()) {
      const auto version = stores::find_version(transaction, table.id, earlier.snapshot_id.value_or(0));
      if (!earlier.snapshot_id || (version && !version->deleted_at)) return std::nullopt;
      throw cannot_undo(std::format("the version that {} had before has been deleted", name));
    }
    const auto metadata = lake_.metadata(table);
    if (earlier.snapshot_id && metadata->find_snapshot(*earlier.snapshot_id) == nullptr) {
      throw cannot_undo(std::format("the snapshot that {} had before has expired", name),
                        "Set single tables back with `lochan table restore`.");
    }
    return work::IcebergCommit{.table_id = table.id,
                               .updates = iceberg::updates_back_to(*metadata, earlier.snapshot_id,
                                                                   static_cast<int>(earlier.schema_id.value_or(0))),
                               .restores = true};
  }

  void finish(Transaction& transaction) const {
    model::RunRecord run = stores::get(transaction, undone_);
    require_idle(transaction, actor_.environment, run.repository);
    std::map<TableId, model::CatalogVersion> replaced;
    for (const model::RunWrite& write : stores::writes_of_run(transaction, id_))
      replaced[write.table_id] = write.earlier.changed_in;
    for (const Reversal& each : reversals_) {
      const model::Table table = stores::get(transaction, actor_.environment, each.table.id);
      if (replaced.try_emplace(table.id, table.changed_in).first->second != each.table.changed_in)
        throw catalog::changed_meanwhile(table.name);
      set_head_back(transaction, table, each);
      set_build_back(transaction, table, each.earlier);
    }
    const Time time = now();
    stores::insert(transaction, model::RunRecord{{.id = id_,
                                                  .repository = run.repository,
                                                  .project_version_id = run.project_version_id,
                                                  .commit_sha = run.commit_sha,
                                                  .kind = model::RunKind::undo,
                                                  .origin = {.undoes_run_id = undone_},
                                                  .publish = project::Publish::all_or_nothing,
                                                  .status = model::RunStatus::succeeded,
                                                  .created_at = time,
                                                  .started_at = time,
                                                  .finished_at = time},
                                                 run.environment_id,
                                                 actor_.caller.id,
                                                 actor_.caller.id,
                                                 0,
                                                 run.branch_id});
    access::admit_write(transaction, actor_, "undo_run", {});
    actor_.audit(transaction, "RUN_UNDONE", {}, {{"run_id", id_}, {"undoes_run_id", undone_}});
  }

  // All that the commit itself has not set back. `before` is the table as that left it.
  void set_head_back(Transaction& transaction, const model::Table& before, const Reversal& reversal) const {
    const model::EarlierTable& earlier = reversal.earlier;
    model::Table table = before;
    if (reversal.drops()) {
      table.dropped_at = now();
      table.purge_after = *table.dropped_at + std::chrono::days(settings_.undo_days);
      actor_.audit(transaction, "TABLE_DROPPED", table.name,
                   {{"table_id", table.id}, {"purge_after", table.purge_after}});
    } else {
      table.state = earlier.state;
      table.kept_by = earlier.kept_by;
      if (reversal.undrops()) bring_back(transaction, table);
      if (table.is_artifact()) {
        table.snapshot_id = earlier.snapshot_id;
        table.size_bytes = earlier.size_bytes;
        table.file_count = earlier.file_count;
        table.content_version = stores::next_content_version(transaction);
      }
    }
    model::TableHead head = table.head();
    if (head != before.head()) {
      head = catalog::revise_head(transaction, actor_.environment, table);
      catalog::note_run_write(transaction, id_, table.id, head, &before);
      catalog::index_for_search(transaction, actor_.environment, table.id);
    }
    // On a branch, the earlier state may be one that a run on `main` left.
    if (actor_.environment.is_main() || earlier.changed_in != before.forked_from)
      stores::renumber_run_write(transaction, table.id, earlier.changed_in, head.changed_in);
  }

  void bring_back(Transaction& transaction, model::Table& table) const {
    if (stores::find_table_id(transaction, actor_.environment, table.name))
      throw cannot_undo(std::format("another table has the name {} now", table.name.dotted()),
                        "Rename or delete that first.");
    catalog::ensure_namespace(transaction, actor_, table.name.namespace_path);
    table.dropped_at = table.purge_after = std::nullopt;
    table.last_write_at = now();
    actor_.audit(transaction, "TABLE_UNDROPPED", table.name, {{"table_id", table.id}});
  }

  // With no basis, its next task reaches a worker, which goes by the record in the snapshot.
  void set_build_back(Transaction& transaction, const model::Table& table, const model::EarlierTable& earlier) const {
    const BranchId branch = actor_.environment.working_branch();
    if (const auto& account = earlier.last_build) {
      stores::put_build(transaction, branch, table,
                        {.last_run = *account, .last_build = *account, .fresh_at = earlier.fresh_at});
    } else {
      stores::remove_build(transaction, branch, table.name);
    }
  }

  catalog::Lake& lake_;
  const Actor& actor_;
  const Settings& settings_;
  RunId undone_;
  RunId id_ = RunId::make();
  std::vector<Reversal> reversals_;
};

}  // namespace

api::UndoneRun undo_run(catalog::Lake& lake, const Actor& actor, const Settings& settings, const RunId& id,
                        const api::UndoRun& request) {
  return Undo(lake, actor, settings, id).run(request.force);
}

}  // namespace lochan::pipelines
