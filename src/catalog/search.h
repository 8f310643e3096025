#pragma once

#include <cstdint>
#include <string>

#include "catalog/actor.h"

namespace lochan::catalog {

// Call it in every transaction that changes a table's columns or descriptions.
void index_for_search(Transaction& transaction, const std::string& table_id);

struct SearchRequest {
  std::string text;
  std::string kind;  // table, column, run or principal; empty for all.
  std::int64_t limit = 0;
  std::int64_t offset = 0;
};

// Exact names come first, then names that start with the text, names that hold it, and descriptions.
Json search(Transaction& transaction, const Actor& actor, const SearchRequest& request);

}  // namespace lochan::catalog
