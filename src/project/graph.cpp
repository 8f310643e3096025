#include "project/graph.h"

#include <algorithm>
#include <format>
#include <map>
#include <tuple>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "project/dependencies.h"
#include "project/load.h"

namespace lochan::project {
namespace {

using Nodes = Dependencies::Nodes;

// Its nodes are the manifest's assets, then the outside tables that have checks.
class Planner {
 public:
  explicit Planner(const Manifest& manifest) : manifest_(manifest), assets_(&manifest.assets) {
    for (const Asset& asset : manifest.assets) node_for(asset.name);
    for (const Check& check : manifest.checks) {
      const std::size_t node = node_for(check.table);
      tasks_[node].checks.push_back(&check);
    }
    graph_ = Dependencies(tasks_.size());
    is_planned_.resize(tasks_.size());
    for (std::size_t node = 0; node < assets_->size(); ++node) {
      for (const std::size_t needed : nodes_of((*assets_)[node].depends_on)) graph_.add(node, needed);
    }
  }

  std::vector<PlannedTask> plan(const Selection& selection, const std::set<std::string>& kept_table_keys) {
    select(selection);
    if (manifest_.is_dbt()) add_tests_of_selected(selection);
    add_source_checks(kept_table_keys);
    order_source_checks();
    return ordered_tasks();
  }

 private:
  std::size_t node_for(const std::string& table) {
    const auto [entry, is_new] = nodes_.try_emplace(to_lower(table), tasks_.size());
    if (is_new) tasks_.push_back({.name = table});
    return entry->second;
  }

  [[nodiscard]] Nodes nodes_of(const std::vector<std::string>& tables) const {
    Nodes found;
    for (const std::string& table : tables) {
      if (const auto entry = nodes_.find(to_lower(table)); entry != nodes_.end()) found.push_back(entry->second);
    }
    return found;
  }

  [[nodiscard]] bool is_asset(std::size_t node) const { return node < assets_->size(); }

  void select(const Selection& selection) {
    const bool takes_default =
        selection.select.empty() && selection.exclude.empty() && !manifest_.default_selection.empty();
    const Texts selectors = takes_default ? Texts{manifest_.default_selection} : selection.select;
    const auto chosen = selected_tables(manifest_, selectors, selection.changes);
    const auto excluded = selected_tables(manifest_, selection.exclude, selection.changes);
    for (const auto& [key, node] : nodes_) is_planned_[node] = selectors.empty() || chosen.contains(key);
    const Nodes matched = planned_nodes();
    const auto above = graph_.closure(selection.upstream ? matched : Nodes{});
    const auto below = graph_.reversed().closure(selection.downstream ? matched : Nodes{});
    for (std::size_t node = 0; node < tasks_.size(); ++node) {
      // dbt also tests a source that no chosen model reads.
      is_planned_[node] = (is_asset(node) || manifest_.is_dbt()) && (is_planned_[node] || above[node] || below[node]) &&
                          !excluded.contains(to_lower(tasks_[node].name));
      if (is_planned_[node] && is_asset(node)) tasks_[node].asset = &(*assets_)[node];
    }
  }

  [[nodiscard]] Nodes planned_nodes() const {
    Nodes nodes;
    for (std::size_t node = 0; node < tasks_.size(); ++node) {
      if (is_planned_[node]) nodes.push_back(node);
    }
    return nodes;
  }

  // As in dbt, a test runs when any of its tables is built, although it goes with another.
  void add_tests_of_selected(const Selection& selection) {
    const auto excluded = selected_tables(manifest_, selection.exclude, selection.changes);
    const auto is_built = [&](std::size_t node) { return tasks_[node].asset != nullptr; };
    for (std::size_t node = 0; node < assets_->size(); ++node) {
      if (is_planned_[node] || excluded.contains(to_lower(tasks_[node].name))) continue;
      std::vector<const Check*> wanted = tasks_[node].checks;
      std::erase_if(wanted, [&](const Check* check) { return std::ranges::none_of(nodes_of(check->reads), is_built); });
      if (wanted.empty()) continue;
      tasks_[node].checks = std::move(wanted);
      is_planned_[node] = true;
    }
  }

  // Follows what the run will read, which for a view is what the view reads.
  void add_source_checks(const std::set<std::string>& kept_table_keys) {
    std::vector<bool> is_read = is_planned_;
    Nodes pending = planned_nodes();
    const auto read = [&](const std::vector<std::string>& tables) {
      for (const std::size_t node : nodes_of(tables)) {
        if (!is_read[node]) pending.push_back(node);
        is_read[node] = true;
      }
    };
    while (!pending.empty()) {
      const std::size_t node = pending.back();
      pending.pop_back();
      const PlannedTask& task = tasks_[node];
      // dbt reads a source's files wherever it is named, so its table must follow them.
      if (is_asset(node) && (*assets_)[node].dbt.value_or(DbtNode()).id.starts_with("source.")) {
        tasks_[node].asset = &(*assets_)[node];
        is_planned_[node] = true;
      }
      if (task.asset != nullptr || (is_asset(node) && (*assets_)[node].materialize == Materialize::view)) {
        read((*assets_)[node].reads);
      } else if (!is_asset(node) || kept_table_keys.contains(to_lower(task.name))) {
        // With no checks to pass, only a rebuild may clear the mark.
        is_planned_[node] = !task.checks.empty();
        tasks_[node].is_kept_check = is_asset(node);
      }
      if (!is_planned_[node]) continue;
      for (const Check* check : task.checks) read(check->reads);
    }
  }

