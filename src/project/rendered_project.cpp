#include "project/rendered_project.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "project/dependencies.h"

namespace lochan::project {
namespace {

class RenderedLoader {
 public:
  RenderedLoader(LoadedProject& project, const SqlAnalyzer& analyze, std::size_t more_assets)
      : project_(project), assets_(project.manifest.assets), analyze_(analyze), graph_(assets_.size() + more_assets) {
    for (const auto& [place, asset] : std::views::enumerate(assets_)) places_[to_lower(asset.name)] = place;
    for (std::size_t place = 0; place < assets_.size(); ++place) {
      for (const std::size_t needed : places_of(assets_[place].depends_on)) graph_.add(place, needed);
    }
  }

  void add_assets(const std::vector<RenderedAsset>& rendered) {
    const std::size_t first = assets_.size();
    for (const RenderedAsset& each : rendered) add_asset(each);
    for (const auto& [place, each] : std::views::zip(std::views::iota(first), rendered)) {
      for (const std::size_t needed : places_of(each.parents)) graph_.add_unless_cyclic(place, needed);
    }
    // SQL may also name a table without declaring it.
    for (std::size_t place = first; place < assets_.size(); ++place) {
      assets_[place].reads = spelled(assets_[place].reads);
      for (const std::size_t needed : places_of(assets_[place].reads)) graph_.add_unless_cyclic(place, needed);
    }
  }

  void add_check(const RenderedCheck& rendered) {
    Check check{.path = rendered.path,
                .sql = rendered.sql,
                .description = rendered.description,
                .sql_line = rendered.line,
                .on_failure = rendered.on_failure,
                .verdict_sql = rendered.verdict_sql,
                .dbt = rendered.dbt};
    check.reads = rendered.dbt ? rendered.tables : analyzed(check.sql, check.path, check.sql_line).tables;
    if (!check.verdict_sql.empty()) analyzed(check.verdict_sql, check.path, check.sql_line);
    check.reads = spelled(check.reads);
    Texts tables = spelled(rendered.tables);
    tables.insert(tables.end(), check.reads.begin(), check.reads.end());
    check.table = rendered.gate.empty() ? owner_among(tables) : *gates_.insert(rendered.gate).first;
    check.name = rendered.name;
    std::ranges::replace(check.name, '/', '_');
    for (int count = 2; !check_names_.insert(to_lower(check.full_name())).second; ++count)
      check.name = std::format("{}_{}", check.name.substr(0, rendered.name.size()), count);
    project_.manifest.checks.push_back(std::move(check));
  }

  void order() {
    std::vector<Asset> ordered;
    for (std::size_t place = 0; place < assets_.size(); ++place) {
      assets_[place].depends_on.clear();
      for (const std::size_t needed : graph_.needs(place)) assets_[place].depends_on.push_back(assets_[needed].name);
      for (const std::string& gate : wanted_gates_[assets_[place].name]) {
        if (gates_.contains(gate)) assets_[place].depends_on.push_back(gate);
      }
    }
    for (const std::size_t place : graph_.order().nodes) ordered.push_back(std::move(assets_[place]));
    assets_ = std::move(ordered);
    std::ranges::stable_sort(project_.manifest.checks, {}, &Check::table);
  }

 private:
  void add_asset(const RenderedAsset& rendered) {
    Asset asset = project_.defaults;
    asset.name = rendered.name;
    asset.path = rendered.path;
    asset.sql = rendered.sql;
    asset.materialize = rendered.materialize;
    asset.write = rendered.write;
    asset.watermark = rendered.watermark;
    asset.evolve_schema = true;
    asset.description = rendered.description;
    asset.tags = rendered.tags;
    asset.columns = rendered.columns;
    asset.dbt = rendered.dbt;
    wanted_gates_[asset.name] = rendered.gates;
    if (!asset.sql.empty()) {
      SqlFacts facts = analyzed(asset.sql, asset.path, 1, asset.write != Write::replace);
      asset.reads = std::move(facts.tables);
      asset.fingerprint = sha256_hex(facts.normalized);
    }
    if (asset.dbt) {
      asset.reads.insert(asset.reads.end(), rendered.parents.begin(), rendered.parents.end());
      asset.fingerprint = asset.dbt->fingerprint;
    }
    try {
      check_table_name(TableName::parse(asset.name));
      if (const auto [other, is_new] = places_.try_emplace(to_lower(asset.name), assets_.size()); !is_new) {
        throw Error(ErrorKind::invalid, std::format("{} already builds {}.", assets_[other->second].path, asset.name),
                    "Give this one another alias.");
      }
    } catch (const Error& error) {
      project_.problems.push_back({asset.path, 1, std::format("{} {}", error.what(), error.hint())});
    }
    assets_.push_back(std::move(asset));
  }

