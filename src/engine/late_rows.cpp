#include "engine/late_rows.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "engine/refresh/narrowing.h"
#include "engine/refresh/query_result.h"
#include "engine/scan/lake_catalog.h"
#include "engine/sql/parse_tree.h"
#include "engine/write/late_union.h"

namespace lochan::engine {
namespace {

using refresh::Plan;

std::string typed_literal(const dd::Value& value) {
  return std::format("CAST({} AS {})", value.IsNull() ? "NULL" : sql_literal(value.ToString()),
                     value.type().ToString());
}

// The watermarks that a write does not take anyway: the opposite of what rows_above keeps.
class LateRange {
 public:
  LateRange(SessionState& session, Watermark watermark) : watermark_(std::move(watermark)) {
    const auto row =
        start_query(session, parse_query(std::format("SELECT max({}), count(*) FROM {}",
                                                     sql_identifier(watermark_.column), watermark_.table.sql())))
            ->next();
    highest_ = row->GetValue(0, 0);
    is_empty = row->GetValue(1, 0).GetValue<std::int64_t>() == 0;
  }

  [[nodiscard]] const dd::LogicalType& type() const { return highest_.type(); }

  [[nodiscard]] std::string holds(const std::string& column) const {
    std::string is_low = std::format("{} <= {}", column, typed_literal(highest_));
    if (!watermark_.restated_from.empty()) {
      is_low += std::format(" AND NOT ({})", is_restated({.column = column,
                                                          .restated_from = watermark_.restated_from,
                                                          .restated_to = watermark_.restated_to},
                                                         type()));
    }
    return std::format("({} IS NULL OR {})", column, is_low);
  }

  bool is_empty = false;  // As the table is, so that it takes every row.

 private:
  Watermark watermark_;
  dd::Value highest_;
};

// Rows are compared by an identity: a struct of their values as the table would store them, with the watermark as v0.
// A labelled row is an identity, a sign and the query's columns. A tally has each identity once, with the copies
// gained.
class LateFinder {
 public:
  LateFinder(const refresh::Workbench& bench, const std::string& sql, const LateSearch& search, const LateRange& range)
      : bench_(bench),
        search_(search),
        range_(range),
        result_(bench, sql),
        table_(bench.session.namespaces->table(search.watermark.table)),
        compared_{result_.column(search.watermark.column).value_or(0)} {
    for (idx_t i = 0; i < result_.names.size(); ++i) {
      if (i != compared_.front() && table_.ColumnExists(dd::Identifier(result_.names[i])) && !result_.varies(i))
        compared_.push_back(i);
    }
    stored_ = stored_columns(compared_);
  }

  LateRows find() {
    const bool knows_past = search_.read && result_.look_back_to(*search_.read);
    inputs_only_grew_ = search_.inputs_only_grew || (knows_past && !result_.tables_lost_rows());
    // A condition on the time may let in rows that the tables have long held.
    if (knows_past && !result_.has_varying_choice()) {
      const auto changes = result_.changes([&](const refresh::Delta& delta) { return labelled(delta); });
      if (changes) return *changes && (*changes)->row_count() > 0 ? among_changes(*changes) : LateRows();
    }
    const Plan rows = labelled(refresh::added(result_.rows()));
    return rows->row_count() > 0 ? missing_from_table(rows) : LateRows();
  }

 private:
  LateRows among_changes(const Plan& changes) {
    Plan tally = tally_of({changes});
    const Plan lost = kept("FROM i0 WHERE c1 < 0", {tally});
    // An input that is emptied and filled again gains rows that the table has already.
    const Plan held = held_beside(changes);
    if (count(std::format("i0 SEMI JOIN i1 ON {} WHERE i0.c1 > 0", same_identity), {tally, held}) > 0) {
      const Plan values = kept(std::format("SELECT DISTINCT c{} FROM i0", payload + compared_.front()), {changes});
      const Plan beside = near(result_.rows(), {refresh::reference(result_.types, compared_.front())}, values);
      tally = kept(std::format("SELECT i0.c0, least(i0.c1, i1.c1) FROM i0 JOIN i1 ON {}", same_identity),
                   {tally, tally_of({labelled(refresh::added(beside)), held})});
    }
    const Plan late = gained_rows(changes, tally);
    return take(without_outdated(late), late->row_count(), lost, lost->row_count() > 0);
  }

  LateRows missing_from_table(const Plan& rows) {
    const Plan held = held_beside(rows);
    const Plan tally = tally_of({rows, held});
    const Plan late = without_outdated(gained_rows(rows, tally));
    if (late->row_count() == 0 || (search_.new_rows_max && row_count(late) > *search_.new_rows_max))
      return {.passed_over = row_count(late)};
    const Plan lost = kept("FROM i0 WHERE c1 < 0", {tally});
    return take(late, late->row_count(), lost,
                lost->row_count() > 0 || row_count(held) < count("i0 WHERE " + range_.holds("c0"), {stored_}));
  }

