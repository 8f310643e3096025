// The answers are compared with PostgreSQL's in tests/outside. Here the parsers meet damaged input.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "base/text.h"
#include "base/variables.h"
#include "dialect/copy_rows.h"
#include "dialect/translation.h"
#include "dialect/values/binary.h"
#include "dialect/values/characters.h"
#include "dialect/values/json.h"
#include "dialect/values/moment_text.h"
#include "dialect/values/regex.h"
#include "protocol/statements.h"

namespace lochan::dialect {
namespace {

using Text = std::string_view;

std::string translated(Text sql, const std::string& parameter = "1") {
  static const FunctionFacts plain;
  static const FunctionFacts set{.returns_set = true};
  const auto function = [](const std::string& name) {
    return name == "unnest" || name == "generate_series" ? &set : name.size() % 2 == 0 ? &plain : nullptr;
  };
  const auto columns_of = [](const Texts& tables) {
    std::map<std::string, Texts> columns;
    for (const std::string& table : tables) columns[table] = {"a", "b", "id"};
    return columns;
  };
  const auto bind = [](const std::string&, std::size_t count) {
    return ParameterTypes{std::vector<std::int64_t>(count, 1184)};
  };
  return translate(sql, {.search_path = {"public"}, .parameters = {{.text = parameter}}},
                   {function, [](const std::string&) { return std::nullopt; }, {}, columns_of, bind});
}

// Each damaged sample is taken, or refused with an Error. Some must go either way.
void fuzz(const std::vector<std::string>& samples, const std::function<void(Text)>& parse, bool is_text = true) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases in every run.
  const auto any = [&] -> const std::string& { return samples[random() % samples.size()]; };
  std::array<int, 2> outcomes{};
  for (auto round = parse_integer(variable("LOCHAN_FUZZ_ROUNDS").value_or("3000")).value_or(0); round > 0; --round) {
    std::string text = any();
    for (auto count = random() % 4; count > 0; --count) {
      const std::string& other = any();
      const std::array pieces{other.substr(random() % other.size(), random() % 12),
                              std::string(1, static_cast<char>(random() % (is_text ? 128 : 256))),
                              std::string(random() % 20, '9'), std::string()};
      text.replace(random() % (text.size() + 1), random() % 6, pieces.at(random() % pieces.size()));
    }
    if (is_text && !is_utf8(text)) continue;
    try {
      parse(text);
      ++outcomes[0];
    } catch (const Error&) {
      ++outcomes[1];
    } catch (const std::exception& fault) {
      FAIL() << fault.what() << " for " << text;
    }
  }
  EXPECT_THAT(outcomes, testing::Each(testing::Gt(0))) << samples.front();
}

TEST(Dialect, DamagedStatementsGiveOneStatementOrAnError) {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long statements take two lines.
  fuzz(
      {R"(WITH RECURSIVE t (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM t) SELECT DISTINCT ON (n) t.*, E'\x41' FROM t ORDER BY 1 DESC LIMIT $1)",
       "SELECT CASE a WHEN 1 THEN b[1:2] END::numeric(5, 2), (a, b) < (1, 2), x NOT BETWEEN SYMMETRIC 1 AND 2 FROM a.b "
       "AS c JOIN d USING (e)",
       "SELECT avg(DISTINCT a) FILTER (WHERE b > ALL (SELECT 1)) OVER (PARTITION BY c ROWS 1 PRECEDING), mode() WITHIN "
       "GROUP (ORDER BY a) GROUP BY CUBE (a)",
       "SELECT trim(both 'x' FROM a), extract(day FROM interval '1' day), substring(a FROM 1 FOR 2), "
       "make_interval(days => 1), to_json(t.*), {'a': [x FOR x IN l]}",
       "SELECT * FROM unnest(ARRAY[1], $$a$$) WITH ORDINALITY AS u (a, b), generate_series(1, 2) g, LATERAL (TABLE t) "
       "s TABLESAMPLE SYSTEM (5)",
       "MERGE INTO t USING s ON t.a = s.a WHEN MATCHED THEN UPDATE SET (a, b) = (1, 2) WHEN NOT MATCHED THEN INSERT "
       "(a) VALUES (DEFAULT)",
       R"(CREATE TEMP TABLE IF NOT EXISTS "a b" (c timestamp(3) with time zone NOT NULL, d int[]))",
       "CREATE VIEW v AS WITH w (a) AS (TABLE t) SELECT *, (SELECT max(b) FROM u), '2031-05-05' FROM (w NATURAL JOIN "
       "t) j FULL JOIN (SELECT x.*, y.* FROM x, y) s USING (a) GROUP BY 1, ROLLUP (a) ORDER BY b",
       "COMMENT ON COLUMN a.b IS U&'\\0061'", "ALTER TABLE a ALTER COLUMN b TYPE bigint",
       "INSERT INTO a (b) SELECT 1 /* c */ -- d"},
      [](Text sql) { EXPECT_EQ(protocol::split_statements(translated(sql)).size(), 1U) << sql; });
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

TEST(Dialect, AParameterStaysAValue) {
  for (const std::string value : {"'); DROP TABLE t; --", "\\' /*", "$1 $$"}) {
    const auto tokens = protocol::split_statements(translated("SELECT a FROM t WHERE b = $1", value)).at(0).tokens;
    EXPECT_EQ(tokens.at(tokens.size() - 2).value, value);
  }
}

TEST(Dialect, WhatNestsOrGrowsWithoutEndIsRefused) {
  const auto repeated = [](Text part) { return join(std::vector(20'000, std::string(part)), ""); };
  for (const std::string& sql : {repeated("(") + "1" + repeated(")"), "1" + repeated(" + 1"), repeated("NOT ") + "true",
                                 "a" + repeated("[1]"), repeated("avg(").substr(0, 400) + "1" + std::string(100, ')')})
    EXPECT_THROW(translated("SELECT " + sql), Error) << sql.substr(0, 20);
  EXPECT_THROW(JsonValue::parse(repeated("[") + repeated("]")), Error);
  EXPECT_THROW(Regex(repeated("(") + repeated(")"), ""), Error);
  EXPECT_THROW(Regex("(((a{255}){255}){255}){255}", ""), Error);
}

TEST(Dialect, ValuesReadBackAsTheyAreWritten) {
  const Formats formats{.zone = Zone::named("America/New_York")};
  fuzz({"-12.50e3", "0x1F", "NaN", "1_000.000001", "123456789012345678901234567890123456789012.5"}, [](Text text) {
    const Numeric number = Numeric::parse(text);
    EXPECT_EQ(Numeric::parse(number.text()).text(), number.text());
    EXPECT_EQ(compare(receive_numeric(send_numeric(number)), number), 0) << text;
  });
  fuzz({"2031-05-05 14:30:00.25+02", "May 5, 2031 2:30 PM Europe/Paris", "0044-03-15 BC", "20310505T143000Z",
        "infinity"},
       [&](Text text) {
         const Instant instant = parse_instant(formats, text);
         EXPECT_EQ(parse_instant(formats, instant_text(formats.zone, instant)).utc.micros, instant.utc.micros) << text;
       });
  fuzz({"1 year -2.5 mons 3 days 04:05:06.7 ago", "P1Y2M3DT4H5M6S", "1-2 3 4:05"}, [](Text text) {
    const std::string written = interval_text(parse_interval(text));
    EXPECT_EQ(interval_text(parse_interval(written)), written) << text;
  });
  fuzz({R"({"b": [1.50, null, "\u00e9\n"], "a": {"c": true}})", "[-1e2]"}, [](Text text) {
    const std::string written = JsonValue::parse_binary(text).binary_text();
    EXPECT_EQ(JsonValue::parse_binary(written).binary_text(), written);
  });
  fuzz({R"({a, "b \"c\"", NULL, ""})", "{}"}, [](Text text) {
    const List<std::string> elements = parse_array(text);
    EXPECT_EQ(parse_array(array_text({elements.begin(), elements.end()})), elements) << text;
  });
}

TEST(Dialect, DamagedPatternsAreFollowedOrRefused) {
  fuzz({R"(^(a|ab)*?[[:alpha:]\d-]{2,3}(?=b)\y$)", "(?i)(x(y)?)+\\W", "***=a.b"}, [](Text pattern) {
    regex_replace("abab x1-b XY. é", Regex::of(pattern), "\\1\\&", 0, 0);
    is_like("a_b%", pattern, "\\");
  });
  fuzz({"FMDay, DDth Mon YYYY \"at\" HH12:MI:SS.US am TZH", "IYYY-IW-ID J RM Y,YYY"}, [](Text pattern) {
    parse_instant_by({}, formatted(Zone(), Instant{{1'935'000'000'000'000}}, pattern), pattern);
  });
  fuzz({"FM9,990.00MI", "S999D9\"x\"", "999PR"},
       [](Text pattern) { parse_number_by(formatted(Numeric::parse("-12.345"), pattern), pattern); });
  fuzz({"%2$-5s %I %L %*s %%"}, [](Text pattern) {
    if (!pattern.contains("99999")) format_text(pattern, {"a", "b", "3", "4", "5"});  // Such a width only takes time.
  });
}

TEST(Dialect, DamagedRowsAndBinaryValuesAreReadOrRefused) {
  using enum model::CopyKind;
  const std::string binary_rows = std::string(binary_copy_start) + *from_hex("00020000000161ffffffffffff");
  for (const auto& [kind, sample] :
       {std::pair<model::CopyKind, std::string>(text, "a\\x41\\101\t\\N\r\nb\t\\\n\n\\.\n"),
        {csv, "\"a\"\"\n\"\tb\r\n\t\n"},
        {binary, binary_rows}}) {
    fuzz(
        {sample},
        [kind](Text rest) {
          CopyReader reader({.kind = kind, .delimiter = "\t", .null = "\\N", .quote = "\"", .escape = "\""},
                            {"a", "b"});
          reader.skip_header(rest);
          EXPECT_LE(reader.whole_rows_in(rest), rest.size());
          for (List<Text> fields; !rest.empty() && reader.read(rest, fields);) EXPECT_EQ(fields.size(), 2U);
        },
        false);
  }
  const std::string array = *from_hex("0000000100000000000006a400000001000000010000000c0002000000000002000c1388");
  fuzz({array}, [](Text bytes) { text_of_binary(Type(Oid::numeric).array(), bytes); }, false);
}

}  // namespace
}  // namespace lochan::dialect
