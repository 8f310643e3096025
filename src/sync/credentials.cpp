#include "sync/credentials.h"

#include <format>

#include "base/file.h"
#include "base/text.h"
#include "base/variables.h"
#include "sync/stop.h"

namespace lochan::sync {
namespace {

using connectors::Product;

void expand_variables(Json& value) {
  if (value.is_structured()) {
    for (Json& item : value) expand_variables(item);
  }
  if (!value.is_string()) return;
  constexpr std::string_view opening = "$env{";
  auto& text = value.get_ref<std::string&>();
  for (std::size_t at = text.find(opening); at != std::string::npos && text.find('}', at) != std::string::npos;) {
    const std::string name = text.substr(at + opening.size(), text.find('}', at) - at - opening.size());
    const char* content = std::getenv(name.c_str());
    if (content == nullptr)
      throw Error(ErrorKind::config,
                  std::format("The credentials file needs the variable {}, which is not set.", excerpt(name)),
                  "Export it.");
    text.replace(at, opening.size() + name.size() + 1, content);
    at = text.find(opening, at + std::string_view(content).size());
  }
}

// An entry's keys, which the oldest files have beside its type and not under "info".
class Keys {
 public:
  Keys(std::string id, const Json& entry) : id_(std::move(id)), info_(entry.contains("info") ? entry["info"] : entry) {}

  [[nodiscard]] std::string get(std::string_view names) const {
    for (const std::string& name : split(names, '|')) {
      const Json& value = field(info_, name);
      if (!value.is_null()) return value.is_string() ? value.get<std::string>() : dump_json(value);
    }
    return {};
  }

  [[nodiscard]] std::string need(std::string_view names) const {
    std::string value = get(names);
    if (!value.empty()) return value;
    throw Error(ErrorKind::config,
                std::format("The credentials entry {} lacks '{}'.", excerpt(id_), names.substr(0, names.find('|'))),
                "Add it under \"info\".");
  }

 private:
  std::string id_;
  Json info_;
};

// One section of AWS's credentials or config file.
void read_aws_section(const std::string& variable_name, const char* file, const std::string& section,
                      std::map<std::string, std::string>& values) {
  const std::filesystem::path path = variable(variable_name).value_or(home_folder() / ".aws" / file);
  if (!std::filesystem::exists(path)) return;
  bool is_inside = false;
  for (const std::string& whole : split(read_file(path), '\n')) {
    const std::string_view line = trim(whole);
    if (line.starts_with('[')) is_inside = trim(line.substr(1, line.find(']') - 1)) == section;
    if (is_inside && line.contains('='))
      values[to_lower(trim(line.substr(0, line.find('='))))] = trim(line.substr(line.find('=') + 1));
  }
}

std::map<std::string, std::string> s3_options(const Keys& keys) {
  std::map<std::string, std::string> profile;
  std::string secret = keys.get("aws_secret_access_key|secret_access_key");
  if (secret.empty() && keys.get("credentials").empty()) {
    const std::string name = keys.need("profile");
    read_aws_section("AWS_CONFIG_FILE", "config", name == "default" ? name : "profile " + name, profile);
    read_aws_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name, profile);
    secret = profile["aws_secret_access_key"];
    if (secret.empty()) {
      throw Error(
          ErrorKind::config, std::format("The AWS profile {} has no access key.", excerpt(name)),
          "Add one to ~/.aws/credentials, or put \"credentials\": \"default\" in the entry to use this machine's own.");
    }
  }
  const auto choose = [&](std::string_view names, const char* in_profile) {
    return keys.get(names).empty() ? profile[in_profile] : keys.get(names);
  };
  return {{"s3.access-key-id", choose("aws_access_key_id|access_key_id", "aws_access_key_id")},
          {"s3.secret-access-key", secret},
          {"s3.session-token", choose("aws_session_token", "aws_session_token")},
          {"s3.region", choose("region", "region")},
          {"s3.endpoint", choose("endpoint_url", "endpoint_url")}};
}

// onelake://workspace/lakehouse/prefix, where the lakehouse may be spelled lakehouse.Lakehouse/Files.
std::string onelake_root(std::string_view directory) {
  std::vector<std::string> parts = split(directory.substr(directory.find("://") + 3), '/');
  if (parts.size() < 2) throw Error(ErrorKind::config, "A OneLake directory is onelake://workspace/lakehouse/prefix.");
  if (!parts[1].ends_with(".Lakehouse")) parts[1] += ".Lakehouse";
  if (parts.size() == 2 || parts[2] != "Files") parts[1] += "/Files";
  return std::format("abfss://{}@onelake.dfs.fabric.microsoft.com/{}", parts[0],
                     join(std::span(parts).subspan(1), "/"));
}

std::string without_last_slashes(std::string text) { return text.erase(text.find_last_not_of('/') + 1); }

}  // namespace

