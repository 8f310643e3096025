// pg_copied_rows(), the rows that a client has sent for COPY FROM. Its threads take blocks of whole rows in turn, and
// the INSERT around it casts each field to its column's type.
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>

#include "dialect/copy_rows.h"
#include "dialect/values/binary.h"
#include "engine/postgres/binding/kernel.h"
#include "engine/postgres/binding/registration.h"

namespace lochan::engine::pg {
namespace {

constexpr std::size_t copy_block_bytes = 2 << 20, copied_row_bytes_max = 256 << 20;

dialect::CopyReader copy_reader_of(const Client& client) {
  return {*client.given.copy,
          client.given.copied_columns.empty() ? client.target_columns : client.given.copied_columns};
}

struct CopiedFile final : dd::GlobalTableFunctionState {
  [[nodiscard]] idx_t MaxThreads() const override { return (file->size() / copy_block_bytes) + 1; }

  std::unique_ptr<storage::Reader> file;
  std::mutex mutex;
  std::uint64_t offset = 0;
  idx_t block_count = 0;
};

struct BlockHolder final : dd::AuxiliaryDataHolder {
  explicit BlockHolder(std::shared_ptr<std::string> held) : bytes(std::move(held)) {}
  std::shared_ptr<std::string> bytes;
};

struct CopiedBlock final : dd::LocalTableFunctionState {
  explicit CopiedBlock(const Client& client)
      : reader(copy_reader_of(client)), is_binary(client.given.copy->kind == model::CopyKind::binary) {}

  // False at the end of the file.
  bool take_next(CopiedFile& all) {
    const std::scoped_lock lock(all.mutex);
    if (all.offset == all.file->size()) return false;
    if (bytes.use_count() != 1) bytes = std::make_shared<std::string>();
    for (std::size_t size = copy_block_bytes; rest.empty(); size *= 2) {
      if (size > copied_row_bytes_max)
        dialect::fail("A row of COPY is longer than 256 MB, or has a quote that does not end.");
      bytes->resize_and_overwrite(size,
                                  [&](char* data, std::size_t) { return all.file->read_at(all.offset, {data, size}); });
      rest = *bytes;
      if (all.offset == 0) reader.skip_header(rest);
      if (all.offset + bytes->size() == all.file->size()) break;
      rest = rest.substr(0, reader.whole_rows_in(rest));
    }
    all.offset += rest.end() - bytes->data();
    number = all.block_count++;
    return true;
  }

  void put(idx_t place, dd::Vector& values, idx_t row) const {
    const optional<Text>& field = fields[place];
    const bool is_in_block =
        field && std::less_equal()(bytes->data(), field->data()) && std::less_equal()(field->data(), rest.data());
    is_in_block ? store(values, row, dd::string_t(field->data(), field->size()))
                : Writer<optional<Text>>::set(values, row, field);
  }

  dialect::CopyReader reader;
  bool is_binary;
  std::shared_ptr<std::string> bytes;  // The chunks' fields point into it.
  Text rest;
  idx_t number = 0;
  List<Text> fields;
};

dd::unique_ptr<dd::FunctionData> bind_copied_rows(dd::ClientContext& context, dd::TableFunctionBindInput& /*input*/,
                                                  dd::vector<dd::LogicalType>& types,
                                                  dd::vector<dd::Identifier>& names) {
  const Client& client = Client::of(context);
  if (!client.given.copy || client.given.upload_uri.empty())
    throw dd::BinderException("The table function pg_copied_rows is not allowed");
  for (const std::string& name :
       client.given.copied_columns.empty() ? client.target_columns : client.given.copied_columns) {
    names.emplace_back(name);
    types.push_back(client.given.copy->kind == model::CopyKind::binary ? received_type() : dd::LogicalType::VARCHAR);
  }
  return dd::make_uniq<dd::TableFunctionData>();
}

void scan_copied_rows(dd::ClientContext& /*context*/, dd::TableFunctionInput& input, dd::DataChunk& output) {
  auto& block = input.local_state->Cast<CopiedBlock>();
  idx_t count = 0;
  try {
    while (count == 0) {
      if (block.rest.empty()) {
        if (!block.take_next(input.global_state->Cast<CopiedFile>())) break;
        if (!block.is_binary) dialect::receive_text(block.rest);
      }
      for (; count < STANDARD_VECTOR_SIZE && !block.rest.empty(); ++count) {
        if (!block.reader.read(block.rest, block.fields)) {
          block.rest = {};
          break;
        }
        for (idx_t i = 0; i < block.fields.size(); ++i) block.put(i, output.data[i], count);
      }
    }
  } catch (const Error& error) {
    throw dd::InvalidInputException(error.what());
  }
  for (dd::Vector& values : output.data) values.AddAuxiliaryData(dd::make_uniq<BlockHolder>(block.bytes));
  output.SetChildCardinality(count);
}

}  // namespace

void register_copied_rows(dd::ClientContext& context) {
  dd::TableFunction function("pg_copied_rows", dd::vector<dd::LogicalType>(), scan_copied_rows, bind_copied_rows);
  function.init_global = [](dd::ClientContext& in,
                            dd::TableFunctionInitInput&) -> dd::unique_ptr<dd::GlobalTableFunctionState> {
    auto all = dd::make_uniq<CopiedFile>();
    all->file = engine_of(in).store.open(Client::of(in).given.upload_uri);
    return all;
  };
  function.init_local = [](dd::ExecutionContext& in, dd::TableFunctionInitInput&,
                           dd::GlobalTableFunctionState*) -> dd::unique_ptr<dd::LocalTableFunctionState> {
    return dd::make_uniq<CopiedBlock>(Client::of(in.client));
  };
  function.get_partition_data = [](dd::ClientContext&, dd::TableFunctionGetPartitionInput& input) {
    return dd::OperatorPartitionData(input.local_state->Cast<CopiedBlock>().number);
  };
  dd::CreateTableFunctionInfo info(std::move(function));
  dd::Catalog::GetSystemCatalog(context).CreateFunction(dd::CatalogTransaction::GetSystemTransaction(*context.db),
                                                        info);
}

}  // namespace lochan::engine::pg
