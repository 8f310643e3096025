#include "engine/repeated_query.h"

#include <format>

#include "base/clock.h"
#include "base/codec.h"
#include "base/ids.h"
#include "engine/hot/kept_result.h"
#include "engine/hot/tier.h"
#include "engine/refresh.h"
#include "engine/scan/lake_catalog.h"
#include "iceberg/history.h"
#include "iceberg/snapshot_writer.h"

namespace lochan::engine {
namespace {

using hot::KeptResult;

// Below these, running a query again costs less than keeping its result, or than applying changes to it.
constexpr std::chrono::milliseconds kept_time_min{3};
constexpr std::int64_t totals_rows_min = 500'000;

// All that the session was given for a query, which is all that its result can depend on.
struct QueryInputs {
  QueryInputs(const SessionState& session, std::string_view sql, std::string_view scope) {
    std::vector<std::string> parts{"result", std::string(scope), std::string(sql)};
    for (const Relation* table : session.namespaces->relations()) {
      parts.insert(parts.end(), {table->name.dotted(), table->view_sql});
      if (!table->view_sql.empty()) continue;
      // An external table's files may change at any time, and a name mapping changes what a file's columns mean.
      if (table->files || !table->metadata || table->metadata->properties.contains(name_mapping_property)) return;
      parts.insert(parts.end(),
                   {table->metadata->location, dump_json(iceberg::schema_to_json({.fields = table->fields})),
                    table->policy.rules.empty() ? "" : encode_text(table->policy)});
      read[table->name.key()] = std::nullopt;
      if (!table->snapshot) continue;
      read[table->name.key()] = snapshots[table->name.key()] = table->snapshot->id;
      rows += table->snapshot->count("total-records").value_or(0);
    }
    if (!snapshots.empty()) name = HotFolder::name_for(encode_text(parts));
  }

  [[nodiscard]] SnapshotsRead as_of(const hot::ResultOrigin& origin) const {
    SnapshotsRead earlier = read;
    for (auto& [key, id] : earlier)
      id = origin.snapshots.contains(key) ? std::optional(origin.snapshots.at(key)) : std::nullopt;
    return earlier;
  }

  std::string name;  // Of the result in the tier, whatever the snapshots. Empty if it is not to be kept.
  std::map<std::string, std::int64_t> snapshots;
  SnapshotsRead read;
  std::int64_t rows = 0;
};

// Gives a query's rows, and keeps them if they end while they are still few.
class KeepingRows final : public Chunks {
 public:
  KeepingRows(Session& session, const std::string& sql, QueryInputs inputs, const std::optional<KeptResult>& earlier)
      : session_(session.state()),
        inputs_(std::move(inputs)),
        location_("file://" + (session_.engine.limits.spill_folder / new_id()).string()) {
    result_.origin = {.snapshots = inputs_.snapshots, .may_keep_totals = !earlier || earlier->origin.may_keep_totals};
    if (result_.origin.may_keep_totals && inputs_.rows >= totals_rows_min)
      rows_ = through_totals(session, sql, earlier);
    if (!rows_) rows_ = session.query(sql);
    result_.names = names = Chunks::of(*rows_).names;
    result_.types = types = Chunks::of(*rows_).types;
    is_kept_ = session.variation().empty();
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    auto chunk = Chunks::of(*rows_).next();
    if (!is_kept_) return chunk;
    if (chunk) {
      is_kept_ = result_.chunk_bytes + chunk->GetDataSize() <= hot::kept_bytes_max;
      if (is_kept_) result_.add(*chunk);
    } else if (std::exchange(is_kept_, false) && (result_.origin.state || steady_now() - began_ >= kept_time_min)) {
      result_.keep(session_.engine.tier->folder, inputs_.name);
    }
    return chunk;
  }

 private:
  // Where the totals lie as files while the query runs.
  struct Location {
    explicit Location(std::string folder) : uri(std::move(folder)) {}
    Location(const Location&) = delete;
    Location& operator=(const Location&) = delete;
    ~Location() {
      if (is_used) storage::local_store().discard_below(uri);
    }

    [[nodiscard]] std::string file(const std::string& name) const {
      return iceberg::state_file(iceberg::state_location(uri), name);
    }

    std::string uri;
    bool is_used = false;
  };

  // Null if the query is to run as it was written.
  std::unique_ptr<Rows> through_totals(Session& session, const std::string& sql,
                                       const std::optional<KeptResult>& earlier) {
    Refresh& refresh = refresh_.emplace(session, sql, Refresh::Subject::result);
    result_.origin.may_keep_totals = refresh.obstacle().empty();
    // Most queries are never repeated, and must not be slower for it.
    if (!refresh.obstacle().empty() || (!earlier && !refresh.has_cheap_totals())) return nullptr;
    location_.is_used = true;
    std::unique_ptr<Rows> rows = earlier && earlier->origin.state ? caught_up(refresh, *earlier) : nullptr;
    if (!rows) rows = refresh.rebuild(location_.uri, {});
    std::size_t bytes = 0;
    for (const std::string& name : refresh.state_files())
      bytes += result_.totals.emplace_back(storage::local_store().read(location_.file(name))).size();
    result_.origin.state = refresh.state();
    if (!refresh.state() || !refresh.state()->refusal.empty() || bytes > hot::kept_bytes_max) {
      result_.origin = {.snapshots = inputs_.snapshots, .may_keep_totals = false};
      result_.totals.clear();
    }
    return rows;
  }

  std::unique_ptr<Rows> caught_up(Refresh& refresh, const KeptResult& earlier) const {
    const RefreshState& state = *earlier.origin.state;
    for (const auto& [name, content] : std::views::zip(files_of(state), earlier.totals))
      storage::local_store().write(location_.file(name), content, storage::Durability::scratch);
    CaughtUp outcome =
        refresh.catch_up(iceberg::empty_metadata("result", location_.uri), state, inputs_.as_of(earlier.origin), true);
    if (!outcome.refusal.empty()) return nullptr;
    return outcome.rows ? std::move(outcome.rows) : earlier.rows();
  }

  SessionState& session_;
  QueryInputs inputs_;
  Location location_;
  Deadline began_ = steady_now();
  std::optional<Refresh> refresh_;
  std::unique_ptr<Rows> rows_;
  KeptResult result_;
  bool is_kept_ = false;
};

}  // namespace

std::unique_ptr<Rows> repeated_query(Session& session, const std::string& sql, std::string_view scope) {
  SessionState& state = session.state();
  QueryInputs inputs(state, sql, scope);
  if (!state.engine.tier || inputs.name.empty()) return session.query(sql);
  return state.guard([&]() -> std::unique_ptr<Rows> {
    const auto earlier = KeptResult::find(state.engine.tier->folder, inputs.name);
    if (earlier && earlier->origin.snapshots == inputs.snapshots) return earlier->rows();
    return std::make_unique<KeepingRows>(session, sql, std::move(inputs), earlier);
  });
}

}  // namespace lochan::engine
