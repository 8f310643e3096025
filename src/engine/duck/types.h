#pragma once

#include <optional>
#include <vector>

#include "engine/duck/duckdb.h"
#include "iceberg/bounds.h"
#include "iceberg/types.h"

// How DuckDB's types and values correspond to Iceberg's.
namespace lochan::engine {

dd::LogicalType duckdb_type(const iceberg::Type& type);

// Throws `schema_mismatch`, naming each column whose type no table can hold.
std::vector<iceberg::Field> iceberg_fields(const dd::vector<std::string>& names,
                                           const dd::vector<dd::LogicalType>& types);

// The nearest type that Parquet and Arrow files hold without changing a value.
dd::LogicalType portable_type(const dd::LogicalType& type);

// Between values of duckdb_type(type) and Iceberg's, for primitive types. Neither takes NULL.
dd::Value value_of(const iceberg::Type& type, const iceberg::Literal& literal);
iceberg::Literal literal_of(const dd::Value& value);

// For the doc of a column. Empty if it needs none. See engine/exact_types.h.
std::string note_of_type(const dd::LogicalType& exact, const iceberg::Type& stored);

}  // namespace lochan::engine
