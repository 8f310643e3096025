#include "pgwire/settings.h"

#include <format>

#include "base/text.h"
#include "dialect/settings.h"

namespace lochan::pgwire {
namespace {

using Values = SessionSettings::Values;

// As the protocol spells them.
constexpr std::array told_names{
    "application_name", "client_encoding", "DateStyle",      "integer_datetimes",           "IntervalStyle",
    "is_superuser",     "server_encoding", "server_version", "standard_conforming_strings", "TimeZone"};

const Values& fixed_settings() {
  static const Values values{{"server_version", "18.0"},  {"server_version_num", "180000"},
                             {"server_encoding", "UTF8"}, {"integer_datetimes", "on"},
                             {"is_superuser", "off"},     {"max_identifier_length", "255"},
                             {"max_index_keys", "32"},    {"lc_collate", "C"},
                             {"lc_ctype", "C"},           {"in_hot_standby", "off"}};
  return values;
}

// Such a setting of a transaction has a default, which is a setting too.
bool is_of_transaction(std::string_view name) {
  return name == "transaction_isolation" || name == "transaction_read_only";
}

std::optional<Seconds> duration_of(const std::string& text) {
  static const std::map<std::string, double, std::less<>> units{
      {"", 0.001}, {"ms", 0.001}, {"s", 1}, {"min", 60}, {"h", 3600}};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto unit = units.find(trim(std::string_view(text).substr(digits)));
  const auto count = parse_integer(text.substr(0, digits));
  if (!count || *count > INT32_MAX || unit == units.end())
    throw SqlError("22023", std::format("{} is not a duration.", excerpt(text)),
                   "Give milliseconds, or write it like '30s'.");
  return *count == 0 ? std::nullopt : std::optional(Seconds(static_cast<double>(*count) * unit->second));
}

}  // namespace

std::string spelling_of(const std::string& name) {
  const auto* told = std::ranges::find(told_names, name, to_lower);
  return told != told_names.end() ? *told : name;
}

SessionSettings::SessionSettings() : at_start_(fixed_settings()) {
  at_start_.insert({{"application_name", ""},
                    {"search_path", "\"$user\", public"},
                    {"statement_timeout", "0"},
                    {"extra_float_digits", "1"},
                    {"client_encoding", "UTF8"},
                    {"datestyle", "ISO, MDY"},
                    {"intervalstyle", "postgres"},
                    {"timezone", "UTC"},
                    {"standard_conforming_strings", "on"},
                    {"bytea_output", "hex"},
                    {"jit", "off"},
                    {dialect::dialect_setting, "postgres"},
                    {"default_transaction_isolation", "repeatable read"},
                    {"default_transaction_read_only", "off"},
                    {"default_table_access_method", "heap"}});
}

void SessionSettings::set(const std::string& name, const std::string& value, bool is_local) {
  constexpr std::size_t settings_max = 1000;
  if (fixed_settings().contains(name)) return;
  if (name == "statement_timeout") duration_of(value);
  if (changes.session.size() + changes.local.size() + at_start_.size() >= settings_max || value.size() > 10'000)
    throw SqlError("54000", "The connection has too many settings, or one that is too long.");
  const std::string* earlier = find(name);
  std::string checked = dialect::checked_setting(name, value, earlier != nullptr ? *earlier : "");
  changes.local.erase(name);
  (is_local || is_of_transaction(name) ? changes.local : changes.session)[name] = std::move(checked);
}

void SessionSettings::set_at_start(const std::string& name, const std::string& value) {
  set(name, value, false);
  for (auto& [key, given] : std::exchange(changes, {}).session) at_start_[key] = given;
}

void SessionSettings::reset(const std::string& name, bool is_local) {
  if (is_local && at_start_.contains(name)) return set(name, at_start_[name], true);
  for (Values* values : {&changes.session, &changes.local})
    std::erase_if(
        *values, [&](const auto& each) { return name == "all" ? !is_of_transaction(each.first) : each.first == name; });
}

Values SessionSettings::all() const {
  Values values = changes.local;
  values.insert(changes.session.begin(), changes.session.end());
  values.insert(at_start_.begin(), at_start_.end());
  for (const char* name : {"transaction_isolation", "transaction_read_only"}) values[name] = get(name);
  return values;
}

const std::string* SessionSettings::find(const std::string& name) const {
  for (const Values* values : {&changes.local, &changes.session, &at_start_}) {
    if (const auto found = values->find(name); found != values->end()) return &found->second;
  }
  return is_of_transaction(name) ? find("default_" + name) : nullptr;
}

std::string SessionSettings::get(const std::string& name) const {
  if (const std::string* value = find(name)) return *value;
  throw SqlError("42704", std::format("There is no setting {}.", excerpt(name)));
}

std::vector<std::string> SessionSettings::search_path() const {
  std::vector<std::string> paths;
  for (const std::string& entry : split(get("search_path"), ',')) {
    std::string path(trim(entry));
    if (std::erase(path, '"') == 0) path = to_lower(path);
    if (!path.empty() && path != "pg_catalog" && path != model::temporary_schema && !std::ranges::contains(paths, path))
      paths.push_back(std::move(path));
  }
  return paths;
}

std::optional<Seconds> SessionSettings::time_limit() const { return duration_of(get("statement_timeout")); }

std::string SessionSettings::news() {
  std::string messages;
  for (const char* name : told_names) {
    const std::string value = get(to_lower(name));
    if (!told_.contains(name) || told_[name] != value) messages += Message('S').text(name).text(value).framed();
    told_[name] = value;
  }
  return messages;
}

}  // namespace lochan::pgwire
