#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "catalog/outlines.h"
#include "pipelines/jobs.h"
#include "pipelines/pond_views.h"

namespace lochan::pipelines {
namespace {

using Sources = std::map<std::string, std::set<std::string>>;  // By line.

Sources sources_of_lines(Transaction& transaction, const catalog::Environment& environment) {
  std::map<std::string, std::string> producers;
  for (const Json& row :
       transaction.rows("SELECT table_key, repository FROM producers WHERE environment_id = ?1", {environment.id}))
    producers[text_of(row, "table_key")] = text_of(row, "repository");
  std::map<std::string, std::vector<std::string>> reads;
  for (const Json& row : catalog::current_outlines(transaction, environment))
    reads[text_of(row, "table_key")] = texts_of(row["outline"], "reads");

  Sources sources;
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& [asset, line] : producers) {
    for (std::vector<std::string> open = reads[asset]; !open.empty();) {
      const std::string key = to_lower(open.back());
      open.pop_back();
      if (!seen.emplace(line, key).second) continue;
      const auto producer = producers.find(key);
      if (producer == producers.end()) std::ranges::copy(reads[key], std::back_inserter(open));
      if (producer != producers.end() && producer->second != line) sources[line].insert(producer->second);
    }
  }
  return sources;
}

class StatusBoard {
 public:
  StatusBoard(Transaction& transaction, const catalog::Actor& actor)
      : transaction_(transaction), actor_(actor), sources_(sources_of_lines(transaction, actor.environment)) {
    for (Pond& pond : chosen_ponds(transaction, actor.environment, {})) ponds_[pond.line.name()] = std::move(pond);
    for (const auto& [line, sources] : sources_) with_sinks_.insert(sources.begin(), sources.end());
  }

  void add(const std::string& line) {
    if (!states_.try_emplace(line).second) return;
    bool is_blocked = false;
    for (const std::string& source : sources_[line]) {
      add(source);
      board["edges"].push_back(Json::array({ponds_.at(source).id(), ponds_.at(line).id()}));
      is_blocked =
          is_blocked || states_[source] == "failed" || states_[source] == "killed" || states_[source] == "blocked";
    }
    board["ponds"].push_back(row_of(line, is_blocked));
    states_[line] = text_of(board["ponds"].back(), "status");
  }

  Json board = {{"ponds", Json::array()}, {"edges", Json::array()}};

 private:
  static const char* state_of(const Json& run, bool is_blocked, bool has_demand) {
    const std::string status = text_or(run, "status");
    if (status == "failed") return "failed";
    if (status == "cancelled") return "killed";
    if (status == "running") return "running";
    if (is_blocked) return "blocked";
    return status == "queued" || has_demand ? "queued" : "idle";
  }

  Json row_of(const std::string& line, bool is_blocked) {
    const Transaction::Values key{actor_.environment.id, line};
    const Json run = transaction_.row(
        "SELECT id, status, coalesce(started_at, created_at) AS start_f FROM runs WHERE environment_id = ?1 AND "
        "repository = ?2 "
        "ORDER BY seq DESC LIMIT 1",
        key);
    Json row = ponds_.at(line).to_json();
    row.update(transaction_.row(
        "SELECT (SELECT count(*) FROM runs WHERE environment_id = ?1 AND repository = ?2) AS gen, "
        "(SELECT min(waiting_since) FROM jobs WHERE environment_id = ?1 AND repository = ?2) AS target_f, "
        "(SELECT min(fresh_at) FROM producers AS p JOIN tables AS t ON t.environment_id = p.environment_id AND key = "
        "table_key "
        "WHERE p.environment_id = ?1 AND repository = ?2 AND dropped_at IS NULL) AS end_f",
        key));
    const char* middle = with_sinks_.contains(line) ? "pond" : "outlet";
    row.update({{"kind", sources_[line].empty() ? "inlet" : middle},
                {"status", state_of(run, is_blocked, !row["target_f"].is_null())},
                {"start_f", field(run, "start_f")},
                {"last_run_id", field(run, "id")},
                {"has_pull", false},
                {"triggers", Json::array()}});
    for (const Json& job : list_jobs(transaction_, actor_, line)) {
      for (Json trigger : job["triggers"]) {
        if (trigger["kind"] == "on_demand" || trigger["kind"] == "on_deploy") continue;
        if (trigger["kind"] == "on_change" && !flag_of(job, "paused")) row["has_pull"] = true;
        trigger.update({{"job", job["name"]}, {"job_state", job["state"]}});
        row["triggers"].push_back(std::move(trigger));
      }
    }
    return row;
  }

  Transaction& transaction_;
  const catalog::Actor& actor_;
  Sources sources_;
  std::set<std::string> with_sinks_;
  std::map<std::string, Pond> ponds_;
  std::map<std::string, std::string> states_;
};

}  // namespace

Json pond_status(Transaction& transaction, const catalog::Actor& actor, const PondChoice& choice) {
  StatusBoard status(transaction, actor);
  for (const Pond& pond : chosen_ponds(transaction, actor.environment, choice)) status.add(pond.line.name());
  return std::move(status.board);
}

}  // namespace lochan::pipelines
