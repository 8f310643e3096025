#include "pipelines/jobs/upstream.h"

#include <deque>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "metastore/stores/catalog/tables.h"
#include "metastore/stores/deploys/deployments.h"
#include "metastore/stores/deploys/versions.h"
#include "pipelines/deploys/versions.h"

namespace lochan::pipelines {
namespace {

class UpstreamWalk {
 public:
  UpstreamWalk(Transaction& transaction, const model::Environment& environment)
      : transaction_(transaction), environment_(environment) {}

  std::vector<model::UpstreamRun> from(const std::string& repository, const project::Selection& selection) {
    for (const project::PlannedTask& task : project::plan_run(line(repository).manifest, selection, {})) {
      if (task.asset != nullptr) need(repository, to_lower(task.name));
    }
    for (; !open_.empty(); open_.pop_front()) {
      const auto& [reader, key] = open_.front();
      follow(reader, key);
    }
    list_after_upstream(repository);
    return std::move(runs_);
  }

 private:
  struct Line {
    project::Manifest manifest;
    std::map<std::string, const project::Asset*> assets;  // By key.
    std::set<std::string> needed;                         // Names.
    std::set<std::string> upstream;
    bool is_listed = false;
  };

  Line& line(const std::string& repository) {
    const auto [found, is_new] = lines_.try_emplace(repository);
    if (!is_new) return found->second;
    found->second.manifest =
        stores::manifest_of(transaction_, current_version_id(transaction_, environment_, repository));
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
    if (const std::string producer = stores::producer_of(transaction_, environment_.id, key); !producer.empty()) {
      line(reader).upstream.insert(producer);
      need(producer, key);
    } else if (const auto table = stores::find_table(transaction_, environment_, key)) {
      for (const std::string& beneath : table->view_reads) meet(reader, to_lower(beneath));
    }
  }

  // Repositories that read each other are cut where the walk returns.
  void list_after_upstream(const std::string& repository) {
    Line& own = line(repository);
    if (std::exchange(own.is_listed, true)) return;
    for (const std::string& producer : own.upstream) list_after_upstream(producer);
    runs_.push_back({.repository = repository, .select = Texts(own.needed.begin(), own.needed.end())});
  }

  Transaction& transaction_;
  const model::Environment& environment_;
  std::map<std::string, Line> lines_;
  std::set<std::pair<std::string, std::string>> met_;  // A reading line, and a table's key.
  std::deque<std::pair<std::string, std::string>> open_;
  std::vector<model::UpstreamRun> runs_;
};

}  // namespace

project::Selection selection_of_job(const project::Job& job) {
  return {.select = job.select, .upstream = job.upstream, .downstream = job.downstream, .exclude = job.exclude};
}

Texts inputs_of(const project::Manifest& manifest, const project::Selection& selection) {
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

std::vector<model::Table> with_tables_beneath(Transaction& transaction, const model::Environment& environment,
                                              Texts names, TableDetail detail) {
  std::vector<model::Table> tables;
  std::set<std::string> seen;
  while (!names.empty()) {
    const std::string key = to_lower(names.back());
    names.pop_back();
    if (!seen.insert(key).second) continue;
    auto table = detail == TableDetail::brief ? stores::find_table_in_brief(transaction, environment, key)
                                              : stores::find_table(transaction, environment, key);
    if (!table) continue;
    names.insert(names.end(), table->view_reads.begin(), table->view_reads.end());
    tables.push_back(std::move(*table));
  }
  return tables;
}

std::vector<model::UpstreamRun> upstream_runs(Transaction& transaction, const model::Environment& environment,
                                              const std::string& repository, const project::Selection& selection) {
  return UpstreamWalk(transaction, environment).from(repository, selection);
}

}  // namespace lochan::pipelines
