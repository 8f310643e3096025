#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "engine/session.h"
#include "model/result.h"

// A result is stored once, without loss, and encoded from there in whichever formats are asked for.
namespace lochan::engine {

struct ResultLimits {
  void check(std::int64_t rows, std::int64_t bytes) const;  // Throws `too_large`.

  std::optional<std::int64_t> rows_max;
  std::optional<std::int64_t> bytes_max;
};

// Returns the number of rows. Past a limit it throws `too_large` and stores nothing.
std::int64_t store_result(Session& session, Rows& rows, const std::string& uri, const ResultLimits& limits);

// Told before each wait for the query how many rows it has made, and how many bytes of their encoding are written.
// Those bytes end with a whole row.
using OnWritten = std::function<void(std::int64_t rows, std::int64_t bytes)>;

struct StreamedResult {
  model::ResultRequest request;  // Any format but Parquet.
  std::string encoded_uri;
  std::string stored_uri;  // Empty to store nothing, and then to check no limit.
  ResultLimits limits;
  OnWritten on_written;
  bool is_preview = false;  // It may stop well past the request's `max_rows`, and then stores only a part.
};

// As store_result, but it encodes the rows as they come. The first line of `cells` has no count of rows. Returns
// nothing if a preview was stopped.
std::optional<std::int64_t> stream_result(Session& session, Rows& rows, const StreamedResult& result);

// An Arrow IPC file of the rows, with no stored form. Returns their number.
std::int64_t write_arrow_file(Session& session, Rows& rows, const std::string& uri);
// Each value as text, unless it is NULL. It stops after `rows_max` rows.
using TextRow = std::vector<std::optional<std::string>>;
std::vector<TextRow> text_rows(Session& session, Rows& rows, std::size_t rows_max);
// The query's first value as text, unless it is NULL.
std::optional<std::string> first_text(Session& session, std::string_view sql);

void encode_result(Session& session, const std::string& stored_uri, const model::ResultRequest& request,
                   const std::string& target_uri);

}  // namespace lochan::engine
