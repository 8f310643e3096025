#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lochan {

// An environment variable; an empty one counts as unset.
std::optional<std::string> variable(const std::string& name);

// LOCHAN_<name>, or else LAKANA_<name>.
std::optional<std::string> setting(std::string_view name);

std::filesystem::path home_folder();
std::filesystem::path config_home();  // $XDG_CONFIG_HOME or its default.
std::filesystem::path cache_home();
std::filesystem::path data_home();  // $XDG_DATA_HOME or its default.

}  // namespace lochan
