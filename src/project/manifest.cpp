#include "project/manifest.h"

#include <array>
#include <format>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace lochan::project {
namespace {

using Texts = std::map<std::string, std::string>;

constexpr std::array<std::string_view, 3> on_failure_names{"block", "warn", "keep"};
constexpr std::array<std::string_view, 2> materialize_names{"table", "view"};
constexpr std::array<std::string_view, 4> write_names{"replace", "append", "merge", "history"};
constexpr std::array<std::string_view, 3> refresh_names{"auto", "incremental", "full"};

template <typename Enum, std::size_t Count>
Enum enum_of(const Json& json, std::string_view key, const std::array<std::string_view, Count>& names) {
  const std::string& name = text_of(json, key);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Error(ErrorKind::invalid,
                std::format("This version does not know {} as a value of '{}'.", excerpt(name), key),
                "Upgrade Lochan, or deploy the project again.");
  }
  return static_cast<Enum>(found - names.begin());
}

std::optional<double> optional_number(const Json& json, std::string_view key) {
  const Json& value = field(json, key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number()) throw Error(ErrorKind::invalid, std::format("The field '{}' must be a number.", key));
  return value.get<double>();
}

Json object_of(const Json& json, std::string_view key) {
  const Json& value = field(json, key);
  if (value.is_null()) return Json::object();
  if (!value.is_object()) throw Error(ErrorKind::invalid, std::format("The field '{}' must be an object.", key));
  return value;
}

Texts text_map_of(const Json& json, std::string_view key) {
  const Json object = object_of(json, key);
  Texts texts;
  for (const auto& entry : object.items()) texts[entry.key()] = text_of(object, entry.key());
  return texts;
}

template <typename Item>
Json json_list(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(to_json(item));
  return list;
}

}  // namespace

Job job_from_json(const Json& json) {
  return {.name = text_of(json, "name"),
          .select = texts_of(json, "select"),
          .upstream = flag_of(json, "upstream"),
          .downstream = flag_of(json, "downstream"),
          .on_deploy = flag_of(json, "on_deploy"),
          .on_change = flag_of(json, "on_change"),
          .freshness_seconds = optional_number(json, "freshness_seconds"),
          .cron = text_or(json, "cron"),
          .timezone = text_or(json, "timezone", Job{}.timezone),
          .webhook = text_or(json, "webhook"),
          .notify_format = text_or(json, "notify_format", Job{}.notify_format)};
}

std::string_view to_string(OnFailure value) { return on_failure_names.at(std::to_underlying(value)); }
std::string_view to_string(Materialize value) { return materialize_names.at(std::to_underlying(value)); }
std::string_view to_string(Write value) { return write_names.at(std::to_underlying(value)); }

std::string_view to_string(Refresh value) { return refresh_names.at(std::to_underlying(value)); }

std::vector<std::string> Asset::history_columns() const {
  return {name.substr(name.rfind('.') + 1) + "_key", "valid_from", "valid_to", "is_current"};
}

std::string Check::full_name() const { return table + '/' + name; }

Json to_json(const Asset& asset) {
  return {{"name", asset.name},
          {"path", asset.path},
          {"sql", asset.sql},
          {"sql_line", asset.sql_line},
          {"fingerprint", asset.fingerprint},
          {"materialize", to_string(asset.materialize)},
          {"write", asset.materialize == Materialize::view ? Json() : Json(to_string(asset.write))},
          {"refresh", to_string(asset.refresh)},
          {"watermark", text_or_null(asset.watermark)},
          {"key", asset.key},
          {"valid_from", text_or_null(asset.valid_from)},
          {"close_missing", asset.close_missing},
          {"partition_by", asset.partition_by},
          {"sort_by", asset.sort_by},
          {"evolve_schema", asset.evolve_schema},
          {"description", text_or_null(asset.description)},
          {"owner", text_or_null(asset.owner)},
          {"tags", asset.tags},
          {"columns", asset.columns},
          {"retries", asset.retries},
          {"retry_delay_seconds", asset.retry_delay_seconds},
          {"timeout_seconds", or_null(asset.timeout_seconds)},
          {"reads", asset.reads},
          {"depends_on", asset.depends_on},
          {"details", parse_json(asset.details)},
          {"source", asset.is_copied() ? parse_json(asset.source) : Json()},
          {"python", asset.is_python() ? parse_json(asset.python) : Json()},
          {"engine", asset.runs_on_spark ? "spark" : "duckdb"}};
}

