#include <arrow/array/builder_binary.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>

#include <format>

#include "files/loading.h"

namespace lochan::files {
namespace {

using testing::ElementsAre;

ReadOptions json(std::vector<iceberg::Field> table_columns = {}) {
  return {.format = Format::jsonl, .table_columns = std::move(table_columns)};
}

TEST(Json, NestedValuesAndAbsentKeys) {
  const Loaded loaded = load(R"({"id": 1, "geo": {"lat": 1}, "tags": [["a"], []]}
{"geo": {"city": "Ayr\n\u00e9\ud83d\ude00", "lat": 2.5}, "ID": 2, "ok": true}
{"geo": null, "tags": [null], "none": null})",
                             json());
  EXPECT_THAT(loaded.names, ElementsAre("id", "geo", "tags", "ok", "none"));
  EXPECT_THAT(loaded.types, ElementsAre("int64", "struct<lat: double, city: string>", "list<item: list<item: string>>",
                                        "bool", "string"));
  EXPECT_THAT(loaded.rows, ElementsAre("1|{1,∅}|[[a],[]]|∅|∅", "2|{2.5,Ayr\né😀}|∅|true|∅", "∅|∅|[∅]|∅|∅"));
}

TEST(Json, ScalarsLoseNothing) {
  const Loaded loaded =
      load(R"({"a": 18446744073709551617, "b": 0.12345678901234567890123, "c": 1e999, "d": "12", "e": 1E2,
      "f": NaN, "g": "2024-01-31T08:00:00Z", "h": "01/02/2024", "i": "", "j": {}})",
           json());
  EXPECT_THAT(loaded.types, ElementsAre("decimal128(38, 0)", "decimal128(38, 23)", "string", "string", "double",
                                        "double", "timestamp[us, tz=UTC]", "string", "string", "string"));
  EXPECT_THAT(loaded.rows, ElementsAre("18446744073709551617|0.12345678901234567890123|1e999|12|100|nan|2024-01-31 "
                                       "08:00:00.000000Z|01/02/2024||{}"));
}

TEST(Json, MixedValuesBecomeJsonText) {
  const std::string content = R"({"v": 1.50} {"v": "1.50"} {"v": { "a b": [1, "\" x"] }} {"v": null})";
  const auto expected = ElementsAre("1.50", R"("1.50")", R"({"a b":[1,"\" x"]})", "∅");
  EXPECT_THAT(load(content, json()).rows, expected);
  EXPECT_THAT(load(content, json({column("v", "string")})).rows,
              ElementsAre("1.50", "1.50", R"({"a b":[1,"\" x"]})", "∅"));
  EXPECT_THAT(load(content, json()).notices, ElementsAre(mentions("'v'", "JSON text")));
}

TEST(Json, SavedFormsMatchTheCleanFile) {
  for (const std::string& content :
       std::vector<std::string>{"\xEF\xBB\xBF{\"a\":1}\r\n\r\n{\"a\":2}", "[\n {\"a\": 1},\n {\n  \"a\": 2\n }\n]\n",
                                "{\n\"a\": 1\n}\n{\n\"a\": 2\n}\n", gzipped("{\"a\":1}\n{\"a\":2}\n")}) {
    EXPECT_THAT(load(content, json()).rows, ElementsAre("1", "2")) << content;
  }
}

TEST(Json, GivenTypes) {
  const auto table = json(
      {column("n", "decimal(6,2)", true), column("s", "struct<x:int,y:date>"), column("m", "map<long,list<double>>")});
  const Loaded loaded =
      load(R"({"m": {"1": [1], "2": null}, "N": "1.5", "s": {"Y": "2024-01-31"}, "extra": 7} {"n": 2})", table);
  EXPECT_THAT(loaded.names, ElementsAre("m", "N", "s", "extra"));
  EXPECT_THAT(loaded.rows, ElementsAre("[{1,[1]},{2,∅}]|1.50|{∅,2024-01-31}|7", "∅|2.00|∅|∅"));
  EXPECT_THAT(refusal("{\"n\": 1}\n{}", table), mentions("line 2, column 'n'", "requires"));
  EXPECT_THAT(refusal("{\"s\":\n{\"x\": 1.5}}", table), mentions("line 2, column 's.x'", "'1.5'", "rounded"));
  EXPECT_THAT(refusal(R"({"s": {"z": 1}})", table), mentions("column 's'", "no field 'z'"));
  EXPECT_THAT(refusal(R"({"s": [1]})", table), mentions("column 's'", "'[1]'"));
  EXPECT_THAT(refusal(R"({"s": {"x": 1, "x": 2}})", table), mentions("'x' twice"));
  EXPECT_THAT(refusal(R"({"m": {"1": [], "1.0": []}})", table), mentions("'1.0' twice"));
}