  // Once the result has lost a row, a late one may be its new version. But if the inputs only grew, as when a day's
  // total rises, that is feared only of rows with the watermark of a lost one.
  LateRows take(Plan late, idx_t new_rows, const Plan& lost, bool has_lost_rows) {
    const auto all = static_cast<std::int64_t>(new_rows);
    if (has_lost_rows && !inputs_only_grew_) return {.passed_over = all};
    if (has_lost_rows && search_.key.empty())
      late = kept("SELECT i0.* FROM i0 ANTI JOIN i1 ON i0.c0.v0 IS NOT DISTINCT FROM i1.c0.v0", {late, lost});
    if (late->row_count() > 0)
      keep_late_rows(bench_.session, bench_.keep(pick(late, refresh::column_range(payload, late->width()))));
    return {.taken = row_count(late), .passed_over = all - row_count(late)};
  }

  // Of each key, the rows than which neither the table nor the result has a later one.
  Plan without_outdated(const Plan& late) {
    refresh::Columns keys;
    for (const std::string& name : search_.key) {
      const auto column = result_.column(name);
      if (!column || !table_.ColumnExists(dd::Identifier(name))) return late;  // The merge will refuse that.
      keys.push_back(*column);
    }
    if (keys.empty() || late->row_count() == 0) return late;
    const refresh::Columns dated = refresh::concatenated(keys, {compared_.front()});
    const Plan stored = stored_columns(dated);
    std::vector<std::string> own_keys;
    std::vector<std::string> same;
    for (idx_t i = 0; i < keys.size(); ++i) {
      own_keys.push_back(std::format("TRY_CAST(i0.c{} AS {})", payload + keys[i], stored->types[i].ToString()));
      same.push_back(std::format("{} = other.c{}", own_keys.back(), i));
    }
    const Plan wanted = kept(std::format("SELECT DISTINCT {} FROM i0", join(own_keys, ", ")), {late});
    const std::string watermark = std::format("c{}", keys.size());
    const Plan above =
        bench_.sql(std::format("FROM i0 WHERE {} IS NOT TRUE", range_.holds(watermark)), {pick(result_.rows(), dated)});
    const Plan others =
        refresh::unite({near(stored, refresh::references(stored->types, refresh::column_range(0, keys.size())), wanted),
                        bench_.cast(above, stored->types)});
    const Plan newest =
        kept(std::format("SELECT {}, max({}) FROM i0 GROUP BY ALL", refresh::column_list(0, keys.size()), watermark),
             {others});
    return kept(std::format("SELECT i0.* FROM i0 LEFT JOIN i1 AS other ON {0} "
                            "WHERE other.{1} IS NULL OR other.{1} <= i0.c0.v0 "
                            "QUALIFY rank() OVER (PARTITION BY {2} ORDER BY i0.c0.v0 DESC NULLS LAST) = 1",
                            join(same, " AND "), watermark, join(own_keys, ", ")),
                {late, newest});
  }

  [[nodiscard]] Plan stored_columns(const refresh::Columns& of_result) const {
    std::vector<dd::column_t> columns;
    for (const idx_t column : of_result)
      columns.push_back(table_.GetColumn(dd::Identifier(result_.names[column])).Logical().index);
    return refresh::scan(table_, std::move(columns));
  }

  [[nodiscard]] std::string identity(const refresh::Columns& columns) const {
    std::vector<std::string> values;
    values.reserve(columns.size());
    for (idx_t i = 0; i < columns.size(); ++i)
      values.push_back(std::format("v{} := TRY_CAST(c{} AS {})", i, columns[i], stored_->types[i].ToString()));
    return std::format("struct_pack({})", join(values, ", "));
  }

  // Only the rows of the late range.
  [[nodiscard]] Plan labelled(const refresh::Delta& delta) const {
    const idx_t sign = result_.types.size();
    return kept(std::format("SELECT {}, c{}, {} FROM i0 WHERE {}", identity(compared_), sign,
                            refresh::column_list(0, sign), range_.holds(std::format("c{}", compared_.front()))),
                {delta.rows});
  }

  // The table's rows that share a watermark with one of these, as identities to subtract.
  [[nodiscard]] Plan held_beside(const Plan& rows) const {
    const Plan values = kept("SELECT DISTINCT i0.c0.v0 FROM i0", {rows});
    return kept(std::format("SELECT {}, FALSE FROM i0", identity(refresh::column_range(0, compared_.size()))),
                {near(stored_, {refresh::reference(stored_->types, 0)}, values)});
  }

