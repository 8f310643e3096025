// Reads and writes the engine's vectors as the values of src/dialect. A C++ type stands for each of PostgreSQL's.
#pragma once

#include <duckdb/common/types/uuid.hpp>

#include "dialect/errors.h"
#include "dialect/values/json.h"
#include "dialect/values/moment_text.h"
#include "engine/postgres/binding/types.h"

namespace lochan::engine::pg {

using dialect::Date;
using dialect::Formats;
using dialect::Instant;
using dialect::Interval;
using dialect::JsonValue;
using dialect::List;
using dialect::TimeOfDay;
using dialect::Timestamp;
using std::optional;

template <Oid, typename Base>
struct As : Base {};

using Text = std::string_view;
using Bytes = As<Oid::bytea, Text>;
using NewBytes = As<Oid::bytea, std::string>;
using Padded = As<Oid::bpchar, Text>;
using Name = As<Oid::name, std::string>;
using JsonIn = As<Oid::json, JsonValue>;
using JsonbIn = As<Oid::jsonb, JsonValue>;
using NewJson = As<Oid::json, std::string>;
using NewJsonb = As<Oid::jsonb, std::string>;
struct Number {
  std::int64_t value;
};
template <Oid Kind = Oid::oid>
using ObjectId = As<Kind, Number>;

template <typename Value>
struct Member {
  std::string key;
  optional<Value> value;
};

// What is held as it is.
template <typename Value, Oid Kind>
struct SameBits {
  using Stored = Value;
  static constexpr Type type = Kind;
  static Value read(const Stored& stored) { return stored; }
  static Stored write(dd::Vector& /*owner*/, const Value& value) { return value; }
};

template <typename Value>
struct Codec;
template <>
struct Codec<bool> : SameBits<bool, Oid::boolean> {};
template <>
struct Codec<std::int16_t> : SameBits<std::int16_t, Oid::int2> {};
template <>
struct Codec<std::int32_t> : SameBits<std::int32_t, Oid::int4> {};
template <>
struct Codec<std::int64_t> : SameBits<std::int64_t, Oid::int8> {};
template <>
struct Codec<float> : SameBits<float, Oid::float4> {};
template <>
struct Codec<double> : SameBits<double, Oid::float8> {};
template <>
struct Codec<Date> : SameBits<Date, Oid::date> {};
template <>
struct Codec<TimeOfDay> : SameBits<TimeOfDay, Oid::time> {};
template <>
struct Codec<Timestamp> : SameBits<Timestamp, Oid::timestamp> {};
template <>
struct Codec<Instant> : SameBits<Instant, Oid::timestamptz> {};
template <>
struct Codec<Interval> : SameBits<Interval, Oid::interval> {};
template <>
struct Codec<Number> : SameBits<Number, Oid::int8> {};

template <>
struct Codec<Text> {
  using Stored = dd::string_t;
  static constexpr Type type = Oid::text;
  static Text read(const Stored& stored) { return {stored.GetData(), stored.GetSize()}; }
  static Stored write(dd::Vector& owner, Text text) {
    return dd::StringVector::AddStringOrBlob(owner, text.data(), text.size());
  }
};
template <>
struct Codec<std::string> : Codec<Text> {};

template <>
struct Codec<JsonValue> : Codec<Text> {
  static JsonValue read(const Stored& stored) { return JsonValue::parse(Codec<Text>::read(stored)); }
};

template <Oid Kind, typename Base>
struct Codec<As<Kind, Base>> : Codec<Base> {
  static constexpr Type type = Kind;
  static As<Kind, Base> read(const Codec<Base>::Stored& stored) { return {Base(Codec<Base>::read(stored))}; }
};

template <>
struct Codec<dialect::Uuid> {
  using Stored = dd::hugeint_t;
  static constexpr Type type = Oid::uuid;
  static dialect::Uuid read(const Stored& stored) {
    dialect::Uuid id{};
    dd::BaseUUID::ToBlob(stored, id.data());
    return id;
  }
  static Stored write(dd::Vector& /*owner*/, const dialect::Uuid& id) { return dd::BaseUUID::FromBlob(id.data()); }
};

class AnyReader {
 public:
  explicit AnyReader(dd::Vector& values) { values.ToUnifiedFormat(view_); }
  [[nodiscard]] bool is_null(idx_t row) const { return !view_.validity.RowIsValid(view_.sel->get_index(row)); }

 protected:
  template <typename Stored>
  [[nodiscard]] const Stored& stored(idx_t row) const {
    return reinterpret_cast<const Stored*>(view_.data)[view_.sel->get_index(row)];
  }

