#include <thread>

#include "iceberg/history.h"
#include "iceberg/scan.h"
#include "iceberg/snapshot_writer.h"
#include "iceberg/support.h"
#include "temporary_folder.h"

namespace lochan::iceberg {
namespace {

// The local store without its flushes, which fails on request.
class TestStore final : public storage::Store {
 public:
  std::unique_ptr<storage::Reader> open(const std::string& uri) override { return local_.open(uri); }
  std::unique_ptr<storage::Writer> create(const std::string& uri, storage::Durability durability) override {
    EXPECT_EQ(durability, storage::Durability::durable);
    if (writes_until_failure-- == 0) throw Error(ErrorKind::storage, "The disk is full.");
    return local_.create(uri, storage::Durability::scratch);
  }
  bool exists(const std::string& uri) override { return local_.exists(uri); }
  std::vector<storage::ObjectInfo> list(const std::string& folder, storage::Depth depth) override {
    return local_.list(folder, depth);
  }
  void discard(const std::string& uri) noexcept override { local_.discard(uri); }
  void discard_below(const std::string& prefix) noexcept override { local_.discard_below(prefix); }

  int writes_until_failure = -1;

 private:
  storage::Store& local_ = storage::local_store();
};

using Paths = std::vector<std::string>;

class Table : public testing::Test {
 protected:
  TableChange change(WriteKind kind, std::size_t file_count) {
    TableChange result{.kind = kind};
    if (table.schemas.empty()) result.schema = new_table_schema(columns("id:long,tags:list<string>"));
    for (std::size_t i = 0; i < file_count; ++i) {
      result.files.push_back(
          {.path = std::format("{}/{}", folder.uri(), ++files_made), .record_count = 10, .size_bytes = 100});
    }
    return result;
  }

  PlannedCommit plan(const TableChange& wanted) { return plan_commit(store, cache, current_view(table), wanted, 1000); }

  void commit(const PlannedCommit& planned) {
    check_requirements(table.schemas.empty() ? nullptr : &table, planned.commit.requirements);
    table = apply_updates(table, planned.commit.updates, 1000);
  }

  void write(WriteKind kind, std::size_t file_count) { commit(plan(change(kind, file_count))); }

  Paths paths(const Snapshot& snapshot, ManifestCache& through) {
    Paths result;
    const auto files = live_files(store, through, table, &snapshot);
    for (const ScanFile& each : files->files()) result.push_back(each.file->path.substr(folder.uri().size() + 1));
    return result;
  }

  // Past the cache, which holds what the writer meant to write.
  Paths stored_paths() {
    ManifestCache none(0);
    return paths(*table.current_snapshot(), none);
  }

  std::vector<ManifestFile> manifests() {
    return decode_manifest_list(store.read(table.current_snapshot()->manifest_list));
  }

  void overwrite_list(const std::vector<ManifestFile>& list) {
    Json json = parse_json(serialize_metadata(table));
    const std::string location = folder.uri() + "/" + new_id();
    store.write(location, encode_manifest_list(*table.current_snapshot(), list));
    json["snapshots"].back()["manifest-list"] = location;
    table = metadata_from_json(json);
  }

