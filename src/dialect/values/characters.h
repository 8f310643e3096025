// Text by its characters, as in a database with the locale C.UTF-8.
#pragma once

#include "dialect/values/plain_values.h"

namespace lochan::dialect {

// A function refuses to make a longer text.
inline constexpr std::int64_t text_bytes_max = 1 << 30;
void check_text_size(std::int64_t bytes);

std::u32string decoded(std::string_view utf8);
std::string encoded(std::u32string_view characters);
std::size_t offset_of_character(std::string_view utf8, std::int64_t count);  // The size, if it has fewer.

char32_t lower_case(char32_t c);
char32_t upper_case(char32_t c);
bool is_alphabetic(char32_t c);
inline bool is_alphanumeric(char32_t c) { return is_alphabetic(c) || (c >= '0' && c <= '9'); }

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string capitalised(std::string_view text);
std::string padded(std::string_view text, std::int32_t length, std::string_view filling, bool at_start);
std::string_view stripped(std::string_view text, std::string_view characters, bool at_start, bool at_end);
std::string translated(std::string_view text, std::string_view from, std::string_view to);
// Counts characters, or bytes.
std::string_view part_of(std::string_view text, std::int64_t start, std::optional<std::int32_t> count, bool is_text);
// With no separator, each character is a part.
std::vector<std::string_view> split_text(std::string_view text, std::optional<std::string_view> separator);

std::string quoted_name(std::string_view name);  // Only where it needs quotes.
std::string quoted_literal(std::string_view text);
std::vector<std::string> parse_dotted_name(std::string_view text);
// format(), with %s, %I and %L.
std::string format_text(std::string_view pattern, const List<std::string_view>& arguments);

std::string encode_bytes(std::string_view bytes, std::string_view form);
std::string decode_bytes(std::string_view text, std::string_view form);
std::string digest(const char* algorithm, std::string_view bytes);

}  // namespace lochan::dialect
