#include "dialect/values/binary.h"

#include <algorithm>

#include "dialect/errors.h"
#include "dialect/values/moment_text.h"

namespace lochan::dialect {
namespace {

constexpr std::uint16_t negative_mark = 0x4000, nan_mark = 0xC000, infinity_mark = 0xD000, minus_infinity_mark = 0xF000;
constexpr std::int64_t micros_to_2000 = days_from_1970_to_2000 * day_micros;

template <typename Number>
Number only_number(std::string_view bytes) {
  if (bytes.size() != sizeof(Number)) fail_binary();
  return take_number<Number>(bytes);
}

}  // namespace

void fail_binary() { fail("incorrect binary data format: a value does not have the form of its type"); }

std::optional<std::string_view> take_field(std::string_view& bytes) {
  const auto size = take_number<std::int32_t>(bytes);
  if (size == -1) return std::nullopt;
  if (size < 0 || size > std::ssize(bytes)) fail_binary();
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

std::int32_t wire_days(Date date) {
  return date.days == INT32_MAX                            ? INT32_MAX
         : date.days <= INT32_MIN + days_from_1970_to_2000 ? INT32_MIN
                                                           : date.days - days_from_1970_to_2000;
}

std::int64_t wire_micros(Timestamp moment) {
  return moment.micros == INT64_MAX                    ? INT64_MAX
         : moment.micros <= INT64_MIN + micros_to_2000 ? INT64_MIN
                                                       : moment.micros - micros_to_2000;
}

// Digits of base 10,000, the first of which counts 10,000 to the power of the weight.
std::string send_numeric(const Numeric& number) {
  std::string digits = number.is_finite() && number.sign() != 0 ? number.units.digits() : "";
  const int padding = -number.scale & 3;
  const int weight = digits.empty() ? 0 : (static_cast<int>(digits.size()) - number.scale - 1) >> 2;
  if (!digits.empty()) digits.append(padding, '0').insert(0, -digits.size() & 3U, '0');
  while (digits.ends_with("0000")) digits.resize(digits.size() - 4);
  std::uint16_t mark = number.sign() < 0 ? negative_mark : 0;
  if (!number.is_finite())
    mark = number.kind == Numeric::Kind::nan ? nan_mark : number.sign() < 0 ? minus_infinity_mark : infinity_mark;
  std::string out;
  for (const int part : {static_cast<int>(digits.size() / 4), weight, int{mark}, number.scale})
    append_number(out, static_cast<std::uint16_t>(part));
  for (std::size_t i = 0; i < digits.size(); i += 4)
    append_number(out, static_cast<std::uint16_t>((digits[i] * 1000) + (digits[i + 1] * 100) + (digits[i + 2] * 10) +
                                                  digits[i + 3] - ('0' * 1111)));
  return out;
}

Numeric receive_numeric(std::string_view bytes) {
  const int count = take_number<std::uint16_t>(bytes);
  const int weight = take_number<std::int16_t>(bytes);
  const auto mark = take_number<std::uint16_t>(bytes);
  const int scale = take_number<std::uint16_t>(bytes);
  if (mark >= nan_mark) return Numeric::parse(mark == nan_mark ? "nan" : mark == infinity_mark ? "inf" : "-inf");
  if (std::ssize(bytes) != 2 * count || scale > 0x3FFF || count > 5000) fail_binary();
  Integer units;
  while (!bytes.empty()) {
    const auto group = take_number<std::uint16_t>(bytes);
    if (group > 9999) fail_binary();
    units = (units * 10'000) + group;
  }
  const int places = 4 * (count - 1 - weight);
  return Numeric{(mark == negative_mark ? -units : units).shifted(std::max(-places, 0)), std::max(places, 0)}.truncated(
      scale);
}

std::string send_interval(Interval span) {
  std::string out;
  append_number(out, span.micros);
  append_number(out, span.days);
  append_number(out, span.months);
  return out;
}

Interval receive_interval(std::string_view bytes) {
  const auto micros = take_number<std::int64_t>(bytes);
  const auto days = take_number<std::int32_t>(bytes);
  if (micros == INT64_MAX || micros == INT64_MIN) refuse("An infinite interval");
  return {only_number<std::int32_t>(bytes), days, micros};
}

std::string send_array(Type element, const List<std::string_view>& elements) {
  std::string out;
  for (const std::uint32_t part : {elements.empty() ? 0U : 1U, has_null(elements) ? 1U : 0U, element.oid()})
    append_number(out, part);
  if (elements.empty()) return out;
  append_number(out, static_cast<std::int32_t>(elements.size()));
  append_number<std::int32_t>(out, 1);
  for (const auto& each : elements) {
    append_number(out, each ? static_cast<std::int32_t>(each->size()) : -1);
    out += each.value_or("");
  }
  return out;
}

List<std::string_view> receive_array(std::string_view bytes) {
  const auto dimensions = take_number<std::uint32_t>(bytes);
  take_number<std::uint64_t>(bytes);
  if (dimensions > 1) refuse("An array of several dimensions");
  List<std::string_view> elements;
  auto count = dimensions == 0 ? 0 : take_number<std::uint32_t>(bytes);
  if (dimensions == 1 && take_number<std::int32_t>(bytes) != 1 && count > 0) refuse("An array with bounds of its own");
  for (; count > 0; --count) elements.push_back(take_field(bytes));
  if (!bytes.empty()) fail_binary();
  return elements;
}

std::int64_t receive_integer(std::string_view bytes) {
  return bytes.size() == 2   ? only_number<std::int16_t>(bytes)
         : bytes.size() == 4 ? only_number<std::int32_t>(bytes)
                             : only_number<std::int64_t>(bytes);
}

double receive_real(std::string_view bytes) {
  return bytes.size() == 4 ? std::bit_cast<float>(only_number<std::uint32_t>(bytes))
                           : std::bit_cast<double>(only_number<std::uint64_t>(bytes));
}

Date receive_date(std::string_view bytes) {
  const auto days = only_number<std::int32_t>(bytes);
  if (days == INT32_MAX || days == INT32_MIN) return {days > 0 ? INT32_MAX : -INT32_MAX};
  return checked_date(std::int64_t{days} + days_from_1970_to_2000);
}

TimeOfDay receive_time(std::string_view bytes) {
  const auto micros = only_number<std::int64_t>(bytes);
  if (micros < 0 || micros > day_micros) fail_range("time");
  return {micros};
}

Timestamp receive_timestamp(std::string_view bytes) {
  const auto micros = only_number<std::int64_t>(bytes);
  if (micros == INT64_MAX || micros == INT64_MIN) return {micros > 0 ? INT64_MAX : -INT64_MAX};
  return checked_timestamp(Wide{micros} + micros_to_2000);
}

Uuid receive_uuid(std::string_view bytes) {
  Uuid id{};
  if (bytes.size() != id.size()) fail_binary();
  std::ranges::copy(bytes, id.begin());
  return id;
}

std::string_view receive_text(std::string_view bytes) {
  if (!is_utf8(bytes) || bytes.contains('\0')) fail("invalid byte sequence for encoding UTF8");
  return bytes;
}

std::string text_of_binary(Type type, std::string_view bytes) {
  if (type.is_array) {
    List<std::string> texts;
    for (const auto& each : receive_array(bytes))
      texts.push_back(each.transform([&](std::string_view one) { return text_of_binary(type.element(), one); }));
    return array_text({texts.begin(), texts.end()});
  }
  if (type.is_id()) return std::to_string(only_number<std::uint32_t>(bytes));
  if (type.is_integer()) return std::to_string(receive_integer(bytes));
  switch (type.base) {
    case Oid::boolean:
      return only_number<char>(bytes) != 0 ? "true" : "false";
    case Oid::float4:
      return float_text(std::bit_cast<float>(only_number<std::uint32_t>(bytes)));
    case Oid::float8:
      return float_text(receive_real(bytes));
    case Oid::numeric:
      return receive_numeric(bytes).text();
    case Oid::date:
      return date_text(receive_date(bytes));
    case Oid::time:
      return time_text(receive_time(bytes));
    case Oid::timestamp:
      return timestamp_text(receive_timestamp(bytes));
    case Oid::timestamptz:
      return instant_text({}, {receive_timestamp(bytes)});
    case Oid::interval:
      return interval_text(receive_interval(bytes));
    case Oid::uuid:
      return uuid_text(receive_uuid(bytes));
    case Oid::bytea:
      return bytes_text(bytes);
    case Oid::jsonb:
      take_number<char>(bytes);  // Its version.
      [[fallthrough]];
    default:
      return std::string(bytes);
  }
}

}  // namespace lochan::dialect
