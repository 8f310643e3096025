#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <format>
#include <memory>
#include <numeric>
#include <ranges>

namespace lochan {
namespace {

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::string enclosed(std::string_view text, char quote) {
  std::string result(1, quote);
  for (const char c : text) result.append(c == quote ? 2 : 1, c);
  return result + quote;
}

std::string shift_range(std::string_view text, char first, char last, int by) {
  std::string result(text);
  for (char& c : result) c = c >= first && c <= last ? static_cast<char>(c + by) : c;
  return result;
}

// Edit distance in which swapping two neighbours is one step.
std::size_t typing_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> two_back(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> current(b.size() + 1);
  std::ranges::iota(current, 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_back.swap(previous);
    previous.swap(current);
    current[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], two_back[j - 2] + 1);
      }
    }
  }
  return current.back();
}

}  // namespace

std::string to_lower(std::string_view text) { return shift_range(text, 'A', 'Z', 'a' - 'A'); }
std::string to_upper(std::string_view text) { return shift_range(text, 'a', 'z', 'A' - 'a'); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse_number<std::int64_t>(text); }
std::optional<double> parse_real(std::string_view text) { return parse_number<double>(text); }

bool is_utf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  // The library takes twenty times as long, and most text is ASCII.
  if (std::ranges::fold_left(text, 0U, [](unsigned bits, unsigned char byte) { return bits | byte; }) < 0x80)
    return true;
  return utf8proc_decompose(bytes, std::ssize(text), nullptr, 0, utf8proc_option_t{}) >= 0;
}

std::size_t character_count(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; });
}

std::string fold_case(std::string_view text) {
  utf8proc_uint8_t* folded = nullptr;
  const auto length = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &folded,
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
  const std::unique_ptr<void, void (*)(void*)> owner(folded, std::free);
  return length < 0 ? std::string() : std::string(reinterpret_cast<const char*>(folded), length);
}

bool is_plain_line(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t c = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &c);
    const utf8proc_property_t* kind = utf8proc_get_property(c);
    if (length < 0 || kind->ignorable != 0 || kind->category >= UTF8PROC_CATEGORY_ZL) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string_view utf8_prefix(std::string_view text, std::size_t bytes_max) {
  if (text.size() <= bytes_max) return text;
  while (bytes_max > 0 && (static_cast<unsigned char>(text[bytes_max]) & 0xC0U) == 0x80) --bytes_max;
  return text.substr(0, bytes_max);
}

std::string excerpt(std::string_view text) {
  const std::string_view start = utf8_prefix(text, 60);
  return std::format("'{}{}'", start, start.size() < text.size() ? "…" : "");
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex += {digits[byte >> 4U], digits[byte & 15U]};
  return hex;
}

std::optional<std::string> from_hex(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(hex.begin(), hex.begin() + 2, byte, 16).ptr != hex.begin() + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return hex.empty() ? std::optional(bytes) : std::nullopt;
}

std::string counted(std::int64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return std::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view word, std::span<const std::string> candidates) {
  const std::string typed = to_lower(word);
  std::size_t nearest = std::clamp<std::size_t>(typed.size() / 3, 1, 3) + 1;
  std::string found;
  for (const std::string& candidate : candidates) {
    if (std::max(candidate.size(), typed.size()) - std::min(candidate.size(), typed.size()) >= nearest) continue;
    if (const auto distance = typing_distance(typed, to_lower(candidate)); distance < nearest) {
      nearest = distance;
      found = std::format("Did you mean '{}'?", candidate);
    }
  }
  return found;
}

std::string sql_identifier(std::string_view name) { return enclosed(name, '"'); }
std::string sql_literal(std::string_view text) { return enclosed(text, '\''); }

}  // namespace lochan
