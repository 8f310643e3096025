#pragma once

#include <span>
#include <string_view>

#include "metastore/connection.h"

namespace lochan::metastore {

// Numbered from 1. A released migration never changes; a change of schema is a new one at the end.
std::span<const std::string_view> migrations();

std::int64_t applied_migrations(Connection& connection);

// Applies those that the database lacks, within the caller's transaction.
void migrate(Connection& connection, std::span<const std::string_view> scripts);

}  // namespace lochan::metastore
