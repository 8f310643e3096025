#pragma once

#include <filesystem>

#include "base/settings.h"
#include "worker/link.h"

namespace lochan::worker {

// The exit code that asks a supervisor for a new worker.
inline constexpr int exit_restart = 75;

// Serves work in every slot until the process is ended, or until it must be replaced.
[[noreturn]] void run(const Identity& identity, const Settings& settings, const std::filesystem::path& spill_folder);

}  // namespace lochan::worker
