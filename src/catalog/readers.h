#pragma once

#include <cstdint>
#include <string>

#include "catalog/actor.h"

// Who has read a table, counted for each principal and day.
namespace lochan::catalog {

void count_read(Transaction& transaction, const Actor& actor, const std::string& table_id);

// [{principal, principal_id, read_count, last_read_at}] over today and the days before it, the busiest first.
Json list_readers(Transaction& transaction, const std::string& table_id, std::int64_t days);

// A table's last day stays, since retention counts from it.
void forget_reads_before(Transaction& transaction, std::int64_t days);

}  // namespace lochan::catalog
