#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>

struct bignum_st;

namespace lochan::dialect {

using Wide = __int128;

// A whole number of any size. One below 2^126 takes no allocation.
class Integer {
 public:
  Integer(Wide value = 0) : small_(value) {  // NOLINT(google-explicit-constructor)
    if (value >= limit || value <= -limit) [[unlikely]]
      grow();
  }
  static Integer of_digits(std::string_view digits);
  static Integer power_of_ten(int exponent);

  [[nodiscard]] std::optional<Wide> small() const { return big_ ? std::nullopt : std::optional<Wide>(small_); }
  [[nodiscard]] int sign() const { return (small_ > 0) - (small_ < 0); }
  [[nodiscard]] int bit_count() const;
  [[nodiscard]] std::string digits() const;  // Without the sign.
  [[nodiscard]] Integer abs() const { return sign() < 0 ? -*this : *this; }
  [[nodiscard]] Integer square_root() const;  // Rounded down.
  [[nodiscard]] Integer shifted(int places) const { return places == 0 ? *this : *this * power_of_ten(places); }
  // With halves rounded away from zero.
  [[nodiscard]] Integer rounded_quotient(const Integer& divisor) const;

  Integer operator-() const { return Integer() - *this; }
  friend Integer operator+(const Integer& a, const Integer& b) {
    return a.big_ || b.big_ ? a.apply('+', b) : Integer(a.small_ + b.small_);
  }
  friend Integer operator-(const Integer& a, const Integer& b) {
    return a.big_ || b.big_ ? a.apply('-', b) : Integer(a.small_ - b.small_);
  }
  friend Integer operator*(const Integer& a, const Integer& b) {
    Wide product = 0;
    return a.big_ || b.big_ || __builtin_mul_overflow(a.small_, b.small_, &product) ? a.apply('*', b) : product;
  }
  // These two round toward zero.
  friend Integer operator/(const Integer& a, const Integer& b) {
    return a.big_ || b.big_ ? a.apply('/', b) : Integer(a.small_ / b.small_);
  }
  friend Integer operator%(const Integer& a, const Integer& b) { return a - (a / b * b); }
  friend std::strong_ordering operator<=>(const Integer& a, const Integer& b) { return (a - b).sign() <=> 0; }
  friend bool operator==(const Integer& a, const Integer& b) { return (a - b).sign() == 0; }

 private:
  using Big = std::shared_ptr<bignum_st>;
  static constexpr Wide limit = Wide{1} << 126;

  static Integer of_big(Big big);
  [[nodiscard]] Big as_big() const;
  [[nodiscard]] Integer apply(char operation, const Integer& other) const;
  void grow();

  using LooselyAligned [[gnu::aligned(8)]] = Wide;  // So that it can be an aggregate's state.
  LooselyAligned small_;                            // Only the sign, if there is a `big_`.
  Big big_;
};

}  // namespace lochan::dialect
