// The binary forms of values on PostgreSQL's wire.
#pragma once

#include <bit>
#include <cstring>

#include "dialect/types.h"
#include "dialect/values/moments.h"
#include "dialect/values/numeric.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {

template <typename Number>
void append_number(std::string& out, Number number) {
  const Number swapped = std::byteswap(number);
  out.append(reinterpret_cast<const char*>(&swapped), sizeof(swapped));
}

[[noreturn]] void fail_binary();

template <typename Number>
Number take_number(std::string_view& bytes) {
  Number number{};
  if (bytes.size() < sizeof(number)) fail_binary();
  bytes.copy(reinterpret_cast<char*>(&number), sizeof(number));
  bytes.remove_prefix(sizeof(number));
  return std::byteswap(number);
}

// A length and as many bytes. Absent for NULL.
std::optional<std::string_view> take_field(std::string_view& bytes);

// PostgreSQL counts from 2000.
std::int32_t wire_days(Date date);
std::int64_t wire_micros(Timestamp moment);
std::string send_numeric(const Numeric& number);
std::string send_interval(Interval span);
std::string send_array(Type element, const List<std::string_view>& elements);

// A client may take a column for narrower than it is stored, so these two go by the size.
std::int64_t receive_integer(std::string_view bytes);
double receive_real(std::string_view bytes);
Numeric receive_numeric(std::string_view bytes);
Date receive_date(std::string_view bytes);
TimeOfDay receive_time(std::string_view bytes);
Timestamp receive_timestamp(std::string_view bytes);
Interval receive_interval(std::string_view bytes);
Uuid receive_uuid(std::string_view bytes);
std::string_view receive_text(std::string_view bytes);
List<std::string_view> receive_array(std::string_view bytes);

// The text that stands for the same value under any settings.
std::string text_of_binary(Type type, std::string_view bytes);

}  // namespace lochan::dialect
