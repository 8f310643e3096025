#pragma once

#include "engine/duck/duckdb.h"

namespace lochan::engine::pg {

// Gives the engine the functions that a translated statement calls, and teaches it our types.
void register_dialect(dd::ClientContext& context);
void rebind_subquery_casts(dd::DBConfig& config);
void register_aggregates(dd::ClientContext& context);
void register_catalog_tables(dd::ClientContext& context);
void register_copied_rows(dd::ClientContext& context);

// Whether the name is that of an aggregate of ours, or the type one that exists only within a query.
bool is_own_aggregate(std::string_view name);
bool holds_own_type(const dd::LogicalType& type);

}  // namespace lochan::engine::pg
