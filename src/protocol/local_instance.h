#pragma once

#include <filesystem>

#include "base/variables.h"

namespace lochan::protocol {

// The data folder of `lochan server start`, as both programs know it.
struct LocalInstance {
  std::filesystem::path folder;

  static std::filesystem::path default_folder() { return data_home() / "lochan" / "local"; }

  // Says that the folder is ours to fill and to reset.
  [[nodiscard]] std::filesystem::path marker() const { return folder / ".lochan-local-instance"; }
  // Under an exclusive flock(2) while the instance runs.
  [[nodiscard]] std::filesystem::path lock() const { return folder / "instance.lock"; }
  // {"pid", "url"}: written once the instance answers, removed when it stops.
  [[nodiscard]] std::filesystem::path address() const { return folder / "instance.json"; }
  // With SQLite's -wal and -shm files beside it.
  [[nodiscard]] std::filesystem::path database() const { return folder / "lochan.db"; }
  // Says that `database` is absent or stale.
  [[nodiscard]] std::filesystem::path postgres_marker() const { return folder / "metastore-is-in-postgresql"; }
  [[nodiscard]] std::filesystem::path master_key() const { return folder / "master.key"; }
  [[nodiscard]] std::filesystem::path lake() const { return folder / "lake"; }
  // Uploads, results and spilled data.
  [[nodiscard]] std::filesystem::path scratch() const { return folder / "scratch"; }
};

}  // namespace lochan::protocol
