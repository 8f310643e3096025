#pragma once

#include <map>
#include <optional>

#include "base/clock.h"
#include "pgwire/messages.h"

namespace lochan::pgwire {

// Takes a setting's name in lower case.
std::string spelling_of(const std::string& name);

// A connection's SET and SHOW. Drivers set many things that mean nothing here, and those are only remembered.
class SessionSettings {
 public:
  using Values = std::map<std::string, std::string>;
  // What a rollback restores.
  struct Changes {
    Values session, local;
  };

  SessionSettings();

  void set(const std::string& name, const std::string& value, bool is_local);
  void set_at_start(const std::string& name, const std::string& value);
  void reset(const std::string& name, bool is_local = false);  // Or "all".

  [[nodiscard]] std::string get(const std::string& name) const;  // Throws for one that is unknown.
  [[nodiscard]] Values all() const;
  [[nodiscard]] std::vector<std::string> search_path() const;  // It may hold "$user".
  [[nodiscard]] std::optional<Seconds> time_limit() const;

  // ParameterStatus messages for what has changed since the last call.
  std::string news();

  Changes changes;

 private:
  [[nodiscard]] const std::string* find(const std::string& name) const;

  Values at_start_, told_;
};

}  // namespace lochan::pgwire
