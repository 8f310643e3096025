#include "iceberg/commit.h"
#include "iceberg/support.h"

namespace lochan::iceberg {
namespace {

// With the things that only other engines write.
const std::string sample = R"({"format-version":2,"table-uuid":"ab-1","location":"s3://b/\"ñ\"/",
  "last-sequence-number":2,"last-updated-ms":2000,"last-column-id":2,"current-schema-id":0,
  "schemas":[{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"a","required":true,"type":"long"}]}],
  "default-spec-id":0,"last-partition-id":1000,
  "partition-specs":[{"spec-id":0,"fields":[{"source-id":1,"field-id":1000,"name":"p","transform":"bucket[4]"}]}],
  "default-sort-order-id":1,"sort-orders":[{"order-id":1,"fields":[
    {"source-id":1,"transform":"identity","direction":"asc","null-order":"nulls-last"}]}],
  "properties":{"owner":"x"},"current-snapshot-id":20,
  "refs":{"main":{"snapshot-id":20,"type":"branch","min-snapshots-to-keep":3},"v1":{"snapshot-id":10,"type":"tag"}},
  "snapshots":[
    {"snapshot-id":10,"sequence-number":1,"timestamp-ms":1000,"manifest-list":"l1","summary":{"operation":"append"}},
    {"snapshot-id":20,"parent-snapshot-id":10,"sequence-number":2,"timestamp-ms":2000,"manifest-list":"l2",
     "schema-id":0,"summary":{"operation":"append","total-records":"7"},"novel":[1]}],
  "statistics":[{"snapshot-id":20,"statistics-path":"s"}],
  "snapshot-log":[{"snapshot-id":10,"timestamp-ms":1000},{"snapshot-id":20,"timestamp-ms":2000}],
  "metadata-log":[{"metadata-file":"m0","timestamp-ms":1000}]})";

const std::string new_schema = R"({"action":"add-schema","schema":{"type":"struct","schema-id":7,"fields":[
  {"id":1,"name":"a","required":true,"type":"long"},{"id":3,"name":"b","required":false,"type":"date"}]}},
  {"action":"set-current-schema","schema-id":-1})";

std::string add_snapshot(int id, int sequence_number, int schema_id = 0) {
  return std::format(R"({{"action":"add-snapshot","snapshot":{{"snapshot-id":{},"sequence-number":{},"schema-id":{},
    "timestamp-ms":1,"manifest-list":"l","summary":{{"operation":"append"}}}}}},
    {{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":{}}})",
                     id, sequence_number, schema_id, id);
}

TableMetadata updated(const std::string& updates, std::int64_t now_ms = 3000) {
  return apply_updates(parse_metadata(sample), parse_json("[" + updates + "]"), now_ms);
}

TEST(Metadata, KeepsEverythingThatItReads) {
  const TableMetadata metadata = parse_metadata(sample);
  EXPECT_EQ(parse_json(serialize_metadata(metadata)), parse_json(sample));
  EXPECT_EQ(metadata.current_snapshot()->parent_id, 10);
  EXPECT_EQ(metadata.current_snapshot()->count("total-records"), 7);
}

TEST(Metadata, FindsTheCurrentSnapshotWithoutRefs) {
  Json json = parse_json(sample);
  json.erase("refs");
  EXPECT_EQ(metadata_from_json(json).current_snapshot()->id, 20);
  json["current-snapshot-id"] = -1;
  EXPECT_EQ(metadata_from_json(json).current_snapshot(), nullptr);
}

TEST(Metadata, RefusesWhatIsBroken) {
  const std::vector<std::tuple<std::string, Json, std::string>> faults = {
      {"/format-version", 3, "format version 3"},
      {"/table-uuid", nullptr, "'table-uuid' is required"},
      {"/current-schema-id", 4, "schema (4) does not exist"},
      {"/default-spec-id", 4, "partition spec (4)"},
      {"/last-column-id", 0, "past the last column id"},
      {"/last-sequence-number", 1, "past the last sequence number"},
      {"/current-snapshot-id", 10, "main branch"},
      {"/refs/v1/snapshot-id", 11, "unknown snapshot 11"},
      {"/snapshots/0/snapshot-id", 20, "appears twice"},
      {"/schemas/0/fields/0/type", "variant", "'variant'"},
      {"/schemas/0/identifier-field-ids", Json::array({5}), "identifier field"},
      {"/properties/owner", 1, "'owner' must be text"}};
  for (const auto& [path, value, words] : faults) {
    Json json = parse_json(sample);
    json[Json::json_pointer(path)] = value;
    EXPECT_TRUE(fails(ErrorKind::corrupt, words, [&] { metadata_from_json(json); })) << path;
  }
  EXPECT_TRUE(fails(ErrorKind::corrupt, "not valid JSON", [] { parse_metadata(sample.substr(0, 99)); }));
}

