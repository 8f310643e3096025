// Roots, logarithms and powers. Each is worked out with spare digits, and then rounded.
#include <algorithm>
#include <cmath>

#include "dialect/errors.h"
#include "dialect/values/numeric.h"

namespace lochan::dialect {
namespace {

constexpr int spare_digits = 24;
constexpr double exponent_max = 6000;

// Whole numbers that count units of 10^-places.
struct FixedPoint {
  [[nodiscard]] Integer times(const Integer& a, const Integer& b) const { return a * b / one; }

  // For x from 1 to 10. Square roots bring it near 1, where the series of artanh is short.
  [[nodiscard]] Integer small_logarithm(Integer x) const {
    constexpr int roots = 5;
    for (int i = 0; i < roots; ++i) x = (x * one).square_root();
    Integer term = (x - one) * one / (x + one);
    const Integer square = times(term, term);
    Integer sum;
    for (int odd = 1; term.sign() != 0; odd += 2, term = times(term, square)) sum = sum + (term / odd);
    return sum * (2 << roots);
  }

  [[nodiscard]] Integer logarithm(const Numeric& x) const {
    const int length = static_cast<int>(x.units.digits().size());
    const Integer near_one = small_logarithm(Numeric{x.units, length - 1}.rounded(places).units);
    const int tens = length - 1 - x.scale;
    return tens == 0 ? near_one : near_one + (small_logarithm(one * 10) * tens);
  }

  [[nodiscard]] Integer exponential(const Integer& x) const {
    if (x.sign() < 0) return one * one / exponential(-x);
    const int halvings = (x / one).bit_count() + 4;
    const Integer small = x / (Wide{1} << halvings);
    Integer sum;
    int step = 0;
    for (Integer term = one; term.sign() != 0; term = times(term, small) / ++step) sum = sum + term;
    for (int i = 0; i < halvings; ++i) sum = times(sum, sum);
    return sum;
  }

  int places;
  Integer one = Integer::power_of_ten(places);
};

int places_for(int first_digit_place, int least) {
  return std::min(std::max({significant_digits_min - first_digit_place, least, 0}), result_scale_max);
}

double rough_log10(const Numeric& x) {
  const std::string digits = x.units.digits();
  const std::string first = digits.substr(0, 17);
  return std::log10(*parse_real(first)) + static_cast<double>(std::ssize(digits) - std::ssize(first) - x.scale);
}

// Near 1, the logarithm is about x - 1.
int place_of_logarithm(const Numeric& x) {
  const Numeric distance = x - Numeric{1};
  if (compare(distance.abs(), {1, 1}) > 0) return static_cast<int>(std::log10(std::abs(rough_log10(x) * M_LN10)));
  return distance.sign() == 0 ? 0 : static_cast<int>(distance.units.digits().size()) - 1 - distance.scale;
}

void require_positive(const Numeric& x) {
  if (x.kind != Numeric::Kind::nan && x.sign() <= 0)
    fail(std::format("cannot take logarithm of {}", x.sign() == 0 ? "zero" : "a negative number"));
}

// e^(ln(base) * exponent), whose first digit is near `place`.
Numeric power_by_logarithm(const Numeric& base, const Numeric& exponent, double place, int places) {
  if (place * M_LN10 > exponent_max) fail_range("numeric value");
  if (place < -places - 2) return {0, places};
  const int exponent_digits = std::max(4 * (leading_group(exponent).weight + 1), 0);
  const FixedPoint fixed{places + std::max(static_cast<int>(place), 0) + std::min(exponent_digits, 2000) +
                         spare_digits};
  const Integer product = fixed.logarithm(base) * exponent.units / Integer::power_of_ten(exponent.scale);
  return Numeric{fixed.exponential(product), fixed.places}.rounded(places);
}

Numeric whole_power(Numeric base, std::int64_t count) {
  Numeric result{1};
  for (; count > 0; count /= 2) {
    if (count % 2 == 1) result = result * base;
    if (count > 1) base = base * base;
  }
  return result;
}

}  // namespace

Numeric square_root(const Numeric& x, std::optional<int> places) {
  if (x.sign() < 0) fail("cannot take square root of a negative number");
  if (!x.is_finite()) return x;
  const int scale = places.value_or(places_for((2 * leading_group(x).weight) + 1, x.scale));
  return Numeric{x.truncated(2 * (scale + 1)).units.square_root(), scale + 1}.rounded(scale);
}

Numeric exponential(const Numeric& x) {
  if (!x.is_finite()) return Numeric::of_real(std::exp(x.real()));
  const double value = x.real();
  if (value > exponent_max) fail_range("numeric value");
  const int place = static_cast<int>(std::max(value, -exponent_max) / M_LN10);
  const int places = places_for(place, x.scale);
  if (value < -exponent_max) return {0, places};
  const FixedPoint fixed{places + std::max(place, 0) + spare_digits};
  return Numeric{fixed.exponential(x.rounded(fixed.places).units), fixed.places}.rounded(places);
}

Numeric logarithm(const Numeric& x) {
  require_positive(x);
  if (!x.is_finite()) return x;
  const int places = places_for(place_of_logarithm(x), x.scale);
  const FixedPoint fixed{places + spare_digits};
  return Numeric{fixed.logarithm(x), fixed.places}.rounded(places);
}

Numeric logarithm(const Numeric& base, const Numeric& x) {
  require_positive(base);
  require_positive(x);
  if (!base.is_finite() || !x.is_finite()) {
    if (base.is_finite() && x.kind == Numeric::Kind::infinite) return x;
    return Numeric::of_real(std::log(x.real()) / std::log(base.real()));
  }
  const int base_place = place_of_logarithm(base);
  const int places = places_for(place_of_logarithm(x) - base_place, std::max(base.scale, x.scale));
  const FixedPoint fixed{places + (2 * std::clamp(-base_place, 0, result_scale_max)) + spare_digits};
  const Integer divisor = fixed.logarithm(base);
  if (divisor.sign() == 0) fail_division();
  return {fixed.logarithm(x).shifted(places).rounded_quotient(divisor), places};
}

Numeric power(const Numeric& base, const Numeric& exponent) {
  const bool is_whole = exponent.trimmed().scale == 0;
  if (base.is_finite() && base.sign() == 0 && exponent.sign() < 0) fail("zero raised to a negative power is undefined");
  if (base.sign() < 0 && !is_whole) fail("a negative number raised to a non-integer power yields a complex result");
  if (!base.is_finite() || !exponent.is_finite()) return Numeric::of_real(std::pow(base.real(), exponent.real()));
  const double count = exponent.real();
  const bool is_small_whole = is_whole && std::abs(count) <= INT32_MAX;
  if (base.sign() == 0 && !is_small_whole) return {0, significant_digits_min};
  const double place = base.sign() == 0 ? 0 : rough_log10(base) * count;
  const int places = places_for(static_cast<int>(std::clamp(place, -1e6, 1e6)), std::max(base.scale, exponent.scale));
  if (base.sign() == 0) return Numeric{count == 0 ? 1 : 0}.rounded(places);
  if (is_small_whole && std::abs(count) * (std::ssize(base.units.digits()) + base.scale) < 10'000) {
    const Numeric whole = whole_power(base, static_cast<std::int64_t>(std::abs(count)));
    return count >= 0 ? whole.rounded(places)
                      : Numeric{Integer::power_of_ten(places + whole.scale).rounded_quotient(whole.units), places};
  }
  const Numeric size = power_by_logarithm(base.abs(), exponent, place, places);
  return base.sign() < 0 && (exponent % Numeric{2}).sign() != 0 ? -size : size;
}

}  // namespace lochan::dialect
