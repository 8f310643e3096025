#pragma once

#include "engine/session.h"

namespace lochan::engine {

// As Session::query, but the hot tier keeps a small result and answers the same query from it. If the tables have
// changed, a result that is made of totals takes only the changes. `scope` stands for all else that the rows depend on,
// such as the branch.
std::unique_ptr<Rows> repeated_query(Session& session, const std::string& sql, std::string_view scope);

}  // namespace lochan::engine