TEST(Metadata, Fuzz) {
  fuzz(sample, 600, ErrorKind::corrupt, [](const std::string& text) {
    const std::string written = serialize_metadata(parse_metadata(text));
    EXPECT_NO_THROW(EXPECT_EQ(serialize_metadata(parse_metadata(written)), written));
  });
}

TEST(Metadata, TheViewHoldsOnlyTheCurrentSnapshot) {
  const TableMetadata view = parse_metadata(serialize_metadata(current_view(parse_metadata(sample))));
  EXPECT_EQ(view.snapshots.size(), 1);
  EXPECT_EQ(view.current_snapshot()->id, 20);
  EXPECT_TRUE(view.snapshot_log.empty() && view.metadata_log.empty());
}

TEST(Metadata, FilesAreNumbered) {
  const TableMetadata table = empty_metadata("u", "file:///t/");
  const std::string first = metadata_file_location(table, "");
  EXPECT_THAT(first, testing::MatchesRegex("file:///t/metadata/00000-[-0-9a-f]{36}\\.metadata\\.json"));
  EXPECT_THAT(metadata_file_location(table, first), testing::StartsWith("file:///t/metadata/00001-"));
}

TEST(Metadata, TheLogKeepsTheLastHundredFiles) {
  TableMetadata table = parse_metadata(sample);
  for (int i = 1; i < 100; ++i) EXPECT_TRUE(record_previous_metadata(table, "m" + std::to_string(i), i).empty());
  EXPECT_THAT(record_previous_metadata(table, "m100", 100), testing::ElementsAre("m0"));
  EXPECT_EQ(table.metadata_log.size(), 100);
  EXPECT_EQ(table.metadata_log.front().location, "m1");
}

TEST(Commit, ChecksEachRequirement) {
  const TableMetadata table = parse_metadata(sample);
  const Json met = parse_json(R"([{"type":"assert-table-uuid","uuid":"AB-1"},
    {"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":20},
    {"type":"assert-ref-snapshot-id","ref":"other","snapshot-id":null},
    {"type":"assert-last-assigned-field-id","last-assigned-field-id":2},
    {"type":"assert-current-schema-id","current-schema-id":0},
    {"type":"assert-last-assigned-partition-id","last-assigned-partition-id":1000},
    {"type":"assert-default-spec-id","default-spec-id":0},
    {"type":"assert-default-sort-order-id","default-sort-order-id":1}])");
  EXPECT_NO_THROW(check_requirements(&table, met));
  for (Json requirement : met) {
    EXPECT_TRUE(fails(ErrorKind::commit_conflict, "no longer exists",
                      [&] { check_requirements(nullptr, Json::array({requirement})); }));
    for (Json& value : requirement) {
      if (!value.is_string()) value = 99;
      if (value == "AB-1") value = "AB-2";
    }
    EXPECT_TRUE(fails(ErrorKind::commit_conflict, "", [&] { check_requirements(&table, Json::array({requirement})); }))
        << requirement;
  }
  const Json create = parse_json(R"([{"type":"assert-create"}])");
  EXPECT_NO_THROW(check_requirements(nullptr, create));
  EXPECT_TRUE(fails(ErrorKind::commit_conflict, "already exists", [&] { check_requirements(&table, create); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "'x'", [&] { check_requirements(&table, parse_json(R"([{"type":"x"}])")); }));
}

TEST(Commit, ASnapshotFollowsTheIdThatItsSchemaGets) {
  const TableMetadata table = updated(new_schema + "," + add_snapshot(30, 3, 7));
  EXPECT_EQ(table.current_schema_id, 1);
  EXPECT_EQ(table.last_column_id, 3);
  EXPECT_EQ(parse_metadata(serialize_metadata(table)).current_snapshot()->schema_id, 1);
  EXPECT_EQ(updated(new_schema + "," + new_schema).schemas.size(), 2);
}

