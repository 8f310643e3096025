// The text forms of numbers, truth values, bytes and UUIDs, as PostgreSQL reads and writes them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "dialect/values/integer.h"

namespace lochan::dialect {

template <typename Value>
using List = std::vector<std::optional<Value>>;

template <typename Value>
bool has_null(const List<Value>& list) {
  return std::ranges::contains(list, false, &std::optional<Value>::has_value);
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
std::string_view trim_blanks(std::string_view text);

// Written with 0x, 0o or 0b.
std::optional<Integer> based_integer(std::string_view text);
std::int64_t parse_whole(std::string_view text, std::string_view type, std::int64_t most);
template <typename Real>
Real parse_float(std::string_view text);
// With no extra digits asked for, it is rounded. Otherwise it is the shortest that reads back the same.
template <typename Real>
std::string float_text(Real value, int extra_digits = 1);

bool parse_boolean(std::string_view text);

std::string parse_bytes(std::string_view text);
std::string bytes_text(std::string_view bytes);

using Uuid = std::array<unsigned char, 16>;
Uuid parse_uuid(std::string_view text);
std::string uuid_text(const Uuid& id);

// One dimension that begins at 1. The others are refused.
List<std::string> parse_array(std::string_view text);
std::string array_text(const List<std::string_view>& elements);
std::string record_text(const List<std::string_view>& fields);

}  // namespace lochan::dialect