  TemporaryFolder folder;
  TestStore store;
  ManifestCache cache;
  TableMetadata table = empty_metadata(new_id(), folder.uri());
  int files_made = 0;
};

TEST_F(Table, CanBeCreatedEmpty) {
  TableChange wanted = change(WriteKind::append, 0);
  wanted.write_snapshot = false;
  const PlannedCommit planned = plan(wanted);
  EXPECT_TRUE(planned.written_files.empty());
  commit(planned);
  table = parse_metadata(serialize_metadata(table));
  EXPECT_EQ(table.current_snapshot(), nullptr);
  EXPECT_EQ(table.last_column_id, 3);
  EXPECT_EQ(table.properties.at("write.parquet.compression-codec"), "zstd");
  EXPECT_TRUE(fails(ErrorKind::commit_conflict, "already exists", [&] { commit(planned); }));
  write(WriteKind::append, 0);
  EXPECT_TRUE(stored_paths().empty());
}

TEST_F(Table, AReplaceRecordsWhatItDeletes) {
  write(WriteKind::append, 2);
  TableChange wanted = change(WriteKind::replace, 1);
  wanted.summary = {{"run", "r1"}, {"total-records", "wrong"}};
  wanted.schema = evolve_schema(table.schema(), table.last_column_id, columns("id:string"), Evolution::full);
  commit(plan(wanted));

  const Snapshot& snapshot = *table.current_snapshot();
  EXPECT_EQ(snapshot.schema_id, 1);
  EXPECT_EQ(Json(snapshot.summary), parse_json(R"({"operation":"overwrite","run":"r1","added-data-files":"1",
    "added-records":"10","added-files-size":"100","deleted-data-files":"2","deleted-records":"20",
    "removed-files-size":"200","total-data-files":"1","total-records":"10","total-files-size":"100",
    "total-delete-files":"0","total-position-deletes":"0","total-equality-deletes":"0"})"));
  const ManifestFile listed = manifests().at(0);
  EXPECT_EQ(listed.deleted_rows, 20);
  const ManifestEntry deleted = decode_manifest(store.read(listed.path), listed).entries.at(0);
  EXPECT_EQ(deleted.status, EntryStatus::deleted);
  EXPECT_EQ(deleted.snapshot_id, snapshot.id);
  EXPECT_EQ(deleted.sequence_number, 1);
}

TEST_F(Table, ALoserPlansAgain) {
  write(WriteKind::append, 1);
  const TableChange slow = change(WriteKind::append, 1);
  const PlannedCommit stale = plan(slow);
  write(WriteKind::append, 1);
  EXPECT_TRUE(fails(ErrorKind::commit_conflict, "'main' has moved", [&] { commit(stale); }));
  for (const std::string& location : stale.written_files) store.discard(location);
  commit(plan(slow));
  EXPECT_EQ(stored_paths(), (Paths{"1", "3", "2"}));
}

TEST_F(Table, AFailedPlanLeavesNoFile) {
  store.writes_until_failure = 1;
  EXPECT_TRUE(fails(ErrorKind::storage, "full", [&] { write(WriteKind::append, 1); }));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path() / "metadata"));
}

TEST_F(Table, RandomWritesMatchAPlainModel) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    table = empty_metadata(new_id(), folder.uri());
    std::map<std::int64_t, Paths> history;
    Paths model;
    for (int step = 0; step < 60; ++step) {
      const WriteKind kind = random() % 25 == 0 ? WriteKind::replace : WriteKind::append;
      TableChange wanted = change(kind, random() % (random() % 12 == 0 ? 150 : 4));
      // So many columns that a manifest is full at 64 files.
      if (wanted.schema && seed % 2 == 1) wanted.schema->last_column_id = 9000;
      if (kind == WriteKind::replace) model.clear();
      for (const DataFile& file : wanted.files) model.push_back(file.path.substr(folder.uri().size() + 1));
      const PlannedCommit planned = plan(wanted);
      const TableMetadata from_view = apply_updates(current_view(table), planned.commit.updates, 1000);
      commit(planned);
      ASSERT_EQ(serialize_metadata(current_view(from_view)), serialize_metadata(current_view(table)));
      ASSERT_EQ(paths(*table.current_snapshot(), cache), model);
      ASSERT_EQ(table.current_snapshot()->count("total-records"), 10 * std::ssize(model));
      ASSERT_EQ(table.current_snapshot()->count("total-files-size"), 100 * std::ssize(model));
      history[*planned.snapshot_id] = model;
    }
    ManifestCache fresh;
    const TableMetadata read = parse_metadata(serialize_metadata(table));
    for (const auto& [id, expected] : history) ASSERT_EQ(paths(*read.find_snapshot(id), fresh), expected);
  }
}