TEST(Commit, TimeNeverStepsBackAndOnlyVisibleSnapshotsAreLogged) {
  const TableMetadata table = updated(add_snapshot(30, 3) + "," + add_snapshot(40, 4), 5);
  EXPECT_EQ(table.last_updated_ms, 2000);
  ASSERT_EQ(table.snapshot_log.size(), 3);
  EXPECT_EQ(table.snapshot_log.back().snapshot_id, 40);
  EXPECT_EQ(table.snapshot_log.back().timestamp_ms, 2000);
}

TEST(Commit, ChangesSettings) {
  const TableMetadata table = updated(R"({"action":"add-spec","spec":{"fields":[]}},
    {"action":"set-default-spec","spec-id":-1},{"action":"add-sort-order","sort-order":{"order-id":5,"fields":[]}},
    {"action":"set-default-sort-order","sort-order-id":-1},{"action":"set-location","location":"file:///n"},
    {"action":"set-properties","updates":{"k":"v"}},{"action":"remove-properties","removals":["owner"]})");
  EXPECT_EQ(table.default_spec_id, 1);
  EXPECT_EQ(table.default_sort_order_id, 0);
  EXPECT_EQ(table.location, "file:///n");
  EXPECT_THAT(table.properties, testing::ElementsAre(testing::Pair("k", "v")));
  EXPECT_EQ(table.snapshot_log.size(), 2);
}

TEST(Commit, ASnapshotIsRemovedOnlyWithItsRefs) {
  const std::string remove = R"({"action":"remove-snapshots","snapshot-ids":[10]})";
  EXPECT_TRUE(fails(ErrorKind::commit_conflict, "'v1' refers to", [&] { updated(remove); }));
  const TableMetadata table = updated(remove + R"(,{"action":"remove-snapshot-ref","ref-name":"v1"})");
  EXPECT_EQ(table.find_snapshot(10), nullptr);
  ASSERT_EQ(table.snapshot_log.size(), 1);
  EXPECT_EQ(table.snapshot_log.front().snapshot_id, 20);
}

TEST(Commit, RefusesUpdatesThatWouldBreakTheTable) {
  EXPECT_TRUE(fails(ErrorKind::commit_conflict, "sequence number 2", [] { updated(add_snapshot(30, 2)); }));
  const std::map<std::string, std::string> faults = {
      {add_snapshot(10, 3), "snapshot 10 exists"},
      {add_snapshot(30, 3, 9), "unknown schema 9"},
      {R"({"action":"assign-uuid","uuid":"other"})", "cannot change"},
      {R"({"action":"upgrade-format-version","format-version":3})", "version 2"},
      {R"({"action":"set-current-schema","schema-id":-1})", "adds none"},
      {R"({"action":"set-default-spec","spec-id":8})", "does not exist"},
      {R"({"action":"set-snapshot-ref","ref-name":"b","type":"branch","snapshot-id":8})", "unknown snapshot"},
      {R"({"action":"set-snapshot-ref","ref-name":"main","type":"tag","snapshot-id":10})", "must be a branch"},
      {R"({"action":"add-schema","schema":{"type":"struct","fields":[{"id":3,"name":"b","type":"int"}]}},
          {"action":"set-current-schema","schema-id":-1})",
       "partitioned by the field 1"},
      {R"({"action":"dance"})", "'dance'"}};
  for (const auto& [updates, words] : faults) {
    EXPECT_TRUE(fails(ErrorKind::invalid, words, [&] { updated(updates); })) << updates;
  }
}

TEST(Commit, WhateverIsAcceptedCanBeReadAgain) {
  const TableMetadata base = parse_metadata(sample);
  fuzz("[" + new_schema + "," + add_snapshot(30, 3, 7) + "]", 600, ErrorKind::invalid, [&](const std::string& text) {
    try {
      parse_metadata(serialize_metadata(apply_updates(base, parse_json(text), 0)));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::commit_conflict) throw;
    }
  });
}

}  // namespace
}  // namespace lochan::iceberg
