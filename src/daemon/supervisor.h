#pragma once

#include <filesystem>
#include <string>

#include "server/services.h"

namespace lochan::daemon {

// Call it before any thread starts, so that these signals reach only the functions below.
void block_supervised_signals();

// True on SIGINT, SIGTERM or SIGHUP, and false after that time.
bool is_told_to_stop(std::chrono::seconds patience);

// Keeps one worker running as a child process. On SIGINT, SIGTERM or SIGHUP it lets running work end for a few seconds,
// stops the worker and returns. Throws if the worker keeps dying as it starts.
void supervise_worker(server::Services& services, const std::string& url, const std::filesystem::path& spill_folder);

}  // namespace lochan::daemon
