#include "base/paths.h"

#include <algorithm>

namespace lochan {

bool is_within_any(const std::filesystem::path& path, std::span<const std::filesystem::path> folders) {
  return std::ranges::any_of(folders, [&](const std::filesystem::path& folder) {
    std::error_code ignored;
    const std::filesystem::path below = path.lexically_relative(std::filesystem::weakly_canonical(folder, ignored));
    return !below.empty() && *below.begin() != "..";
  });
}

}  // namespace lochan
