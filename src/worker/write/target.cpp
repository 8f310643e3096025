#include "worker/write/target.h"

#include <format>

#include "base/error.h"

namespace lochan::worker {

Error held_by_other_kind(const TableName& name, std::string_view kind) {
  return {ErrorKind::conflict, std::format("The name {} belongs to {}.", name.dotted(), kind),
          std::format("Delete it first with `lochan table delete {}`, or use another name.", name.dotted())};
}

Target::Target(TableName table, const work::ResolvedTarget& resolved)
    : name(std::move(table)),
      exists(resolved.kind.has_value()),
      is_published(exists && resolved.state != model::TableState::not_published),
      has_policy(resolved.policy.has_value()),
      is_own_build(resolved.is_own_build) {
  switch (resolved.kind.value_or(model::TableKind::table)) {
    case model::TableKind::view:
      throw held_by_other_kind(name, "a view");
    case model::TableKind::artifact:
      throw held_by_other_kind(name, "an artifact");
    case model::TableKind::external:
      throw held_by_other_kind(name, "an external table, whose files are not ours to change");
    case model::TableKind::table:
      break;
  }
  metadata = exists ? iceberg::parse_metadata(resolved.metadata)
                    : iceberg::empty_metadata(resolved.id.text(), resolved.location);
}

Target Target::scratch(TableName table, const std::string& folder) {
  const TableId id = TableId::make();
  Target target(std::move(table), {.id = id, .location = std::format("{}/{}", folder, id)});
  target.is_scratch = true;
  return target;
}

void Target::require_no_policy(std::string_view act) const {
  if (!has_policy) return;
  throw Error(ErrorKind::denied,
              std::format("A row filter or column mask on {} applies to the writer, who {}.", name.dotted(), act),
              "Write it as a principal that no policy on it names.");
}

}  // namespace lochan::worker
