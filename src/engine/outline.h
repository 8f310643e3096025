// What follows from a query and the columns of its tables, with no rows read.
#pragma once

#include <map>
#include <set>
#include <span>

#include "engine/session.h"

namespace lochan::engine {

struct TableColumn {
  std::string table;  // Dotted.
  std::string column;

  auto operator<=>(const TableColumn&) const = default;
};

struct Origin {
  std::set<TableColumn> columns;  // None for a constant.
  bool is_opaque = false;
};

struct Outline {
  std::vector<Column> columns;
  std::vector<Origin> origins;       // What each column's values are computed from. A filter adds nothing to it.
  std::set<TableColumn> uses;        // All that the query needs, also to filter, join or sort.
  std::set<TableColumn> chooses_by;  // Those that decide which rows there are.
  std::optional<std::vector<iceberg::Field>> fields;  // Unless no table can hold the columns.
};

// Views count as tables here, with their `view_columns`. Throws as Session::query would.
Outline outline_of(Session& session, std::string_view sql, std::span<const Relation> tables);

// The query with new names for the tables that it calls by these, given in lower case. If any changes, the formatting
// is lost.
std::string with_tables_renamed(std::string_view sql, const std::map<std::string, TableName>& names);

}  // namespace lochan::engine