Json to_json(const Check& check) {
  return {{"name", check.name},
          {"table", check.table},
          {"path", check.path},
          {"sql", check.sql},
          {"sql_line", check.sql_line},
          {"description", text_or_null(check.description)},
          {"on_failure", to_string(check.on_failure)},
          {"reads", check.reads}};
}

Json to_json(const Job& job) {
  return {{"name", job.name},
          {"select", job.select},
          {"upstream", job.upstream},
          {"downstream", job.downstream},
          {"on_deploy", job.on_deploy},
          {"on_change", job.on_change},
          {"freshness_seconds", or_null(job.freshness_seconds)},
          {"cron", text_or_null(job.cron)},
          {"timezone", job.timezone},
          {"webhook", text_or_null(job.webhook)},
          {"notify_format", job.notify_format}};
}

Json to_json(const Manifest& manifest) {
  return {{"repo", text_or_null(manifest.repo)},      {"assets", json_list(manifest.assets)},
          {"checks", json_list(manifest.checks)},     {"jobs", json_list(manifest.jobs)},
          {"properties", manifest.properties},        {"details", parse_json(manifest.details)},
          {"version", text_or_null(manifest.version)}};
}

Asset asset_from_json(const Json& json) {
  const Asset usual;
  return {
      .name = text_of(json, "name"),
      .path = text_of(json, "path"),
      .sql = text_of(json, "sql"),
      .sql_line = static_cast<int>(optional_integer(json, "sql_line").value_or(1)),
      .fingerprint = text_or(json, "fingerprint"),
      .materialize = enum_of<Materialize>(json, "materialize", materialize_names),
      .write = field(json, "write").is_null() ? usual.write : enum_of<Write>(json, "write", write_names),
      .refresh = field(json, "refresh").is_null() ? usual.refresh : enum_of<Refresh>(json, "refresh", refresh_names),
      .watermark = text_or(json, "watermark"),
      .key = texts_of(json, "key"),
      .valid_from = text_or(json, "valid_from"),
      .close_missing = flag_of(json, "close_missing"),
      .partition_by = texts_of(json, "partition_by"),
      .sort_by = texts_of(json, "sort_by"),
      .evolve_schema = flag_of(json, "evolve_schema"),
      .description = text_or(json, "description"),
      .owner = text_or(json, "owner"),
      .tags = texts_of(json, "tags"),
      .columns = text_map_of(json, "columns"),
      .retries = static_cast<int>(optional_integer(json, "retries").value_or(usual.retries)),
      .retry_delay_seconds = optional_number(json, "retry_delay_seconds").value_or(usual.retry_delay_seconds),
      .timeout_seconds = optional_number(json, "timeout_seconds"),
      .reads = texts_of(json, "reads"),
      .depends_on = texts_of(json, "depends_on"),
      .details = dump_json(object_of(json, "details")),
      .source = field(json, "source").is_null() ? "" : dump_json(object_of(json, "source")),
      .python = field(json, "python").is_null() ? "" : dump_json(object_of(json, "python")),
      .is_artifact = text_or(field(json, "python"), "output") == "artifact",
      .runs_on_spark = text_or(json, "engine") == "spark"};
}

Check check_from_json(const Json& json) {
  return {.name = text_of(json, "name"),
          .table = text_of(json, "table"),
          .path = text_of(json, "path"),
          .sql = text_of(json, "sql"),
          .description = text_or(json, "description"),
          .sql_line = static_cast<int>(optional_integer(json, "sql_line").value_or(1)),
          .on_failure = enum_of<OnFailure>(json, "on_failure", on_failure_names),
          .reads = texts_of(json, "reads")};
}

Manifest manifest_from_json(const Json& json) {
  if (!field(json, "assets").is_array()) throw Error(ErrorKind::invalid, "A manifest must have a list of 'assets'.");
  Manifest manifest{.repo = text_or(json, "repo"),
                    .version = text_or(json, "version"),
                    .properties = text_map_of(json, "properties"),
                    .details = dump_json(object_of(json, "details"))};
  for (const Json& asset : list_of(json, "assets")) manifest.assets.push_back(asset_from_json(asset));
  for (const Json& check : list_of(json, "checks")) manifest.checks.push_back(check_from_json(check));
  for (const Json& job : list_of(json, "jobs")) manifest.jobs.push_back(job_from_json(job));
  return manifest;
}

}  // namespace lochan::project
