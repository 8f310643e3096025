#include "engine/arrow_file.h"

#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/result.h>

#include "base/error.h"

namespace lochan::engine {
namespace {

void check(const arrow::Status& status) {
  if (!status.ok()) throw Error(ErrorKind::internal, "Cannot encode the result as Arrow: " + status.message());
}

template <typename Value>
Value checked(arrow::Result<Value> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

// Gathers the many small writes of one batch.
class Pending final : public arrow::io::OutputStream {
 public:
  arrow::Status Write(const void* data, int64_t count) override {
    bytes_.append(static_cast<const char*>(data), count);
    position_ += count;
    return {};
  }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return {}; }
  [[nodiscard]] bool closed() const override { return false; }

  void drain_to(storage::Writer& output) {
    output.write(bytes_);
    bytes_.clear();
  }

 private:
  std::string bytes_;
  int64_t position_ = 0;
};

}  // namespace

struct ArrowFile::State {
  State(ArrowSchema& c_schema, storage::Writer& target)
      : output(target),
        schema(checked(arrow::ImportSchema(&c_schema))),
        writer(checked(arrow::ipc::MakeFileWriter(&pending, schema))) {}

  storage::Writer& output;
  Pending pending;
  std::shared_ptr<arrow::Schema> schema;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer;
};

ArrowFile::ArrowFile(ArrowSchema& schema, storage::Writer& output) : state_(std::make_unique<State>(schema, output)) {}
ArrowFile::~ArrowFile() = default;

void ArrowFile::add(ArrowArray& batch) {
  check(state_->writer->WriteRecordBatch(*checked(arrow::ImportRecordBatch(&batch, state_->schema))));
  state_->pending.drain_to(state_->output);
}

void ArrowFile::close() {
  check(state_->writer->Close());
  state_->pending.drain_to(state_->output);
}

}  // namespace lochan::engine
