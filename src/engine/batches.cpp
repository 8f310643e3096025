#include "engine/batches.h"

#include <duckdb/common/types/uuid.hpp>

#include "engine/duck/chunks.h"
#include "engine/duck/state.h"

namespace lochan::engine {
namespace {

void add_cell(dd::Vector& values, idx_t row, parquet::Column& column) {
  const dd::PhysicalType stored = values.GetType().InternalType();
  if (stored == dd::PhysicalType::VARCHAR) {
    const dd::string_t& text = dd::FlatVector::GetData<dd::string_t>(values)[row];
    column.add_text({text.GetData(), text.GetSize()});
  } else if (column.type.kind == iceberg::TypeKind::uuid) {
    dd::BaseUUID::ToBlob(dd::FlatVector::GetData<dd::hugeint_t>(values)[row],
                         dd::data_ptr_cast(column.values.extend(16)));
  } else if (stored == dd::PhysicalType::INT128) {
    const dd::hugeint_t value = dd::FlatVector::GetData<dd::hugeint_t>(values)[row];
    column.add_decimal((static_cast<__int128>(value.upper) << 64) | value.lower);
  } else if (stored == dd::PhysicalType::INT16) {
    column.add_decimal(dd::FlatVector::GetData<int16_t>(values)[row]);
  } else {
    column.values.append({dd::char_ptr_cast(values.GetData()) + (row * column.width), column.width});
  }
}

}  // namespace

void fill_batch(Session& session, Rows& rows, parquet::Batch& batch) {
  session.state().guard([&] {
    while (const auto chunk = Chunks::of(rows).next()) {
      chunk->Flatten();
      for (idx_t row = 0; row < chunk->size(); ++row) {
        std::size_t bytes = 0;
        for (idx_t i = 0; i < batch.columns.size(); ++i) {
          parquet::Column& column = batch.columns[i];
          bytes -= column.values.size();
          if (dd::FlatVector::IsNull(chunk->data[i], row)) {
            batch.add_null(column);
          } else {
            add_cell(chunk->data[i], row, column);
          }
          bytes += column.values.size();
        }
        batch.end_row(bytes);
      }
    }
    batch.flush();
  });
}

}  // namespace lochan::engine
