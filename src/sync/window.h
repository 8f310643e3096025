#pragma once

#include "base/json.h"
#include "sync/copy_options.h"

namespace lochan::sync {

// The rows that an incremental run reads. It errs toward too many: those that the destination has are dropped later.
struct Window {
  std::string condition;  // Empty for all rows.
  // What the next run starts from, stored for good: {watermark, horizon, marks: [{at_ms, watermark}]}. The marks are
  // the watermarks of this run and of those within the safety lag before it.
  Json position;
};

// `previous` is null for a first run. Throws `invalid` for a column that is no number or time.
Window plan_window(const connectors::Source& source, connectors::Connection& reader, const connectors::Table& table,
                   const Incremental& spec, std::chrono::seconds lag, Time frozen_at, const Json& previous);

}  // namespace lochan::sync
