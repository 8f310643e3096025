#pragma once

#include <filesystem>
#include <span>

namespace lochan {

// Whether the path, whose links must be resolved already, is one of the folders or lies in one.
bool is_within_any(const std::filesystem::path& path, std::span<const std::filesystem::path> folders);

}  // namespace lochan
