#pragma once

#include "protocol/statements.h"

namespace lochan::pgwire {

// The SQL to run for the statement. That is its own, unless it is a query that a known tool has built in and that would
// find nothing in a lakehouse.
std::string stand_in_for(const protocol::Statement& statement);

// The engine alters, drops or empties one thing at a time. Empty for a statement that needs no splitting.
std::vector<std::string> single_changes_of(const protocol::Statement& statement);

}  // namespace lochan::pgwire
