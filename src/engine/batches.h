#pragma once

#include "engine/session.h"
#include "parquet/batch.h"

namespace lochan::engine {

// Adds the rows to the batch, whose columns have their types, and flushes it.
void fill_batch(Session& session, Rows& rows, parquet::Batch& batch);

}  // namespace lochan::engine
