#pragma once

#include "engine/duck/duckdb.h"
#include "engine/duck/state.h"
#include "engine/duck/types.h"
#include "engine/session.h"

namespace lochan::engine {

// What every Rows really is.
class Chunks : public Rows {
 public:
  static Chunks& of(Rows& rows) { return dynamic_cast<Chunks&>(rows); }

  // Never an empty chunk; null at the end. May throw DuckDB's exceptions.
  virtual dd::unique_ptr<dd::DataChunk> next() = 0;

  [[nodiscard]] std::vector<Column> columns() const override {
    std::vector<Column> result;
    result.reserve(names.size());
    for (idx_t i = 0; i < names.size(); ++i) result.push_back({.name = names[i], .type = types[i].ToString()});
    return result;
  }

  [[nodiscard]] std::vector<iceberg::Field> fields() const override { return iceberg_fields(names, types); }

  dd::vector<std::string> names;
  dd::vector<dd::LogicalType> types;
};

// The condition on the rows that are wanted again. `type` is that of the watermark in its table.
std::string is_restated(const Watermark& watermark, const dd::LogicalType& type);

// The query, kept to the rows above the watermark. See Session::query_above.
dd::unique_ptr<dd::SelectStatement> rows_above(SessionState& session, std::string_view sql, const Watermark& watermark,
                                               std::string& bound);

// Binds the statement now, and runs it as its rows are asked for.
std::unique_ptr<Chunks> start_query(SessionState& session, dd::unique_ptr<dd::SQLStatement> statement);

}  // namespace lochan::engine