TEST(Json, BrokenInputNamesItsLine) {
  EXPECT_THAT(refusal("{\"a\":1}\n{\"a\":1,\"A\":null}", json()), mentions("line 2", "'A' twice"));
  EXPECT_THAT(refusal("{\"a\":1}\r\n{\"a\":1,}\n", json()), mentions("line 2", "a key"));
  EXPECT_THAT(refusal("{\"a\":1}\n{\"a\":[1,\n", json()), mentions("line 2", "cut short"));
  EXPECT_THAT(refusal("[{\"a\":1}", json()), mentions("']'", "end of the file"));
  EXPECT_THAT(refusal("[{\"a\":1}]\n[{\"a\":2}]", json()), mentions("line 2"));
  EXPECT_THAT(refusal("{\"a\":1}\n42\n", json()), mentions("line 2", "'42'", "object"));
  EXPECT_THAT(refusal(R"({"a": "\ud83d"})", json()), mentions("surrogate"));
  EXPECT_THAT(refusal(R"({"": 1})", json()), mentions("key is empty"));
  EXPECT_THAT(refusal("\n", json()), mentions("no rows"));
  EXPECT_THAT(refusal("{}\n{\"a\":\"\xEB\"}", json(), ErrorKind::invalid), mentions("line 2", "--encoding"));
}

TEST(Json, Limits) {
  EXPECT_THAT(refusal("{\"a\":" + repeated("[", 100'000), json(), ErrorKind::too_large), mentions("levels deep"));
  std::string ids;
  for (int id = 0; id <= 10'000; ++id) ids += std::format("{{\"by_id\": {{\"{}\": 1}}}}\n", id);
  EXPECT_THAT(refusal(ids, json(), ErrorKind::too_large), mentions("10,000", "map<"));
  EXPECT_EQ(load(ids, json({column("by_id", "map<string,long>")})).rows.back(), "[{10000,1}]");
}

TEST(Json, RowsStraddleReadsAtEveryByte) {
  constexpr int first_read = 256 << 10;
  const std::string row = ",\r\n{\"a\":[-1.5e1,null],\"b\":\"\\ud83d\\ude00é\"}\r\n";
  for (int shift = 0; shift <= std::ssize(row); ++shift) {
    const std::string content = "[{}" + std::string(first_read - 3 - shift, ' ') + row;
    EXPECT_EQ(load(content + "]", json()).rows.back(), "[-15,∅]|😀é") << shift;
    EXPECT_THAT(refusal(content + "x", json()), mentions("line 3:")) << shift;
  }
}

// Two batches of one text column.
std::string arrow_bytes(bool as_file, arrow::Compression::type compression = arrow::Compression::UNCOMPRESSED) {
  const auto schema = arrow::schema({arrow::field("name", arrow::utf8())});
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.codec = arrow::util::Codec::Create(compression).ValueOrDie();
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto writer = (as_file ? arrow::ipc::MakeFileWriter(sink, schema, options)
                               : arrow::ipc::MakeStreamWriter(sink, schema, options))
                          .ValueOrDie();
  for (const char* name : {"first", "second"}) {
    arrow::StringBuilder names;
    EXPECT_TRUE(names.Append(name).ok());
    EXPECT_TRUE(writer->WriteRecordBatch(*arrow::RecordBatch::Make(schema, 1, {names.Finish().ValueOrDie()})).ok());
  }
  EXPECT_TRUE(writer->Close().ok());
  return sink->Finish().ValueOrDie()->ToString();
}

TEST(Arrow, FilesAndStreamsInEveryCompression) {
  for (const bool as_file : {false, true}) {
    for (const std::string& content :
         {arrow_bytes(as_file), gzipped(arrow_bytes(as_file)), arrow_bytes(as_file, arrow::Compression::ZSTD),
          arrow_bytes(as_file, arrow::Compression::LZ4_FRAME)}) {
      EXPECT_THAT(load(content, {.format = Format::arrow}).rows, ElementsAre("first", "second"));
    }
  }
}

TEST(Arrow, DamageIsRefused) {
  const auto refused = [](const std::string& content) {
    return refusal(content, {.format = Format::arrow}, ErrorKind::invalid);
  };
  const std::string stream = arrow_bytes(false);
  std::string bad_text = stream;
  bad_text[bad_text.find("second")] = '\xff';
  EXPECT_THAT(refused(bad_text), mentions("data is not valid Arrow", "UTF8"));
  EXPECT_THAT(refused(stream + stream), mentions("follows the end"));
  EXPECT_THAT(refused(stream.substr(0, stream.size() - 12)), mentions("not valid Arrow"));
  EXPECT_THAT(refused(arrow_bytes(true).substr(0, 200)), mentions("not valid Arrow"));
  EXPECT_THAT(refused("a,b\n1,2\n"), mentions("--format"));
  EXPECT_THAT(refused(""), mentions("not valid Arrow"));
}

TEST(Arrow, CancellingPassesThrough) {
  const auto cancel = [](double done) {
    if (done > 0.7) throw Error(ErrorKind::cancelled, "Stop.");
  };
  EXPECT_THAT(refusal(arrow_bytes(false), {.format = Format::arrow, .on_progress = cancel}, ErrorKind::cancelled),
              mentions("Stop."));
}

TEST(Arrow, Fuzz) {
  const std::array samples{arrow_bytes(false), arrow_bytes(true), arrow_bytes(false, arrow::Compression::ZSTD)};
  for (int seed = 0; seed < fuzz_rounds(600); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    try {
      load(mutated(samples[seed % samples.size()], std::string_view("\0\1\x08\x7f\xff", 5), random),
           {.format = Format::arrow});
    } catch (const Error& error) {
      EXPECT_THAT(error.kind(), testing::AnyOf(ErrorKind::invalid, ErrorKind::too_large)) << error.what();
    }
  }
}

}  // namespace
}  // namespace lochan::files
