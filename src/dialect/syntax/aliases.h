// The engine finds names without regard to case, so it confuses a column with an alias such as "Total" for total.
#pragma once

#include "dialect/syntax/tree.h"

namespace lochan::dialect {

// Both take the items of a select list, and change a key so that it means what it does in PostgreSQL.
void settle_sort_key(Node& key, const Node& items);
void settle_group_key(Node& key, const Node& items);

}  // namespace lochan::dialect
