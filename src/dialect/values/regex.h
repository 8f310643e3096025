// PostgreSQL picks the longest or shortest match, and not the first that a search comes upon, so no library of the
// usual kind gives its answers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lochan::dialect {

// For one thread.
class Regex {
 public:
  using Span = std::pair<std::size_t, std::size_t>;  // In characters.
  using Match = std::vector<std::optional<Span>>;    // The whole, and then each group.

  Regex(std::string_view pattern, std::string_view flags);
  ~Regex();

  // The last one that this thread asked for is kept, since a query has one for many rows.
  static Regex& of(std::string_view pattern, std::string_view flags = {});

  bool is_found_in(std::u32string_view text);
  // Those that do not overlap, from the left.
  std::vector<Match> matches(std::u32string_view text, std::size_t start = 0, std::size_t count_max = SIZE_MAX);

 private:
  class Matcher;
  std::unique_ptr<Matcher> matcher_;
};

// Replaces the match of that number, or with 0 all of them.
std::string regex_replace(std::string_view text, Regex& regex, std::string_view replacement, std::size_t start,
                          std::size_t which);
std::vector<std::string> regex_split(std::string_view text, Regex& regex);
std::string regex_of_similar(std::string_view pattern, std::string_view escape);
bool is_like(std::string_view text, std::string_view pattern, std::string_view escape);

}  // namespace lochan::dialect
