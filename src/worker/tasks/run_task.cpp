#include "worker/tasks/run_task.h"

#include <algorithm>
#include <format>
#include <future>

#include "base/hash.h"
#include "base/invariant.h"
#include "base/text.h"
#include "worker/ingest/source_task.h"
#include "worker/programs/python_artifacts.h"
#include "worker/programs/python_task.h"
#include "worker/tasks/asset_rows.h"
#include "worker/tasks/column_lineage.h"
#include "worker/tasks/source_lines.h"
#include "worker/tasks/task_checks.h"
#include "worker/write/view_plan.h"

namespace lochan::worker {
namespace {

Inputs::Request inputs_wanted_by(const work::BuildTask& task) {
  Inputs::Request wanted{.has_target = task.asset.has_value(), .is_for_dbt = task.is_of_dbt};
  const auto add = [&](const std::string& sql, const Texts& reads) {
    wanted.tables.insert(wanted.tables.end(), reads.begin(), reads.end());
    wanted.lists_catalog = wanted.lists_catalog || engine::lists_catalog(sql);
  };
  for (const project::Check& check : task.checks) add(check.sql, check.reads);
  if (!task.asset) return wanted;
  const project::Asset& asset = *task.asset;
  // Checks read the staged table, so the published one matters only to the asset itself.
  std::erase_if(wanted.tables, [&](const std::string& table) { return to_lower(table) == task.table.key(); });
  if (asset.is_copied()) return wanted;
  wanted.takes_artifacts = asset.is_python();
  if (asset.runs_program()) {
    wanted.tables.insert(wanted.tables.end(), asset.reads.begin(), asset.reads.end());
  } else {
    add(asset.sql, asset.reads);
  }
  if (asset.write != project::Write::replace) wanted.tables.push_back(task.table.dotted());
  return wanted;
}

void check_unbuilt_table(Job& job, const work::BuildTask& task, Inputs& inputs) {
  work::TaskBuilt built;
  // A test of dbt's need not read the table that it goes with.
  if (inputs.find(task.table.dotted()) != nullptr && task.table.dotted() != project::table_of_loose_checks) {
    const work::Relation& source = inputs.relation(task.table.dotted());
    if (!source.metadata.empty()) built.checked = checked_table(iceberg::parse_metadata(source.metadata));
  }
  dbt::Renderer renderer(job, inputs);
  run_checks(job, inputs, renderer, task, built);
  job.finish({.outcome = std::move(built)});
}

class AssetBuild {
 public:
  AssetBuild(Job& job, const work::BuildTask& task, project::Asset asset, Inputs& inputs)
      : job_(job), task_(task), asset_(std::move(asset)), inputs_(inputs) {}

  void run() {
    if (is_captured(task_)) {
      check_captured();
    } else if (asset_.is_copied()) {
      copy_source();
    } else if (asset_.dbt) {
      build_by_dbt(*asset_.dbt);
    } else if (asset_.is_artifact()) {
      build_artifact();
    } else if (asset_.materialize == project::Materialize::view) {
      build_view();
    } else {
      build_table();
    }
  }

 private:
  [[nodiscard]] Target target() const { return {task_.table, inputs_.target()}; }

  // Its rows are published already, together with those of the source's other tables.
  void check_captured() {
    const Target published = target();
    if (!task_.checks.empty()) check_staged(published.metadata);
    job_.finish({.outcome = built_});
  }

  void copy_source() {
    const auto table = stage_source(job_, task_, target());
    if (auto change = plan_and_check(*table)) publish_rows(*table, std::move(*change));
  }

  void build_artifact() {
    if (inputs_.target().kind.value_or(model::TableKind::artifact) != model::TableKind::artifact) {
      throw Error(ErrorKind::conflict, std::format("The name {} belongs to a table or view.", asset_.name),
                  "Delete that first, or rename the asset.");
    }
    work::TableChange change;
    build([&](const std::string&) {
      change.change = stage_artifact(job_, asset_, run_python(job_, asset_, inputs_, {}));
    });
    change.sources = inputs_.sources();
    change.lineage = opaque_lineage(asset_);
    change.derived = lineage_of_artifact(inputs_, {.program = asset_.fingerprint, .reads = asset_.reads});
    note_basis();
    publish(std::move(change), "Publishing.");
  }

