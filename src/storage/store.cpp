#include "storage/store.h"

namespace lochan::storage {

std::string Store::read(const std::string& uri) {
  const auto reader = open(uri);
  std::string content(reader->size(), '\0');
  content.resize(reader->read_at(0, content));
  return content;
}

void Store::write(const std::string& uri, std::string_view content, Durability durability) {
  const auto writer = create(uri, durability);
  writer->write(content);
  writer->finish();
}

}  // namespace lochan::storage
