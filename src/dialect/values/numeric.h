// PostgreSQL's numeric: exact at any size, and each value with its own number of decimals.
#pragma once

#include <cstdint>

#include "dialect/values/integer.h"

namespace lochan::dialect {

struct Numeric {
  enum class Kind : std::uint8_t { finite, infinite, nan };

  static Numeric parse(std::string_view text);
  static Numeric of_real(double value, int significant_digits = 15);

  [[nodiscard]] bool is_finite() const { return kind == Kind::finite; }
  [[nodiscard]] int sign() const { return units.sign(); }
  [[nodiscard]] std::string text() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::int64_t rounded_integer(std::string_view type, std::int64_t most) const;
  // Bytes that sort as the numbers do, and are the same for equal numbers.
  [[nodiscard]] std::string sort_key() const;

  // These two take negative places too.
  [[nodiscard]] Numeric rounded(int places) const;
  [[nodiscard]] Numeric truncated(int places) const;
  [[nodiscard]] Numeric floor() const;
  [[nodiscard]] Numeric trimmed() const;  // Without trailing zeros.
  [[nodiscard]] Numeric fitted(int precision, int places) const;
  [[nodiscard]] Numeric abs() const { return {units.abs(), scale, kind}; }
  Numeric operator-() const { return {-units, scale, kind}; }

  Integer units;  // The value is units / 10^scale. An infinity has only its sign here.
  int scale = 0;
  Kind kind = Kind::finite;
};

Numeric operator+(const Numeric& a, const Numeric& b);
Numeric operator-(const Numeric& a, const Numeric& b);
Numeric operator*(const Numeric& a, const Numeric& b);
Numeric operator/(const Numeric& a, const Numeric& b);
Numeric operator%(const Numeric& a, const Numeric& b);
Numeric whole_quotient(const Numeric& a, const Numeric& b);
int compare(const Numeric& a, const Numeric& b);  // NaN is above all others.
Numeric greatest_common_divisor(Numeric a, Numeric b);

// Each gives at least 16 significant digits, and as many decimals as PostgreSQL does.
Numeric square_root(const Numeric& x, std::optional<int> places = {});
Numeric exponential(const Numeric& x);
Numeric logarithm(const Numeric& x);
Numeric logarithm(const Numeric& base, const Numeric& x);
Numeric power(const Numeric& base, const Numeric& exponent);

// The first group of four digits that is not zero, and its power of 10,000. PostgreSQL sizes its results by these.
struct LeadingGroup {
  int weight = 0, value = 0;
};
LeadingGroup leading_group(const Numeric& x);
inline constexpr int significant_digits_min = 16, result_scale_max = 1000;

}  // namespace lochan::dialect