 private:
  dd::UnifiedVectorFormat view_;
};

template <typename Value>
struct Reader : AnyReader {
  using AnyReader::AnyReader;
  static constexpr Type type = Codec<Value>::type;
  [[nodiscard]] Value at(idx_t row) const { return Codec<Value>::read(stored<typename Codec<Value>::Stored>(row)); }
};

// Its function is called for NULL too.
template <typename Value>
struct Reader<optional<Value>> : Reader<Value> {
  using Reader<Value>::Reader;
  static bool is_null(idx_t /*row*/) { return false; }
  optional<Value> at(idx_t row) {
    return AnyReader::is_null(row) ? std::nullopt : optional<Value>(Reader<Value>::at(row));
  }
};

// Takes a loose number, a DECIMAL or an integer.
template <>
class Reader<Numeric> : public AnyReader {
 public:
  static constexpr Type type = Oid::numeric;
  explicit Reader(dd::Vector& values)
      : AnyReader(values),
        held_(values.GetType().InternalType()),
        scale_(held_ == dd::PhysicalType::VARCHAR ? 0 : *places_of(values.GetType())) {}
  [[nodiscard]] Numeric at(idx_t row) const {
    using enum dd::PhysicalType;
    if (held_ == VARCHAR) return unpack(stored<dd::string_t>(row));
    if (held_ == INT128)
      return {(dialect::Wide{stored<dd::hugeint_t>(row).upper} << 64) | stored<dd::hugeint_t>(row).lower, scale_};
    return {held_ == INT64   ? stored<std::int64_t>(row)
            : held_ == INT32 ? stored<std::int32_t>(row)
                             : stored<std::int16_t>(row),
            scale_};
  }

 private:
  dd::PhysicalType held_;
  int scale_;
};

// A text that is parsed, but not again while it stays the same.
template <typename Value, Value (*Parse)(Text)>
class ParsingReader : public Reader<Text> {
 public:
  using Reader<Text>::Reader;
  const Value& at(idx_t row) {
    const Text text = Reader<Text>::at(row);
    if (!value_ || text != last_) value_ = Parse(last_ = text);
    return *value_;
  }

 private:
  Text last_;
  optional<Value> value_;
};
template <>
struct Reader<dialect::Unit> : ParsingReader<dialect::Unit, dialect::parse_unit> {
  using ParsingReader::ParsingReader;
};
template <>
struct Reader<dialect::Zone> : ParsingReader<dialect::Zone, dialect::Zone::parse> {
  using ParsingReader::ParsingReader;
};

template <typename Element>
class Reader<List<Element>> : public AnyReader {
 public:
  static constexpr Type type{Reader<Element>::type.base, true};
  explicit Reader(dd::Vector& values) : AnyReader(values), elements_(dd::ListVector::GetChildMutable(values)) {}
  const List<Element>& at(idx_t row) {
    const auto& entry = stored<dd::list_entry_t>(row);
    list_.clear();
    for (idx_t i = 0; i < entry.length; ++i) list_.push_back(elements_.at(entry.offset + i));
    return list_;
  }

 private:
  Reader<optional<Element>> elements_;
  List<Element> list_;
};

template <typename Stored>
void store(dd::Vector& values, idx_t row, const Stored& value) {
  dd::FlatVector::GetDataMutableUnsafe<Stored>(values)[row] = value;
}

template <typename Value>
struct Writer {
  static dd::LogicalType type() { return engine_type(Codec<Value>::type); }
  static void set(dd::Vector& values, idx_t row, const Value& value) {
    store(values, row, Codec<Value>::write(values, value));
  }
};

template <typename Value>
struct Writer<optional<Value>> : Writer<Value> {
  static void set(dd::Vector& values, idx_t row, const optional<Value>& value) {
    value ? Writer<Value>::set(values, row, *value) : dd::FlatVector::SetNull(values, row, true);
  }
};

// For a DECIMAL, it is rounded.
template <>
struct Writer<Numeric> {
  static dd::LogicalType type() { return loose_type(); }
  static void set(dd::Vector& values, idx_t row, const Numeric& number);
};

template <typename Value>
struct Writer<Member<Value>> {
  static dd::LogicalType type() {
    return dd::LogicalType::STRUCT({{"key", dd::LogicalType::VARCHAR}, {"value", Writer<Value>::type()}});
  }
  static void set(dd::Vector& values, idx_t row, const Member<Value>& member) {
    auto& parts = dd::StructVector::GetEntries(values);
    Writer<std::string>::set(parts[0], row, member.key);
    Writer<optional<Value>>::set(parts[1], row, member.value);
  }
};

template <typename Element>
struct Writer<std::vector<Element>> {
  static dd::LogicalType type() { return dd::LogicalType::LIST(Writer<Element>::type()); }
  static void set(dd::Vector& values, idx_t row, const std::vector<Element>& list) {
    idx_t end = dd::ListVector::GetListSize(values);
    dd::ListVector::Reserve(values, end + list.size());
    dd::ListVector::SetListSize(values, end + list.size());
    store(values, row, dd::list_entry_t(end, list.size()));
    for (const Element& element : list) Writer<Element>::set(dd::ListVector::GetChildMutable(values), end++, element);
  }
};

}  // namespace lochan::engine::pg