  void build_by_dbt(const project::DbtNode& node) {
    try {
      rendered_ = renderer_.build(asset_, node);
    } catch (const dbt::TemplateError&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid && error.kind() != ErrorKind::schema_mismatch) throw;
      throw Error(error.kind(), std::format("{}: {}", asset_.path, error.what()), error.hint());
    }
    if (rendered_.table) {
      publish_script(*rendered_.table);
    } else if (!rendered_.sql.empty()) {
      build_rendered_query();
    } else if (inputs_.target().kind) {
      throw Error(ErrorKind::invalid, std::format("{}: Dropping the model's own table is not supported.", asset_.path),
                  "Delete it with `lochan table delete`.");
    } else {
      job_.log("It has left no table.");
      check();
      job_.finish({.outcome = built_});
    }
  }

  void build_rendered_query() {
    asset_.sql = engine::analyze_with_default_namespace(rendered_.sql).sql;
    const engine::StatementFacts facts = engine::analyze(asset_.sql);
    inputs_.add(facts.tables, facts.lists_catalog);
    asset_.reads = facts.tables;
    asset_.fingerprint = sha256_hex(facts.normalized);
    asset_.materialize == project::Materialize::view ? build_view() : build_table();
  }

  void publish_script(TableWrite& table) {
    const Making& making = rendered_.making;
    table.lineage.is_whole = table.lineage.is_whole && !rendered_.has_used_old_rows;
    table.derive(inputs_, making);
    built_from_ = inputs_.names();
    std::vector<model::TableRead> sources = inputs_.sources();
    std::erase_if(sources, [&](const model::TableRead& source) { return source.id == inputs_.target().id; });
    const model::ColumnLineage lineage = lineage_of_script(job_, inputs_, asset_, making);
    auto change = plan_and_check(table);
    if (!change) return;
    change->sources = std::move(sources);
    change->lineage = lineage;
    // Whatever goes on from its own rows does the same next time only if it has left them as they were.
    const bool is_settled = table.target().is_published && !table.lineage.is_whole && table.row_count() == 0;
    note_basis();
    if (!is_settled && asset_.write != project::Write::replace) built_.basis.reset();
    publish_rows(table, std::move(*change));
  }

  void check() { run_checks(job_, inputs_, renderer_, task_, built_); }

  void build_view() {
    work::TableChange change;
    build([&](const std::string& sql) { change = plan_view(job_, inputs_, task_.table, sql, engine::analyze(sql)); });
    auto& view = std::get<work::PutView>(change.change);
    if (task_.is_of_dbt) view.sql.insert(0, dbt_view_mark);
    for (const work::Relation* table : inputs_.with_those_beneath(rendered_.tables_of_values)) {
      if (!table->view_sql.empty()) continue;
      view.sources.push_back({.id = table->id, .name = table->name.dotted(), .gave_values = true});
      if (!std::ranges::contains(view.reads, table->name.key(), to_lower)) view.reads.push_back(table->name.dotted());
    }
    check();
    if (is_blocked()) {
      built_.rollback_outcome = model::RollbackOutcome::not_a_table;
      job_.log("The view was left as it was.");
      job_.finish({.outcome = built_});
      return;
    }
    change.lineage = described(change.lineage.value_or(model::ColumnLineage()), asset_);
    note_basis();
    publish(std::move(change), "Publishing the view.");
  }

  void build_table() {
    AssetRows rows(job_, task_, asset_, inputs_, target());
    if (task_.is_of_dbt) rows.table().keep_exact_types();
    rows.add_values(rendered_.values, rendered_.tables_of_values);
    std::vector<model::TableRead> sources;
    build([&](const std::string& sql) {
      sources = inputs_.sources();  // Without the table itself, and those that only checks read.
      rows.write(sql, files_);
    });
    built_.refresh = rows.account();
    auto change = plan_and_check(rows.table());
    if (!change) return;
    change->sources = std::move(sources);
    change->lineage = asset_.runs_program()
                          ? opaque_lineage(asset_)
                          : described(lineage_of(job_, inputs_, asset_.sql, rows.making()), asset_, rows.obstacle());
    note_basis();
    publish_rows(rows.table(), std::move(*change));
  }

  void build(const std::function<void(const std::string& sql)>& steps) {
    inputs_.open(asset_.reads);
    if (!asset_.reads.empty()) job_.log(std::format("Reading {}.", join(inputs_.names(), ", ")));
    try {
      steps(at_line(asset_.sql, asset_.sql_line));
      built_from_ = inputs_.names();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid && error.kind() != ErrorKind::schema_mismatch) throw;
      throw located(error, asset_);
    }
  }

