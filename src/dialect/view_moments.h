// PostgreSQL reads a view's dates and times once, with the zone, date order and clock of whoever makes it.
#pragma once

#include "dialect/syntax/tree.h"
#include "dialect/translation.h"
#include "dialect/values/moment_text.h"

namespace lochan::dialect {

// Spells each such text in the query so that every reader gets the same value. `types_of` binds the query with that
// many parameters.
void fix_moments(Node& query, const Formats& formats, const Vocabulary& vocabulary,
                 const std::function<ParameterTypes(std::size_t)>& types_of);

}  // namespace lochan::dialect
