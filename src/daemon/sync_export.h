#pragma once

#include <filesystem>

#include "cli/context.h"
#include "sync/export.h"

namespace lochan::daemon {

// <log folder>/<prefix>_YYYYMMDD_HHMMSS<ending>
std::filesystem::path dated_file(const sync::Sync& sync, std::string_view prefix, std::string_view ending);

// Runs the sync, with its progress on the terminal and its log in a file, and shows the summary.
sync::Code export_and_report(cli::Context& context, sync::LogDatabase& log, const sync::Credentials& credentials,
                             sync::Sync sync);

}  // namespace lochan::daemon
