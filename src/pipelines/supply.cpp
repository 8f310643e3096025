#include "pipelines/supply.h"

#include <deque>
#include <map>
#include <set>

#include "base/text.h"
#include "pipelines/versions.h"

namespace lochan::pipelines {
namespace {

class SupplyWalk {
 public:
  SupplyWalk(Transaction& transaction, const catalog::Environment& environment)
      : transaction_(transaction), environment_(environment) {}

  Json from(const std::string& repository, const project::Selection& selection) {
    for (const project::PlannedTask& task : project::plan_run(line(repository).manifest, selection, {})) {
      if (task.asset != nullptr) need(repository, to_lower(task.name));
    }
    for (; !open_.empty(); open_.pop_front()) {
      const auto& [reader, key] = open_.front();
      follow(reader, key);
    }
    list_after_suppliers(repository);
    return std::move(runs_);
  }

 private:
  struct Line {
    project::Manifest manifest;
    std::map<std::string, const project::Asset*> assets;  // By key.
    std::set<std::string> needed;                         // Names.
    std::set<std::string> suppliers;
    bool is_listed = false;
  };

  Line& line(const std::string& repository) {
    const auto [found, is_new] = lines_.try_emplace(repository);
    if (!is_new) return found->second;
    const std::string id = current_version_id(transaction_, environment_, repository);
    found->second.manifest = project::manifest_from_json(
        transaction_.row("SELECT manifest FROM project_versions WHERE id = ?1", {id})["manifest"]);
    for (const project::Asset& asset : found->second.manifest.assets)
      found->second.assets[to_lower(asset.name)] = &asset;
    return found->second;
  }

  void need(const std::string& repository, const std::string& key) {
    const project::Asset& asset = *line(repository).assets.at(key);
    if (!line(repository).needed.insert(asset.name).second) return;
    for (const auto* inputs : {&asset.reads, &asset.depends_on}) {
      for (const std::string& input : *inputs) meet(repository, to_lower(input));
    }
  }

  void meet(const std::string& reader, const std::string& key) {
    if (met_.emplace(reader, key).second) open_.emplace_back(reader, key);
  }

  void follow(const std::string& reader, const std::string& key) {
    if (const std::string producer = producer_of(transaction_, environment_, key); !producer.empty()) {
      line(reader).suppliers.insert(producer);
      need(producer, key);
    } else if (const auto table = catalog::find_table(transaction_, environment_, key)) {
      for (const std::string& beneath : texts_of(table->row, "view_reads")) meet(reader, to_lower(beneath));
    }
  }

  // Repositories that read each other are cut where the walk returns.
  void list_after_suppliers(const std::string& repository) {
    Line& own = line(repository);
    if (std::exchange(own.is_listed, true)) return;
    for (const std::string& supplier : own.suppliers) list_after_suppliers(supplier);
    runs_.push_back({{"repository", repository}, {"select", own.needed}});
  }

  Transaction& transaction_;
  const catalog::Environment& environment_;
  std::map<std::string, Line> lines_;
  std::set<std::pair<std::string, std::string>> met_;  // A reading line, and a table's key.
  std::deque<std::pair<std::string, std::string>> open_;
  Json runs_ = Json::array();
};

}  // namespace

project::Selection selection_of_job(const project::Job& job) {
  return {.select = job.select, .upstream = job.upstream, .downstream = job.downstream};
}

std::vector<std::string> inputs_of(const project::Manifest& manifest, const project::Selection& selection) {
  std::set<std::string> inputs;
  const auto plan = project::plan_run(manifest, selection, {});
  for (const project::PlannedTask& task : plan) {
    if (task.asset == nullptr) continue;
    for (const std::string& name : task.asset->reads) inputs.insert(to_lower(name));
  }
  for (const project::PlannedTask& task : plan) {
    if (task.asset != nullptr) inputs.erase(to_lower(task.name));
  }
  return {inputs.begin(), inputs.end()};
}

Json with_tables_beneath(Transaction& transaction, const std::string& environment_id, std::vector<std::string> keys) {
  Json tables = Json::array();
  std::set<std::string> seen;
  while (!keys.empty()) {
    const std::string key = to_lower(keys.back());
    keys.pop_back();
    if (!seen.insert(key).second) continue;
    Json row = transaction.row(
        "SELECT key, content_version, fresh_at, view_reads FROM tables WHERE environment_id = ?1 "
        "AND key = ?2 AND dropped_at IS NULL",
        {environment_id, key});
    if (row.is_null()) continue;
    std::ranges::move(texts_of(row, "view_reads"), std::back_inserter(keys));
    tables.push_back(std::move(row));
  }
  return tables;
}

Json supplying_runs(Transaction& transaction, const catalog::Environment& environment, const std::string& repository,
                    const project::Selection& selection) {
  return SupplyWalk(transaction, environment).from(repository, selection);
}

}  // namespace lochan::pipelines
