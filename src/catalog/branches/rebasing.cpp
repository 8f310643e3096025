#include "catalog/branches/rebasing.h"

#include "base/hash.h"
#include "base/ids.h"
#include "catalog/branches/endings.h"
#include "catalog/commit/heads.h"
#include "catalog/commit/versions.h"
#include "iceberg/commit.h"
#include "iceberg/history.h"
#include "iceberg/layout.h"
#include "iceberg/scan.h"
#include "iceberg/snapshot_writer.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/heads.h"

namespace lochan::catalog {

std::optional<work::PlainAppend> inserts_of(Lake& lake, const model::Table& table, const model::Table& before) {
  const auto files_of = [&](const iceberg::TableMetadata& metadata) {
    return iceberg::live_files(lake.store, lake.manifests, metadata, metadata.current_snapshot());
  };
  const auto metadata = lake.recent_metadata(table);
  const auto earlier = files_of(*lake.recent_metadata(before));
  const auto present = files_of(*metadata);
  std::vector<iceberg::ManifestEntry> added;
  for (const iceberg::ScanFile& each : present->files()) {
    if (earlier->find(each.file->path) == nullptr) added.push_back({.file = each.file});
  }
  if (added.empty()) return std::nullopt;
  const std::string manifest =
      iceberg::encode_manifest(metadata->schema(), iceberg::partition_spec(*metadata, metadata->default_spec_id),
                               iceberg::ManifestContent::data, added);
  return work::PlainAppend{.table_id = table.id,
                           .requirements = iceberg::shape_requirements_of(*metadata),
                           .snapshot_id = random_positive(),
                           .file_count = std::ssize(added),
                           .manifest = to_base64(manifest),
                           .summary = {{iceberg::blind_append_key, "true"}}};
}

void rebase_inserts(Lake& lake, const Actor& within, const ForkedTable& forked, const work::PlainAppend& inserts) {
  const TableName& name = forked.table.name;
  const auto take_parents = [&](Transaction& transaction) {
    const auto latest = stores::find(transaction, within.environment.in_run({}), forked.table.id);
    if (!latest || latest->dropped_at || latest->name != name) throw changed_meanwhile(name);
    const model::CatalogView view = stores::current_view(transaction, within.environment);
    // For a moment, only the head that ends here leads to the added files.
    stores::pin_savepoint(transaction, view.branch, view.version);
    abandon_table(transaction, within.environment, forked.table);
    stores::forget_records_without_head(transaction, view.branch);
    begin_head(transaction, next_view(transaction, within.environment), *latest, &*latest, false);
  };
  lake.metastore.write(take_parents, metastore::Flush::later);
  apply(lake, within, {.writes = {{{.name = name, .must_exist = true}, {.change = inserts, .operation = "insert"}}}});
}

}  // namespace lochan::catalog
