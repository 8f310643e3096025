#pragma once

#include <string>

#include "storage/store.h"

namespace lochan::queue {

// Where server and workers leave files for each other, by the id of the work.
struct Scratch {
  storage::Store& store;
  std::string root;

  // Kept for a day, across restarts.
  [[nodiscard]] std::string stored_result(const std::string& id) const { return root + "/results/" + id; }

  // Nothing below here is flushed or marked as whole, so it must all go when the instance starts.
  [[nodiscard]] std::string transient() const { return root + "/transient"; }
  [[nodiscard]] std::string encoded_result(const std::string& id) const { return transient() + "/result-" + id; }
  [[nodiscard]] std::string upload(const std::string& id) const { return transient() + "/upload-" + id; }
  [[nodiscard]] std::string unpacked_upload(const std::string& id) const { return upload(id) + "-unpacked"; }
};

}  // namespace lochan::queue
