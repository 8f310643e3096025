#include "project/load.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "base/codec.h"
#include "base/error.h"
#include "base/variables.h"
#include "project/fixtures.h"

namespace lochan::project {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* asset_path = "assets/silver/a.sql";

void expect_one_problem(const Files& files, const std::string& place, const std::string& words) {
  const Texts problems = texts(load(files).problems);
  EXPECT_THAT(problems, ElementsAre(testing::AllOf(testing::StartsWith(place + ": "), HasSubstr(words))))
      << files.back().content.substr(0, 300);
}

struct Mistake {
  std::string text;
  int line;
  std::string words;
};

Asset asset_with(const std::string& header) { return manifest_of({{asset_path, with_header(header)}}).assets.at(0); }

TEST(Load, ReadsEveryKeyOfAHeader) {
  const Asset asset = asset_with(
      "description: >\n  Paid\n  invoices.\nowner: ann\ntags: [x, y]\nwrite: append\nwatermark: at\n"
      "evolve_schema: true\nretries: 0\nretry_delay: 1h2m3s\ntimeout: 90\nlabel: Invoices\nkind: fact\ngrain: One "
      "each\n"
      "key: id\ncolumns:\n  id: The number.\n  at: {label: Paid, description: When.}");
  EXPECT_EQ(asset.sql, "SELECT id,at,color FROM raw.t");
  Json json = encode(asset);
  json.erase("sql");
  json.erase("fingerprint");
  EXPECT_EQ(json, parse_json(R"({"name": "silver.a", "path": "assets/silver/a.sql", "sql_line": 21,
    "materialize": "table", "write": "append", "watermark": "at", "evolve_schema": true, "owner": "ann",
    "description": "Paid invoices.", "tags": ["x", "y"], "columns": {"id": "The number.", "at": "When."}, "retries": 0,
    "retry_delay_seconds": 3723, "timeout_seconds": 90, "reads": ["raw.t"], "depends_on": [], "key": [], "valid_from": null,
    "close_missing": false, "partition_by": [], "sort_by": [], "refresh": "auto", "python": null, "engine": "duckdb", "source": null, "details": {
    "label": "Invoices", "kind": "fact", "grain": "One each", "key": ["id"], "column_labels": {"at": "Paid"}}})"));
}

TEST(Load, ReadsLakanaSpellings) {
  const auto project = load({{"lakana.yaml", "repo: shop"},
                             {asset_path, "/* lakana\nmaterialize: incremental\nincremental_key: at\n*/ SELECT 1"}});
  EXPECT_THAT(texts(project.problems), IsEmpty());
  EXPECT_EQ(project.manifest.repo, "shop");
  EXPECT_EQ(project.manifest.assets.at(0).write, Write::append);
  EXPECT_EQ(project.manifest.assets.at(0).watermark, "at");
  EXPECT_THAT(project.hints, ElementsAre(HasSubstr("'watermark: at'")));
}

TEST(Load, ReadsHeadersHoweverTheyAreSaved) {
  const Manifest clean = manifest_of({{asset_path, "/* lochan\nmaterialize: view\n*/\nSELECT 1\nFROM raw.t"}});
  for (const char* text : {"\xEF\xBB\xBF/* lochan\r\nmaterialize: view\r\n*/\r\nSELECT 1\r\nFROM raw.t\r\n",
                           "  /*Lochan \t\n  materialize: View\n  */\nSELECT 1\nFROM raw.t\n\n",
                           "/**\nlochan # note\nmaterialize: view */\nSELECT 1\nFROM raw.t"}) {
    EXPECT_EQ(manifest_of({{asset_path, text}}), clean) << text;
  }
  const std::string commented = "/* Lochan builds this nightly. */ SELECT 1";
  EXPECT_EQ(manifest_of({{asset_path, commented}}).assets.at(0).sql, commented);
}

TEST(Load, NamesTheLineOfEachMistakeInAHeader) {
  const std::vector<Mistake> mistakes{
      {"owner: a\ndescripton: x", 3, "Did you mean 'description'?"},
      {"materialize: veiw", 2, "Did you mean 'view'?"},
      {"owner: a\n\nowner: b", 4, "appears twice"},
      {"owner: &x a", 2, "anchors"},
      {"owner: *x", 2, "not valid YAML"},
      {"<<: {owner: a}", 2, "merge keys"},
      {"owner: !!str a", 2, "tags"},
      {"owner: a\n---\nowner: b", 3, "one document"},
      {"owner: \"a\nwrite: append", 3, "close each quote"},
      {"description: Trips: paid", 2, "put quotes"},
      {"columns:\n\tid: x", 3, "not tabs"},
      {"owner: \"a\\0\"", 2, "control character"},
      {"owner: " + std::string(40, '[') + std::string(40, ']'), 2, "deeper"},
      {"owner: " + std::string(70'000, 'a'), 1, "64 KiB"},
      {"description: 5\u00A0km\nowner:\u00A0a", 3, "no-break space"},
      {"owner:a", 1, "space after each colon"},
      {"owner: [a]", 2, "must be a text"},
      {"tags: {a: b}", 2, "list of names"},
      {"evolve_schema: 'true'", 2, "without quotes"},
      {"retries: 6", 2, "0 to 5"},
      {"retries: -1", 2, "0 to 5"},
      {"timeout: 16m", 2, "900 seconds"},
      {"timeout: 0", 2, "at least"},
      {"retry_delay: 30m1h", 2, "duration"},
      {"retry_delay: 1.5h", 2, "duration"},
      {"retry_delay: 9000h", 2, "a year"},
      {"write: append", 2, "needs 'watermark'"},
      {"write: append\nwatermark: ta", 3, "Did you mean 'at'?"},
      {"watermark: at", 2, "needs 'write: append'"},
      {"materialize: view\nwrite: replace", 3, "view stores no rows"},
      {"materialize: view\nevolve_schema: true", 3, "view stores no rows"},
      {"materialize: incremental", 2, "needs 'incremental_key'"},
      {"incremental_key: at", 2, "needs 'materialize: incremental'"},
      {"materialize: incremental\nincremental_key: at\nwrite: append", 2, "do not mix"},
      {"write: merge", 2, "needs 'key'"},
      {"write: history\nkey: id", 2, "needs 'kind: dimension'"},
      {"valid_from: at", 2, "only for 'write: history'"},
      {"keep_versions: 3", 2, "only for Python"},
      {"label: " + std::string(101, 'a'), 2, "100 characters"},
      {"kind: dimension\nkey: id", 2, "needs 'grain' and 'key'"},
      {"key: none", 2, "fact and wide"},
      {"key: []", 2, "1 to 8"},
      {"key: idd", 2, "Did you mean 'id'?"},
      {"columns: {id: a, ID: b}", 2, "appears twice"},
      {"measures:\n  id: {aggregation: summ}", 3, "Did you mean 'sum'?"},
      {"health: {volume: stop}", 2, "warn, block, off"},
      {"checks:\n  - unique: id", 2, "under 'tests'"},
      {"tests:\n  - unique: id\n  - notnull: id", 4, "Did you mean 'not_null'?"},
      {"tests:\n  - unique", 3, "is not a test"},
      {"tests:\n  - unique:", 3, "needs a column"},
      {"tests:\n  - unique: id, at", 3, "as a list"},
      {"tests:\n  - unique: [id, ID]", 3, "once"},
      {"tests:\n  - unique: id\n  - unique: id", 4, "declared twice"},
      {"tests:\n  - unique: id\n  - on_failure: warn", 4, "belongs to a test"},
      {"tests:\n  - not_null: colour", 3, "Did you mean 'color'?"},
      {"tests:\n  - accepted_values: [a]", 3, "{column: name, values: [a, b]}"},
      {"tests:\n  - accepted_values: {color: []}", 3, "list of accepted values"},
      {"tests:\n  - references: {id: zones}", 3, "namespace.table.column"},
      {"tests:\n  - references: {id: silver.a}", 3, "no 'key' of one column"},
      {"tests:\n  - references: {id: silver.a.idd}", 3, "Did you mean 'id'?"},
      {"materialize: view\ntests: {unique: id, on_failure: keep}", 3, "is a view"},
      {"write: append\nwatermark: at\ntests: {unique: id, on_failure: keep}", 4, "is appended to"}};
  for (const auto& [header, line, words] : mistakes) {
    expect_one_problem({{asset_path, with_header(header)}}, std::format("{}:{}", asset_path, line), words);
  }
}

TEST(Load, NamesTheLineOfEachMistakeInAFile) {
  const std::vector<Mistake> mistakes{{"", 1, "no query"},
                                      {"\n/* lochan\nowner: a\nSELECT 1", 2, "never ends"},
                                      {"-- Note.\n/* lochan\nowner: a\n*/ SELECT 1", 2, "Move these keys"},
                                      {"/* lochan materialize: view */ SELECT 1", 1, "alone on a line"},
                                      {"/* lochn\nmaterialize: view\n*/ SELECT 1", 1, "'/* lochan'"},
                                      {with_header("owner: a", "\nSELECT\nBROKEN"), 6, "Syntax error."},
                                      {"SELECT\n\x1B", 2, "U+001B"},
                                      {"SELECT\n\xC2\x85", 2, "U+0085"},
                                      {"SELECT\n'caf\xE9'", 2, "UTF-8"},
                                      {"SELECT id,?", 1, "Column 2"},
                                      {"SELECT id,ID", 1, "two columns"},
                                      {"SELECT *\nFROM a", 2, "Did you mean 'silver.a'?"},
                                      {"SELECT *\nFROM silver.a", 2, "silver.a -> silver.a"},
                                      {std::string(100'001, 'x'), 1, "100,000 characters"},
                                      {std::string(file_bytes_max + 1, 'x'), 1, "1 MiB"}};
  for (const auto& [text, line, words] : mistakes) {
    expect_one_problem({{asset_path, text}}, std::format("{}:{}", asset_path, line), words);
  }
}

TEST(Load, NamesTheLineOfEachMistakeInTheSettings) {
  const std::vector<Mistake> mistakes{
      {"repo: a\ndefault: {}", 2, "Did you mean 'defaults'?"},
      {"repo: a/b", 1, "not a valid repository name"},
      {"defaults:\n  retries: 9", 2, "0 to 5"},
      {"defaults:\n  watermark: at", 2, "Unknown key"},
      {"requirements:\n  fields: [onwer]", 2, "Did you mean 'owner'?"},
      {"checks:\n  on_failure: keep", 2, "block or warn"},
      {"properties: {a: [b]}", 1, "must be a text"},
      {"jobs:\n  a.b: {select: ['*']}", 2, "cannot name a job"},
      {"jobs:\n  j: {upstream: true}", 2, "needs 'select'"},
      {"jobs:\n  j:\n    select: [silver.b]", 3, "Did you mean 'silver.a'?"},
      {"jobs:\n  j:\n    select: ['*']\n    schedule: {timezone: UTC}", 4, "needs 'cron'"},
      {"jobs:\n  j:\n    select: ['*']\n    notify: {webhook: 'https://example.org'}", 4, "name of a secret"},
      {"environments:\n  other:\n    jobs:\n      j: {select: ['*']}", 4, "not add one"},
      {"environments:\n  other:\n    repo: b", 3, "Unknown key"},
      {"environments:\n  other:\n    defaults: {timeout: soon}", 3, "duration"},
      {"defaults: {timeout: soon}\nenvironments: {a: {}, b: {}}", 1, "duration"},
      {"python: '2.7'", 1, "3.11"},
      {"layers:\n  bronze: {reads: [], write: [], kinds: none}\n  gold: {reads: [], write: [], kinds: []}", 1,
       "silver"}};
  for (const auto& [text, line, words] : mistakes) {
    expect_one_problem({{asset_path, "SELECT 1"}, {"lochan.yaml", text}}, std::format("lochan.yaml:{}", line), words);
  }
}

TEST(Load, RefusesFilesThatCannotBeNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes{{"assets/b.sql", "folder of a namespace"},
                                                                  {"assets/silver/b.c.sql", "A dot"},
                                                                  {"assets/silver/b$.sql", "valid table name"},
                                                                  {"assets//b.sql", "not a table name"},
                                                                  {"assets/system/b.sql", "reserves"},
                                                                  {"assets/silver/__init__.py", "Python packages"},
                                                                  {"assets/silver/b.py", "ends in .py"},
                                                                  {"checks/silver/a.sql", "folder of its table"},
                                                                  {"checks/silver/a/c.py", "must be SQL"},
                                                                  {"checks/silver/a/(none).sql", "valid check name"},
                                                                  {"checks/silver/aa/c.sql", "mean 'silver.a'?"},
                                                                  {"assets/silver/e\xCC\x81.sql", "NFC"}};
  for (const auto& [path, words] : mistakes) {
    expect_one_problem({{asset_path, "SELECT 1"}, {path, "SELECT * FROM silver.aa"}}, path + ":1", words);
  }
  expect_one_problem({{"assets/s/É.sql", "SELECT 1"}, {"assets/s/é.sql", "SELECT 1"}}, "assets/s/é.sql:1", "É.sql");
  expect_one_problem({{"assets/s/\xFF.sql", "SELECT 1"}}, "assets/s/?.sql:1", "Rename");
  expect_one_problem({{.path = "assets/linked", .is_symlink = true}}, "assets/linked:1", "links");
  expect_one_problem({{"lochan.yaml", ""}, {"lakana.yaml", ""}}, "lochan.yaml:1", "Keep only one");
  EXPECT_THAT(texts(load({{"assets/s/a.py", ""}, {"assets/s/a.sql", "SELECT 1"}}).problems),
              testing::Contains(HasSubstr("name the same thing")));
  EXPECT_THAT(texts(load_project({}, fake_analyzer, {}).problems), ElementsAre(HasSubstr("`lochan init`")));
}

TEST(Load, ReportsAllProblemsAtOnceAndStillNamesTheAssets) {
  const auto project = load({{"assets/s/b.sql", with_header("retries: x\nownr: a", "BROKEN")},
                             {"assets/s/a.sql", "\xFF"},
                             {"checks/raw/t/c.sql", "SELECT * FROM raw.t"},
                             {"README.md", "\xFF"}});
  EXPECT_THAT(texts(project.problems),
              ElementsAre(HasSubstr("a.sql:1"), HasSubstr("b.sql:2"), HasSubstr("b.sql:3"), HasSubstr("b.sql:5")));
  EXPECT_EQ(project.manifest.assets.size(), 2);
}

TEST(Load, AppliesDefaultsAndTheEnvironmentsOverrides) {
  const Files files{{"lochan.yaml", R"(
defaults: {owner: team, retries: 1, tags: [a], materialize: view}
properties: {cost: 12}
jobs:
  nightly: {select: ["s.*"], schedule: {cron: "0 3 * * *", timezone: Europe/Oslo}, notify: {webhook: chat}}
environments:
  big: {defaults: {retries: 50}}
  dev:
    defaults: {retries: 0, tags: [b]}
    checks: {on_failure: warn}
    jobs: {nightly: {schedule: null, upstream: true}}
)"},
                    {"assets/s/a.sql", with_header("owner: ann\nmaterialize: table\ntests: {unique: id}")},
                    {"assets/s/b.sql", "SELECT 1"}};
  const Manifest prod = manifest_of(files, {.environment = "prod"});
  EXPECT_EQ(prod.assets.at(0).owner, "ann");
  EXPECT_EQ(prod.assets.at(0).materialize, Materialize::table);
  EXPECT_EQ(prod.assets.at(1).materialize, Materialize::view);
  EXPECT_EQ(prod.assets.at(1).retries, 1);
  EXPECT_EQ(prod.checks.at(0).on_failure, OnFailure::block);
  EXPECT_EQ(prod.jobs.at(0).cron, "0 3 * * *");
  EXPECT_EQ(prod.properties.at("cost"), "12");
  EXPECT_EQ(decode<Manifest>(encode(prod)), prod);

  const Manifest dev = manifest_of(files, {.environment = "dev"});
  EXPECT_EQ(dev.assets.at(1).owner, "team");
  EXPECT_EQ(dev.assets.at(1).retries, 0);
  EXPECT_THAT(dev.assets.at(1).tags, ElementsAre("b"));
  EXPECT_EQ(dev.checks.at(0).on_failure, OnFailure::warn);
  EXPECT_EQ(dev.jobs.at(0), (Job{.name = "nightly", .select = {"s.*"}, .upstream = true, .webhook = "chat"}));
  EXPECT_THAT(texts(load(files, {.environment = "big"}).problems), ElementsAre(HasSubstr("0 to 5")));
}

TEST(Load, EnforcesRequirements) {
  const SourceFile settings{"lochan.yaml",
                            "defaults: {owner: a}\nrequirements: {fields: [owner, description], column_docs: true}"};
  expect_one_problem({settings, {asset_path, "SELECT * FROM raw.t"}}, "assets/silver/a.sql:1", "'description'");
  expect_one_problem({settings, {asset_path, with_header("description: x\ncolumns: {ID: x, at: ''}")}},
                     "assets/silver/a.sql:3", "Add at, color");
}

TEST(Load, WarnsOfWhatItStoresWithoutEnforcing) {
  const auto project =
      load({{"lochan.yaml", "main_language: en\nhealth: {volume: warn}\njobs: {j: {select: '*'}}"},
            {asset_path, with_header("health: off\nmeasures: {id: {aggregation: sum}}\ncolumns: {colour: x}")}});
  EXPECT_THAT(texts(project.problems), IsEmpty());
  EXPECT_THAT(project.warnings, testing::UnorderedElementsAre(HasSubstr(":2: 'health'"), HasSubstr(":3: 'measures'"),
                                                              HasSubstr("mean 'color'")));
  EXPECT_EQ(project.manifest.details.text, R"({"health":{"volume":"warn"},"main_language":"en"})");
}

TEST(Load, OrdersAssetsAndListsOutsideReads) {
  const auto project =
      load({{"assets/gold/a.sql", "-- Not raw.t yet.\nSELECT * FROM SILVER.eu.b\nJOIN raw.t JOIN RAW.T"},
            {"assets/silver/eu/B.SQL", "SELECT * FROM lochan.zinc.c"},
            {"assets/zinc/c.sql", "SELECT 1"}});
  const auto& assets = project.manifest.assets;
  ASSERT_EQ(assets.size(), 3);
  EXPECT_THAT(assets[1].depends_on, ElementsAre("zinc.c"));
  EXPECT_THAT(assets[2].depends_on, ElementsAre("silver.eu.B"));
  EXPECT_THAT(assets[2].reads, ElementsAre("raw.t", "silver.eu.B"));
  EXPECT_THAT(project.outside_reads, ElementsAre(testing::FieldsAre("raw.t", "assets/gold/a.sql", 3)));
}

TEST(Load, NamesACycleButNotItsReaders) {
  expect_one_problem({{"assets/s/a.sql", "SELECT * FROM s.b"},
                      {"assets/s/b.sql", "SELECT *\nFROM s.c"},
                      {"assets/s/c.sql", "SELECT * FROM s.b"}},
                     "assets/s/b.sql:2", "cycle: s.b -> s.c -> s.b.");
}

TEST(Load, WritesTheSqlOfHeaderChecks) {
  const auto checks = manifest_of({{asset_path, with_header(R"(tests:
  - not_null: ['a"/b', c]
  - unique: [a, b]
    on_failure: keep
  - unique: a_b
  - accepted_values: {c: ["it's", 01, null]}
  - references: {column: z, to: raw.zones.id, on_failure: warn})",
                                                            "SELECT * FROM raw.t")}})
                          .checks;
  ASSERT_EQ(checks.size(), 6);
  EXPECT_EQ(checks[0].full_name(), "silver.a/not_null_a__b");
  EXPECT_EQ(checks[0].sql, R"(SELECT * FROM "silver"."a" WHERE "a""/b" IS NULL)");
  EXPECT_THAT(checks[2].sql, HasSubstr(R"(USING ("a", "b"))"));
  EXPECT_EQ(checks[2].on_failure, OnFailure::keep);
  EXPECT_EQ(checks[2].sql_line, 4);
  EXPECT_EQ(checks[3].name, "unique_a_b_2");
  EXPECT_EQ(checks[4].sql, R"(SELECT * FROM "silver"."a" WHERE "c" NOT IN ('it''s', '01'))");
  EXPECT_EQ(checks[5].name, "references_z");
  EXPECT_EQ(checks[5].on_failure, OnFailure::warn);
  EXPECT_THAT(checks[5].reads, ElementsAre("raw.zones", "silver.a"));
}

TEST(Load, TakesTestsAsAListOrAMapping) {
  const auto checks_of = [](const std::string& tests) {
    return manifest_of({{asset_path, with_header("tests: " + tests)}}).checks;
  };
  EXPECT_EQ(checks_of("{unique: id, accepted_values: {color: [a]}, references: {id: raw.z.id}}"),
            checks_of("[unique: id, accepted_values: {column: color, values: [a]}, "
                      "references: {column: id, to: raw.z.id}]"));
}

TEST(Load, MakesChecksFromKeysAndReferences) {
  const Manifest manifest =
      manifest_of({{asset_path, with_header("references: {color: zinc.colors}\nchecks: {references: warn}")},
                   {"assets/zinc/colors.sql", with_header("key: id")}});
  Texts names;
  for (const Check& check : manifest.checks) names.push_back(check.full_name());
  ASSERT_THAT(names, ElementsAre("silver.a/ref_color", "zinc.colors/key_unique", "zinc.colors/key_not_null"));
  EXPECT_THAT(manifest.checks[0].sql, HasSubstr(R"(referenced."id" = checked."color")"));
  EXPECT_EQ(manifest.checks[0].on_failure, OnFailure::warn);
  EXPECT_THAT(manifest.assets.at(1).depends_on, ElementsAre("zinc.colors"));
}

TEST(Load, ACheckAddsNoDependencyThatMakesACycle) {
  const auto project = load({{"assets/s/a.sql", "SELECT 1"},
                             {"assets/s/b.sql", "SELECT * FROM s.a"},
                             {"checks/s/a/c.sql", "SELECT * FROM s.a JOIN s.b"}});
  EXPECT_THAT(texts(project.problems), IsEmpty());
  EXPECT_THAT(project.manifest.assets.at(0).depends_on, IsEmpty());
  EXPECT_THAT(project.warnings, ElementsAre(HasSubstr("built after s.a")));
}

TEST(Load, HoldsCheckFilesToTheirRules) {
  const SourceFile asset{asset_path, with_header("materialize: view\ntests: {unique: id}")};
  const std::string sql = "SELECT * FROM silver.a";
  expect_one_problem({asset, {"checks/silver/a/c.sql", "SELECT 1"}}, "checks/silver/a/c.sql:1", "must read silver.a");
  expect_one_problem({asset, {"checks/silver/a/Unique_id.sql", sql}}, "checks/silver/a/Unique_id.sql:1", "already");
  for (const char* header : {"owner: a", "on_failure: keep"}) {
    expect_one_problem({asset, {"checks/silver/a/c.sql", with_header(header, sql)}}, "checks/silver/a/c.sql:2", "'");
  }
  const SourceFile on_source{"checks/RAW/t/c.sql", with_header("on_failure: keep")};
  EXPECT_EQ(manifest_of({asset, on_source}).checks.at(0).full_name(), "raw.t/c");

  Files files{asset};
  for (int i = 10; i < 60; ++i) files.push_back({std::format("checks/silver/a/c{}.sql", i), sql});
  EXPECT_EQ(manifest_of(files).checks.size(), 51);
  files.push_back({"checks/silver/a/d.sql", sql});
  expect_one_problem(files, "checks/silver/a/d.sql:1", "at most 50");
}

TEST(Load, BoundsAssetsAndProblems) {
  Files files;
  for (std::size_t i = 0; i <= assets_max; ++i) files.push_back({std::format("assets/s/a{:04}.sql", i), "SELECT 1"});
  expect_one_problem(files, "assets/s/a2000.sql:1", "2,000 assets");
  std::string header;
  for (int i = 0; i < 200; ++i) header += std::format("unknown{}: 1\n", i);
  EXPECT_EQ(load({{asset_path, with_header(header)}}).problems.size(), 101);
}

// Fingerprints and the definitions of builds are digests of these texts.
TEST(Manifest, WritesSourcesAndCallsAsTheyAreStored) {
  const Manifest manifest = manifest_of({{"lochan.yaml", R"(sources:
  live: {secret: db, into: raw, schema: s, mode: cdc, verify: false, tables: {a: {column_types: {x: int}, sort_by: x}}}
  old: {secret: db, into: raw, allow_partial: false, tables: {b: {incremental: at, bad_values: null}}}
)"}});
  ASSERT_EQ(manifest.assets.size(), 2);
  EXPECT_EQ(encode_text(manifest.assets[0].source),
            R"({"capture":{"column":["s.a.x:int"],"follow":false,"into":"raw","name":"raw.live","secret":"db",)"
            R"("tables":{"raw.a":{"allow_partial":null,"bad_values":null,"schema":["s"],"sort_by":["x"],"table":"a"}},)"
            R"("verify":false},"column":["s.a.x:int"],"schema":["s"],"secret":"db","table":"a","verify":false})");
  EXPECT_EQ(encode_text(manifest.assets[1].source),
            R"({"allow_partial":[],"bad_values":"null","cursor":"at","secret":"db","strategy":"append","table":"b"})");
  const std::string call =
      R"({"decimals":"float","function":"f","indexes":[],"inputs":{"t":"raw.a"},)"
      R"("keep_versions":null,"may_round":false,"output":"table","stream":[],"takes_context":true})";
  EXPECT_EQ(encode_text(decode_text<PythonCall>(call)), call);
}

TEST(Manifest, RefusesAModeThatItDoesNotKnow) {
  Json json = encode(asset_with(""));
  json["added_later"] = 1;
  EXPECT_EQ(decode<Asset>(json), asset_with(""));
  json["write"] = "shuffle";
  EXPECT_THROW(decode<Asset>(json), Error);
  EXPECT_THROW(decode<Manifest>(Json::array()), Error);
}

TEST(Fuzz, MutatedFilesGiveProblemsOrAManifestThatSurvivesStorage) {
  const Files seeds{
      {"lochan.yaml",
       "repo: a\ndefaults: {owner: b, timeout: 1m}\njobs:\n  j:\n    select: ['s.[a-c]*']\n"
       "    schedule: {cron: '@daily'}\nenvironments:\n  dev:\n    jobs: {j: {schedule: null}}\n"},
      {"assets/s/a.sql", with_header("description: |\n  Café\nwrite: append\nwatermark: at\nkey: [id]\n"
                                     "columns: {id: \"x\"}\nreferences: {id: s.a}\ntests:\n  - unique: [id, at]\n"
                                     "  - accepted_values: {color: [a, 'b']}\n  - references: {at: raw.t.x}")},
      {"checks/s/a/c.sql", with_header("on_failure: warn", "SELECT * FROM s.a")}};
  const Texts pieces{"\n",    " ",  ": ",   "- ",          "[",   "]",  "{",  "}",    ",",       "\"",
                     "'",     "\\", "*/",   "/* lochan\n", "&a ", "*a", "? ", "!",    "|",       "#",
                     "---\n", "%",  "null", ".",           "\t",  "\r", "é",  "\\x9", "\\U0011", "<<"};
  const auto rounds = parse_integer(variable("LOCHAN_FUZZ_ROUNDS").value_or("")).value_or(400);
  for (std::int64_t seed = 0; seed < rounds; ++seed) {
    std::mt19937 random(seed);
    Files files = seeds;
    std::string& text = files[random() % files.size()].content;
    for (auto edits = 1 + (random() % 4); edits > 0; --edits) {
      const std::size_t at = random() % (text.size() + 1);
      const std::size_t length = random() % 6;
      text.replace(at, length, random() % 4 == 0 ? "" : pieces[random() % pieces.size()]);
    }
    SCOPED_TRACE(std::format("seed {}:\n{}", seed, text));
    const LoadedProject project = load(files, {.environment = "dev"});
    ASSERT_EQ(decode<Manifest>(parse_json(dump_json(encode(project.manifest)))), project.manifest);
    for (const Problem& problem : project.problems) {
      const std::string& content = std::ranges::find(files, problem.path, &SourceFile::path)->content;
      ASSERT_TRUE(problem.line >= 1 && problem.line <= 1 + std::ranges::count(content, '\n')) << problem.text();
      ASSERT_TRUE(is_utf8(problem.message)) << problem.text();
    }
  }
}

}  // namespace
}  // namespace lochan::project
