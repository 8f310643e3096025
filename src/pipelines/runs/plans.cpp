#include "pipelines/runs/plans.h"

#include <algorithm>
#include <format>
#include <set>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/text.h"
#include "catalog/commit/commits.h"
#include "catalog/commit/heads.h"
#include "catalog/lineage/lineage.h"
#include "catalog/policies/reader_policy.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/environments.h"
#include "metastore/stores/catalog/lineage.h"
#include "metastore/stores/deploys/versions.h"
#include "metastore/stores/runs/builds.h"
#include "metastore/stores/runs/runs.h"
#include "metastore/stores/runs/tasks.h"
#include "pipelines/deploys/versions.h"
#include "pipelines/runs/builds.h"
#include "project/graph.h"

namespace lochan::pipelines {
namespace {

std::set<std::string> assets_differing(const project::Manifest& before, const project::Manifest& after) {
  const project::ManifestChanges changes = project::diff_manifests(&before, after);
  std::set<std::string> names;
  for (const Texts* some :
       {&changes.added, &changes.materialization_changed, &changes.sql_changed, &changes.metadata_changed})
    names.insert(some->begin(), some->end());
  return names;
}

// One plan's build of a task's table.
class Adoption {
 public:
  Adoption(Transaction& transaction, const Actor& actor, const model::TaskRecord& task, model::BuildRecord build)
      : transaction_(transaction),
        actor_(actor),
        task_(task),
        build_(std::move(build)),
        plan_(actor.environment.on({.branch = build_.branch_id})),
        planned_(catalog::find_table(transaction, plan_, task.asset)),
        present_(catalog::find_table(transaction, actor.environment, task.asset)) {}

  [[nodiscard]] bool is_sound(const std::string& definition) const {
    if (!build_.basis || build_.basis->definition != definition || !planned_) return false;
    return is_as_built(*planned_, *build_.basis) && was_ordinary_run() && follows_present(*planned_) &&
           may_write(*planned_) && std::ranges::all_of(build_.basis->inputs.stamps, [&](const auto& each) {
             return is_same_input(each.first, each.second);
           });
  }

  void carry_out() {
    model::Table table = *planned_;
    table.built_by = task_.spec.context.repository;
    const BranchId& hidden = actor_.environment.at.run_branch;
    catalog::put_head(transaction_, catalog::next_view(transaction_, actor_.environment), table,
                      present_ ? &*present_ : nullptr, true);
    stores::copy_records(transaction_, table, hidden, task_.run_id);
    if (const auto known = stores::find_column_lineage(transaction_, build_.branch_id, task_.asset))
      stores::put_column_lineage(transaction_, hidden, known->table_name, table.built_by, known->lineage);
    stores::put_build(transaction_, hidden, table, build_);
    build_.adopted_by = task_.run_id;
    stores::put_build(transaction_, build_.branch_id, table, build_);
  }

 private:
  // The build is all that has happened to it on the plan's branch.
  [[nodiscard]] bool is_as_built(const model::Table& table, const model::BuildBasis& basis) const {
    return table.head_branch_id == build_.branch_id && table.own_commits == 1 && !table.is_under_policy &&
           table.state == model::TableState::published && catalog::content_stamp(table, std::nullopt) == basis.target;
  }

  // Any other might have dropped rows that only the table had.
  [[nodiscard]] bool was_ordinary_run() const {
    const auto run = stores::find(transaction_, build_.last_build.run_id);
    return run && !run->selection.full_refresh && !run->selection.restate_from;
  }

  [[nodiscard]] bool follows_present(const model::Table& table) const {
    if (!present_) return !table.forked_from && !stores::find(transaction_, table.id);
    return present_->id == table.id && table.forked_from == present_->changed_in;
  }

  [[nodiscard]] bool may_write(const model::Table& table) const {
    if (access::is_held_back(transaction_, actor_)) return false;
    if (present_) return sees_whole(Action::write_table, *present_);
    const std::string& path = table.name.namespace_path;
    return actor_.caller.may(Action::create_table, actor_.table_scope(table.name)) &&
           (stores::find_namespace(transaction_, actor_.environment.main_branch(), path) ||
            actor_.caller.may(Action::create_namespace, actor_.scope(path)));
  }

  [[nodiscard]] bool sees_whole(Action action, const model::Table& table) const {
    return actor_.may(action, table) && !catalog::policy_for(transaction_, actor_, table);
  }

