#include "engine/compactor.h"

#include <gtest/gtest.h>

#include <format>

#include "engine/data_files.h"
#include "temporary_folder.h"

namespace lochan::engine {
namespace {

using iceberg::WriteKind;

class CompactorTest : public testing::TestWithParam<iceberg::LayoutRequest> {
 protected:
  void commit(const iceberg::TableChange& change) {
    table = iceberg::apply_updates(table, iceberg::plan_commit(store, manifests, table, change, 1).commit.updates, 1);
    session.provide({.name = {.namespace_path = "a", .name = "t"},
                     .fields = table.schema().fields,
                     .snapshot = *table.current_snapshot(),
                     .metadata = std::make_shared<const iceberg::TableMetadata>(table)});
  }

  void append(int from, int to) {
    const auto rows =
        session.query(std::format("SELECT range AS n, hash(range) % 1000 AS h FROM range({}, {})", from, to));
    iceberg::TableChange change{.layout = GetParam()};
    if (table.schemas.empty()) change.schema = iceberg::new_table_schema(rows->fields());
    change.files = write_data_files(session, *rows, iceberg::reshaped(table, change));
    commit(change);
  }

  void remove(const std::string& condition) {
    auto written =
        write_changes(session, *session.query_for_write("DELETE FROM a.t WHERE " + condition, table.schema()), table);
    commit({.kind = WriteKind::change,
            .files = std::move(written.files),
            .removed_files = std::move(written.emptied_files)});
  }

  TemporaryFolder folder;
  storage::Store& store = storage::local_store();
  iceberg::ManifestCache manifests;
  Engine engine{
      {.memory_bytes = 1 << 30, .spill_bytes = 1 << 30, .spill_folder = folder.path() / "spill"}, store, manifests};
  Session session{engine};
  iceberg::TableMetadata table = iceberg::empty_metadata("id", folder.uri());
};

TEST_P(CompactorTest, DeletesMadeMeanwhileFollowTheirRows) {
  for (int part = 0; part < 5; ++part) append(part * 3000, (part + 1) * 3000);
  remove("n % 7 = 0");
  Compactor compactor(session, table, true);
  compactor.rewrite();
  remove("n % 11 = 3");
  remove("n >= 12000");
  append(20'000, 20'010);
  commit(compactor.change_for(table));
  compactor.hand_over_files();

  const std::string expected =
      "(FROM range(12000) WHERE range % 7 <> 0 AND range % 11 <> 3 UNION ALL FROM range(20000, 20010))";
  EXPECT_EQ(session.count(std::format("SELECT n FROM a.t EXCEPT ALL {}", expected)), 0);
  EXPECT_EQ(session.count(std::format("{} EXCEPT ALL SELECT n FROM a.t", expected)), 0);
  EXPECT_EQ(
      session.count(std::format("FROM a.t WHERE (n < 3000) <> (__lochan_snapshot = {})", table.snapshots.front()->id)),
      0);
}

TEST_P(CompactorTest, RowsThatARestoreBroughtBackAreNotLost) {
  append(0, 100);
  append(100, 200);
  const iceberg::TableMetadata before = table;
  remove("n = 5");
  Compactor compactor(session, table, true);
  compactor.rewrite();
  EXPECT_THROW(compactor.change_for(before), Error);
}

INSTANTIATE_TEST_SUITE_P(Layouts, CompactorTest,
                         testing::Values(iceberg::LayoutRequest(),
                                         iceberg::LayoutRequest{.partition_by = {{"bucket(3, n)"}},
                                                                .sort_by = {{"h desc"}}}));

}  // namespace
}  // namespace lochan::engine
