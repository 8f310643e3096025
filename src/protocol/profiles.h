#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace lochan::protocol {

struct Profile {
  std::string url;
  std::string token;
  std::string default_environment;
};

struct Profiles {
  std::string default_profile;
  std::map<std::string, Profile> by_name;
};

// $XDG_CONFIG_HOME/lochan/config.toml.
std::filesystem::path profiles_path();

// Reads that file, or Lakana's while ours does not exist. Throws `config` for a link, a mode looser than 0600 or bad
// content.
Profiles read_profiles();

// Reads, changes and replaces the file under its lock.
void change_profiles(const std::function<void(Profiles&)>& change);

}  // namespace lochan::protocol
