#include "pipelines/review.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "catalog/tables.h"
#include "pipelines/jobs.h"
#include "pipelines/versions.h"
#include "project/graph.h"
#include "project/source_files.h"

namespace lochan::pipelines {

Review::Review(Transaction& transaction, const catalog::Actor& actor, std::string repository, const Json& report)
    : transaction_(transaction),
      actor_(actor),
      repository_(std::move(repository)),
      report_(report),
      manifest_(project::manifest_from_json(report["manifest"])),
      sight_(transaction, actor) {}

std::vector<std::string> Review::problems() {
  std::vector<project::Problem> found;
  const auto note = [&](const Json& place, std::string message) {
    found.push_back({text_of(place, "path"), static_cast<int>(integer_of(place, "line")), std::move(message)});
  };
  for (const Json& problem : list_of(report_, "problems")) note(problem, text_of(problem, "message"));
  for (const Json& read : list_of(report_, "outside_reads")) {
    if (auto message = missing_input(text_of(read, "table")); !message.empty()) note(read, std::move(message));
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

Json Review::changes(const std::string& current_id) {
  std::optional<project::Manifest> before;
  if (!current_id.empty())
    before = project::manifest_from_json(require_version(transaction_, actor_, current_id)["manifest"]);
  Json diff = project::diff_manifests(before ? &*before : nullptr, manifest_);
  diff["hints"] = list_of(report_, "hints");
  diff["removed"] = sight_.readable_among(texts_of(diff, "removed"));
  diff["adopted"] = Json::array();
  for (const std::string& name : texts_of(diff, "added")) {
    if (sight_.reads(name) && catalog::find_table(transaction_, actor_.environment, name))
      diff["adopted"].push_back(name);
  }
  Json outcome = {{"checks", Json::array()}, {"jobs", Json::array()}, {"warnings", list_of(report_, "warnings")}};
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
