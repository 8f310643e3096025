#include "project/patterns.h"

#include <utf8proc.h>

#include <algorithm>
#include <format>

#include "base/text.h"

namespace lochan::project {
namespace {

// Empty for bytes that are not UTF-8. fnmatch would need a process-wide locale to see characters.
std::u32string characters_of(std::string_view text) {
  std::vector<utf8proc_int32_t> buffer(text.size());
  const auto count = utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                        buffer.data(), std::ssize(buffer), utf8proc_option_t{});
  return {buffer.begin(), buffer.begin() + std::max<utf8proc_ssize_t>(count, 0)};
}

// The length of the pattern's first element if that matches the character, else 0.
std::size_t match_one(std::u32string_view pattern, char32_t c) {
  if (pattern.empty()) return 0;
  const std::size_t first = pattern.starts_with(U"[!") ? 2 : 1;
  const std::size_t end = pattern.front() == '[' ? pattern.find(']', first + 1) : std::u32string_view::npos;
  if (end == std::u32string_view::npos) return pattern.front() == '?' || pattern.front() == c ? 1 : 0;
  bool is_listed = false;
  for (std::size_t i = first; i < end; ++i) {
    const char32_t low = pattern[i];
    if (i + 2 < end && pattern[i + 1] == '-') i += 2;
    is_listed = is_listed || (low <= c && c <= pattern[i]);
  }
  return is_listed == (first == 1) ? end + 1 : 0;
}

bool fits(std::u32string_view pattern, std::u32string_view name) {
  std::size_t at = 0;
  std::size_t after_star = std::u32string_view::npos;
  std::size_t star_end = 0;  // Where in the name the last star stops, for now.
  for (std::size_t i = 0; i < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      star_end = i;
    } else if (const std::size_t length = match_one(pattern.substr(at), name[i]); length > 0) {
      at += length;
      ++i;
    } else if (after_star != std::u32string_view::npos) {
      at = after_star;
      i = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::u32string_view::npos;
}

}  // namespace

Glob::Glob(std::string pattern)
    : text_(std::move(pattern)), plain_bytes_(text_.find_first_of("*?[")), characters_(characters_of(text_)) {}

bool Glob::matches(std::string_view name) const {
  if (plain_bytes_ == std::string::npos) return name == text_;
  return name.starts_with(std::string_view(text_).substr(0, plain_bytes_)) && fits(characters_, characters_of(name));
}

std::string nearest_name_step(const std::string& pattern, const std::vector<std::string>& names) {
  std::vector<std::string> candidates = names;
  for (const std::string& name : names) {
    if (to_lower(name).ends_with('.' + to_lower(pattern))) return std::format("Did you mean '{}'?", name);
    if (name.starts_with(pattern + '.')) return std::format("Did you mean '{}.*'?", pattern);
    candidates.push_back(name.substr(0, name.rfind('.')) + ".*");
  }
  const std::string nearest = suggestion(pattern, candidates);
  return nearest.empty() ? "Give an asset's dotted name, or a pattern such as 'silver.*'." : nearest;
}

}  // namespace lochan::project
