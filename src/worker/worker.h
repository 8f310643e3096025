#pragma once

#include <filesystem>

#include "base/settings.h"
#include "worker/link.h"

namespace lochan::worker {

// Joins the server, waiting for it if need be, and serves work in every slot. On SIGTERM or SIGINT it lets that work
// end and exits with 0. Call it before any thread starts. Throws `config` if the server will not have it.
[[noreturn]] void run(Identity& identity, const Settings& settings, const std::filesystem::path& spill_folder);

}  // namespace lochan::worker
