// Private to this library.
#pragma once

#include <string>
#include <vector>

namespace lochan::project {

// A case-sensitive pattern with `*`, `?`, `[a-z]` and `[!a-z]`.
class Glob {
 public:
  explicit Glob(std::string pattern);

  [[nodiscard]] bool matches(std::string_view name) const;

 private:
  std::string text_;
  std::size_t plain_bytes_;  // Before its first wildcard.
  std::u32string characters_;
};

// What to try instead of a pattern that matches none of these dotted names.
std::string nearest_name_step(const std::string& pattern, const std::vector<std::string>& names);

}  // namespace lochan::project
