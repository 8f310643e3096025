#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace lochan::storage {

// Safe to read from several threads.
class Reader {
 public:
  virtual ~Reader() = default;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  // Fills the buffer unless the object ends first, and returns the count.
  virtual std::size_t read_at(std::uint64_t offset, std::span<char> buffer) = 0;
};

// Destroying a writer before `finish` removes what it wrote.
class Writer {
 public:
  virtual ~Writer() = default;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
};

enum class Durability : std::uint8_t {
  durable,  // Survives a loss of power once `finish` returns. For everything that a commit names.
  scratch,  // Results and uploads, which can be made again.
};

// Objects named by URI. They are written once and never changed. Thread-safe; failures throw `storage` errors.
class Store {
 public:
  virtual ~Store() = default;
  virtual std::unique_ptr<Reader> open(const std::string& uri) = 0;
  // Fails if the object exists.
  virtual std::unique_ptr<Writer> create(const std::string& uri, Durability durability) = 0;
  virtual bool exists(const std::string& uri) = 0;
  // Best effort, and silent: an object left behind wastes space and nothing else.
  virtual void discard(const std::string& uri) noexcept = 0;
  virtual void discard_below(const std::string& prefix) noexcept = 0;

  std::string read(const std::string& uri);
  void write(const std::string& uri, std::string_view content, Durability durability = Durability::durable);
};

// Serves file:// URIs.
Store& local_store();

}  // namespace lochan::storage
