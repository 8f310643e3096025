#include "base/variables.h"

#include <cstdlib>
#include <format>

#include "base/error.h"

namespace lochan {
namespace {

std::filesystem::path xdg_folder(const std::string& name, std::string_view below_home) {
  if (const auto folder = variable(name)) return *folder;
  return home_folder() / below_home;
}

}  // namespace

std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> setting(std::string_view name) {
  return variable(std::format("LOCHAN_{}", name)).or_else([&] { return variable(std::format("LAKANA_{}", name)); });
}

std::filesystem::path home_folder() {
  if (const auto home = variable("HOME")) return *home;
  throw Error(ErrorKind::config, "The variable HOME is not set.", "Set it to your home folder.");
}

std::filesystem::path config_home() { return xdg_folder("XDG_CONFIG_HOME", ".config"); }
std::filesystem::path cache_home() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

std::filesystem::path data_home() { return xdg_folder("XDG_DATA_HOME", ".local/share"); }

}  // namespace lochan
