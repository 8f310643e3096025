#include "catalog/plain_files.h"

#include <algorithm>

#include "base/json.h"
#include "catalog/policies.h"

namespace lochan::catalog {

std::shared_ptr<const iceberg::FileSet> plain_files(Lake& lake, Transaction& transaction, const Actor& actor,
                                                    const Table& table, std::optional<std::int64_t> snapshot_id) {
  if (!table.is_managed() || table.state() == table_state::not_published || !snapshot_id ||
      !policy_for(transaction, actor.caller, table.id).is_null()) {
    return nullptr;
  }
  const auto metadata = lake.metadata(table);
  // Readers of Parquet disagree on how these come out.
  const auto is_unusual = [](const iceberg::Field& column) {
    using enum iceberg::TypeKind;
    return !column.type.children.empty() || column.type.kind == uuid || column.type.kind == fixed;
  };
  const iceberg::Snapshot* snapshot = metadata->find_snapshot(*snapshot_id);
  const Json outside = transaction.row(
      "SELECT seq FROM writes WHERE table_id = ?1 AND (operation = 'outside' OR principal_id IS NULL) LIMIT 1",
      {table.id});
  if (snapshot == nullptr || metadata->schemas.size() != 1 || !outside.is_null() ||
      metadata->properties.contains("schema.name-mapping.default") ||
      std::ranges::any_of(metadata->schema().fields, is_unusual)) {
    return nullptr;
  }
  auto files = iceberg::live_files(lake.store, lake.manifests, *metadata, snapshot);
  return files->deletes().empty() ? files : nullptr;
}

}  // namespace lochan::catalog
