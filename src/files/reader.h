#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/types.h"
#include "storage/store.h"

struct ArrowArrayStream;

namespace lochan::files {

enum class Format : std::uint8_t { csv, jsonl, arrow };

// docs/loading.md describes each option. Arrow input has its own types, and takes only `file_name` and `on_progress`.
struct ReadOptions {
  Format format = Format::csv;
  std::string file_name;    // For messages.
  std::string delimiter;    // Empty: detect. One character, or "tab" or "\t".
  std::string encoding;     // Empty: UTF-8.
  std::string date_format;  // Such as "%d/%m/%Y". Empty: detect.
  bool decimal_comma = false;
  std::optional<std::int64_t> skip_rows;  // Lines above the header. Absent: detect.
  bool no_header = false;
  std::vector<std::string> null_texts;

  // Types that the user chose. A name that the file lacks is an error.
  std::vector<iceberg::Field> column_types;

  // Of the existing table. A file column of that name, in any case and order, is parsed straight into that type, and
  // `required` is enforced. Other columns are inferred. Missing and extra columns are the caller's business.
  std::vector<iceberg::Field> table_columns;

  // From 0 to 1, every few MB of every pass, on the thread that reads. May throw to cancel.
  std::function<void(double)> on_progress;
};

// Streams a user's file, gzipped or not, as Arrow batches. One thread at a time.
// For text formats uuid comes as validated utf8, times and timestamps in microseconds, and timestamptz with zone "UTC".
class BatchReader {
 public:
  // Reads the whole file once if any column needs its type inferred, so it throws what a misfit throws.
  BatchReader(storage::Store& store, std::string uri, ReadOptions options);
  BatchReader(const BatchReader&) = delete;
  BatchReader& operator=(const BatchReader&) = delete;
  ~BatchReader();

  // Each call gives a new stream from the first row, so asking only for the schema is cheap.
  // A stream may outlive this object, but not the store.
  void export_stream(ArrowArrayStream* out);

  // Throws the Error that ended a stream, if one did, since the C interface carries only text.
  void rethrow_failure() const;

  // Decisions the user should hear of, such as "Skipped 2 lines above the header." Complete once a stream has ended.
  [[nodiscard]] const std::vector<std::string>& notices() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace lochan::files
