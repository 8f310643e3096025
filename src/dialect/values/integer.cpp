#include "dialect/values/integer.h"

#include <openssl/bn.h>
#include <openssl/crypto.h>

#include <array>
#include <bit>
#include <format>

namespace lochan::dialect {
namespace {

constexpr auto small_powers = [] {
  std::array<Wide, 38> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

BN_CTX* scratch_numbers() {
  thread_local const std::unique_ptr<BN_CTX, void (*)(BN_CTX*)> context(BN_CTX_new(), BN_CTX_free);
  return context.get();
}

// OpenSSL's arithmetic fails only for lack of memory.
void require_memory(bool has_worked) {
  if (!has_worked) throw std::bad_alloc();
}

std::shared_ptr<BIGNUM> owned(BIGNUM* number) {
  require_memory(number != nullptr);
  return {number, BN_free};
}

}  // namespace

Integer Integer::of_digits(std::string_view digits) {
  if (digits.size() < small_powers.size()) {
    Wide value = 0;
    for (const char digit : digits) value = (value * 10) + (digit - '0');
    return value;
  }
  BIGNUM* number = nullptr;
  BN_dec2bn(&number, std::string(digits).c_str());
  return of_big(owned(number));
}

Integer Integer::power_of_ten(int exponent) {
  if (std::cmp_less(exponent, small_powers.size())) return small_powers.at(exponent);
  const Integer root = power_of_ten(exponent / 2);
  return root * root * small_powers[exponent % 2];
}

Integer Integer::of_big(Big big) {
  Integer number(BN_is_negative(big.get()) != 0 ? -1 : 1);
  if (BN_num_bits(big.get()) > 126) {
    number.big_ = std::move(big);
    return number;
  }
  Wide size = 0;
  BN_bn2lebinpad(big.get(), reinterpret_cast<unsigned char*>(&size), sizeof(size));
  return number.small_ * size;
}

Integer::Big Integer::as_big() const {
  if (big_) return big_;
  const auto size = small_ < 0 ? -static_cast<unsigned __int128>(small_) : static_cast<unsigned __int128>(small_);
  Big big = owned(BN_lebin2bn(reinterpret_cast<const unsigned char*>(&size), sizeof(size), nullptr));
  BN_set_negative(big.get(), small_ < 0 ? 1 : 0);
  return big;
}

void Integer::grow() {
  big_ = as_big();
  small_ = sign();
}

Integer Integer::apply(char operation, const Integer& other) const {
  const Big a = as_big();
  const Big b = other.as_big();
  Big result = owned(BN_new());
  require_memory(operation == '+'   ? BN_add(result.get(), a.get(), b.get())
                 : operation == '-' ? BN_sub(result.get(), a.get(), b.get())
                 : operation == '*' ? BN_mul(result.get(), a.get(), b.get(), scratch_numbers())
                                    : BN_div(result.get(), nullptr, a.get(), b.get(), scratch_numbers()));
  return of_big(std::move(result));
}

int Integer::bit_count() const {
  if (big_) return BN_num_bits(big_.get());
  const Wide size = small_ < 0 ? -small_ : small_;
  const auto high = static_cast<std::uint64_t>(size >> 64);
  return high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<std::uint64_t>(size));
}

std::string Integer::digits() const {
  if (!big_ && bit_count() < 64) return std::to_string(static_cast<std::int64_t>(small_ < 0 ? -small_ : small_));
  if (!big_) return std::format("{}", small_ < 0 ? -small_ : small_);
  const std::unique_ptr<char, void (*)(char*)> text(BN_bn2dec(big_.get()), [](char* made) { OPENSSL_free(made); });
  require_memory(text != nullptr);
  return text.get() + (sign() < 0 ? 1 : 0);
}

// Newton's method, from above.
Integer Integer::square_root() const {
  if (sign() <= 0) return 0;
  Integer root = power_of_ten((bit_count() * 151 / 1000) + 1);
  for (Integer next; (next = (root + (*this / root)) / 2) < root;) root = next;
  return root;
}

Integer Integer::rounded_quotient(const Integer& divisor) const {
  const Integer quotient = *this / divisor;
  const Integer rest = (*this - (quotient * divisor)).abs();
  return rest + rest < divisor.abs() ? quotient : quotient + (sign() * divisor.sign());
}

}  // namespace lochan::dialect
