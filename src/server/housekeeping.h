#pragma once

#include <thread>

#include "server/services.h"

namespace lochan::server {

// While it exists, gives up on silent workers, and once an hour removes expired results, staged snapshots, old
// counts of reads and the files of deleted tables.
std::jthread start_housekeeping(Services& services);

}  // namespace lochan::server
