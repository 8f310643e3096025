#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "access/tokens.h"
#include "catalog/commits.h"
#include "catalog/undo.h"
#include "iceberg/snapshot_writer.h"
#include "queue/dispatcher.h"
#include "queue/queries.h"
#include "temporary_folder.h"

// The server's half of a write, with the test in the worker's place.
namespace lochan::queue {
namespace {

namespace fs = std::filesystem;

auto fails_with(ErrorKind kind) { return testing::Throws<Error>(testing::Property(&Error::kind, kind)); }

class CommitTest : public testing::Test {
 protected:
  CommitTest() {
    metastore.write([&](Transaction& t) {
      actor.caller = access::authenticate(t, access::bootstrap_admin(t))->caller;
      catalog::create_environment(t, actor.caller, {{"name", "dev"}, {"storage", {{"root", folder.uri() + "/lake"}}}});
      actor.environment = catalog::require_environment(t, actor.caller, "dev");
    });
    catalog::create_empty_table(lake, actor, name, Json::parse(R"({"schema": [{"name": "n", "type": "long"}]})"));
    dispatcher.heartbeat("worker", {{"slots", 2}, {"kept_slots", 0}, {"takes", "all"}}, {});
  }

  struct Append {
    std::string id;
    std::string lease;
    Json report;
  };

  Append begin_append(int slot) {
    const Json request = {{"sql", "SELECT 1"}, {"target", {{"table", name.dotted()}, {"mode", "append"}}}};
    Append append{.id = metastore.write([&](Transaction& t) { return queries.submit_sql(t, actor, request); })};
    append.lease = text_of(dispatcher.claim("worker", slot, {}, [] { return false; }), "lease");
    plan(append);
    return append;
  }

  void plan(Append& append) {
    const Json target = dispatcher.resolve(append.lease, {{"target", true}})["target"];
    const auto base = iceberg::parse_metadata(text_of(target, "metadata"));
    const iceberg::TableChange change{.files = {{.path = base.location + "/data/" + append.id, .record_count = 10}}};
    const auto commit = iceberg::plan_commit(lake.store, manifests, base, change, now_ms()).commit;
    append.report["change"] = {
        {"table_id", base.uuid}, {"requirements", commit.requirements}, {"updates", commit.updates}};
  }

  Json table() {
    return metastore.read([&](Transaction& t) { return catalog::require_table(t, actor, name.dotted()).row; });
  }
  Json status(const Append& append) {
    return metastore.read([&](Transaction& t) { return queries.status(t, actor, append.id); });
  }
  std::size_t audited_writes() {
    return metastore
        .read([](Transaction& t) { return t.rows("SELECT id FROM audit_events WHERE event_type = 'TABLE_WRITE'"); })
        .size();
  }

