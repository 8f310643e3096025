#include "iceberg/view.h"

#include <algorithm>
#include <format>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "iceberg/metadata.h"

namespace lochan::iceberg {
namespace {

constexpr std::int64_t usual_versions_kept = 10;

[[noreturn]] void refuse_view(const std::string& message) { throw Error(ErrorKind::invalid, message); }

const Json& item_with(const Json& list, const std::string& key, const Json& id) {
  const auto found = std::ranges::find(list, id, [&](const Json& item) { return item[key]; });
  if (found == list.end()) refuse_view(std::format("The view has no {} {}.", key, dump_json(id)));
  return *found;
}

// Returns the id of an equal item if there is one.
std::int64_t add_item(Json& list, const std::string& key, Json item, std::int64_t id) {
  const auto essence = [&](Json of) {
    of.erase(key);
    of.erase("timestamp-ms");
    return of;
  };
  for (const Json& each : list) {
    if (essence(each) == essence(item)) return integer_of(each, key);
    id = std::max(id, integer_of(each, key) + 1);
  }
  item[key] = id;
  list.push_back(std::move(item));
  return id;
}

Json checked_version(const Json& given) {
  Json version = {{"timestamp-ms", integer_of(given, "timestamp-ms")},
                  {"schema-id", integer_of(given, "schema-id")},
                  {"summary", text_map_of(given, "summary")},
                  {"default-namespace", texts_of(given, "default-namespace")},
                  {"representations", list_of(given, "representations")}};
  if (!field(given, "default-catalog").is_null()) version["default-catalog"] = text_of(given, "default-catalog");
  std::set<std::string> dialects;
  for (const Json& each : version["representations"]) {
    if (text_of(each, "type") != "sql") continue;
    text_of(each, "sql");
    if (!dialects.insert(to_lower(text_of(each, "dialect"))).second) {
      refuse_view(std::format("The view has two queries in the dialect {}.", excerpt(text_of(each, "dialect"))));
    }
  }
  if (dialects.empty()) refuse_view("A view needs its SQL in at least one dialect.");
  return version;
}

class ViewUpdater {
 public:
  explicit ViewUpdater(Json base) : view_(std::move(base)) {}

  void apply(const Json& update, std::int64_t now_ms) {
    const std::string& action = text_of(update, "action");
    if (action == "assign-uuid") {
      if (text_of(update, "uuid") != text_of(view_, "view-uuid")) refuse_view("A view's UUID cannot change.");
    } else if (action == "upgrade-format-version") {
      if (integer_of(update, "format-version") != 1) refuse_view("Only format version 1 of views is supported.");
    } else if (action == "add-schema") {
      added_schema_ =
          add_item(view_["schemas"], "schema-id", schema_to_json(schema_from_json(field(update, "schema"))), 0);
    } else if (action == "add-view-version") {
      Json version = checked_version(field(update, "view-version"));
      if (version["schema-id"] == -1) version["schema-id"] = or_null(added_schema_);
      item_with(view_["schemas"], "schema-id", version["schema-id"]);
      added_version_ = add_item(view_["versions"], "version-id", std::move(version), 1);
    } else if (action == "set-current-view-version") {
      set_current(integer_of(update, "view-version-id"), now_ms);
    } else if (action == "set-location") {
      view_["location"] = text_of(update, "location");
    } else if (action == "set-properties") {
      view_["properties"].update(Json(text_map_of(update, "updates")));
    } else if (action == "remove-properties") {
      for (const std::string& key : texts_of(update, "removals")) view_["properties"].erase(key);
    } else {
      refuse_view(std::format("The update {} is not one of a view.", excerpt(action)));
    }
  }

  Json finish() {
    const Json current = current_view_version(view_)["version-id"];
    const auto limit = parse_integer(text_or(view_["properties"], "version.history.num-entries"));
    auto& versions = view_["versions"].get_ref<Json::array_t&>();
    auto& log = view_["version-log"].get_ref<Json::array_t&>();
    while (std::ssize(versions) > std::max<std::int64_t>(limit.value_or(usual_versions_kept), 1)) {
      const auto oldest = versions.begin() + (versions.front()["version-id"] == current ? 1 : 0);
      const auto gap = std::find_if(log.rbegin(), log.rend(),
                                    [&](const Json& entry) { return entry["version-id"] == (*oldest)["version-id"]; });
      log.erase(log.begin(), gap.base());
      versions.erase(oldest);
    }
    return std::move(view_);
  }

 private:
  void set_current(std::int64_t wanted, std::int64_t now_ms) {
    const Json id = wanted == -1 ? or_null(added_version_) : Json(wanted);
    const Json version = item_with(view_["versions"], "version-id", id);
    if (view_["current-version-id"] == id) return;
    view_["current-version-id"] = id;
    const bool is_newest = version == view_["versions"].back() && added_version_;
    view_["version-log"].push_back(
        {{"version-id", id}, {"timestamp-ms", is_newest ? version["timestamp-ms"] : Json(now_ms)}});
  }

  Json view_;
  std::optional<std::int64_t> added_schema_, added_version_;
};

}  // namespace

Json empty_view(const std::string& uuid, const std::string& location) {
  return {{"format-version", 1},      {"view-uuid", uuid},           {"location", location},
          {"current-version-id", -1}, {"versions", Json::array()},   {"version-log", Json::array()},
          {"schemas", Json::array()}, {"properties", Json::object()}};
}

Json apply_view_commit(const Json& base, const Json& requirements, const Json& updates, std::int64_t now_ms) {
  for (const Json& requirement : requirements) {
    if (text_of(requirement, "type") != "assert-view-uuid")
      refuse_view("A view's only requirement is assert-view-uuid.");
    if (to_lower(text_of(requirement, "uuid")) != text_of(base, "view-uuid")) {
      throw Error(ErrorKind::commit_conflict, "Requirement failed: the view was created anew.", "Try again.");
    }
  }
  ViewUpdater updater(base);
  for (const Json& update : updates) updater.apply(update, now_ms);
  return updater.finish();
}

const Json& current_view_version(const Json& view) {
  return item_with(view["versions"], "version-id", view["current-version-id"]);
}

const Json& current_view_schema(const Json& view) {
  return item_with(view["schemas"], "schema-id", current_view_version(view)["schema-id"]);
}

}  // namespace lochan::iceberg
