#pragma once

#include <cstdint>
#include <filesystem>

#include "metastore/connection.h"

// A backup is a SQLite metastore, whichever database it came from. Both return the number of rows copied.
namespace lochan::metastore {

// Copies one version of a metastore, which may be in use, to a new file that only its owner can read.
std::int64_t back_up(const Database& source, const std::filesystem::path& file);

// Fills an empty database, wholly or not at all, and brings it up to date.
std::int64_t restore(const std::filesystem::path& file, const Database& target);

}  // namespace lochan::metastore
