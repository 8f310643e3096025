#include "pipelines/review.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "catalog/tables.h"
#include "pipelines/jobs.h"
#include "pipelines/package_indexes.h"
#include "pipelines/versions.h"
#include "project/graph.h"
#include "project/lines.h"
#include "project/source_files.h"

namespace lochan::pipelines {

Review::Review(Transaction& transaction, const catalog::Actor& actor, const std::string& repository, const Json& report)
    : transaction_(transaction),
      actor_(actor),
      report_(report),
      manifest_(project::manifest_from_json(report["manifest"])),
      repository_(project::Line::of(repository, manifest_).name()),
      sight_(transaction, actor) {
  const std::string current_id = current_version_id(transaction, actor.environment, repository_);
  if (current_id.empty()) return;
  before_ = project::manifest_from_json(require_version(transaction, actor, current_id)["manifest"]);
  if (!list_of(report, "problems").empty()) return;
  losses_ =
      losses_between(outlines_of_version(transaction, current_id, *before_),
                     report.contains("outlines") ? report["outlines"]
                                                 : outlines_of_version(transaction, text_of(report, "id"), manifest_));
}

// A rollback returns to what the line's readers once had, so it is never refused.
std::vector<project::Problem> Review::broken_promises() const {
  if (!before_ || before_->version.empty() || manifest_.version.empty() || !report_.contains("outlines")) return {};
  const std::string advice = std::format("Keep it, or deploy beside the old with 'version: {}.0.0'.",
                                         project::Line::parse(repository_).major + 1);
  std::vector<project::Problem> found;
  for (const auto& [key, loss] : losses_) {
    if (loss.is_removed) {
      found.push_back(
          {"lochan.yaml", 1, std::format("A major version cannot lose the asset {}. {}", loss.table, advice)});
      continue;
    }
    const auto asset = std::ranges::find(manifest_.assets, key, [](const auto& each) { return to_lower(each.name); });
    for (const std::string& column : loss.columns) {
      found.push_back(
          {asset->path, asset->sql_line,
           std::format("A major version cannot drop or retype the column {}. {}", excerpt(column), advice)});
    }
  }
  return found;
}

std::vector<std::string> Review::problems() {
  std::vector<project::Problem> found = broken_promises();
  const auto note = [&](const Json& place, std::string message) {
    found.push_back({text_of(place, "path"), static_cast<int>(integer_of(place, "line")), std::move(message)});
  };
  for (const Json& problem : list_of(report_, "problems")) note(problem, text_of(problem, "message"));
  for (const Json& read : list_of(report_, "outside_reads")) {
    if (auto message = missing_input(text_of(read, "table")); !message.empty()) note(read, std::move(message));
  }
  for (const std::string& url : texts_of(report_, "package_indexes")) {
    if (!package_index_at(transaction_, url).is_null()) continue;
    found.push_back(
        {"uv.lock", 1,
         url.contains('@')
             ? "A package index's URL holds credentials. Put them in a secret."
             : std::format(
                   "The package index {} is not registered. An administrator can add it with `lochan index add`.",
                   url)});
  }
  for (const project::Asset& asset : manifest_.assets) {
    if (const auto other = other_producer(asset.name); !other.empty()) {
      found.push_back({asset.path, 1, std::format("The repository '{}' already builds {}.", other, asset.name)});
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& problem) { return std::tie(problem.path, problem.line); });
  std::vector<std::string> texts;
  std::ranges::transform(found, std::back_inserter(texts), &project::Problem::text);
  return texts;
}

Json Review::changes() {
  Json diff = project::diff_manifests(before_ ? &*before_ : nullptr, manifest_);
  diff["hints"] = list_of(report_, "hints");
  diff["removed"] = sight_.readable_among(texts_of(diff, "removed"));
  diff["adopted"] = Json::array();
  for (const std::string& name : texts_of(diff, "added")) {
    if (sight_.reads(name) && catalog::find_table(transaction_, actor_.environment, name))
      diff["adopted"].push_back(name);
  }
  Json outcome = {{"checks", Json::array()}, {"jobs", Json::array()}};
  outcome["warnings"] = breakage_warnings(transaction_, actor_, sight_, repository_, losses_);
  for (const Json& warning : list_of(report_, "warnings")) outcome["warnings"].push_back(warning);
  for (const std::string& name : texts_of(diff, "removed")) {
    const auto table = catalog::find_table(transaction_, actor_.environment, name);
    if (table && table->state() == catalog::table_state::kept) {
      outcome["warnings"].push_back(std::format("{} is marked as kept, and no run will clear that now.", name));
    }
  }
  for (const project::Check& check : manifest_.checks) {
    outcome["checks"].push_back({{"name", check.full_name()}, {"on_failure", to_string(check.on_failure)}});
  }
  for (const project::Job& job : manifest_.jobs) outcome["jobs"].push_back(job.name);
  for (const std::string& warning : job_warnings(transaction_, actor_.environment, repository_, manifest_.jobs))
    outcome["warnings"].push_back(warning);
  outcome["diff"] = std::move(diff);
  return outcome;
}

std::string Review::other_producer(const std::string& table) {
  std::string producer = producer_of(transaction_, actor_.environment, table);
  return producer == repository_ ? "" : producer;
}

// Empty if the project may read the table.
std::string Review::missing_input(const std::string& name) {
  const auto table = catalog::find_table(transaction_, actor_.environment, name);
  if (sight_.reads(name) && (table || !other_producer(name).empty())) return {};
  std::vector<std::string> assets;
  std::ranges::transform(manifest_.assets, std::back_inserter(assets), &project::Asset::name);
  std::string hint = suggestion(name, assets);
  if (hint.empty()) hint = catalog::table_not_found(transaction_, actor_, name).hint();
  return std::format("No asset builds {}, and the environment '{}' has no such table. {}", name,
                     actor_.environment.name, hint);
}

}  // namespace lochan::pipelines
