#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "files/column_plan.h"

namespace lochan::files {

// Turns the texts of a column that is not nested into the bytes of Arrow values; a boolean becomes one byte.
class ValueEncoder {
 public:
  ValueEncoder(const ColumnPlan& column, const ValueRules& rules, Input& input);

  // These append to `bytes`. They return false if the text is no value of the type at all, and throw if it is one that
  // does not fit or is ambiguous.
  bool encode_text(std::string_view text, std::int64_t line, std::string& bytes);
  bool encode_json_number(std::string_view text, std::int64_t line, std::string& bytes);

  [[nodiscard]] Error wrong_type(std::string_view text, std::int64_t line) const;

 private:
  std::optional<Number> read_number(std::string_view text, std::int64_t line);
  std::optional<Moment> read_moment(std::string_view text, std::int64_t line);
  bool encode_number(const Number& number, std::string_view text, std::int64_t line, std::string& bytes) const;
  template <typename Real>
  void encode_real(const Number& number, std::string_view text, std::int64_t line, std::string& bytes) const;
  bool encode_moment(const Moment& moment, std::string_view text, std::int64_t line, std::string& bytes);
  [[nodiscard]] Error does_not_fit(std::string_view text, std::int64_t line, std::string_view reason,
                                   std::string hint = {}) const;

  const ColumnPlan& column_;
  const ValueRules& rules_;
  Input& input_;
  Spelling spelling_;
  bool has_dropped_digits_ = false;
};

}  // namespace lochan::files
