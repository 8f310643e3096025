#pragma once

#include <cstdint>
#include <string>

namespace lochan {

std::string host_name();
int usable_cores();
std::int64_t machine_memory_bytes();  // A container's limit counts, where there is one.
std::int64_t resident_bytes();        // Of this process.

}  // namespace lochan
