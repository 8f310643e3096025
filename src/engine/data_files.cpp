#include "engine/data_files.h"

#include "engine/duck/types.h"
#include "engine/write/deletions.h"
#include "engine/write/row_writer.h"

namespace lochan::engine {
namespace {

constexpr idx_t leading_columns = 3;

// Gives the rows to add, and notes on the way those to remove.
class AddedRows final : public Chunks {
 public:
  AddedRows(Chunks& changes, const iceberg::FileSet& files) : changes_(changes), files_(files) {
    names.assign(changes.names.begin() + leading_columns, changes.names.end());
    types.assign(changes.types.begin() + leading_columns, changes.types.end());
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    while ((chunk_ = changes_.next())) {
      dd::SelectionVector added(chunk_->size());
      const idx_t count = take_removals(added);
      if (count == 0) continue;
      auto rows = dd::make_uniq<dd::DataChunk>();
      rows->InitializeEmpty(types);
      for (idx_t i = 0; i < types.size(); ++i) rows->data[i].Slice(chunk_->data[leading_columns + i], added, count);
      rows->SetChildCardinality(count);
      return rows;
    }
    return nullptr;
  }

  struct Marks {
    std::vector<bool> is_removed;
    std::vector<bool> is_updated;
  };

  std::map<const iceberg::ScanFile*, Marks> marks;
  RowCounts counts;

 private:
  idx_t take_removals(dd::SelectionVector& added) {
    for (idx_t i = 0; i < leading_columns; ++i) chunk_->data[i].Flatten();
    const auto* paths = dd::FlatVector::GetData<dd::string_t>(chunk_->data[0]);
    const auto* positions = dd::FlatVector::GetData<std::int64_t>(chunk_->data[1]);
    const auto* adds = dd::FlatVector::GetData<bool>(chunk_->data[2]);
    idx_t count = 0;
    for (idx_t row = 0; row < chunk_->size(); ++row) {
      if (adds[row]) added.set_index(count++, row);
      if (dd::FlatVector::IsNull(chunk_->data[1], row)) {
        counts.inserted += adds[row] ? 1 : 0;
      } else {
        mark({paths[row].GetData(), paths[row].GetSize()}, positions[row], adds[row]);
      }
    }
    return count;
  }

  void mark(std::string_view path, std::int64_t position, bool is_update) {
    path.remove_prefix(std::min(path.size(), lake_scheme.size()));
    if (file_ == nullptr || file_->file->path != path) file_ = files_.find(path);
    if (file_ == nullptr || position < 0 || position >= file_->file->record_count) {
      throw Error(ErrorKind::corrupt, "A row to change is not where the table's manifests say.");
    }
    Marks& own = marks[file_];
    own.is_removed.resize(file_->file->record_count);
    own.is_updated.resize(file_->file->record_count);
    if (own.is_removed[position]) {
      if (!is_update && !own.is_updated[position]) return;
      throw Error(ErrorKind::invalid,
                  "A row of the table matches more than one row of the source, so its new value is not clear.",
                  "Make the source unique on the columns that it is joined by.");
    }
    own.is_removed[position] = true;
    own.is_updated[position] = is_update;
    ++(is_update ? counts.updated : counts.deleted);
  }

  Chunks& changes_;
  const iceberg::FileSet& files_;
  const iceberg::ScanFile* file_ = nullptr;
  dd::unique_ptr<dd::DataChunk> chunk_;
};

template <typename Write>
void all_or_nothing(SessionState& session, const std::vector<iceberg::DataFile>& written, const Write& write) {
  try {
    write();
  } catch (...) {
    for (const iceberg::DataFile& file : written) session.engine.store.discard(file.path);
    throw session.current_failure();
  }
}

}  // namespace

std::string sql_type(const iceberg::Type& type) { return duckdb_type(type).ToString(); }

std::vector<iceberg::DataFile> write_data_files(Session& session, Rows& rows, const iceberg::TableMetadata& table,
                                                storage::Durability durability) {
  std::vector<iceberg::DataFile> written;
  all_or_nothing(session.state(), written,
                 [&] { write_rows(session.state(), Chunks::of(rows), table, {.durability = durability}, written); });
  return written;
}

WrittenChanges write_changes(Session& session, Rows& changes, const iceberg::TableMetadata& table,
                             std::shared_ptr<const iceberg::FileSet> files) {
  SessionState& state = session.state();
  WrittenChanges written;
  all_or_nothing(state, written.files, [&] {
    if (!files)
      files = iceberg::live_files(state.engine.store, state.engine.manifests, table, table.current_snapshot());
    AddedRows added(Chunks::of(changes), *files);
    if (added.names.empty()) {
      added.next();
    } else {
      write_rows(state, added, table, {}, written.files);
    }
    std::vector<Deletion> deletions;
    for (const auto& [file, marks] : added.marks) {
      if (!std::ranges::contains(marks.is_removed, false)) {
        written.emptied_files.insert(file->file->path);
        continue;
      }
      auto positions = std::make_shared<Positions>();
      for (std::int64_t row = 0; row < std::ssize(marks.is_removed); ++row) {
        if (marks.is_removed[row]) positions->push_back(row);
      }
      deletions.push_back({.file = file->file.get(), .positions = std::move(positions)});
    }
    write_position_deletes(state, table.location, std::move(deletions), written.files);
    written.counts = added.counts;
  });
  return written;
}

}  // namespace lochan::engine
