#pragma once

#include <thread>

#include "server/services.h"

namespace lochan::server {

// While it exists, gives up on silent workers and queues the care of tables. Once an hour it also removes expired
// results, staged snapshots and counts of reads, drops expired tables, and purges what was deleted.
std::jthread start_housekeeping(Services& services);

}  // namespace lochan::server
