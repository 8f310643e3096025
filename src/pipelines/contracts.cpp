#include "pipelines/contracts.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/text.h"
#include "catalog/outlines.h"
#include "iceberg/evolution.h"

namespace lochan::pipelines {
namespace {

std::vector<std::string> columns_lost(const Json& before, const Json& after) {
  if (before.contains("schema") && after.contains("schema")) {
    return iceberg::lost_columns(iceberg::schema_from_json(before["schema"]),
                                 iceberg::schema_from_json(after["schema"]).fields);
  }
  if (field(after, "columns").is_null()) return {};
  std::map<std::string, std::string> types;
  for (const Json& column : after["columns"]) types[to_lower(text_of(column, "name"))] = text_of(column, "type");
  std::vector<std::string> lost;
  for (const Json& column : list_of(before, "columns")) {
    if (types[to_lower(text_of(column, "name"))] != text_of(column, "type")) lost.push_back(text_of(column, "name"));
  }
  return lost;
}

// What a reader with this outline would miss.
std::set<std::string> needs_among(const std::map<std::string, Loss>& losses, const Json& outline) {
  std::set<std::string> missed;
  for (const std::string& table : texts_of(outline, "reads")) {
    const auto loss = losses.find(to_lower(table));
    if (loss == losses.end()) continue;
    if (loss->second.is_removed) missed.insert(loss->second.table);
    for (const std::string& column : loss->second.columns) {
      const auto is_it = [&](const Json& use) {
        const std::string used = to_lower(text_of(use, "column"));
        return to_lower(text_of(use, "table")) == loss->first && (to_lower(column) + '.').starts_with(used + '.');
      };
      if (!outline.contains("uses") || std::ranges::any_of(outline["uses"], is_it))
        missed.insert(loss->second.table + '.' + column);
    }
  }
  return missed;
}

}  // namespace

std::map<std::string, Loss> losses_between(const Json& before, const Json& after) {
  std::map<std::string, const Json*> kept;
  for (const auto& [name, outline] : after.items()) kept[to_lower(name)] = &outline;
  std::map<std::string, Loss> losses;
  for (const auto& [name, outline] : before.items()) {
    const Json* next = kept[to_lower(name)];
    Loss loss{.table = name, .is_removed = next == nullptr};
    if (next != nullptr) loss.columns = columns_lost(outline, *next);
    if (loss.is_removed || !loss.columns.empty()) losses[to_lower(name)] = std::move(loss);
  }
  return losses;
}

std::vector<std::string> breakage_warnings(Transaction& transaction, const catalog::Actor& actor, catalog::Sight& sight,
                                           const std::string& repository, const std::map<std::string, Loss>& losses) {
  if (losses.empty()) return {};
  std::vector<std::string> warnings;
  std::int64_t hidden = 0;
  for (const Json& reader : catalog::current_outlines(transaction, actor.environment)) {
    const std::string owner = text_or(reader, "repository");
    const auto missed = owner == repository ? std::set<std::string>() : needs_among(losses, reader["outline"]);
    if (missed.empty()) continue;
    if (!sight.reads(text_of(reader, "table_name"))) {
      ++hidden;
      continue;
    }
    const std::string& name = text_of(reader, "table_name");
    warnings.push_back(
        std::format("This {} {}: it reads {}, which this version drops or retypes. A new major 'version' would deploy "
                    "beside the old.",
                    reader["outline"].contains("uses") ? "breaks" : "may break",
                    owner.empty() ? "the view " + name : std::format("{} of the repository '{}'", name, owner),
                    join(std::vector(missed.begin(), missed.end()), ", ")));
  }
  if (hidden > 0) warnings.push_back(std::format("This breaks {} that you may not read.", counted(hidden, "table")));
  return warnings;
}

}  // namespace lochan::pipelines
