#include <cmath>

#include "base/json.h"
#include "iceberg/bounds.h"
#include "iceberg/support.h"

namespace lochan::iceberg {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string repeated(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

std::string text_of(const Schema& schema) {
  return type_name({.kind = TypeKind::structure, .children = schema.fields});
}

std::string random_type(std::mt19937& random, int depth);

std::string random_columns(std::mt19937& random, int depth) {
  std::vector<std::string> names = {random() % 2 == 0 ? "a" : "A", "b", R"("c ""d")"};
  std::ranges::shuffle(names, random);
  names.resize(1 + (random() % 3));
  for (std::string& name : names) name += ':' + random_type(random, depth);
  return join(names, ",");
}

std::string random_type(std::mt19937& random, int depth) {
  constexpr std::array primitives = {"int", "long", "decimal(5,2)", "decimal(9,2)", "string"};
  const auto pick = random() % (depth > 0 ? 10 : 5);
  if (pick < 5) return primitives.at(pick);
  if (pick == 5) return "list<" + random_type(random, depth - 1) + ">";
  if (pick > 6) return "struct<" + random_columns(random, depth - 1) + ">";
  const std::string key = random_type(random, depth - 1);
  return "map<" + key + "," + random_type(random, depth - 1) + ">";
}

TEST(TypeText, ReadsSqlSpellings) {
  const std::map<std::string, std::string> spellings = {
      {" BIGINT ", "long"},
      {"Numeric( 10 , 2 )", "decimal(10,2)"},
      {"decimal(7)", "decimal(7,0)"},
      {"varchar(20)", "string"},
      {"double precision", "double"},
      {"datetime", "timestamp"},
      {"timestamp without time zone", "timestamp"},
      {"TIMESTAMP WITH TIME ZONE", "timestamptz"},
      {"fixed[4]", "fixed[4]"},
      {"Map< text , array<bool> >", "map<string,list<boolean>>"},
      {"struct<Id integer, \"a,b\": blob>", "struct<Id:int,\"a,b\":binary>"}};
  for (const auto& [given, name] : spellings) EXPECT_EQ(type_name(parse_type(given)), name);
}

TEST(TypeText, RefusesWhatIsNotAType) {
  for (const char* text : {"", "strng", "decimal", "decimal(39,0)", "decimal(2,3)", "fixed[0]", "list<int", "map<int>",
                           "struct<>", "struct<\"a:int>", "int int"}) {
    EXPECT_TRUE(fails(ErrorKind::invalid, "is not a column type", [&] { parse_type(text); })) << text;
  }
}

TEST(TypeText, TheDeepestTypeCanBeStored) {
  const auto nested = [](int depth) { return repeated("struct<a:", depth) + "int" + repeated(">", depth); };
  const Schema schema = with_fresh_ids({{.name = "a", .type = parse_type(nested(32))}});
  EXPECT_EQ(schema_from_json(parse_json(dump_json(schema_to_json(schema)))).fields, schema.fields);
  EXPECT_TRUE(fails(ErrorKind::invalid, "32 levels", [&] { parse_type(nested(33)); }));
}

TEST(TypeText, Fuzz) {
  fuzz(R"(struct<a:decimal(10,2),"b ""c":map<string,list<fixed[3]>>,d:timestamp with time zone>)", 3000,
       ErrorKind::invalid, [](const std::string& text) {
         const Type type = parse_type(text);
         EXPECT_EQ(parse_type(type_name(type)), type);
       });
}

TEST(Schema, JsonIsAsSpecified) {
  Schema schema = with_fresh_ids(columns("m:map<string,list<int>>,id:long"));
  schema.fields[1].required = true;
  schema.fields[1].doc = "Key";
  schema.identifier_field_ids = {2};
  const Json json = parse_json(R"({"type":"struct","schema-id":0,"identifier-field-ids":[2],"fields":[
    {"id":1,"name":"m","required":false,"type":{"type":"map","key-id":3,"key":"string","value-id":4,
      "value-required":false,"value":{"type":"list","element-id":5,"element-required":false,"element":"int"}}},
    {"id":2,"name":"id","required":true,"type":"long","doc":"Key"}]})");
  EXPECT_EQ(schema_to_json(schema), json);
  EXPECT_EQ(schema_from_json(json).fields, schema.fields);
  EXPECT_EQ(schema.find("ID"), &schema.fields[1]);
  EXPECT_EQ(schema.find("key"), nullptr);
}

