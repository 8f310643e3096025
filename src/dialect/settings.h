// What a connection's settings mean for its statements.
#pragma once

#include "dialect/values/moment_text.h"
#include "model/postgres_client.h"

namespace lochan::dialect {

inline constexpr const char* dialect_setting = "lochan.dialect";

Formats formats_of(const model::PostgresClient& client);
bool speaks_postgres(const model::PostgresClient& client);

// The value as SHOW gives it. Throws for one that would change answers in a way that we cannot follow. `earlier` is the
// value so far.
std::string checked_setting(const std::string& name, const std::string& value, const std::string& earlier);

}  // namespace lochan::dialect
