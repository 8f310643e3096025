#include "worker/given_rows.h"

#include <arrow/c/abi.h>

#include "engine/data_files.h"
#include "iceberg/scan.h"
#include "iceberg/snapshot_writer.h"

namespace lochan::worker {

void with_file_rows(Job& job, const std::string& uri, files::ReadOptions options,
                    const std::function<void(engine::Rows&)>& use) {
  options.on_progress = [&job](double) { job.check_not_stopped(); };
  files::BatchReader reader(job.resources.store, uri, std::move(options));
  ArrowArrayStream stream{};
  reader.export_stream(&stream);
  try {
    use(*job.session().read_arrow(stream));
  } catch (const Error&) {
    reader.rethrow_failure();
    throw;
  }
}

std::string provide_rows(Job& job, engine::Rows& rows) {
  const iceberg::TableMetadata table = iceberg::reshaped(iceberg::empty_metadata("given", job.temporary_folder()),
                                                         {.schema = iceberg::new_table_schema(rows.fields())});
  return provide_files(job, table, engine::write_data_files(job.session(), rows, table, storage::Durability::scratch));
}

std::string provide_files(Job& job, iceberg::TableMetadata table, std::vector<iceberg::DataFile> files) {
  std::vector<iceberg::ManifestEntry> entries(files.size());
  for (auto&& [entry, file] : std::views::zip(entries, files))
    entry.file = std::make_shared<const iceberg::DataFile>(std::move(file));
  engine::Relation relation{.name = {.namespace_path = "$task", .name = "given"}, .fields = table.schema().fields};
  relation.files =
      std::make_shared<const iceberg::FileSet>(table, std::move(entries), std::vector<iceberg::ManifestEntry>());
  relation.metadata = std::make_shared<const iceberg::TableMetadata>(std::move(table));
  const std::string query = "FROM " + relation.name.sql();
  job.session().provide(std::move(relation));
  return query;
}

}  // namespace lochan::worker