TEST(Schema, RefusesColumnsThatEnginesCannotTellApartOrStore) {
  EXPECT_TRUE(fails(ErrorKind::invalid, "no columns", [] { with_fresh_ids({}); }));
  EXPECT_TRUE(
      fails(ErrorKind::invalid, "'s.A' appears twice", [] { with_fresh_ids(columns("s:struct<a:int,A:int>")); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "twice", [] { with_fresh_ids(columns("s:struct<a:int>,\"s.a\":int")); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "empty name", [] { with_fresh_ids(columns("\"\":int")); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "no fields",
                    [] { with_fresh_ids({{.name = "s", .type = {.kind = TypeKind::structure}}}); }));
  std::vector<Field> wide(schema_fields_max);
  for (std::size_t i = 0; i < wide.size(); ++i) wide[i].name = std::to_string(i);
  EXPECT_EQ(with_fresh_ids(wide).highest_field_id(), schema_fields_max);
  wide.push_back({.name = "more"});
  EXPECT_TRUE(fails(ErrorKind::invalid, "10,000 fields", [&] { with_fresh_ids(wide); }));
}

EvolvedSchema evolve(const std::string& current, const std::string& incoming, Evolution evolution) {
  const EvolvedSchema table = new_table_schema(columns(current));
  return evolve_schema(table.schema, table.last_column_id, columns(incoming), evolution);
}

TEST(Evolution, NarrowerTypesAndAnotherOrderOrCaseAreNoChange) {
  for (const Evolution evolution : {Evolution::exact, Evolution::add_columns}) {
    const auto result = evolve("a:long,b:list<double>,c:decimal(9,2)", "C:decimal(4,2),b:list<float>,a:int", evolution);
    EXPECT_FALSE(result.changed);
    EXPECT_TRUE(result.diff.empty());
  }
}

TEST(Evolution, AMismatchNamesEveryColumn) {
  EXPECT_TRUE(fails(ErrorKind::schema_mismatch,
                    "column 'a' is int in the table but long in the data; column 'b' (date) is missing from the data; "
                    "column 'c' (uuid) is not in the table",
                    [] { evolve("a:int,b:date", "a:long,c:uuid", Evolution::exact); }));
  EXPECT_TRUE(fails(ErrorKind::schema_mismatch, "'s.x' is decimal(9,2) in the table but decimal(12,3)",
                    [] { evolve("s:struct<x:decimal(9,2)>", "s:struct<x:decimal(12,3)>", Evolution::add_columns); }));
  EXPECT_TRUE(fails(ErrorKind::schema_mismatch, "'b'", [] { evolve("a:int,b:int", "a:int", Evolution::add_columns); }));
  EXPECT_TRUE(fails(ErrorKind::schema_mismatch, "'m'", [] {
    evolve("m:map<struct<a:int>,int>", "m:map<struct<a:int,b:int>,int>", Evolution::add_columns);
  }));
}

TEST(Evolution, AddsColumnsLastAndWidensOnlyWhenAsked) {
  const auto result =
      evolve("a:int,l:list<struct<x:int>>", "n:date,l:list<struct<y:int,x:int>>,A:int", Evolution::add_columns);
  EXPECT_EQ(text_of(result.schema), "struct<a:int,l:list<struct<x:int,y:int>>,n:date>");
  EXPECT_THAT(result.diff.added, ElementsAre("l.element.y", "n"));
  EXPECT_EQ(result.last_column_id, 6);

  EXPECT_TRUE(fails(ErrorKind::schema_mismatch, "'a'", [] { evolve("a:int", "a:long", Evolution::add_columns); }));
  const auto widened = evolve("a:int", "a:long", Evolution::full);
  EXPECT_THAT(widened.diff.retyped, ElementsAre("a"));
  EXPECT_EQ(widened.schema.find("a")->id, 1);
}

TEST(Evolution, FullFollowsTheData) {
  Schema current = with_fresh_ids(columns("a:int,b:list<int>,c:int"));
  current.fields[0].required = true;
  current.fields[0].doc = "Kept";
  current.identifier_field_ids = {1, 3};
  const auto result = evolve_schema(current, 10, columns("b:list<string>,A:long"), Evolution::full);
  EXPECT_EQ(text_of(result.schema), "struct<b:list<string>,A:long>");
  EXPECT_EQ(result.schema.fields[0].id, 11);
  EXPECT_EQ(result.schema.fields[1], (Field{1, "A", {TypeKind::int64}, true, "Kept"}));
  EXPECT_THAT(result.diff.dropped, ElementsAre("c"));
  EXPECT_THAT(result.diff.renamed, ElementsAre("A"));
  EXPECT_THAT(result.diff.retyped, ElementsAre("b", "A"));
  EXPECT_TRUE(result.schema.identifier_field_ids.empty());
  EXPECT_TRUE(evolve("a:int,b:int", "b:int,a:int", Evolution::full).changed);
}

TEST(Evolution, AnIdNeverComesBackOrChangesItsMeaning) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    EvolvedSchema table = new_table_schema(columns(random_columns(random, 2)));
    for (int step = 0; step < 8; ++step) {
      const auto incoming = columns(random_columns(random, 2));
      const auto next = evolve_schema(table.schema, table.last_column_id, incoming, Evolution::full);
      ASSERT_EQ(schema_from_json(schema_to_json(next.schema)).fields, next.schema.fields);
      ASSERT_LE(next.schema.highest_field_id(), next.last_column_id);
      ASSERT_FALSE(evolve_schema(next.schema, next.last_column_id, incoming, Evolution::exact).changed);
      for (int id = 1; id <= table.last_column_id; ++id) {
        const Field* after = next.schema.find_by_id(id);
        if (after == nullptr) continue;
        const Field* before = table.schema.find_by_id(id);
        ASSERT_NE(before, nullptr);
        ASSERT_TRUE(before->type.kind == after->type.kind ||
                    (before->type.kind == TypeKind::int32 && after->type.kind == TypeKind::int64));
        ASSERT_LE(before->type.precision, after->type.precision);
      }
      table = next;
    }
  }
}

TEST(Bounds, AreEncodedAsSpecified) {
  const std::vector<std::tuple<std::string, Literal, std::string>> cases = {
      {"boolean", true, "01"},
      {"int", std::int64_t{-2}, "feffffff"},
      {"date", std::int64_t{258}, "02010000"},
      {"timestamptz", std::int64_t{1}, "0100000000000000"},
      {"float", 1.0, "0000803f"},
      {"double", -2.0, "00000000000000c0"},
      {"decimal(9,2)", __int128{0}, "00"},
      {"decimal(9,2)", __int128{128}, "0080"},
      {"decimal(9,2)", __int128{-128}, "80"},
      {"decimal(9,2)", __int128{-129}, "ff7f"},
      {"decimal(38,0)", -(__int128{1} << 126), "c0" + repeated("00", 15)},
      {"string", "ñ"s, "c3b1"}};
  for (const auto& [name, value, hex] : cases) {
    const std::string bytes = encode_bound(parse_type(name), value);
    EXPECT_EQ(to_hex(bytes), hex) << name;
    EXPECT_TRUE(decode_bound(parse_type(name), bytes) == value) << name;
  }
}

TEST(Bounds, SurviveWidening) {
  EXPECT_EQ(std::get<std::int64_t>(decode_bound({TypeKind::int64}, "\xFE\xFF\xFF\xFF")), -2);
  EXPECT_EQ(std::get<double>(decode_bound({TypeKind::float64}, encode_bound({TypeKind::float32}, 1.5))), 1.5);
}

TEST(Bounds, RefuseValuesOfAnotherType) {
  EXPECT_TRUE(fails(ErrorKind::corrupt, "long", [] { decode_bound({TypeKind::int64}, "abc"); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "int", [] { encode_bound({TypeKind::int32}, std::int64_t{1} << 31); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "date", [] { encode_bound({TypeKind::date}, "2031"s); }));
  EXPECT_TRUE(fails(ErrorKind::invalid, "double", [] { lower_bound_of({TypeKind::float64}, std::nan("")); }));
}

TEST(Bounds, OfRealsRoundOutward) {
  const Type type{TypeKind::float32};
  EXPECT_EQ(to_hex(lower_bound_of(type, 0.0)), "00000080");
  EXPECT_EQ(to_hex(*upper_bound_of(type, -0.0)), "00000000");
  for (const double value : {0.1, 0.7, -1e-60, 1e60}) {
    EXPECT_LT(std::get<double>(decode_bound(type, lower_bound_of(type, value))), value);
    EXPECT_GT(std::get<double>(decode_bound(type, *upper_bound_of(type, value))), value);
  }
}

TEST(Bounds, AreCutBetweenCharacters) {
  const Type type{TypeKind::string};
  const std::string start = repeated("k", 15);
  EXPECT_EQ(lower_bound_of(type, start + "ñandú"), start + "ñ");
  EXPECT_EQ(upper_bound_of(type, start + "ñandú"), start + "ò");
  EXPECT_EQ(upper_bound_of(type, start + "ñ"), start + "ñ");
  EXPECT_EQ(upper_bound_of(type, start + "\uD7FFz"), start + "\uE000");
  EXPECT_EQ(upper_bound_of(type, "a" + repeated("\U0010FFFF", 16)), "b");
  EXPECT_EQ(upper_bound_of(type, repeated("\U0010FFFF", 17)), std::nullopt);
  EXPECT_EQ(upper_bound_of({TypeKind::binary}, repeated("\xFF", 17)), std::nullopt);
}

TEST(Bounds, EncloseAnyText) {
  constexpr std::array pieces = {"a", "\x7F", "ñ", "\u07FF", "\uD7FF", "\uFFFF", "\U0010FFFF", "\U0010FFFF", "\xFF"};
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    std::string value;
    for (auto count = random() % 24; count > 0; --count) value += pieces.at(random() % (seed % 4 == 0 ? 9 : 8));
    for (const TypeKind kind : {TypeKind::string, TypeKind::binary}) {
      const std::string lower = lower_bound_of({kind}, value);
      const auto upper = upper_bound_of({kind}, value);
      ASSERT_LE(lower, value) << "seed " << seed;
      ASSERT_GE(upper.value_or(value), value) << "seed " << seed;
      ASSERT_TRUE(kind == TypeKind::binary || (is_utf8(lower) && is_utf8(upper.value_or("")))) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace lochan::iceberg