  // It read a past state of the same table of `main`, or what this run has adopted too.
  [[nodiscard]] bool is_same_input(const std::string& key, const std::string& stamp) const {
    const auto read = catalog::find_table(transaction_, plan_, key);
    const auto input = catalog::find_table(transaction_, actor_.environment, key);
    if (!read || !input || read->id != input->id || catalog::content_stamp(*read, std::nullopt) != stamp ||
        !sees_whole(Action::read_table, *input))
      return false;
    // No refresh takes rows out of a table that only gains them, so the plan's must be the ones that this run would
    // add.
    if (task_.spec.asset->write != project::Write::replace && catalog::content_stamp(*input, std::nullopt) != stamp)
      return false;
    if (read->head_branch_id != build_.branch_id) return true;
    const auto build = stores::find_build(transaction_, build_.branch_id, key);
    return build && build->adopted_by == task_.run_id && read->own_commits == 1;
  }

  Transaction& transaction_;
  const Actor& actor_;
  const model::TaskRecord& task_;
  model::BuildRecord build_;
  model::Environment plan_;
  std::optional<model::Table> planned_, present_;
};

}  // namespace

Texts changed_assets(Transaction& transaction, const model::Environment& environment,
                     const model::ProjectVersion& version) {
  const ProjectVersionId deployed = current_version_id(transaction, environment, version.repository);
  std::map<RunId, ProjectVersionId> versions;
  std::map<ProjectVersionId, std::set<std::string>> differing;
  const auto has_changed = [&](const project::Asset& asset) {
    const auto table = catalog::find_table(transaction, environment, asset.name);
    const auto build = stores::find_build(transaction, environment.working_branch(), asset.name);
    if (!table || !build || table->state == model::TableState::not_published) return true;
    const auto [known, is_new] = versions.try_emplace(build->last_run.run_id, deployed);
    if (const auto run = is_new ? stores::find(transaction, known->first) : std::nullopt)
      known->second = run->project_version_id;
    const ProjectVersionId& built_by = known->second;
    if (!built_by) return true;
    if (!differing.contains(built_by))
      differing[built_by] = assets_differing(stores::manifest_of(transaction, built_by), version.manifest);
    return differing[built_by].contains(asset.name);
  };
  Texts names;
  for (const project::Asset& asset : version.manifest.assets) {
    if (has_changed(asset)) names.push_back(asset.name);
  }
  return names;
}

std::string adopt_planned_table(Transaction& transaction, const Actor& actor, const model::TaskRecord& task) {
  const model::TaskSpec& spec = task.spec;
  const model::BranchChoice& at = actor.environment.at;
  if (!at.run_branch || at.branch || !spec.asset || spec.full_refresh || spec.restate_from) return {};
  // Its versions would be dated by the plan.
  if (spec.asset->write == project::Write::history && spec.asset->valid_from.empty()) return {};
  for (model::BuildRecord& build : stores::planned_builds(transaction, actor.environment.id, task.asset)) {
    const BranchId plan = build.branch_id;
    Adoption adoption(transaction, actor, task, std::move(build));
    if (!adoption.is_sound(definition_of(*spec.asset, spec.checks))) continue;
    adoption.carry_out();
    return stores::find(transaction, plan).value_or(model::Branch()).name;
  }
  return {};
}

Texts key_of_asset(Transaction& transaction, const model::Table& table) {
  const auto build = stores::find_build(transaction, table.branch_id, table.name.key());
  const TaskId id = build ? stores::find_task_id(transaction, build->last_run.run_id, table.name.key()) : TaskId();
  const model::TaskSpec spec = id ? stores::get(transaction, id).spec : model::TaskSpec();
  if (!spec.asset) return {};
  Texts key = spec.asset->key;
  if (spec.asset->write == project::Write::history) key.push_back(spec.asset->history_columns().front());
  if (!key.empty()) return key;
  for (const api::Column& column : catalog::columns_of(table)) {
    const auto is_unique = [&](const project::Check& check) {
      const std::string name = to_lower(check.name);
      return name == to_lower("unique_" + column.name) ||
             name == to_lower(std::format("unique_{}_{}", table.name.name, column.name));
    };
    if (std::ranges::any_of(spec.checks, is_unique)) return {column.name};
  }
  return {};
}

}  // namespace lochan::pipelines
