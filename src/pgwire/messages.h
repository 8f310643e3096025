// The framing of version 3 of PostgreSQL's protocol.
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <string>

#include "base/error.h"

namespace lochan::pgwire {

// An error with the SQLSTATE that it travels under.
class SqlError : public Error {
 public:
  SqlError(const char* state, const std::string& message, std::string hint = {})
      : Error(ErrorKind::invalid, message, std::move(hint)), code(state) {}

  const char* code;
};

// A client that has gone, or has broken the framing, cannot be told of an error and go on.
class Broken : public SqlError {
  using SqlError::SqlError;
};

inline constexpr const char* protocol_violation = "08P01";
inline constexpr const char* not_supported = "0A000";

const char* sql_state_of(const Error& error);

// Takes the parts of a message from its front, and throws if it ends early.
class Fields {
 public:
  explicit Fields(std::string_view body) : rest_(body) {}

  std::string_view bytes(std::size_t count);
  std::string text();  // It ends with a zero, and is UTF-8.
  template <typename Number>
  Number number() {
    Number value{};
    bytes(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return std::byteswap(value);
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

class Message {
 public:
  explicit Message(char kind) : kind_(kind) {}

  Message& bytes(std::string_view content);
  Message& text(std::string_view content);  // Up to any zero in it.
  template <typename Number>
  Message& number(Number value) {
    const Number swapped = std::byteswap(value);
    return bytes({reinterpret_cast<const char*>(&swapped), sizeof(swapped)});
  }
  [[nodiscard]] std::string framed() const;

 private:
  char kind_;
  std::string body_;
};

// `kind` is E, or N for a notice.
Message report(char kind, std::string_view severity, std::string_view code, std::string_view text,
               std::string_view hint = {});
Message report(std::string_view severity, const Error& error);

// One client's connection. When it has ended, these throw `unreachable`.
class Link {
 public:
  virtual ~Link() = default;
  virtual void read(std::span<char> buffer) = 0;  // All of it.
  virtual void write(std::string_view bytes) = 0;
  virtual bool offer_tls() = 0;                       // Answers the request for it, and takes the handshake.
  [[nodiscard]] virtual bool is_private() const = 0;  // Encrypted, or on loopback.
  [[nodiscard]] virtual bool has_left() const = 0;
  virtual void end_handshake() = 0;  // From here on it may be idle for long.
};

}  // namespace lochan::pgwire