  // An outside table is checked before its readers, and where possible after what its checks read.
  void order_source_checks() {
    for (std::size_t node = 0; node < assets_->size(); ++node) {
      for (const std::size_t needed : nodes_of((*assets_)[node].reads)) {
        if (!is_asset(needed)) graph_.add(node, needed);
      }
    }
    for (const std::size_t node : planned_nodes()) {
      for (const Check* check : tasks_[node].checks) {
        for (const std::size_t needed : nodes_of(check->reads)) {
          if (needed != node && !(is_asset(node) && is_asset(needed))) graph_.add_unless_cyclic(node, needed);
        }
      }
    }
  }

  std::vector<PlannedTask> ordered_tasks() {
    std::vector<PlannedTask> ordered;
    // For each node, the positions of the tasks that whoever needs the node must wait for.
    std::vector<Nodes> waits(tasks_.size());
    Nodes counted_for(tasks_.size(), tasks_.size());
    for (const std::size_t node : graph_.order().nodes) {
      Nodes earlier;
      for (const std::size_t needed : graph_.needs(node)) {
        for (const std::size_t position : waits[needed]) {
          if (std::exchange(counted_for[position], node) != node) earlier.push_back(position);
        }
      }
      if (is_planned_[node]) {
        std::ranges::sort(earlier);
        for (const std::size_t position : earlier) tasks_[node].after.push_back(ordered[position].name);
        earlier = {ordered.size()};
        ordered.push_back(std::move(tasks_[node]));
      }
      waits[node] = std::move(earlier);
    }
    return ordered;
  }

  const Manifest& manifest_;
  const std::vector<Asset>* assets_;
  std::unordered_map<std::string, std::size_t> nodes_;
  std::vector<PlannedTask> tasks_;
  std::vector<bool> is_planned_;
  Dependencies graph_{0};
};

using CheckRules = std::set<std::tuple<std::string, std::string, std::string, OnFailure>>;

std::map<std::string, CheckRules> checks_by_table(const Manifest& manifest) {
  std::map<std::string, CheckRules> rules;
  for (const Check& check : manifest.checks) {
    rules[to_lower(check.table)].emplace(check.name, check.dbt ? check.dbt->fingerprint : check.sql + check.verdict_sql,
                                         check.description, check.on_failure);
  }
  return rules;
}

auto materialization_of(const Asset& asset) { return std::tie(asset.materialize, asset.write, asset.watermark); }

auto metadata_of(const Asset& asset) {
  return std::tie(asset.name, asset.description, asset.owner, asset.tags, asset.columns, asset.evolve_schema,
                  asset.retries, asset.retry_delay_seconds, asset.timeout_seconds, asset.details, asset.valid_from,
                  asset.close_missing, asset.refresh, asset.partition_by, asset.sort_by);
}

// Sorts the items into added and removed ones, and calls `compare` on the rest.
template <typename Item>
void pair_up(const std::vector<Item>& before, const std::vector<Item>& after, const auto& key_of, Texts& added,
             Texts& removed, const auto& compare) {
  std::map<std::string, const Item*> unpaired;
  for (const Item& item : before) unpaired[key_of(item.name)] = &item;
  for (const Item& item : after) {
    if (const auto old = unpaired.extract(key_of(item.name))) {
      compare(*old.mapped(), item);
    } else {
      added.push_back(item.name);
    }
  }
  for (const auto& entry : unpaired) removed.push_back(entry.second->name);
}

}  // namespace

std::vector<PlannedTask> plan_run(const Manifest& manifest, const Selection& selection,
                                  const std::set<std::string>& kept_table_keys) {
  return Planner(manifest).plan(selection, kept_table_keys);
}

ManifestChanges diff_manifests(const Manifest* before, const Manifest& after) {
  const Manifest nothing;
  const Manifest& old = before != nullptr ? *before : nothing;
  auto old_checks = checks_by_table(old);
  auto new_checks = checks_by_table(after);
  ManifestChanges changes;
  pair_up(old.assets, after.assets, to_lower, changes.added, changes.removed, [&](const Asset& was, const Asset& is) {
    const std::string key = to_lower(is.name);
    if (materialization_of(was) != materialization_of(is)) changes.materialization_changed.push_back(is.name);
    if (was.fingerprint != is.fingerprint) changes.sql_changed.push_back(is.name);
    if (metadata_of(was) != metadata_of(is) || old_checks[key] != new_checks[key])
      changes.metadata_changed.push_back(is.name);
  });
  pair_up(old.jobs, after.jobs, std::identity{}, changes.jobs_added, changes.jobs_removed,
          [&](const Job& was, const Job& is) {
            if (was != is) changes.jobs_changed.push_back(is.name);
          });
  for (Texts* names : {&changes.added, &changes.removed, &changes.materialization_changed, &changes.sql_changed,
                       &changes.metadata_changed, &changes.jobs_added, &changes.jobs_removed, &changes.jobs_changed})
    std::ranges::sort(*names);
  return changes;
}

}  // namespace lochan::project