  TemporaryFolder folder;
  Settings settings;
  metastore::Metastore metastore{folder.path() / "db"};
  storage::Mounts mounts{storage::local_store(), 0};
  access::MasterKey key{access::MasterKey::generate()};
  catalog::Lake lake{metastore, mounts, key};
  Queries queries{settings, {.store = lake.store, .root = folder.uri() + "/scratch"}};
  Dispatcher dispatcher{lake, settings, {{WorkKind::query, &queries}}};
  iceberg::ManifestCache manifests;
  catalog::Actor actor;
  TableName name{.namespace_path = "bronze", .name = "t"};
};

TEST_F(CommitTest, ACommitWhoseAnswerWasLostIsNotAppliedTwice) {
  const Append append = begin_append(0);
  dispatcher.finish(append.lease, append.report);
  EXPECT_THAT([&] { dispatcher.finish(append.lease, append.report); }, fails_with(ErrorKind::lease_lost));
  EXPECT_EQ(table()["row_count"], 10);
  EXPECT_EQ(status(append)["status"], "SUCCEEDED");
  EXPECT_EQ(audited_writes(), 1);
}

TEST_F(CommitTest, ALostWorkerCommitsAndClaimsNothing) {
  const Append append = begin_append(0);
  metastore.write([&](Transaction& t) { dispatcher.lose_workers_silent_since(t, iso_in(Seconds(1))); });
  EXPECT_THAT([&] { dispatcher.finish(append.lease, append.report); }, fails_with(ErrorKind::lease_lost));
  EXPECT_THAT([&] { dispatcher.claim("worker", 1, {}, [] { return false; }); }, fails_with(ErrorKind::lease_lost));
  EXPECT_EQ(table()["row_count"], 0);
  EXPECT_EQ(status(append)["error_cause"], "worker_lost");
}

TEST_F(CommitTest, TheLoserOfARaceKeepsItsLeaseAndPlansAgain) {
  const Append first = begin_append(0);
  Append second = begin_append(1);
  dispatcher.finish(first.lease, first.report);
  EXPECT_THAT([&] { dispatcher.finish(second.lease, second.report); }, fails_with(ErrorKind::commit_conflict));
  EXPECT_EQ(status(second)["status"], "RUNNING");
  plan(second);
  dispatcher.finish(second.lease, second.report);
  EXPECT_EQ(table()["row_count"], 20);
}

TEST_F(CommitTest, WorkWhoseClaimWentAstrayEndsWhenTheSlotAsksAgain) {
  const Append append = begin_append(0);
  EXPECT_TRUE(dispatcher.claim("worker", 0, {}, [] { return false; }).is_null());
  EXPECT_EQ(status(append)["error_cause"], "worker_lost");
}

TEST_F(CommitTest, APointerMovesOnlyWithTheRestOfItsTransaction) {
  const Append append = begin_append(0);
  const Json before = table();
  const auto refuse = [](Transaction&) { throw Error(ErrorKind::lease_lost, "Too late."); };
  EXPECT_THAT([&] { catalog::commit(lake, actor, {.name = name}, append.report["change"], refuse); },
              fails_with(ErrorKind::lease_lost));
  EXPECT_EQ(table(), before);
  EXPECT_EQ(audited_writes(), 0);
  const auto is_metadata = [](const auto& entry) { return entry.path().extension() == ".json"; };
  EXPECT_EQ(std::ranges::count_if(fs::recursive_directory_iterator(folder.path() / "lake"), is_metadata), 1);
}

TEST_F(CommitTest, AWriteNeverLandsInATableThatTookItsName) {
  const Append append = begin_append(0);
  metastore.write([&](Transaction& t) { catalog::drop_table(t, actor, name.dotted(), 7); });
  EXPECT_THAT([&] { dispatcher.finish(append.lease, append.report); }, fails_with(ErrorKind::commit_conflict));
  catalog::create_empty_table(lake, actor, name, Json::parse(R"({"schema": [{"name": "n", "type": "long"}]})"));
  EXPECT_THAT([&] { dispatcher.finish(append.lease, append.report); }, fails_with(ErrorKind::commit_conflict));
  EXPECT_EQ(table()["row_count"], 0);
}

TEST_F(CommitTest, ADroppedTablesFilesStayUntilItsTimeIsUp) {
  const fs::path location = text_of(table(), "location").substr(std::string_view("file://").size());
  metastore.write([&](Transaction& t) { catalog::drop_table(t, actor, name.dotted(), 7); });
  catalog::create_empty_table(lake, actor, name, Json::parse(R"({"schema": [{"name": "n", "type": "long"}]})"));
  catalog::purge_what_is_due(lake);
  EXPECT_TRUE(fs::exists(location));
  metastore.write([](Transaction& t) { t.execute("UPDATE tables SET purge_after = dropped_at"); });
  catalog::purge_what_is_due(lake);
  EXPECT_FALSE(fs::exists(location));
  EXPECT_TRUE(lake.store.exists(text_of(table(), "metadata_location")));
}

}  // namespace
}  // namespace lochan::queue
