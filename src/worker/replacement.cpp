#include "worker/replacement.h"

#include <algorithm>
#include <format>

#include "base/hash.h"
#include "base/text.h"
#include "iceberg/history.h"

namespace lochan::worker {
namespace {

Json record_in(const Target& target) {
  const iceberg::Snapshot* snapshot = target.metadata.current_snapshot();
  if (!target.is_published || snapshot == nullptr || !snapshot->summary.contains(iceberg::build_key)) return {};
  Json record = Json::parse(snapshot->summary.at(iceberg::build_key), nullptr, false);
  return record.is_object() ? record : Json();
}

Json refresh_account(const char* way, const std::string& reason, const std::vector<std::string>& steps = {}) {
  return {{"way", way}, {"reason", reason}, {"steps", steps}};
}

}  // namespace

Replacement::Replacement(Job& job, const project::Asset& asset, const Inputs& inputs, TableWrite& table,
                         std::string sql)
    : job_(job),
      asset_(asset),
      inputs_(inputs),
      table_(table),
      sql_(std::move(sql)),
      earlier_(record_in(table.target())) {}

// Digests, since whoever reads the table's metadata may have no right to learn of its inputs.
Json Replacement::signature(const iceberg::TableMetadata& table) const {
  Json views;
  Json columns;
  Json policies;
  for (const std::string& name : inputs_.names()) {
    const Json& relation = inputs_.relation(name);
    if (relation["view_sql"].is_null()) columns[to_lower(name)] = pick(relation, {"id", "columns"});
    views[to_lower(name)] = relation["view_sql"];
    policies[to_lower(name)] = field(field(relation, "policy"), "digest");
  }
  const auto digest = [](const Json& parts) { return sha256_hex(dump_json(parts)).substr(0, 32); };
  return {{"query", digest(Json::array({asset_.fingerprint, job_.order["asset"]["evolve_schema"], asset_.partition_by,
                                        asset_.sort_by}))},
          {"views", digest(views)},
          {"inputs", digest(columns)},
          {"policies", digest(policies)},
          {"table", digest(Json::array({iceberg::schema_to_json(table.schema()), iceberg::layout_to_json(table)}))}};
}

// Why the table's rows are no basis for this build, or nothing.
std::string Replacement::what_differs() const {
  const Target& target = table_.target();
  if (flag_of(job_.order, "full_refresh")) return "a full refresh was asked for";
  if (!target.is_published) return "this is its first build";
  if (earlier_.is_null()) return "no build recorded what its rows were made from";
  const Json now = signature(target.metadata);
  for (const auto& [part, reason] : {std::pair{"query", "its SQL or layout changed"},
                                     {"views", "a view that it reads changed"},
                                     {"inputs", "an input has other columns, or was created anew"},
                                     {"policies", "a row filter or column mask on an input changed"},
                                     {"table", "its columns or layout were altered"}}) {
    if (field(field(earlier_, "signature"), part) != now[part]) return reason;
  }
  return {};
}

bool Replacement::has_same_inputs() const {
  return std::ranges::all_of(inputs_.sources(), [&](const Json& source) {
    return field(field(field(earlier_, "inputs"), text_of(source, "id")), "content_version") ==
           source["content_version"];
  });
}

Json Replacement::write(std::string_view evolve_hint) {
  std::optional<engine::Refresh> refresh;
  if (asset_.refresh == project::Refresh::full) {
    job_.session().query(sql_);
  } else {
    obstacle = refresh.emplace(job_.session(), sql_).obstacle();
  }
  const std::string variation = job_.session().variation();
  std::string reason =
      variation.empty() ? what_differs() : std::format("it uses {}, which may vary from run to run", variation);
  if (reason.empty() && has_same_inputs()) {
    table_.set_kind(iceberg::WriteKind::change);
    return refresh_account("skipped", "Its SQL and its inputs are unchanged.");
  }
  if (reason.empty() && !refresh) reason = "it has `refresh: full`";
  if (reason.empty() && !obstacle.empty()) reason = "changes cannot be derived through " + obstacle;
  if (reason.empty()) {
    std::int64_t input_changes = 0;
    reason = catch_up(*refresh, input_changes);
    if (reason.empty()) {
      record(&*refresh);
      return refresh_account("incremental", std::format("Its inputs have {}.", counted(input_changes, "changed row")),
                             refresh->steps());
    }
  }
  rebuild(refresh, evolve_hint);
  record(refresh ? &*refresh : nullptr);
  return refresh_account("full", std::format("Rebuilt, as {}.", reason),
                         refresh ? refresh->steps() : std::vector<std::string>());
}

// Returns why it could not, if so.
std::string Replacement::catch_up(engine::Refresh& refresh, std::int64_t& input_changes) {
  try {
    engine::SnapshotsRead read;
    for (const std::string& name : inputs_.names()) {
      const Json& input = field(field(earlier_, "inputs"), text_of(inputs_.relation(name), "id"));
      read[to_lower(name)] = optional_integer(input, "snapshot_id");
    }
    const engine::CaughtUp outcome = refresh.catch_up(table_.target().metadata, field(earlier_, "state"), read,
                                                      asset_.refresh == project::Refresh::automatic);
    if (!outcome.refusal.empty()) return outcome.refusal;
    input_changes = outcome.input_changes;
    if (outcome.rows && outcome.replaces_rows) {
      table_.write_rows(*outcome.rows);
      return {};
    }
    if (outcome.rows) table_.write_changes(*outcome.rows);
    // With no row changed, the snapshot only carries the record on, and tables built from this one are skipped.
    table_.set_kind(table_.row_count() > 0 ? iceberg::WriteKind::change : iceberg::WriteKind::compact);
    return {};
  } catch (const Error& error) {
    // Changes pair rows that never met, on which a cast may fail. And a rebuild needs none of the kept files.
    job_.check_not_stopped();
    job_.log(std::format("The changes could not be applied: {}", error.what()));
    return "the changes could not be applied, which the task's log explains";
  }
}

void Replacement::rebuild(std::optional<engine::Refresh>& refresh, std::string_view evolve_hint) {
  const auto evolution = asset_.evolve_schema ? iceberg::Evolution::full : iceberg::Evolution::add_columns;
  if (refresh) {
    try {
      const Json& state = flag_of(job_.order, "full_refresh") ? Json() : field(earlier_, "state");
      table_.write(*refresh->rebuild(table_.target().metadata.location, state), evolution, evolve_hint);
      return;
    } catch (const Error& error) {
      // The query as it was written may not fail, and else tells on which line.
      if (!refresh->has_own_plan() || (error.kind() != ErrorKind::invalid && error.kind() != ErrorKind::internal))
        throw;
      refresh.reset();
    }
  }
  table_.write(*job_.session().query(sql_), evolution, evolve_hint);
}

void Replacement::record(engine::Refresh* refresh) {
  Json record = {{"signature", signature(table_.reshaped())}, {"inputs", Json::object()}};
  for (const Json& source : inputs_.sources())
    record["inputs"][text_of(source, "id")] = pick(source, {"snapshot_id", "content_version"});
  if (refresh != nullptr) {
    record["state"] = refresh->state();
    table_.own_too(refresh->take_written_files());
    if (const auto names = refresh->state_files(); !names.empty())
      table_.set_summary(iceberg::state_files_key, join(names, ","));
  }
  table_.set_summary(iceberg::build_key, dump_json(record));
}

}  // namespace lochan::worker