Credentials::Credentials(const std::filesystem::path& file) : path_(file) {
  if (!std::filesystem::exists(file))
    throw Stop(Code::no_credentials_file, std::format("There is no credentials file {}.", path_),
               "Name it with --auth_file.");
  try {
    entries_ = Json::parse(read_file(file), nullptr, true, true);
  } catch (const Json::parse_error& error) {
    throw Error(ErrorKind::config, std::format("The credentials file {} is not JSON at byte {}.", path_, error.byte),
                "Save it as JSON in UTF-8.");
  }
  if (!entries_.is_object())
    throw Error(ErrorKind::config,
                std::format("The credentials file {} must be a JSON object of entries by id.", path_));
}

Json Credentials::entry(const std::string& id) const {
  Json found = field(entries_, id);
  if (!found.is_object()) {
    std::vector<std::string> ids;
    for (const auto& each : entries_.items()) ids.push_back(each.key());
    throw Error(ErrorKind::config, std::format("The credentials file {} has no entry {}.", path_, excerpt(id)),
                std::format("It has {}.", join(ids, ", ")));
  }
  expand_variables(found);
  return found;
}

std::string Credentials::type_of(const std::string& id) const {
  const Json found = entry(id);
  return to_lower(text_or(found, "ds_type", text_or(found, "storage_type")));
}

connectors::Address Credentials::database(const std::string& id) const {
  static const std::map<std::string, Product> products{
      {"postgres", Product::postgres}, {"postgresql", Product::postgres}, {"mysql", Product::mysql},
      {"mariadb", Product::mysql},     {"sqlite", Product::sqlite},       {"duckdb", Product::sqlite},
      {"mssql", Product::sql_server},  {"oracle", Product::oracle},       {"odbc", Product::other_odbc},
      {"saphana", Product::other_odbc}};
  const auto product = products.find(type_of(id));
  if (product == products.end()) {
    throw Error(ErrorKind::config,
                std::format("The credentials entry {} is not a database that Lochan reads.", excerpt(id)),
                "Its ds_type must be postgres, mysql, mariadb, sqlite, mssql, oracle or odbc.");
  }
  const Keys keys(id, entry(id));
  connectors::Address address{.product = product->second};
  auto& settings = address.settings;
  if (address.product == Product::sqlite) {
    settings["database"] = keys.need("filepath");
  } else if (address.product == Product::other_odbc || !keys.get("connection_string").empty()) {
    settings["connection_string"] = keys.need("connection_string");
  } else {
    settings = {{"host", address.product == Product::mysql ? keys.get("server|host") : keys.need("server|host")},
                {"port", keys.get("port")},
                {"database", keys.get("database")},
                {"user", keys.get("username|user")},
                {"password", keys.get("password")},
                {"sslmode", keys.get("sslmode")}};
    if (address.product != Product::postgres) {
      for (const char* name : {"driver", "encrypt", "trust_server_certificate", "socket"})
        settings[name] = keys.get(name);
    }
    if (text_or(entry(id), "auth_mode") == "integrated") settings["user"] = settings["password"] = "";
  }
  std::erase_if(settings, [](const auto& each) { return each.second.empty(); });
  return address;
}

storage::Place Credentials::storage(const std::string& id) const {
  const std::string type = type_of(id);
  const Keys keys(id, entry(id));
  const bool is_s3 = type == "s3" || type.ends_with("_s3");
  const bool names_bucket = keys.get("directory").empty() && !keys.get("bucket|bucket_name").empty();
  storage::Place place{
      .root = without_last_slashes(names_bucket ? std::format("{}://{}/{}", is_s3 ? "s3" : "gs",
                                                              keys.get("bucket|bucket_name"), keys.get("base_path"))
                                                : keys.need("directory"))};
  storage::Service service = storage::Service::azure;
  if (is_s3) {
    service = storage::Service::s3;
    place.options = s3_options(keys);
  } else if (type == "gcs") {
    service = storage::Service::gcs;
    if (keys.get("credentials").empty())
      place.options["gcs.service-account-json"] = read_file(keys.need("profile|credentials_file"));
    place.options["gcs.service.host"] = keys.get("endpoint_url");
  } else if (type == "azure" || type == "onelake") {
    if (place.root.starts_with("onelake://")) place.root = onelake_root(place.root);
    if (place.root.starts_with("abs://")) place.root.replace(0, 3, "abfss");
    place.options = {{"adls.account-key", keys.get("account_key")}, {"adls.endpoint", keys.get("endpoint_url")}};
    if (keys.get("account_key|credentials").empty()) {
      place.options.insert({{"adls.tenant-id", keys.need("azure_tenant_id")},
                            {"adls.client-id", keys.need("azure_client_id")},
                            {"adls.client-secret", keys.need("azure_client_secret")}});
    }
  } else {
    throw Error(ErrorKind::config, std::format("The credentials entry {} is not storage.", excerpt(id)),
                "Its ds_type must be s3, gcs, azure or onelake.");
  }
  if (storage::service_of(place.root) != service)
    throw Error(ErrorKind::config,
                std::format("The directory of the credentials entry {} does not suit its ds_type.", excerpt(id)));
  place.options["credentials"] = keys.get("credentials");
  for (auto& [name, value] : place.options) {
    if (name.ends_with(".endpoint") || name.ends_with(".host")) value = without_last_slashes(value);
  }
  std::erase_if(place.options, [](const auto& each) { return each.second.empty(); });
  return place;
}

}  // namespace lochan::sync
