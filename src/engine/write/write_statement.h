#pragma once

#include <duckdb/parser/query_node/select_node.hpp>
#include <string>

#include "engine/sql/parse_tree.h"

// DuckDB never runs a statement that writes. Its parts become a query, which is held against the same lists as any.
namespace lochan::engine {

TableName table_name(const dd::QualifiedName& name);

dd::unique_ptr<dd::SelectStatement> statement_of(dd::unique_ptr<dd::QueryNode> node);

}  // namespace lochan::engine