  // SQL that never runs may be faulty, and is then dropped.
  SqlFacts analyzed(std::string& sql, const std::string& path, int line, bool is_only_shown = false) {
    SqlFacts facts = analyze_(sql);
    if (!facts.sql.empty()) sql = facts.sql;
    if (!facts.error.empty() && is_only_shown) sql.clear();
    if (!facts.error.empty() && !is_only_shown)
      project_.problems.push_back(
          {path, line + std::max(facts.error_line - 1, 0), "In the rendered SQL: " + facts.error});
    return facts;
  }

  [[nodiscard]] Dependencies::Nodes places_of(const Texts& tables) const {
    Dependencies::Nodes places;
    for (const std::string& table : tables) {
      if (const auto found = places_.find(to_lower(table)); found != places_.end()) places.push_back(found->second);
    }
    return places;
  }

  // Each once, with assets in their own spelling.
  [[nodiscard]] Texts spelled(const Texts& tables) const {
    Texts distinct;
    std::set<std::string> seen;
    for (const std::string& table : tables) {
      const auto found = places_.find(to_lower(table));
      if (seen.insert(to_lower(table)).second)
        distinct.push_back(found != places_.end() ? assets_[found->second].name : table);
    }
    return distinct;
  }

  // A test needs all its tables, so it goes with one that can be built after the others.
  std::string owner_among(const Texts& tables) {
    const Dependencies::Nodes places = places_of(tables);
    for (const std::size_t owner : places) {
      Dependencies::Nodes others = places;
      std::erase(others, owner);
      if (!others.empty() && graph_.closure(others)[owner]) continue;
      for (const std::size_t other : others) graph_.add(owner, other);
      return assets_[owner].name;
    }
    return tables.empty() ? std::string(table_of_loose_checks) : tables.front();
  }

  LoadedProject& project_;
  std::vector<Asset>& assets_;
  const SqlAnalyzer& analyze_;
  Dependencies graph_;
  std::map<std::string, std::size_t> places_;  // By key.
  std::map<std::string, Texts> wanted_gates_;  // By asset.
  std::set<std::string> check_names_, gates_;
};

}  // namespace

void add_rendered(LoadedProject& project, RenderedProject rendered, const SqlAnalyzer& analyze) {
  std::ranges::move(rendered.problems, std::back_inserter(project.problems));
  std::ranges::move(rendered.warnings, std::back_inserter(project.warnings));
  Manifest& manifest = project.manifest;
  if (manifest.assets.size() + rendered.assets.size() > assets_max) {
    project.problems.push_back(
        {"dbt_project.yml", 1,
         std::format("A project has at most {}. Split it into several.", counted(assets_max, "asset"))});
    return;
  }
  const auto is_inside = [&](std::int64_t place) { return place >= 0 && place < std::ssize(rendered.graph); };
  for (GraphNode& node : rendered.graph) std::erase_if(node.parents, std::not_fn(is_inside));
  for (const Asset& copied : manifest.assets) {
    if (!std::ranges::contains(rendered.graph, to_lower(copied.name),
                               [](const GraphNode& node) { return to_lower(node.table); }))
      rendered.graph.push_back({.table = copied.name});
  }
  manifest.dbt_graph = std::move(rendered.graph);
  manifest.default_selection = std::move(rendered.default_selection);
  RenderedLoader loader(project, analyze, rendered.assets.size());
  loader.add_assets(rendered.assets);
  for (const RenderedCheck& check : rendered.checks) loader.add_check(check);
  loader.order();
}

}  // namespace lochan::project