  [[nodiscard]] Plan tally_of(refresh::Plans parts) const {
    for (Plan& part : parts) part = pick(part, {0, 1});
    return kept("SELECT c0, sum(CASE WHEN c1 THEN 1 ELSE -1 END)::BIGINT AS gain FROM i0 GROUP BY c0 HAVING gain <> 0",
                {refresh::unite(std::move(parts))});
  }

  // Of equal rows, as many as were gained.
  [[nodiscard]] Plan gained_rows(const Plan& rows, const Plan& tally) const {
    return kept(std::format("SELECT i0.* FROM i0 JOIN i1 ON {} WHERE i0.c1 AND i1.c1 > 0 "
                            "QUALIFY row_number() OVER (PARTITION BY i0.c0) <= i1.c1",
                            same_identity),
                {rows, tally});
  }

  [[nodiscard]] Plan kept(const std::string& sql, const refresh::Plans& inputs) const {
    return bench_.keep(bench_.sql(sql, inputs));
  }
  [[nodiscard]] std::int64_t count(const std::string& from, const refresh::Plans& inputs) const {
    return bench_.number("SELECT count(*) FROM " + from, inputs);
  }
  static std::int64_t row_count(const Plan& buffer) { return static_cast<std::int64_t>(buffer->row_count()); }

  static constexpr idx_t payload = 2;  // Where the query's columns start in a labelled row.
  static constexpr std::string_view same_identity = "i0.c0 IS NOT DISTINCT FROM i1.c0";

  const refresh::Workbench& bench_;
  const LateSearch& search_;
  const LateRange& range_;
  refresh::QueryResult result_;
  dd::TableCatalogEntry& table_;
  refresh::Columns compared_;  // Of the result, with the watermark first.
  Plan stored_;                // The same of the table.
  bool inputs_only_grew_ = false;
};

// One row: the rows lost, the late ones gained, and their lowest watermark unless one has none.
Plan summary_of_input(const refresh::Workbench& bench, const refresh::Delta& delta, std::optional<idx_t> column,
                      const LateRange& range) {
  const idx_t last = delta.rows->width() - 1;
  const std::string gain = delta.removes ? std::format("c{}", last) : "1";
  const std::string watermark = column ? std::format("c{}", *column) : "NULL";
  const Plan rows =
      bench.sql(std::format("SELECT TRY_CAST({} AS {}), {} FROM i0", watermark, range.type().ToString(), gain),
                {delta.removes ? tally(bench, delta) : delta.rows});
  return bench.keep(bench.sql(
      std::format("SELECT count(*) FILTER (c1 < 0), coalesce(sum(c1) FILTER ({0}), 0)::BIGINT, "
                  "CASE WHEN count(*) FILTER (c1 > 0 AND c0 IS NULL) = 0 THEN min(c0) FILTER ({0}) END FROM i0",
                  "c1 > 0 AND " + range.holds("c0")),
      {rows}));
}

}  // namespace

LateRows provide_late_rows(Session& session, const std::string& sql, const LateSearch& search) {
  return session.state().guard([&] {
    const refresh::Workbench bench(session.state());
    const LateRange range(session.state(), search.watermark);
    return range.is_empty ? LateRows() : LateFinder(bench, sql, search, range).find();
  });
}

std::optional<InputChanges> changes_of_input(Session& session, const TableName& input, const Watermark& watermark,
                                             const SnapshotsRead& read) {
  return session.state().guard([&]() -> std::optional<InputChanges> {
    const refresh::Workbench bench(session.state());
    const LateRange range(session.state(), watermark);
    refresh::QueryResult result(bench, "FROM " + input.sql());
    const auto column = result.column(watermark.column);
    InputChanges changes{.has_watermark = column.has_value()};
    if (range.is_empty) return changes;
    if (!result.look_back_to(read) || result.has_varying_choice()) return std::nullopt;
    const auto summary =
        result.changes([&](const refresh::Delta& delta) { return summary_of_input(bench, delta, column, range); });
    if (!summary) return std::nullopt;
    if (!*summary) return changes;
    const dd::ColumnDataRowCollection row = (*summary)->buffer->rows->GetRows();
    changes.has_lost_rows = row.GetValue(0, 0).GetValue<std::int64_t>() > 0;
    changes.late_rows = row.GetValue(1, 0).GetValue<std::int64_t>();
    if (const dd::Value lowest = row.GetValue(2, 0); !lowest.IsNull()) changes.lowest = typed_literal(lowest);
    return changes;
  });
}

}  // namespace lochan::engine