TEST_F(Table, ManifestsStayFewAndEntriesAreSeldomRewritten) {
  constexpr int appends = 520;
  std::int64_t entries_written = 0;
  for (int i = 0; i < appends; ++i) {
    write(WriteKind::append, 1);
    const auto list = manifests_of(store, cache, table.location, *table.current_snapshot());
    ASSERT_LE(list->size(), 21);
    entries_written += list->front().live_files();
  }
  EXPECT_LE(entries_written, 4 * appends);
  const ManifestFile oldest = manifests().back();
  EXPECT_EQ(oldest.live_files(), 512);
  EXPECT_EQ(oldest.min_sequence_number, 1);
  const ManifestEntry first = decode_manifest(store.read(oldest.path), oldest).entries.front();
  EXPECT_EQ(first.status, EntryStatus::existing);
  EXPECT_EQ(first.snapshot_id, table.snapshots.front()->id);
  EXPECT_EQ(first.file_sequence_number, 1);
}

TEST_F(Table, AManifestOutsideTheTableIsNotRead) {
  write(WriteKind::append, 1);
  overwrite_list({{.path = folder.uri() + "/../other/m.avro", .added_files = 1}});
  EXPECT_TRUE(fails(ErrorKind::corrupt, "not under the table's location", [&] { stored_paths(); }));
}

TEST_F(Table, DeletesApplyByPartitionAndSequenceNumber) {
  const auto add = [&](FileContent content, std::int64_t id) {
    TableChange wanted = change(WriteKind::change, 1);
    wanted.layout.partition_by = {{"id"}};
    wanted.files[0].content = content;
    wanted.files[0].partition = {{1000, id}};
    commit(plan(wanted));
  };
  add(FileContent::data, 1);
  add(FileContent::data, 2);
  add(FileContent::equality_deletes, 1);
  add(FileContent::data, 1);
  add(FileContent::position_deletes, 1);
  ManifestCache none(0);
  const auto files = live_files(store, none, table, table.current_snapshot());
  std::vector<std::size_t> counts;
  for (const ScanFile& each : files->files()) counts.push_back(each.deletes.size());
  EXPECT_THAT(counts, testing::ElementsAre(2, 0, 1));
}

TEST_F(Table, ASnapshotAgesFromWhenItWasReplaced) {
  constexpr std::int64_t later = 1'000'000;
  write(WriteKind::append, 1);
  table = apply_updates(table, plan(change(WriteKind::append, 1)).commit.updates, later);
  EXPECT_TRUE(expiry_updates(table, {.age_ms = 100}, later + 99).empty());
  EXPECT_EQ(expiry_updates(table, {.age_ms = 100}, later + 100).at(0)["snapshot-ids"],
            Json::array({table.snapshots[0]->id}));
  EXPECT_TRUE(expiry_updates(table, {.age_ms = 0, .count = 2}, later + 100).empty());
}

TEST_F(Table, ACutListIsNotAnEmptyTable) {
  write(WriteKind::append, 1);
  overwrite_list({});
  EXPECT_TRUE(fails(ErrorKind::corrupt, table.current_snapshot()->manifest_list, [&] { stored_paths(); }));
  EXPECT_TRUE(fails(ErrorKind::corrupt, "is empty", [&] { write(WriteKind::append, 1); }));
}

TEST_F(Table, TheCacheDropsTheLeastRecentlyUsed) {
  const std::vector<ManifestFile> list = {{.path = std::string(1000, 'p')}};
  const auto location = [&](const char* name) { return folder.uri() + name; };
  ManifestCache small(3000);
  small.remember(location("/a"), list);
  small.remember(location("/b"), list);
  small.list(store, location("/a"));
  small.remember(location("/c"), list);
  EXPECT_EQ(*small.list(store, location("/a")), list);
  EXPECT_TRUE(fails(ErrorKind::storage, "/b", [&] { small.list(store, location("/b")); }));
}

TEST_F(Table, ThreadsShareACache) {
  for (int i = 0; i < 6; ++i) write(WriteKind::append, 1);
  const Paths expected = stored_paths();
  ManifestCache small(3000);
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      for (int i = 0; i < 5; ++i) EXPECT_EQ(paths(*table.current_snapshot(), small), expected);
    });
  }
  readers.clear();
  EXPECT_LE(small.size_bytes(), 3000);
}

}  // namespace
}  // namespace lochan::iceberg
