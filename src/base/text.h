#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lochan {

// ASCII only, which is how DuckDB compares names.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

// The whole text must be the number.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

bool is_utf8(std::string_view text);
std::size_t character_count(std::string_view utf8);

// Equal for texts that differ only in case or Unicode form. Empty if the text is not UTF-8.
std::string fold_case(std::string_view text);

// UTF-8 with no control or invisible character, and so on one line.
bool is_plain_line(std::string_view text);

// The longest start of `text` that has at most `bytes_max` bytes and ends between characters.
std::string_view utf8_prefix(std::string_view text, std::size_t bytes_max);

// A user's value, shortened to fit in a message.
std::string excerpt(std::string_view text);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);

// "1 row", "6,433 rows".
std::string counted(std::int64_t count, std::string_view noun);

// "Did you mean 'x'?" for the candidate nearest to a mistyped word; empty if none is near.
std::string suggestion(std::string_view word, std::span<const std::string> candidates);

std::string sql_identifier(std::string_view name);
std::string sql_literal(std::string_view text);

}  // namespace lochan
