// The words that PostgreSQL does not take as names without quotes. All are given in lower case.
#pragma once

#include <span>
#include <string>

namespace lochan::dialect {

bool is_reserved(std::string_view word);
// It may name a column, but not a function or a type.
bool is_column_keyword(std::string_view word);
std::span<const std::string> reserved_words();

}  // namespace lochan::dialect
