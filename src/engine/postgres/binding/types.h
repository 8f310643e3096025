// How PostgreSQL's types are held in the engine. Those that it lacks are its own types under an alias, which exist only
// within a query.
#pragma once

#include "dialect/types.h"
#include "dialect/values/numeric.h"
#include "engine/duck/duckdb.h"

namespace lochan::engine::pg {

using dialect::Numeric;
using dialect::Oid;
using dialect::Type;

Type type_of(const dd::LogicalType& type);
dd::LogicalType engine_type(Type type);
// As the client is told it, where a type that PostgreSQL lacks is text or, if it is nested, JSON.
Type wire_type(const dd::LogicalType& type);
int type_modifier(const dd::LogicalType& type);

// A numeric is a DECIMAL where all its values have the same decimals, and otherwise a loose number in a BLOB, each with
// its own. `places` is the most that one of those has, if that is known.
dd::LogicalType loose_type(std::optional<int> places = {});
bool is_loose(const dd::LogicalType& type);
std::optional<int> places_of(const dd::LogicalType& number);
dd::string_t pack(dd::Vector& owner, const Numeric& number);
Numeric unpack(const dd::string_t& bytes);

// The column of a branch of UNION or VALUES, which must find its common type by PostgreSQL's rules.
dd::LogicalType marked(const dd::LogicalType& type);
bool is_marked(const dd::LogicalType& type);
dd::LogicalType received_type();  // A value in its binary form.

bool is_own(const dd::LogicalType& type);  // Whether it has one of our aliases.
// With no such alias. A loose number of unknown places becomes a DOUBLE or, to be stored, a DECIMAL.
dd::LogicalType plain_type(const dd::LogicalType& type, bool is_stored);
// Each part as the one engine type that our functions take for it.
dd::LogicalType usual_type(const dd::LogicalType& type);

// For numbers of which all are exact. A DECIMAL if that shows each as it was, or if that is not asked for.
dd::LogicalType common_number(std::span<const dd::LogicalType> types, bool keeps_places);

}  // namespace lochan::engine::pg
