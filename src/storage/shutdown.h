#pragma once

namespace lochan::storage {

// Call it before the process exits, once no store is in use: AWS's library crashes if it is left to the exit.
void close_cloud_libraries();

}  // namespace lochan::storage
