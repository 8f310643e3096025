#pragma once

#include <duckdb/parser/statement/select_statement.hpp>
#include <string_view>

#include "engine/duck/duckdb.h"
#include "engine/statement.h"

namespace lochan::engine {

inline constexpr std::string_view catalog_name = "lochan";

struct ParsedStatement {
  dd::unique_ptr<dd::SQLStatement> statement;  // With table names mended to (dotted namespace, table).
  StatementFacts facts;                        // Without `normalized` and `output_columns`.
};

// Parses one statement and holds it against the allow-lists. Throws StatementError.
ParsedStatement parse_statement(std::string_view sql);

// The same, refusing EXPLAIN.
dd::unique_ptr<dd::SelectStatement> parse_query(std::string_view sql);

// One expression and nothing else, held against the same lists.
dd::unique_ptr<dd::ParsedExpression> parse_expression(std::string_view sql);

}  // namespace lochan::engine
