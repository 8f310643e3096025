#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "iceberg/types.h"

namespace lochan::files {

using Int128 = __int128_t;
inline constexpr int decimal_digits_max = iceberg::decimal_precision_max;

// Whichever of the two is not the decimal mark may separate thousands.
enum class DecimalMark : std::uint8_t { point, comma };

// The exact value of a number's text: ±digits × 10^exponent.
struct Number {
  enum class Kind : std::uint8_t { finite, infinite, not_a_number };

  Int128 digits = 0;  // Without zeros at either end, and cut after decimal_digits_max.
  int count = 0;      // Of significant digits, before that cut.
  int count_cut = 0;
  int exponent = 0;
  int written_scale = 0;  // Places after the decimal mark, counting zeros at the end.
  Kind kind = Kind::finite;
  bool negative = false;

  // How it was written.
  bool has_prefix = false;  // 007 or +44, which a number would not give back.
  bool has_fraction = false;
  bool has_exponent = false;
  bool is_grouped = false;
  bool resembles_code = false;  // 12E3 or 555 123 456.
  bool depends_on_spelling = false;

  [[nodiscard]] bool is_written_whole() const { return kind == Kind::finite && !has_fraction && !has_exponent; }
  [[nodiscard]] int whole_digits() const { return count + exponent; }
  [[nodiscard]] bool same_value(const Number& other) const {
    return digits == other.digits && exponent == other.exponent && count == other.count;
  }
};

std::optional<Number> parse_number(std::string_view text, DecimalMark mark);

// The number × 10^scale, if that is whole and has at most `precision` digits.
std::optional<Int128> to_scaled(const Number& number, int precision, int scale);
std::optional<std::int64_t> to_int64(const Number& number);

// For float and double: the nearest one, unless the number is out of range.
template <typename Real>
std::optional<Real> to_real(const Number& number);

// Whether that nearest one gives the number back: exactly if it was written whole, else when printed.
template <typename Real>
bool survives_as(const Number& number);

}  // namespace lochan::files