  // The change that publishes the rows. If a check blocks that, it ends the job instead.
  std::optional<work::TableChange> plan_and_check(TableWrite& table) {
    work::TableChange change;
    write_unflushed(table.target(), files_, [&] { change = table.plan(); });
    const bool has_checks = !task_.checks.empty();
    auto flushed = std::async(has_checks ? std::launch::async : std::launch::deferred, [&] { files_.flush(); });
    job_.log(std::format("Staged {}.", counted(table.row_count(), "row")));
    if (has_checks) check_staged(table.staged(), table.lineage.is_whole);
    flushed.get();
    if (!is_blocked()) return change;
    withhold(table);
    return {};
  }

  void check_staged(const iceberg::TableMetadata& staged, bool has_only_new_rows = false) {
    const iceberg::Snapshot* snapshot = staged.current_snapshot();
    engine::Relation relation{.name = task_.table,
                              .fields = staged.schema().fields,
                              .metadata = std::make_shared<const iceberg::TableMetadata>(staged)};
    if (snapshot != nullptr) relation.snapshot = *snapshot;
    inputs_.stage(std::move(relation), has_only_new_rows);
    check();
    built_.checked = checked_table(staged);
  }

  [[nodiscard]] bool is_blocked() const { return has_failed_check(built_.checks, project::OnFailure::block); }

  void publish_rows(const TableWrite& table, work::TableChange change) {
    built_.is_kept = has_failed_check(built_.checks, project::OnFailure::keep);
    built_.rows_written = table.row_count();
    change.state = built_.is_kept ? model::TableState::kept : model::TableState::published;
    publish(std::move(change), built_.is_kept ? "Publishing, marked as kept." : "Publishing.");
  }

  void publish(work::TableChange change, std::string_view line) {
    invariant(built_.checks.size() == task_.checks.size() || asset_.is_artifact(), "all checks run before publishing");
    invariant(!is_blocked(), "a build that a check blocks is not published");
    job_.log(line);
    job_.finish({.outcome = built_, .change = std::move(change)});
  }

  // The staged files stay for `check rows`. A table that did not exist is registered, but cannot be read.
  void withhold(TableWrite& table) {
    using enum model::RollbackOutcome;
    if (inputs_.target().displaces) {
      // An empty table would take the place of the view that has its name.
      built_.rollback_outcome = not_a_table;
      built_.checked.reset();
      job_.log("The view was left as it was.");
      job_.finish({.outcome = built_});
      return;
    }
    const auto undone = built_.staged_files.emplace(table.files()).empty() ? nothing_written : rolled_back;
    built_.staged_lineage = table.lineage;
    built_.rollback_outcome = table.target().is_published ? undone : unpublished;
    std::optional<work::TableChange> change;
    if (!table.target().exists) change.emplace(table.plan_empty_table()).state = model::TableState::not_published;
    job_.log("Nothing was published.");
    job_.finish({.outcome = built_, .change = std::move(change)});
    table.hand_over_files();
  }

  // What the server needs to know how fresh the table is, and whether its next task can be skipped.
  void note_basis() {
    const std::string own_key = task_.table.key();
    model::BuildInputs basis;
    for (const std::string& name : inputs_.names()) {
      const std::string key = to_lower(name);
      if (key == own_key) continue;
      const work::Relation& input = inputs_.relation(name);
      basis.stamps[key] = input.stamp;
      if (!input.view_sql.empty() || !std::ranges::contains(built_from_, name)) continue;
      basis.built_from.push_back(key);
      if (input.fresh_at && (!built_.fresh_at || input.fresh_at < built_.fresh_at)) built_.fresh_at = input.fresh_at;
    }
    const bool reads_itself = std::ranges::contains(asset_.reads, own_key, to_lower);
    if (job_.session().variation().empty() && !reads_itself && !asset_.runs_program() && !renderer_.varies())
      built_.basis = std::move(basis);
  }

  Job& job_;
  const work::BuildTask& task_;
  project::Asset asset_;  // With its SQL, once dbt has rendered that.
  Inputs& inputs_;
  dbt::Renderer renderer_{job_, inputs_};
  dbt::BuiltNode rendered_;
  storage::JointFlush files_;
  work::TaskBuilt built_;
  Texts built_from_;  // What the asset read, as against its checks.
};

}  // namespace

void run_task(Job& job, const work::BuildTask& task) {
  if (is_captured(task)) await_capture(job);
  Inputs inputs(job, inputs_wanted_by(task));
  if (task.asset) {
    AssetBuild(job, task, *task.asset, inputs).run();
  } else {
    check_unbuilt_table(job, task, inputs);
  }
}

}  // namespace lochan::worker
