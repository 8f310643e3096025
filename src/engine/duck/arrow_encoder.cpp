#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/function/table/arrow/arrow_duck_schema.hpp>

#include "engine/arrow_file.h"
#include "engine/duck/encoders.h"

namespace lochan::engine {

void encode_arrow(SessionState& session, Chunks& rows, storage::Writer& output) {
  dd::ClientProperties properties = session.context().GetClientProperties();
  ArrowSchema schema{};
  dd::ArrowConverter::ToArrowSchema(&schema, rows.types, rows.names, properties);
  ArrowFile file(schema, output);
  const auto extensions = dd::ArrowTypeExtensionData::GetExtensionTypes(session.context(), rows.types);
  while (const auto chunk = rows.next()) {
    ArrowArray batch{};
    dd::ArrowConverter::ToArrowArray(*chunk, &batch, properties, extensions);
    file.add(batch);
  }
  file.close();
}

}  // namespace lochan::engine
