#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/names.h"
#include "base/settings.h"
#include "base/text.h"
#include "temporary_folder.h"

namespace lochan {
namespace {

TEST(Text, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> names{"deploy", "deploys", "table"};
  EXPECT_EQ(suggestion("delpoy", names), "Did you mean 'deploy'?");
  EXPECT_EQ(suggestion("TABEL", names), "Did you mean 'table'?");
  EXPECT_EQ(suggestion("query", names), "");
}

TEST(Text, CountsReadAsEnglish) {
  EXPECT_EQ(counted(1, "row"), "1 row");
  EXPECT_EQ(counted(1234567, "row"), "1,234,567 rows");
  EXPECT_EQ(counted(-123, "row"), "-123 rows");
}

TEST(Text, QuotesStayInsideTheirQuotes) {
  EXPECT_EQ(sql_identifier(R"(a"b)"), R"("a""b")");
  EXPECT_EQ(sql_literal("it's"), "'it''s'");
}

TEST(Text, HexRoundTripsAndPrefixesStayValid) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const std::vector<std::string> pieces{"a", "ñ", "€", "😀"};
  for (int round = 0; round < 500; ++round) {
    std::string text;
    for (auto count = random() % 8; count > 0; --count) text += pieces[random() % pieces.size()];
    EXPECT_EQ(from_hex(to_hex(text)), text);
    const std::size_t limit = random() % 20;
    EXPECT_TRUE(is_utf8(utf8_prefix(text, limit))) << text << limit;
    EXPECT_LE(utf8_prefix(text, limit).size(), limit);
  }
  EXPECT_EQ(from_hex("abc"), std::nullopt);
  EXPECT_EQ(from_hex("zz"), std::nullopt);
}

TEST(Names, CompareWithoutCaseAndSplitAtTheLastDot) {
  const TableName name = TableName::parse("Fin.eu.Trips");
  EXPECT_EQ(name.sql(), R"("Fin.eu"."Trips")");
  EXPECT_EQ(name, TableName::parse("fin.EU.trips"));
  EXPECT_THROW(TableName::parse("trips"), Error);
}

TEST(Names, RefuseWhatCouldMisleadOrEscape) {
  EXPECT_NO_THROW(check_name("Größe 2-b_c", "table"));
  for (const char* name : {"", " a", "a/b", "..", "a\nb", "a\u200bb", "e\u0301"}) {
    EXPECT_THROW(check_name(name, "table"), Error) << name;
  }
  EXPECT_THROW(check_namespace_path("information_schema.x"), Error);
  EXPECT_THROW(check_namespace_path("a..b"), Error);
}

TEST(Json, RefusesDeepNestingButNotBracketsInText) {
  EXPECT_THROW(parse_json(std::string(100'000, '[')), Error);
  EXPECT_EQ(parse_json('"' + std::string(1000, '[') + R"(\"")").get<std::string>().size(), 1001);
}

TEST(Json, NamesTheFieldOfTheWrongType) {
  const Json object = {{"count", "seven"}, {"huge", 1ULL << 63U}};
  EXPECT_THAT([&] { integer_of(object, "count"); }, testing::ThrowsMessage<FieldError>(testing::HasSubstr("'count'")));
  EXPECT_THROW(integer_of(object, "huge"), FieldError);
  EXPECT_EQ(optional_integer(object, "absent"), std::nullopt);
}

TEST(Clock, IsoTimesRoundTripAndTakeOffsets) {
  const Time time = now();
  EXPECT_EQ(parse_iso(to_iso(time)), time);
  EXPECT_EQ(parse_iso("2031-05-05T12:00:00+02:00"), parse_iso("2031-05-05T10:00:00Z"));
  EXPECT_EQ(parse_iso("2031-05-05T12:00:00"), std::nullopt);
}

TEST(Settings, SizesTakeDecimalAndBinaryUnits) {
  EXPECT_EQ(parse_bytes("200MB"), 200'000'000);
  EXPECT_EQ(parse_bytes("1.5 GiB"), 1'610'612'736);
  EXPECT_EQ(parse_bytes("4096"), 4096);
  for (const char* text : {"", "MB", "-1", "5 parsecs", "0"}) EXPECT_EQ(parse_bytes(text), std::nullopt) << text;
}

TEST(File, ReplacingLeavesOnlyTheNewContent) {
  const TemporaryFolder folder;
  replace_file(folder.path() / "a", "old");
  replace_file(folder.path() / "a", "new");
  EXPECT_EQ(read_file(folder.path() / "a"), "new");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 1);
}

}  // namespace
}  // namespace lochan
