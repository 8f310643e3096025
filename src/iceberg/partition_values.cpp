#include "iceberg/partition_values.h"

#include <cmath>
#include <format>

#include "iceberg/manifest_fields.h"

namespace lochan::iceberg {
namespace {

bool is_nan(const Literal& value) {
  return std::holds_alternative<double>(value) && std::isnan(std::get<double>(value));
}

std::size_t decimal_bytes(int precision) {
  return static_cast<std::size_t>(std::ceil(((precision * std::log2(10)) + 1) / 8));
}

// Avro's names are identifiers. Other engines escape what is left in this way.
std::string avro_name(const std::string& name) {
  std::string escaped = !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) != 0 ? "_" : "";
  for (const unsigned char c : name) {
    escaped += std::isalnum(c) != 0 || c == '_' ? std::string(1, static_cast<char>(c)) : std::format("_x{:X}", c);
  }
  return escaped;
}

Json avro_type(const Type& type, int id) {
  const auto fixed = [&](std::size_t size) {
    return Json{{"type", "fixed"}, {"name", std::format("fixed_{}", id)}, {"size", size}};
  };
  Json json;
  switch (type.kind) {
    case TypeKind::date:
      return {{"type", "int"}, {"logicalType", "date"}};
    case TypeKind::time:
      return {{"type", "long"}, {"logicalType", "time-micros"}};
    case TypeKind::timestamp:
    case TypeKind::timestamptz:
      return {
          {"type", "long"}, {"logicalType", "timestamp-micros"}, {"adjust-to-utc", type.kind == TypeKind::timestamptz}};
    case TypeKind::decimal:
      json = fixed(decimal_bytes(type.precision));
      json.update({{"logicalType", "decimal"}, {"precision", type.precision}, {"scale", type.scale}});
      return json;
    case TypeKind::uuid:
      json = fixed(16);
      json["logicalType"] = "uuid";
      return json;
    case TypeKind::fixed:
      return fixed(type.length);
    case TypeKind::binary:
      return "bytes";
    default:
      return type_name(type);
  }
}

void put_value(avro::Writer& out, const Type& type, const Literal& value) {
  if (is_nan(value) && (type.kind == TypeKind::float32 || type.kind == TypeKind::float64)) {
    using namespace std::string_view_literals;
    out.put_fixed(type.kind == TypeKind::float32 ? "\0\0\xC0\x7F"sv : "\0\0\0\0\0\0\xF8\x7F"sv);
    return;
  }
  std::string bytes = encode_bound(type, value);
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    out.put_integer(*number);
    return;
  }
  if (type.kind == TypeKind::string || type.kind == TypeKind::binary) {
    out.put_bytes(bytes);
    return;
  }
  std::size_t size = type.kind == TypeKind::fixed ? type.length : bytes.size();
  if (type.kind == TypeKind::decimal) {
    size = decimal_bytes(type.precision);
    bytes.insert(0, size - std::min(size, bytes.size()), std::get<__int128>(value) < 0 ? '\xFF' : '\0');
  }
  if (bytes.size() != size)
    throw Error(ErrorKind::invalid, std::format("A partition's value is no {}.", type_name(type)));
  out.put_fixed(bytes);
}

}  // namespace

Json partition_avro_type(const PartitionSpec& spec) {
  std::vector<Json> fields;
  fields.reserve(spec.fields.size());
  for (const PartitionField& each : spec.fields) {
    fields.push_back(optional_field(each.id, avro_name(each.name), avro_type(each.type(), each.id)));
  }
  return record_type("r102", fields);
}

void put_partition(avro::Writer& out, const PartitionSpec& spec, const Partition& partition) {
  for (const PartitionField& each : spec.fields) {
    const auto value = partition.find(each.id);
    if (put_presence(out, value != partition.end())) put_value(out, each.type(), value->second);
  }
}

std::vector<PartitionSummary> summarize_partitions(const PartitionSpec& spec, std::span<const ManifestEntry> entries) {
  std::vector<PartitionSummary> summaries;
  for (const PartitionField& each : spec.fields) {
    PartitionSummary summary{.contains_nan = false};
    const Literal* least = nullptr;
    const Literal* greatest = nullptr;
    for (const ManifestEntry& entry : entries) {
      const auto value = entry.file->partition.find(each.id);
      if (value == entry.file->partition.end()) {
        summary.contains_null = true;
      } else if (is_nan(value->second)) {
        summary.contains_nan = true;
      } else {
        if (least == nullptr || value->second < *least) least = &value->second;
        if (greatest == nullptr || value->second > *greatest) greatest = &value->second;
      }
    }
    if (least != nullptr && greatest != nullptr) {
      // The two zeros compare equal here, but not in other engines.
      const bool is_real = std::holds_alternative<double>(*least);
      summary.lower = is_real ? lower_bound_of(each.type(), *least) : encode_bound(each.type(), *least);
      summary.upper = is_real ? upper_bound_of(each.type(), *greatest) : encode_bound(each.type(), *greatest);
    }
    summaries.push_back(std::move(summary));
  }
  return summaries;
}

}  // namespace lochan::iceberg
