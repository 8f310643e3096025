#include "engine/postgres/binding/conversions.h"

#include <cmath>

#include "dialect/values/binary.h"
#include "dialect/values/characters.h"
#include "engine/postgres/catalog/catalog.h"

namespace lochan::engine::pg {
namespace {

class Conversions {
 public:
  template <typename Function>
  void add(Function function) {
    Kernel made = kernel(name, std::move(function));
    const std::pair types(made.parameters.front().base, type_of(made.result).base);
    by_types.emplace(types, std::move(made));
  }

  [[nodiscard]] const Kernel* find(Type from, Type to) const {
    const auto found = by_types.find({from.base, to.base});
    return found != by_types.end() ? &found->second : nullptr;
  }

  const char* name;
  std::map<std::pair<Oid, Oid>, Kernel> by_types;
};

template <typename Whole>
void add_whole(Conversions& all) {
  static constexpr std::int64_t most = std::numeric_limits<Whole>::max();
  static const std::string name = Codec<Whole>::type.sql_name();
  all.add([](Text text) { return static_cast<Whole>(dialect::parse_whole(text, name, most)); });
  all.add([](const Numeric& number) { return static_cast<Whole>(number.rounded_integer(name, most)); });
  // The engine's own takes three times as long.
  all.add([](Whole number) { return std::to_string(number); });
  all.add([](double number) {
    const double near = std::rint(number);
    if (std::isnan(near) || near < -static_cast<double>(most) - 1 || near >= static_cast<double>(most) + 1)
      dialect::fail_range(name);
    return static_cast<Whole>(near);
  });
}

template <Oid Kind>
void add_object_id(Conversions& all) {
  all.add([](Client& client, Text text) { return ObjectId<Kind>{{Catalog::of(client).id_named(Kind, text)}}; });
  all.add([](Client& client, ObjectId<Kind> id) {
    return Kind == Oid::regtype && !client.catalog ? format_type(id.value, {})
                                                   : Catalog::of(client).name_of(Kind, id.value);
  });
}

void add_numbers(Conversions& all) {
  add_whole<std::int16_t>(all);
  add_whole<std::int32_t>(all);
  add_whole<std::int64_t>(all);
  all.add(Numeric::parse);
  all.add(dialect::parse_float<float>);
  all.add(dialect::parse_float<double>);
  all.add([](const Numeric& number) { return number.text(); });
  all.add([](const Formats& formats, float number) { return dialect::float_text(number, formats.extra_float_digits); });
  all.add(
      [](const Formats& formats, double number) { return dialect::float_text(number, formats.extra_float_digits); });
  all.add([](const Numeric& number) { return number.real(); });
  all.add([](const Numeric& number) { return dialect::parse_float<float>(number.text()); });
  all.add([](double number) { return Numeric::of_real(number); });
  all.add([](float number) { return Numeric::of_real(number, std::numeric_limits<float>::digits10); });
  all.add([](Text text) { return ObjectId<>{{dialect::parse_whole(text, "oid", UINT32_MAX) & UINT32_MAX}}; });
  all.add([](ObjectId<> id) { return std::to_string(id.value); });
  add_object_id<Oid::regclass>(all);
  add_object_id<Oid::regtype>(all);
  add_object_id<Oid::regproc>(all);
  add_object_id<Oid::regnamespace>(all);
}

void add_moments(Conversions& all) {
  using namespace dialect;
  const auto clock_of = [](Timestamp moment) { return moment.is_finite() ? optional(time_of(moment)) : std::nullopt; };
  all.add(parse_date);
  all.add(parse_time);
  all.add(parse_timestamp);
  all.add(parse_instant);
  all.add([](Text text) { return parse_interval(text); });
  all.add(date_text);
  all.add(time_text);
  all.add([](Timestamp moment) { return timestamp_text(moment); });
  all.add([](const Formats& formats, Instant instant) { return instant_text(formats.zone, instant); });
  all.add([](const Formats& formats, Interval span) { return interval_text(span, formats.has_iso_intervals); });
  all.add([](const Formats& formats, Date date) { return formats.zone.instant(timestamp_of(date)); });
  all.add([](const Formats& formats, Timestamp moment) { return formats.zone.instant(moment); });
  all.add([](const Formats& formats, Instant instant) { return formats.zone.local(instant); });
  all.add([](const Formats& formats, Instant instant) { return date_of(formats.zone.local(instant)); });
  all.add([=](const Formats& formats, Instant instant) { return clock_of(formats.zone.local(instant)); });
  all.add(clock_of);
  all.add([](TimeOfDay time) { return Interval{.micros = time.micros}; });
  all.add([](Interval span) { return TimeOfDay{floor_rest(span.micros, day_micros)}; });
}

optional<Text> json_scalar(const JsonValue& value, JsonValue::Kind wanted) {
  if (value.kind == JsonValue::Kind::null) return std::nullopt;
  if (value.kind != wanted) dialect::fail(std::format("cannot cast jsonb {} to that type", value.kind_name()));
  return value.raw;
}

void add_others(Conversions& all) {
  all.add(dialect::parse_boolean);
  all.add([](bool truth) { return Text(truth ? "t" : "f"); });
  all.add([](Text text) { return NewBytes{dialect::parse_bytes(text)}; });
  all.add([](Bytes bytes) { return dialect::bytes_text(bytes); });
  all.add(dialect::parse_uuid);
  all.add(dialect::uuid_text);
  all.add([](Text text) { return Name{std::string(utf8_prefix(text, 255))}; });
  all.add([](Text text) {
    if (dialect::offset_of_character(text, 1) > 1 || (text.size() == 4 && text[0] == '\\'))
      dialect::refuse("A \"char\" beyond ASCII, or in octal,");
    return As<Oid::letter, Text>{text.substr(0, 1)};
  });
  all.add([](Text text) { return JsonValue::parse(text), As<Oid::json, Text>{text}; });
  all.add([](Text text) { return NewJsonb{JsonValue::parse_binary(text).binary_text()}; });
  all.add([](As<Oid::json, Text> text) { return NewJsonb{JsonValue::parse_binary(text).binary_text()}; });
  all.add([](const JsonbIn& value) { return json_scalar(value, JsonValue::Kind::number).transform(Numeric::parse); });
  all.add([](const JsonbIn& value) {
    return json_scalar(value, JsonValue::Kind::boolean).transform(dialect::parse_boolean);
  });
}

}  // namespace

const Kernel* find_conversion(Type from, Type to) {
  static const Conversions conversions = [] {
    Conversions all{.name = "cast"};
    add_numbers(all);
    add_moments(all);
    add_others(all);
    return all;
  }();
  return conversions.find(from, to);
}

const Kernel* find_receiver(Type to) {
  static const Conversions receivers = [] {
    using namespace dialect;
    Conversions all{.name = "receive"};
    all.add([](Text bytes) { return take_number<char>(bytes) != 0; });
    all.add([](Text bytes) { return Instant{receive_timestamp(bytes)}; });
    all.add([](Text bytes) { return Bytes{bytes}; });
    all.add(receive_integer);
    all.add(receive_real);
    all.add(receive_numeric);
    all.add(receive_date);
    all.add(receive_time);
    all.add(receive_timestamp);
    all.add(receive_interval);
    all.add(receive_uuid);
    all.add(receive_text);
    return all;
  }();
  return receivers.find(Oid::text, to.is_integer() ? Oid::int8 : to == Oid::float4 ? Oid::float8 : to);
}

}  // namespace lochan::engine::pg
